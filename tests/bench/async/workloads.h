/* What the contenders in C and C++ share. */
#ifndef ASYNC_WORKLOADS_H
#define ASYNC_WORKLOADS_H

#include "bench.h"

/* What a round does in all, however many coroutines share it. */
enum { SPAWNS = 20000, YIELDS = 100000, WAITS = 20000, STEPS = 20000, KERNEL_WAITS = 1000 };

/* How often each coroutine sleeps in a round. */
enum { SLEEPS = 10 };

/* Each operation counts itself here. */
static size_t done;

/* Times rounds of `round`, each of which must do that many operations. */
static inline void measure(void (*round)(size_t size), size_t size, size_t operations) {
    while (bench_round()) {
        done = 0;
        bench_start();
        round(size);
        bench_stop(operations);
        BENCH_CHECK(done == operations);
    }
}

#endif
