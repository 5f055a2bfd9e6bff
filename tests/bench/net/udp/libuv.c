/* UDP echo on libuv, at its quickest: recvmmsg, one buffer, and uv_udp_try_send. */
#include "workloads/echo.h"

#include <uv.h>

enum { MOST_AT_ONCE = 20 }; /* that it takes */

static uv_udp_t server;
static bool connected;

static void lend(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    static char places[MOST_AT_ONCE * LARGEST_DATAGRAM];
    (void)handle, (void)suggested;
    *buffer = uv_buf_init(places, sizeof places);
}

static void echo(uv_udp_t *handle, ssize_t size, const uv_buf_t *buffer,
                 const struct sockaddr *peer, unsigned flags) {
    (void)flags;
    if (!peer) return;
    const uv_buf_t reply = uv_buf_init(buffer->base, (unsigned)size);
    BENCH_CHECK(uv_udp_try_send(handle, &reply, 1, connected ? NULL : peer) == size);
    echoes++;
}

int open_server(const struct sockaddr_in *peer) {
    const struct sockaddr_in address = loopback(0);
    int fd = -1;
    BENCH_CHECK(uv_udp_init_ex(uv_default_loop(), &server, AF_INET | UV_UDP_RECVMMSG) == 0);
    BENCH_CHECK(uv_udp_bind(&server, (const struct sockaddr *)&address, 0) == 0);
    connected = peer != NULL;
    BENCH_CHECK(!peer || uv_udp_connect(&server, (const struct sockaddr *)peer) == 0);
    BENCH_CHECK(uv_udp_recv_start(&server, lend, echo) == 0);
    BENCH_CHECK(uv_fileno((uv_handle_t *)&server, &fd) == 0);
    return fd;
}

void run_turn(void) {
    uv_run(uv_default_loop(), UV_RUN_ONCE);
}
