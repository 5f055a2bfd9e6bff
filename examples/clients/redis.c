/* A Redis client on hiredis. Each line of input is a command, and each reply is a line of output.
 * Try `echo PING | redis 127.0.0.1 6379`, or `echo SUBSCRIBE news` to listen until interrupted.
 *
 * Commands are pipelined: up to WINDOW are on their way before the first reply is back. */
#include <loop/adapters/hiredis.h>
#include <loop/stream.h>

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { WINDOW = 1000, MOST_WORDS = 256 };

struct client {
    loop_hiredis redis;
    loop_id input;
    int unanswered;
    bool input_ended, failed;
};

static void complain(struct client *client, const char *culprit, const char *why) {
    fprintf(stderr, "redis: %s: %s\n", culprit, why);
    client->failed = true;
}

static void print(struct client *client, const redisReply *reply) {
    if (reply->type == REDIS_REPLY_ERROR) client->failed = true;
    if (reply->type == REDIS_REPLY_INTEGER) printf("%lld", reply->integer);
    if (reply->type == REDIS_REPLY_NIL) fputs("(nil)", stdout);
    if (reply->str) fwrite(reply->str, 1, reply->len, stdout);
    for (size_t i = 0; i < reply->elements; i++) {
        if (i > 0) putchar(' ');
        print(client, reply->element[i]);
    }
}

/* `reply` is NULL if the connection ended first. */
static void heard(redisAsyncContext *context, void *reply, void *arg) {
    (void)context;
    if (!reply) return;
    print(arg, reply);
    putchar('\n');
}

static void answered(redisAsyncContext *context, void *reply, void *arg) {
    struct client *client = arg;
    if (!reply) return;
    heard(context, reply, client);
    client->unanswered--;
    if (client->unanswered == WINDOW / 2) loop_read_resume(client->redis.loop, client->input);
    if (client->unanswered == 0 && client->input_ended) redisAsyncDisconnect(context);
}

static bool is_word(const char *word, size_t size, const char *expected) {
    return size == strlen(expected) && strncasecmp(word, expected, size) == 0;
}

/* Sends a line, split at its spaces. A subscription is the last command, and is never over. */
static void send_command(struct client *client, const char *line, size_t size) {
    const char *words[MOST_WORDS];
    size_t sizes[MOST_WORDS];
    int count = 0;
    for (size_t i = 0; i < size; i++) {
        if (line[i] == ' ') continue;
        if (i == 0 || line[i - 1] == ' ') {
            if (count == MOST_WORDS) {
                complain(client, "standard input", "a command has too many words");
                return;
            }
            words[count] = line + i;
            sizes[count++] = 0;
        }
        sizes[count - 1]++;
    }
    if (count == 0) return;

    bool subscribes = count == 1 ? is_word(words[0], sizes[0], "monitor")
                                 : is_word(words[0], sizes[0], "subscribe") ||
                                       is_word(words[0], sizes[0], "psubscribe");
    redisCallbackFn *fn = subscribes ? heard : answered;
    if (redisAsyncCommandArgv(client->redis.context, fn, client, count, words, sizes) != REDIS_OK) {
        complain(client, "standard input", "hiredis refused a command");
        return;
    }
    if (++client->unanswered == WINDOW) loop_read_pause(client->redis.loop, client->input);
    if (subscribes) loop_read_stop(client->redis.loop, client->input);
}

static size_t take_line(loop_t *loop, loop_id input, const char *data, size_t size, int status,
                        void *arg) {
    (void)loop, (void)input;
    struct client *client = arg;
    if (status > 0) {
        const char *end = memchr(data, '\n', size);
        if (!end) return 0;
        send_command(client, data, (size_t)(end - data));
        return (size_t)(end - data) + 1;
    }
    if (status < 0) complain(client, "standard input", loop_strerror(status));
    if (status == 0) send_command(client, data, size);
    client->input_ended = true;
    if (client->unanswered == 0) redisAsyncDisconnect(client->redis.context);
    return size;
}

static void disconnected(const redisAsyncContext *context, int status) {
    struct client *client = context->data;
    if (status != REDIS_OK) complain(client, "the server", context->errstr);
    loop_cancel(client->redis.loop, client->input);
}

static void connected(const redisAsyncContext *context, int status) {
    if (status != REDIS_OK) disconnected(context, status);
}

static void flush(loop_t *loop, void *arg) {
    if (fflush(stdout) == 0) return;
    complain(arg, "standard output", strerror(errno));
    loop_stop(loop);
}

static int64_t converse(loop_t *loop, struct client *client, redisAsyncContext *context) {
    int64_t result = loop_hiredis_attach(&client->redis, loop, context);
    if (result < 0) {
        redisAsyncFree(context);
        return result;
    }
    context->data = client;
    redisAsyncSetConnectCallback(context, connected);
    redisAsyncSetDisconnectCallback(context, disconnected);

    client->input = loop_stream_borrow(loop, STDIN_FILENO);
    result = loop_read_start(loop, client->input, take_line, client);
    if (result >= 0) result = loop_before_wait(loop, flush, client);
    if (result >= 0) result = loop_run(loop);
    if (client->redis.context) redisAsyncFree(context);
    return result;
}

int main(int argc, char **argv) {
    char *end = NULL;
    long port = argc == 3 ? strtol(argv[2], &end, 10) : 0;
    if (port < 1 || port > 65535 || *end) {
        fputs("usage: redis HOST PORT <COMMANDS\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN); /* hiredis would raise it */

    struct client client = {0};
    loop_t *loop = loop_new(NULL);
    redisAsyncContext *context = loop ? redisAsyncConnect(argv[1], (int)port) : NULL;
    if (!context) {
        complain(&client, "cannot start", strerror(errno));
    } else if (context->err) {
        complain(&client, "the server", context->errstr);
        redisAsyncFree(context);
    } else {
        int64_t result = converse(loop, &client, context);
        if (result < 0) complain(&client, "cannot run", loop_strerror(result));
    }
    loop_free(loop);
    return client.failed;
}
