/* UDP echo on libuv, at its quickest: recvmmsg, one buffer, and uv_udp_try_send. */
#include "echo.h"

#include <uv.h>

static void lend(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    static char places[20 * LARGEST_DATAGRAM]; /* it takes no more than 20 at once */
    (void)handle, (void)suggested;
    *buffer = uv_buf_init(places, sizeof places);
}

static void echo(uv_udp_t *server, ssize_t size, const uv_buf_t *buffer,
                 const struct sockaddr *peer, unsigned flags) {
    (void)flags;
    if (!peer) return;
    const uv_buf_t reply = uv_buf_init(buffer->base, (unsigned)size);
    BENCH_CHECK(uv_udp_try_send(server, &reply, 1, peer) == size);
    echoes++;
}

static int open_server(void) {
    static uv_udp_t server;
    const struct sockaddr_in address = any_loopback_port();
    int fd = -1;
    BENCH_CHECK(uv_udp_init_ex(uv_default_loop(), &server, AF_INET | UV_UDP_RECVMMSG) == 0);
    BENCH_CHECK(uv_udp_bind(&server, (const struct sockaddr *)&address, 0) == 0);
    BENCH_CHECK(uv_udp_recv_start(&server, lend, echo) == 0);
    BENCH_CHECK(uv_fileno((uv_handle_t *)&server, &fd) == 0);
    return fd;
}

static void run_turn(void) {
    uv_run(uv_default_loop(), UV_RUN_ONCE);
}
