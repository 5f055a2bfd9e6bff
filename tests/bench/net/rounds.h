/* The rounds of a workload that is one step, taken again and again. */
#ifndef ROUNDS_H
#define ROUNDS_H

#include "bench.h"

/* A contender counts each operation here once it has checked the outcome. */
static size_t done;

/* A step is `size` operations. */
static inline void repeat(void (*step)(size_t size), size_t size, size_t steps) {
    while (bench_round()) {
        done = 0;
        bench_start();
        for (size_t i = 0; i < steps; i++) step(size);
        bench_stop(steps * size);
        BENCH_CHECK(done == steps * size);
    }
}

#endif
