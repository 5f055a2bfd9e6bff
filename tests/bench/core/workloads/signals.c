/* The workload on signals: the process sends itself one, and runs turns until it is delivered. */
#include "signals.h"

#include <signal.h>
#include <unistd.h>

BENCH_WORKLOAD(signal) {
    pid_t self = getpid();
    open_loop();
    watch_signal(SIGUSR1);
    while (bench_round()) {
        calls = 0;
        bench_start();
        for (size_t sent = 0; sent < size; sent++) {
            BENCH_CHECK(kill(self, SIGUSR1) == 0);
            while (calls == sent) run_turn();
        }
        bench_stop(size);
        BENCH_CHECK(calls == size);
    }
}
