/* What libloop's two contenders share. */
#include "ends.h"

static loop_t *the_loop;
static loop_id sockets[2], timer;

int open_end(enum end end) {
    if (!the_loop) the_loop = loop_new(NULL);
    sockets[end] = loop_udp_bind(the_loop, "127.0.0.1:0", NULL);
    start_receiving(the_loop, &sockets[end]);
    return loop_socket_fd(the_loop, sockets[end]);
}

void send_packets(enum end from, const struct packet *packets, size_t count) {
    static loop_datagram datagrams[LONGEST_BURST];
    for (size_t i = 0; i < count; i++) {
        datagrams[i].data = packets[i].data;
        datagrams[i].size = packets[i].size;
        datagrams[i].peer.size = sizeof *packets[i].to;
        datagrams[i].peer.ipv4 = *packets[i].to;
    }
    BENCH_CHECK(loop_udp_send_many(the_loop, sockets[from], datagrams, count) == (int64_t)count);
}

static void expire(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
    on_timer();
}

void set_timer(int milliseconds) {
    loop_cancel(the_loop, timer);
    timer = loop_after(the_loop, milliseconds * LOOP_MS, expire, NULL);
}

void run_turn(void) {
    loop_run_once(the_loop, LOOP_FOREVER);
}
