/* The workload on hooks. */
#include "hooks.h"

/* A loop may call the first hook once more as it returns. */
BENCH_WORKLOAD(hooks) {
    watch_eventfds(0, 1);
    add_hooks();
    while (bench_round()) {
        calls = 0;
        bench_start();
        for (size_t i = 0; i < size; i++) run_turn();
        bench_stop(size);
        BENCH_CHECK(calls >= 2 * size);
    }
}
