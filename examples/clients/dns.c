/* Asks a DNS server for the addresses of names, with c-ares and no threads.
 * Try `dns 127.0.0.1:53 example.org example.net`. */
#include <loop/adapters/ares.h>
#include <loop/net.h>

#include <netdb.h>
#include <stdio.h>

/* More questions than this at once could overflow the server's socket. */
enum { WINDOW = 32 };

struct batch {
    loop_ares ares;
    char **next_name;
    bool failed;
};

/* One name after another goes through it. */
struct lane {
    struct batch *batch;
    const char *name;
};

static void complain(struct batch *batch, const char *culprit, const char *why) {
    fprintf(stderr, "dns: %s: %s\n", culprit, why);
    batch->failed = true;
}

static void ask(loop_t *loop, void *arg);

/* c-ares may answer from inside the call that asks, so the next question is a task. */
static void queue_question(struct lane *lane) {
    int result = loop_task(lane->batch->ares.loop, ask, lane);
    if (result < 0) complain(lane->batch, "cannot ask", loop_strerror(result));
}

static void answered(void *arg, int status, int timeouts, struct ares_addrinfo *answer) {
    (void)timeouts;
    struct lane *lane = arg;
    if (status != ARES_SUCCESS) complain(lane->batch, lane->name, ares_strerror(status));
    for (const struct ares_addrinfo_node *node = answer ? answer->nodes : NULL; node;
         node = node->ai_next) {
        char text[LOOP_ADDRESS_SIZE];
        if (!getnameinfo(node->ai_addr, node->ai_addrlen, text, sizeof text, NULL, 0,
                         NI_NUMERICHOST))
            printf("%s %s\n", lane->name, text);
    }
    if (answer) ares_freeaddrinfo(answer);
    queue_question(lane);
}

static void ask(loop_t *loop, void *arg) {
    (void)loop;
    static const struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT};
    struct lane *lane = arg;
    if (!*lane->batch->next_name) return;
    lane->name = *lane->batch->next_name++;
    ares_getaddrinfo(lane->batch->ares.channel, lane->name, NULL, &hints, answered, lane);
}

static void ask_all(loop_t *loop, struct batch *batch, const char *server) {
    /* Names are taken as they are: no hosts file, no domains to search, and no other server. */
    struct ares_options options = {.timeout = 500, .tries = 3, .lookups = "b"};
    int mask = ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS | ARES_OPT_DOMAINS |
               ARES_OPT_SERVERS;
    int status = loop_ares_init(&batch->ares, loop, options, mask);
    if (status != ARES_SUCCESS) {
        complain(batch, "cannot start", ares_strerror(status));
        return;
    }
    struct lane lanes[WINDOW];
    status = *server ? ares_set_servers_ports_csv(batch->ares.channel, server) : ARES_EBADSTR;
    if (status != ARES_SUCCESS) complain(batch, server, ares_strerror(status));
    for (int i = 0; i < WINDOW && !batch->failed; i++) {
        lanes[i] = (struct lane){.batch = batch};
        queue_question(&lanes[i]);
    }
    int result = loop_run(loop);
    if (result < 0) complain(batch, "cannot run", loop_strerror(result));
    loop_ares_destroy(&batch->ares);
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fputs("usage: dns SERVER NAME...\n", stderr);
        return 2;
    }
    loop_t *loop = loop_new(NULL);
    if (!loop) {
        perror("dns");
        return 1;
    }
    struct batch batch = {.next_name = argv + 2};
    ask_all(loop, &batch, argv[1]);
    if (fflush(stdout) || ferror(stdout)) complain(&batch, "standard output", "cannot write");
    loop_free(loop);
    return batch.failed;
}
