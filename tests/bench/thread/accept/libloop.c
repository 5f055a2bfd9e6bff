/* A server whose loops share a listener. */
#include "workloads/connections.h"

#include <loop/thread.h>
#include <stdio.h>

static size_t close_at_end(loop_t *loop, loop_id client, const char *data, size_t size, int status,
                           void *arg) {
    (void)data, (void)arg;
    if (status <= 0) loop_close(loop, client);
    return size;
}

static void greet(loop_t *loop, loop_id client, void *arg) {
    BENCH_CHECK(loop_write(loop, client, &(char){(char)loop_thread_index(loop)}, 1) == 0);
    BENCH_CHECK(loop_read_start(loop, client, close_at_end, arg) == 0);
}

static int64_t serve_on_loop(loop_t *loop, void *address) {
    const loop_id listener = loop_await(loop, loop_listen_shared(loop, address, NULL));
    BENCH_CHECK(loop_accept_start(loop, listener, greet, NULL) == 0);
    return loop_await(loop, loop_wait_stop(loop));
}

void serve(int listener) {
    char address[16];
    snprintf(address, sizeof address, "fd:%d", listener);
    BENCH_CHECK(loop_main_threads(NULL, THREADS, serve_on_loop, address) == 0);
}
