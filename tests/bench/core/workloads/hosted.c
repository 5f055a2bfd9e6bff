/* The workload on a loop inside a host, which waits for the loop's descriptor before each turn. */
#include "hosted.h"

#include <poll.h>

void measure_hosted_turns(size_t ready, int (*before_wait)(void)) {
    enum { TURNS = 100 };
    struct pollfd guest = {.fd = host_descriptor(), .events = POLLIN};
    run_turn();
    while (bench_round()) {
        calls = 0;
        bench_start();
        for (int i = 0; i < TURNS; i++) {
            BENCH_CHECK(poll(&guest, 1, before_wait()) == 1);
            run_turn();
        }
        bench_stop(TURNS);
        BENCH_CHECK(calls == ready * TURNS);
    }
}

static int one_second(void) {
    return 1000;
}

BENCH_WORKLOAD(hosted) {
    watch_eventfds(size, 0);
    measure_hosted_turns(size, one_second);
}
