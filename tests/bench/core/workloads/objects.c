/* The workloads on making and ending the lesser kinds of object. */
#include "objects.h"

#include <signal.h>

/* A turn follows, since some loops finish with an object only then. */
static inline void measure_cycles(size_t size, void (*cycle)(void)) {
    open_loop();
    while (bench_round()) {
        bench_start();
        for (size_t i = 0; i < size; i++) cycle();
        run_turn();
        bench_stop(size);
        BENCH_CHECK(calls == 0);
    }
}

static void cycle_user_signal(void) {
    cycle_signal_watcher(SIGUSR1);
}

BENCH_WORKLOAD(hook_cycle) {
    measure_cycles(size, cycle_hook);
}

BENCH_WORKLOAD(signal_cycle) {
    measure_cycles(size, cycle_user_signal);
}

BENCH_WORKLOAD(sender_cycle) {
    measure_cycles(size, cycle_sender);
}

BENCH_WORKLOAD(background_timer_cycle) {
    measure_cycles(size, cycle_background_timer);
}
