/* The workloads that are timed both by callback and by await. Each has lanes that run side by side,
 * and a lane takes the future of one step after another. */
#ifndef BENCH_FUTURE_LIBLOOP_STEPS_H
#define BENCH_FUTURE_LIBLOOP_STEPS_H

#include "setup.h"

#include "../workloads/producer.h"
#include "../workloads/waits.h"

typedef loop_future step_fn(loop_t *loop);

struct lane {
    step_fn *step;
    size_t left;
};

/* Each step that ends counts itself. */
void start_lane(struct lane *lane);

#endif
