/* UDP echo on libuv, at its quickest: recvmmsg, one buffer, and uv_udp_try_send. */
#include "burst.h"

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

static int open_server(const struct sockaddr_in *peer) {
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

static void run_turn(void) {
    uv_run(uv_default_loop(), UV_RUN_ONCE);
}

static void send_burst(size_t count) {
    uv_buf_t buffer = uv_buf_init(payload, SMALL), *buffers[LONGEST_BURST];
    unsigned counts[LONGEST_BURST];
    struct sockaddr *peers[LONGEST_BURST] = {0};
    for (size_t i = 0; i < count; i++) {
        buffers[i] = &buffer;
        counts[i] = 1;
    }
#if UV_VERSION_HEX >= 0x013200
    for (size_t left = count; left > 0;) {
        const unsigned offered = left < MOST_AT_ONCE ? (unsigned)left : MOST_AT_ONCE;
        const int sent = uv_udp_try_send2(&server, offered, buffers, counts, peers, 0);
        BENCH_CHECK(sent > 0);
        left -= (size_t)sent;
    }
#else
    for (size_t i = 0; i < count; i++) uv_udp_try_send(&server, buffers[i], counts[i], peers[i]);
#endif
}
