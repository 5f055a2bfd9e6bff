/* The commands. Each receives the words that follow its name. */
#include "commands.h"

#include "channels.h"
#include "store.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

/* ---- The connection ---- */

static void ping(struct client *client, const struct bytes *words, size_t count) {
    if (client->subscriptions) {
        reply(client, "*2\r\n$4\r\npong\r\n");
        reply_bytes(client, count > 0 ? words[0] : (struct bytes){"", 0});
    } else if (count > 0) {
        reply_bytes(client, words[0]);
    } else {
        reply(client, "+PONG\r\n");
    }
}

static void quit(struct client *client, const struct bytes *words, size_t count) {
    (void)words, (void)count;
    reply(client, "+OK\r\n");
    loop_close(client->loop, client->stream);
}

/* ---- Keys ---- */

static void get(struct client *client, const struct bytes *words, size_t count) {
    (void)count;
    const struct record *record = store_find(client->loop, words[0]);
    reply_shared(client, record ? record->value : NULL);
}

/* Turns a number of units from now into a deadline. Returns false if it is no number, or too far.
 */
static bool to_deadline(loop_t *loop, struct bytes word, loop_ns unit, loop_ns *deadline) {
    const loop_ns now = loop_now(loop);
    int64_t units = 0;
    if (!bytes_to_integer(word, &units) || units >= (LOOP_FOREVER - now) / unit) return false;
    *deadline = units > 0 ? now + units * unit : now;
    return true;
}

struct set_options {
    loop_ns deadline;
    bool if_absent, if_present;
};

/* Returns an error message, or NULL. */
static const char *parse_set_options(loop_t *loop, const struct bytes *words, size_t count,
                                     struct set_options *options) {
    for (size_t i = 0; i < count; i++) {
        const bool in_seconds = bytes_are(words[i], "ex");
        if (bytes_are(words[i], "nx") && !options->if_present) {
            options->if_absent = true;
        } else if (bytes_are(words[i], "xx") && !options->if_absent) {
            options->if_present = true;
        } else if (!(in_seconds || bytes_are(words[i], "px")) || ++i == count ||
                   options->deadline != LOOP_FOREVER) {
            return "syntax error: SET key value [NX | XX] [EX seconds | PX milliseconds]";
        } else if (!to_deadline(loop, words[i], in_seconds ? LOOP_SEC : LOOP_MS,
                                &options->deadline) ||
                   options->deadline == loop_now(loop)) {
            return "invalid expire time";
        }
    }
    return NULL;
}

static void set(struct client *client, const struct bytes *words, size_t count) {
    struct set_options options = {.deadline = LOOP_FOREVER};
    const char *error = parse_set_options(client->loop, words + 2, count - 2, &options);
    if (error) {
        reply_error(client, error);
    } else if ((options.if_absent && store_find(client->loop, words[0])) ||
               (options.if_present && !store_find(client->loop, words[0]))) {
        reply_shared(client, NULL);
    } else if (store_set(client->loop, words[0], words[1], options.deadline)) {
        reply(client, "+OK\r\n");
    } else {
        reply_error(client, "out of memory");
    }
}

static void mset(struct client *client, const struct bytes *words, size_t count) {
    const char *error = count % 2 == 0 ? NULL : "wrong number of arguments for 'mset' command";
    for (size_t i = 0; i < count && !error; i += 2) {
        if (!store_set(client->loop, words[i], words[i + 1], LOOP_FOREVER))
            error = "out of memory: not every key was set";
    }
    if (error) {
        reply_error(client, error);
    } else {
        reply(client, "+OK\r\n");
    }
}

static void del(struct client *client, const struct bytes *words, size_t count) {
    int64_t removed = 0;
    for (size_t i = 0; i < count; i++) {
        struct record *record = store_find(client->loop, words[i]);
        if (!record) continue;
        store_remove(client->loop, record);
        removed++;
    }
    reply_integer(client, removed);
}

static void exists(struct client *client, const struct bytes *words, size_t count) {
    int64_t found = 0;
    for (size_t i = 0; i < count; i++) found += store_find(client->loop, words[i]) != NULL;
    reply_integer(client, found);
}

static void incr(struct client *client, const struct bytes *words, size_t count) {
    (void)count;
    const struct record *record = store_find(client->loop, words[0]);
    const struct bytes old =
        record ? (struct bytes){record->value->data, record->value->size} : (struct bytes){"0", 1};
    int64_t number = 0;
    if (!bytes_to_integer(old, &number) || number == INT64_MAX) {
        reply_error(client, "value is not an integer or out of range");
        return;
    }
    char digits[sizeof "-9223372036854775808"];
    const struct bytes sum = {digits,
                              (size_t)snprintf(digits, sizeof digits, "%" PRId64, number + 1)};
    if (store_set(client->loop, words[0], sum, record ? record->deadline : LOOP_FOREVER)) {
        reply_integer(client, number + 1);
    } else {
        reply_error(client, "out of memory");
    }
}

static void expire(struct client *client, const struct bytes *words, size_t count) {
    (void)count;
    struct record *record = store_find(client->loop, words[0]);
    loop_ns deadline = 0;
    if (!to_deadline(client->loop, words[1], LOOP_SEC, &deadline)) {
        reply_error(client, "invalid expire time");
    } else if (record && !store_set_deadline(client->loop, record, deadline)) {
        reply_error(client, "out of memory");
    } else {
        reply_integer(client, record != NULL);
    }
}

static void ttl(struct client *client, const struct bytes *words, size_t count) {
    (void)count;
    const struct record *record = store_find(client->loop, words[0]);
    if (!record || record->deadline == LOOP_FOREVER) {
        reply_integer(client, record ? -1 : -2);
    } else {
        const int64_t milliseconds = (record->deadline - loop_now(client->loop)) / LOOP_MS;
        reply_integer(client, (milliseconds + 500) / 1000);
    }
}

/* ---- Channels ---- */

static void publish(struct client *client, const struct bytes *words, size_t count) {
    (void)count;
    channels_publish(client, words[0], words[1]);
}

static void subscribe(struct client *client, const struct bytes *words, size_t count) {
    for (size_t i = 0; i < count; i++) channels_subscribe(client, words[i]);
}

static void unsubscribe(struct client *client, const struct bytes *words, size_t count) {
    if (count == 0) channels_unsubscribe_all(client);
    for (size_t i = 0; i < count; i++) channels_unsubscribe(client, words[i]);
}

/* ---- Dispatch ---- */

static const struct command {
    const char *name;
    void (*run)(struct client *client, const struct bytes *words, size_t count);
    size_t least, most;   /* how many words may follow the name */
    bool for_subscribers; /* its reply can be told apart from a published message */
} commands[] = {
    {"get", get, 1, 1, false},
    {"set", set, 2, SIZE_MAX, false},
    {"incr", incr, 1, 1, false},
    {"mset", mset, 2, SIZE_MAX, false},
    {"del", del, 1, SIZE_MAX, false},
    {"exists", exists, 1, SIZE_MAX, false},
    {"expire", expire, 2, 2, false},
    {"ttl", ttl, 1, 1, false},
    {"publish", publish, 2, 2, false},
    {"subscribe", subscribe, 1, SIZE_MAX, true},
    {"unsubscribe", unsubscribe, 0, SIZE_MAX, true},
    {"ping", ping, 0, 1, true},
    {"echo", ping, 1, 1, false},
    {"quit", quit, 0, SIZE_MAX, true},
    /* Any web page can have a browser send HTTP here, and its body must not be run as commands. */
    {"post", quit, 0, SIZE_MAX, true},
    {"host:", quit, 0, SIZE_MAX, true},
};

/* A line break in the name would end the reply early, so only printable bytes are repeated. */
static void refuse_unknown(const struct client *client, struct bytes name) {
    char shown[64] = "";
    for (size_t i = 0; i < name.size && i < sizeof shown - 1; i++)
        shown[i] = (char)(isprint((unsigned char)name.data[i]) ? name.data[i] : '?');
    loop_printf(client->loop, client->stream, "-ERR unknown command '%s'\r\n", shown);
}

void command_run(struct client *client, const struct bytes *words, size_t count) {
    const struct command *command = commands;
    const struct command *end = commands + sizeof commands / sizeof *commands;
    while (command < end && !bytes_are(words[0], command->name)) command++;
    if (command == end) {
        refuse_unknown(client, words[0]);
    } else if (count - 1 < command->least || count - 1 > command->most) {
        loop_printf(client->loop, client->stream,
                    "-ERR wrong number of arguments for '%s' command\r\n", command->name);
    } else if (client->subscriptions && !command->for_subscribers) {
        reply_error(client,
                    "only SUBSCRIBE, UNSUBSCRIBE, PING and QUIT are allowed while subscribed");
    } else {
        command->run(client, words + 1, count - 1);
    }
}
