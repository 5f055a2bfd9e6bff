/* UDP echo on libloop, by callback. */
#include "burst.h"
#include "server.h"

static void echo(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                 void *arg) {
    (void)socket, (void)arg;
    BENCH_CHECK(!error);
    send_back(loop, datagram);
}

static void start_echoing(void) {
    BENCH_CHECK(loop_udp_receive_start(the_loop, server, echo, NULL) == 0);
}

static void send_burst(size_t count) {
    static loop_datagram datagrams[LONGEST_BURST];
    for (size_t i = 0; i < count; i++) {
        datagrams[i].data = payload;
        datagrams[i].size = SMALL;
    }
    BENCH_CHECK(loop_udp_send_many(the_loop, server, datagrams, count) == (int64_t)count);
}
