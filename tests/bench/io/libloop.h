/* What libloop's servers share, whether they use callbacks or coroutines. */
#ifndef BENCH_LIBLOOP_H
#define BENCH_LIBLOOP_H

#include <loop/net.h>

typedef loop_id connection;

#include "services.h"

static loop_options server_options;
static loop_t *server_loop;

static void open_loop(void) {
    if (!server_loop) server_loop = loop_new(&server_options);
    BENCH_CHECK(server_loop);
}

static loop_id open_listener(const loop_listen_options *options) {
    open_loop();
    loop_id listener = loop_listen(server_loop, "127.0.0.1:0", options);
    BENCH_CHECK(listener > 0);
    listener_announce(loop_socket_fd(server_loop, listener));
    return listener;
}

static void put(loop_id client, const char *data, size_t size) {
    loop_write(server_loop, client, data, size);
}

static void finish(loop_id client) {
    loop_close(server_loop, client);
}

#endif
