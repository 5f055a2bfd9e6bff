/* What the contenders in C and C++ share. */
#ifndef BENCH_FUTURE_MEASURE_H
#define BENCH_FUTURE_MEASURE_H

#include "bench.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What a round does in all, however many coroutines share it. */
enum { SPAWNS = 20000, YIELDS = 100000, WAITS = 20000, STEPS = 20000, KERNEL_WAITS = 1000 };

/* How often each coroutine sleeps in a round. */
enum { SLEEPS = 10 };

/* Each operation counts itself here. */
extern size_t done;

/* Times rounds of `round`, each of which must do that many operations. */
void measure(void (*round)(size_t size), size_t size, size_t operations);

#ifdef __cplusplus
}
#endif

#endif
