/* The small calls on libuv. */
#include <uv.h>

#include "workloads/pausing.h"

#include <signal.h>
#include <stdio.h>

static uv_loop_t loop;
static uv_tcp_t tcp;
static uv_udp_t udp;
static uv_process_t child;

__attribute__((constructor)) static void open_loop(void) {
    BENCH_CHECK(uv_loop_init(&loop) == 0);
}

void take_stream(int fd) {
    BENCH_CHECK(uv_tcp_init(&loop, &tcp) == 0 && uv_tcp_open(&tcp, fd) == 0);
}

void write_pieces(size_t size) {
    BENCH_CHECK(uv_try_write((uv_stream_t *)&tcp, (const uv_buf_t *)pieces, PIECES) > 0);
    done += size;
}

void name_peer(size_t size) {
    struct sockaddr_in address = {0};
    int length = sizeof address;
    char host[INET_ADDRSTRLEN], text[ADDRESS_SIZE];
    BENCH_CHECK(uv_tcp_getpeername(&tcp, (struct sockaddr *)&address, &length) == 0);
    BENCH_CHECK(uv_ip4_name(&address, host, sizeof host) == 0);
    if (snprintf(text, sizeof text, "%s:%d", host, ntohs(address.sin_port)) > 0) done += size;
}

static void close_when_shut(uv_shutdown_t *request, int status) {
    done += status == 0;
    uv_close((uv_handle_t *)request->handle, NULL);
}

void shut_down_and_close(size_t size) {
    (void)size;
    static uv_shutdown_t request;
    BENCH_CHECK(uv_shutdown(&request, (uv_stream_t *)&tcp, close_when_shut) == 0);
    uv_run(&loop, UV_RUN_DEFAULT);
}

static void lend(uv_handle_t *handle, size_t size, uv_buf_t *buffer) {
    (void)handle, (void)size;
    *buffer = uv_buf_init(piece, sizeof piece);
}

static void consume(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    (void)stream, (void)size, (void)buffer;
}

void start_reading(void) {
    BENCH_CHECK(uv_read_start((uv_stream_t *)&tcp, lend, consume) == 0);
}

void pause_and_resume(size_t size) {
    if (uv_read_stop((uv_stream_t *)&tcp) == 0) done += size;
    start_reading();
}

static void on_connection(uv_stream_t *listener, int status) {
    static uv_tcp_t accepted[STEPS];
    uv_tcp_t *stream = &accepted[done++];
    BENCH_CHECK(status == 0 && uv_tcp_init(&loop, stream) == 0);
    BENCH_CHECK(uv_accept(listener, (uv_stream_t *)stream) == 0);
    BENCH_CHECK(uv_tcp_close_reset(stream, NULL) == 0);
}

in_port_t open_listener(void) {
    const int fd = bound_socket(SOCK_STREAM);
    take_stream(fd);
    BENCH_CHECK(uv_listen((uv_stream_t *)&tcp, SOMAXCONN, on_connection) == 0);
    return port_of(fd);
}

void accept_some(void) {
    uv_run(&loop, UV_RUN_ONCE);
}

void open_udp(void) {
    const struct sockaddr_in address = loopback(0);
    BENCH_CHECK(uv_udp_init(&loop, &udp) == 0);
    BENCH_CHECK(uv_udp_bind(&udp, (const struct sockaddr *)&address, 0) == 0);
}

void close_udp(void) {
    uv_close((uv_handle_t *)&udp, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
}

void send_datagram(const struct sockaddr_in *to) {
    const uv_buf_t buffer = uv_buf_init(piece, sizeof piece);
    BENCH_CHECK(uv_udp_try_send(&udp, &buffer, 1, (const struct sockaddr *)to) > 0);
}

void join_and_leave(size_t size) {
    BENCH_CHECK(uv_udp_set_membership(&udp, GROUP, "127.0.0.1", UV_JOIN_GROUP) == 0);
    BENCH_CHECK(uv_udp_set_membership(&udp, GROUP, "127.0.0.1", UV_LEAVE_GROUP) == 0);
    done += size;
}

void start_child(void) {
    char *argv[] = {"sleep", "60", NULL};
    BENCH_CHECK(uv_spawn(&loop, &child, &(uv_process_options_t){.file = *argv, .args = argv}) == 0);
}

void continue_child(size_t size) {
    if (uv_process_kill(&child, SIGCONT) == 0) done += size;
}

void end_child(void) {
    BENCH_CHECK(uv_process_kill(&child, SIGKILL) == 0);
    uv_run(&loop, UV_RUN_DEFAULT);
}
