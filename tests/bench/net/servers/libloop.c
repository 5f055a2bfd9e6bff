/* Running a server on libloop. */
#include <loop/net.h>

#include "workloads/servers.h"

static loop_t *loop;
static loop_id listener, streams[BATCH];

__attribute__((constructor)) static void open_loop(void) {
    loop = loop_new(NULL);
    BENCH_CHECK(loop);
}

static void run_until_done(size_t goal) {
    while (done < goal) BENCH_CHECK(loop_run_once(loop, LOOP_FOREVER) >= 0);
}

void adopt_listener(int fd, size_t limit) {
    listener = loop_listener_adopt(loop, &fd, 1, &(loop_listen_options){.most_connections = limit});
    BENCH_CHECK(listener > 0);
}

void close_listener(void) {
    BENCH_CHECK(loop_close(loop, listener) == 0);
}

static size_t close_at_end(loop_t *caller, loop_id stream, const char *data, size_t size,
                           int status, void *arg) {
    (void)data, (void)arg;
    done += status == 0 && loop_close(caller, stream) == 0;
    return size;
}

static void on_client(loop_t *caller, loop_id stream, void *arg) {
    BENCH_CHECK(loop_write(caller, stream, "!", 1) == 0);
    done += loop_read_start(caller, stream, close_at_end, arg) == 0;
}

void greet(size_t count) {
    done = 0;
    BENCH_CHECK(loop_accept_start(loop, listener, on_client, NULL) == 0);
    run_until_done(count);
}

static void expect_none_aborted(loop_t *caller, int64_t aborted, void *arg) {
    (void)caller, (void)arg;
    BENCH_CHECK(aborted == 0);
}

void begin_shutdown(size_t count) {
    done = 0;
    const loop_future future = loop_listener_shutdown(loop, listener, LOOP_FOREVER);
    BENCH_CHECK(loop_then(loop, future, expect_none_aborted, NULL) == 0);
    run_until_done(count);
}

void finish_shutdown(void) {
    BENCH_CHECK(loop_run(loop) == 0);
}

static void abort_client(loop_t *caller, loop_id stream, void *arg) {
    (void)arg;
    done += loop_cancel(caller, stream) == 0;
}

void accept_and_abort(void) {
    BENCH_CHECK(loop_accept_start(loop, listener, abort_client, NULL) == 0);
    run_until_done(BATCH);
}

static int keep_alive(int fd, const loop_address *address, void *arg) {
    (void)address, (void)arg;
    return setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

static void on_connected(loop_t *caller, loop_id stream, void *arg) {
    (void)caller, (void)arg;
    BENCH_CHECK(stream > 0);
    streams[done++] = stream;
}

void connect_from(const struct sockaddr_in *to) {
    const loop_address address = {.size = sizeof *to, .ipv4 = *to};
    const loop_connect_options options = {.source = "127.0.0.1", .configure = keep_alive};
    for (size_t i = 0; i < BATCH; i++) {
        loop_then(loop, loop_connect_addresses(loop, &address, 1, &options), on_connected, NULL);
    }
    BENCH_CHECK(loop_run(loop) == 0);
}

void disconnect(void) {
    for (size_t i = 0; i < BATCH; i++) loop_cancel(loop, streams[i]);
}
