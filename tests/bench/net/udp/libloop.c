/* UDP echo on libloop, by callback. */
#include "libloop/server.h"

static void echo(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                 void *arg) {
    (void)socket, (void)arg;
    BENCH_CHECK(!error);
    send_back(loop, datagram);
}

void start_echoing(void) {
    BENCH_CHECK(loop_udp_receive_start(the_loop, server, echo, NULL) == 0);
}
