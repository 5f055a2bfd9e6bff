/* The workload on a loop inside a host, which waits for the loop's descriptor before each turn. */
#include "watchers.h"

#include <poll.h>

static int host_descriptor(void);

BENCH_WORKLOAD(hosted) {
    enum { TURNS = 100 };
    watch_eventfds(size, 0);
    struct pollfd guest = {.fd = host_descriptor(), .events = POLLIN};
    run_turn();
    while (bench_round()) {
        calls = 0;
        bench_start();
        for (int i = 0; i < TURNS; i++) {
            BENCH_CHECK(poll(&guest, 1, 1000) == 1);
            run_turn();
        }
        bench_stop(TURNS);
        BENCH_CHECK(calls == size * TURNS);
    }
}
