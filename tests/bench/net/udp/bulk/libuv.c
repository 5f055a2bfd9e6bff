/* Datagrams in bulk on libuv, at its quickest: recvmmsg into one buffer, and uv_udp_try_send2. */
#include "workloads/bursts.h"
#include "workloads/transfer.h"

#include <uv.h>

enum { MOST_AT_ONCE = 20 }; /* that it takes */

static uv_udp_t sockets[2];
static uv_timer_t timer;

static void lend(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer) {
    static char room[MOST_AT_ONCE * LARGEST_MESSAGE];
    (void)handle, (void)suggested;
    *buffer = uv_buf_init(room, sizeof room);
}

static void receive(uv_udp_t *handle, ssize_t size, const uv_buf_t *buffer,
                    const struct sockaddr *peer, unsigned flags) {
    (void)handle, (void)flags;
    if (peer) on_packet(buffer->base, (size_t)size);
}

int open_end(enum end end) {
    const struct sockaddr_in address = loopback(0);
    int fd = -1;
    if (!timer.loop) uv_timer_init(uv_default_loop(), &timer);
    BENCH_CHECK(uv_udp_init_ex(uv_default_loop(), &sockets[end], AF_INET | UV_UDP_RECVMMSG) == 0);
    BENCH_CHECK(uv_udp_bind(&sockets[end], (const struct sockaddr *)&address, 0) == 0);
    BENCH_CHECK(uv_udp_recv_start(&sockets[end], lend, receive) == 0);
    BENCH_CHECK(uv_fileno((uv_handle_t *)&sockets[end], &fd) == 0);
    return fd;
}

/* Returns how many it sent. */
static int send_some(uv_udp_t *socket, const struct packet *packets, unsigned count) {
    uv_buf_t buffers[MOST_AT_ONCE], *lists[MOST_AT_ONCE];
    unsigned counts[MOST_AT_ONCE];
    struct sockaddr *peers[MOST_AT_ONCE];
    for (unsigned i = 0; i < count; i++) {
        buffers[i] = uv_buf_init((char *)packets[i].data, (unsigned)packets[i].size);
        lists[i] = &buffers[i];
        counts[i] = 1;
        peers[i] = (struct sockaddr *)packets[i].to;
    }
#if UV_VERSION_HEX >= 0x013200
    return uv_udp_try_send2(socket, count, lists, counts, peers, 0);
#else
    return uv_udp_try_send(socket, *lists, *counts, *peers) >= 0;
#endif
}

void send_packets(enum end from, const struct packet *packets, size_t count) {
    for (size_t done = 0; done < count;) {
        const size_t offered = count - done < MOST_AT_ONCE ? count - done : MOST_AT_ONCE;
        const int sent = send_some(&sockets[from], packets + done, (unsigned)offered);
        BENCH_CHECK(sent > 0);
        done += (size_t)sent;
    }
}

static void expire(uv_timer_t *handle) {
    (void)handle;
    on_timer();
}

void set_timer(int milliseconds) {
    uv_timer_start(&timer, expire, (uint64_t)milliseconds, 0);
}

void run_turn(void) {
    uv_run(uv_default_loop(), UV_RUN_ONCE);
}
