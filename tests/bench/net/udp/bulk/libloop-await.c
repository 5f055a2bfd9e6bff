/* Datagrams in bulk on libloop, received by a coroutine. */
#include "libloop/ends.h"

#include <loop/coroutine.h>

static int64_t receive(loop_t *loop, void *socket) {
    char buffer[LARGEST_PACKET];
    for (;;) {
        const int64_t size = loop_await(
            loop, loop_udp_receive(loop, *(loop_id *)socket, buffer, sizeof buffer, NULL));
        BENCH_CHECK(size >= 0);
        on_packet(buffer, (size_t)size);
    }
}

void start_receiving(loop_t *loop, loop_id *socket) {
    BENCH_CHECK(loop_detach(loop, loop_spawn(loop, receive, socket)) == 0);
}
