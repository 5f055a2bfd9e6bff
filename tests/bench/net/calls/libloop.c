/* The small calls on libloop. */
#include <loop/net.h>
#include <loop/process.h>
#include <loop/sync.h>
#include <loop/udp.h>

#include "workloads/pausing.h"

#include <signal.h>

static loop_t *loop;
static loop_id object;

__attribute__((constructor)) static void open_loop(void) {
    loop = loop_new(NULL);
    BENCH_CHECK(loop);
}

static void count_success(loop_t *caller, int64_t result, void *arg) {
    (void)caller, (void)arg;
    BENCH_CHECK(result >= 0);
    done++;
}

static void run_until(loop_future future) {
    BENCH_CHECK(loop_then(loop, future, count_success, NULL) == 0 && loop_run(loop) == 0);
}

void take_stream(int fd) {
    object = loop_stream_adopt(loop, fd);
}

void write_pieces(size_t size) {
    (void)size;
    loop_writev(loop, object, pieces, PIECES);
    run_until(loop_flush(loop, object));
}

void name_peer(size_t size) {
    char text[ADDRESS_SIZE];
    if (loop_peer_address(loop, object, text, sizeof text) > 0) done += size;
}

void shut_down_and_close(size_t size) {
    (void)size;
    BENCH_CHECK(loop_shutdown(loop, object) == 0);
    run_until(loop_close_wait(loop, object));
}

static size_t consume(loop_t *caller, loop_id stream, const char *data, size_t size, int status,
                      void *arg) {
    (void)caller, (void)stream, (void)data, (void)status, (void)arg;
    return size;
}

void start_reading(void) {
    BENCH_CHECK(loop_read_start(loop, object, consume, NULL) == 0);
}

void pause_and_resume(size_t size) {
    if (loop_read_pause(loop, object) == 0 && loop_read_resume(loop, object) == 0) done += size;
}

in_port_t open_listener(void) {
    object = loop_listen(loop, "127.0.0.1:0", NULL);
    return port_of(loop_socket_fd(loop, object));
}

static void close_and_accept(loop_t *caller, loop_id stream, void *arg) {
    BENCH_CHECK(loop_cancel(caller, stream) == 0);
    if (++done < STEPS) loop_then(caller, loop_accept(caller, object), close_and_accept, arg);
}

void accept_some(void) {
    loop_then(loop, loop_accept(loop, object), close_and_accept, NULL);
    BENCH_CHECK(loop_run(loop) == 0);
}

void open_udp(void) {
    object = loop_udp_bind(loop, "127.0.0.1:0", NULL);
}

void close_udp(void) {
    BENCH_CHECK(loop_close(loop, object) == 0);
}

void send_datagram(const struct sockaddr_in *to) {
    static loop_address address = {.size = sizeof *to};
    address.ipv4 = *to;
    BENCH_CHECK(loop_udp_send(loop, object, piece, sizeof piece, &address) == 0);
}

void join_and_leave(size_t size) {
    BENCH_CHECK(loop_udp_join(loop, object, GROUP, "lo") == 0);
    BENCH_CHECK(loop_udp_leave(loop, object, GROUP, "lo") == 0);
    done += size;
}

void start_child(void) {
    object = loop_process_start(loop, (const char *[]){"sleep", "60", NULL}, NULL, NULL);
}

void continue_child(size_t size) {
    if (loop_process_signal(loop, object, SIGCONT) == 0) done += size;
}

void end_child(void) {
    BENCH_CHECK(loop_process_signal(loop, object, SIGKILL) == 0);
    run_until(loop_process_wait(loop, object));
}

/* ---- Calls that no peer has ---- */

static void adopt_and_disown(size_t size) {
    const int fd = loop_stream_disown(loop, object);
    BENCH_CHECK(fd >= 0);
    take_stream(fd);
    done += size;
}

BENCH_WORKLOAD(disown) {
    take_stream_of_pair();
    repeat(adopt_and_disown, 1, STEPS);
}

static void cycle_channel(size_t size) {
    const loop_id channel = loop_channel_new(loop, 16, sizeof(void *));
    if (loop_channel_close(loop, channel) == 0 && loop_cancel(loop, channel) == 0) done += size;
}

BENCH_WORKLOAD(channel_cycle) {
    repeat(cycle_channel, 1, STEPS);
}
