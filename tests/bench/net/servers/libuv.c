/* Running a server on libuv. */
#include <uv.h>

#include "workloads/servers.h"

static uv_loop_t loop;
static uv_tcp_t listener, streams[MOST_CLIENTS];
static bool aborts;

__attribute__((constructor)) static void open_loop(void) {
    BENCH_CHECK(uv_loop_init(&loop) == 0);
}

static void lend(uv_handle_t *handle, size_t size, uv_buf_t *buffer) {
    (void)handle, (void)size;
    static char byte;
    *buffer = uv_buf_init(&byte, 1);
}

static void on_data(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer) {
    (void)stream, (void)buffer;
    BENCH_CHECK(size == 0);
}

static void on_client(uv_stream_t *server, int status) {
    uv_tcp_t *tcp = &streams[done++];
    BENCH_CHECK(status == 0 && uv_tcp_init(&loop, tcp) == 0);
    BENCH_CHECK(uv_accept(server, (uv_stream_t *)tcp) == 0);
    if (aborts) {
        BENCH_CHECK(uv_tcp_close_reset(tcp, NULL) == 0);
        return;
    }
    BENCH_CHECK(uv_try_write((uv_stream_t *)tcp, &(uv_buf_t){.base = "!", .len = 1}, 1) == 1);
    BENCH_CHECK(uv_read_start((uv_stream_t *)tcp, lend, on_data) == 0);
}

void adopt_listener(int fd, size_t limit) {
    aborts = limit > 0;
    BENCH_CHECK(uv_tcp_init(&loop, &listener) == 0 && uv_tcp_open(&listener, fd) == 0);
    BENCH_CHECK(uv_listen((uv_stream_t *)&listener, SOMAXCONN, on_client) == 0);
}

void close_listener(void) {
    uv_close((uv_handle_t *)&listener, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
}

void greet(size_t count) {
    for (done = 0; done < count;) uv_run(&loop, UV_RUN_ONCE);
    uv_run(&loop, UV_RUN_NOWAIT);
}

void begin_shutdown(size_t count) {
    uv_close((uv_handle_t *)&listener, NULL);
    for (size_t i = 0; i < count; i++) uv_close((uv_handle_t *)&streams[i], NULL);
}

void finish_shutdown(void) {
    uv_run(&loop, UV_RUN_DEFAULT);
}

void accept_and_abort(void) {
    while (done < BATCH) uv_run(&loop, UV_RUN_ONCE);
}

static void on_connected(uv_connect_t *request, int status) {
    (void)request;
    done += status == 0;
}

void connect_from(const struct sockaddr_in *to) {
    static uv_connect_t requests[BATCH];
    const struct sockaddr_in source = loopback(0);
    for (size_t i = 0; i < BATCH; i++) {
        uv_os_fd_t fd = -1;
        BENCH_CHECK(uv_tcp_init_ex(&loop, &streams[i], AF_INET) == 0);
        BENCH_CHECK(uv_fileno((uv_handle_t *)&streams[i], &fd) == 0);
        setsockopt(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &(int){1}, sizeof(int));
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
        BENCH_CHECK(uv_tcp_nodelay(&streams[i], 1) == 0);
        BENCH_CHECK(uv_tcp_bind(&streams[i], (const struct sockaddr *)&source, 0) == 0);
        uv_tcp_connect(&requests[i], &streams[i], (const struct sockaddr *)to, on_connected);
    }
    uv_run(&loop, UV_RUN_DEFAULT);
}

void disconnect(void) {
    for (size_t i = 0; i < BATCH; i++) uv_close((uv_handle_t *)&streams[i], NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
}
