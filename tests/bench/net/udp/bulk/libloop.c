/* Datagrams in bulk on libloop, received by a callback. */
#include "libloop/ends.h"

static void receive(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                    void *arg) {
    (void)loop, (void)socket, (void)arg;
    BENCH_CHECK(!error);
    on_packet(datagram->data, datagram->size);
}

void start_receiving(loop_t *loop, loop_id *socket) {
    BENCH_CHECK(loop_udp_receive_start(loop, *socket, receive, NULL) == 0);
}
