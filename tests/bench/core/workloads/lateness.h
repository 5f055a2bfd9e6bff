/* The workload on how late a timer fires, when it is armed some way into a turn. */
#ifndef BENCH_CORE_LATENESS_H
#define BENCH_CORE_LATENESS_H

#include "bench.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Runs a new loop, in which a callback calls arm_late. */
void run_precise_loop(void);

/* Arms a timer, whose callback calls precise_timer_fired. */
void arm_precise_timer(int64_t delay);

enum { MAX_LATENESS_SAMPLES = 200 };

struct lateness {
    int64_t delay, due;
    size_t count, wanted, early;
    double microseconds[MAX_LATENESS_SAMPLES];
};

extern struct lateness lateness;

void arm_late(void);

void precise_timer_fired(void);

#ifdef __cplusplus
}
#endif

#endif
