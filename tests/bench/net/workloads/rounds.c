/* The rounds of a workload that is one step, taken again and again. */
#include "rounds.h"

size_t done;

void repeat(void (*step)(size_t size), size_t size, size_t steps) {
    while (bench_round()) {
        done = 0;
        bench_start();
        for (size_t i = 0; i < steps; i++) step(size);
        bench_stop(steps * size);
        BENCH_CHECK(done == steps * size);
    }
}
