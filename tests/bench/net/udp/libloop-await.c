/* UDP echo on libloop, by a coroutine. */
#include "libloop/server.h"

#include <loop/coroutine.h>

static int64_t echo(loop_t *loop, void *buffer) {
    loop_datagram datagram;
    int64_t result = 0;
    while ((result = loop_await(
                loop, loop_udp_receive(loop, server, buffer, LARGEST_DATAGRAM, &datagram))) >= 0) {
        send_back(loop, &datagram);
    }
    return result;
}

void start_echoing(void) {
    static char buffer[LARGEST_DATAGRAM];
    BENCH_CHECK(loop_detach(the_loop, loop_spawn(the_loop, echo, buffer)) == 0);
}
