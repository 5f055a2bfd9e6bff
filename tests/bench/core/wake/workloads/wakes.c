/* The workloads on waking a loop without a message, and on a hook at the end of each turn. */
#include "wakes.h"

enum { TURNS = 100 };

size_t calls;

/* Each turn must run exactly one callback. */
static void measure_turns(size_t wakes) {
    while (bench_round()) {
        calls = 0;
        bench_start();
        for (size_t turn = 0; turn < TURNS; turn++) {
            for (size_t i = 0; i < wakes; i++) wake();
            run_turn();
        }
        bench_stop(TURNS * (wakes > 0 ? wakes : 1));
        BENCH_CHECK(calls == TURNS);
    }
}

BENCH_WORKLOAD(wake) {
    open_loop();
    measure_turns(size);
}

BENCH_WORKLOAD(after_turn) {
    open_loop();
    add_turn_hook();
    measure_turns(0);
}
