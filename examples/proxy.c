/* A TCP proxy. Try `proxy :8081 localhost:8080`.
 *
 * Each direction runs no faster than its receiver, and ends on its own, so a half-close is carried
 * both ways. If one side fails, the other is reset: it never takes a part for the whole. */
#include <loop/coroutine.h>
#include <loop/net.h>

#include <errno.h>
#include <signal.h>
#include <stdio.h>

struct route {
    const char *listen, *target;
};

static const loop_stream_limits limits = {.idle_timeout = 300 * LOOP_SEC};

static void complain(const char *address, int64_t error) {
    if (error != -ECANCELED) fprintf(stderr, "proxy: %s: %s\n", address, loop_strerror(error));
}

static int64_t relay(loop_t *loop, loop_id client, void *arg) {
    const struct route *route = arg;
    loop_id server =
        loop_await(loop, loop_timeout(loop, loop_connect(loop, route->target), 10 * LOOP_SEC));
    if (server < 0) complain(route->target, server);

    int64_t result = loop_stream_set_limits(loop, server, &limits);
    if (result == 0) {
        loop_future ways[] = {loop_pump(loop, client, server), loop_pump(loop, server, client)};
        result = loop_await(loop, loop_all(loop, ways, 2, NULL));
    }
    if (result < 0) {
        loop_cancel(loop, client);
        loop_cancel(loop, server);
        return 0;
    }
    return loop_close(loop, server);
}

static int64_t serve(loop_t *loop, void *arg) {
    struct route *route = arg;
    char name[LOOP_ADDRESS_SIZE];
    loop_id listener = loop_listen(loop, route->listen, &(loop_listen_options){.limits = limits});
    int64_t result = loop_local_address(loop, listener, name, sizeof name);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGINT);
    if (result >= 0) result = loop_stop_on_signal(loop, SIGTERM);
    if (result < 0) return result;

    printf("listening on %s\n", name);
    fflush(stdout);
    return loop_await(loop, loop_serve(loop, listener, relay, route));
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: proxy LISTEN TARGET\n", stderr);
        return 2;
    }
    struct route route = {argv[1], argv[2]};

    /* A host name is looked up for each client. Any other mistake can be told now. */
    int64_t result = loop_address_parse(&(loop_address){0}, route.target);
    if (result < 0 && result != -LOOP_ENOTNUMERIC) {
        complain(route.target, result);
        return 1;
    }
    result = loop_main(NULL, serve, &route);
    complain(route.listen, result);
    return result != -ECANCELED; /* which is how a signal ends it */
}
