/* What the tests of the pool share: jobs that block until they are let go. */
#ifndef TEST_JOBS_H
#define TEST_JOBS_H

#include "futures.h"

#include <loop/pool.h>
#include <stdatomic.h>

struct gate {
    atomic_int entered, left;
    atomic_bool open;
};

static inline void nap(void) {
    stall(100 * LOOP_US);
}

/* The loop does not run meanwhile. */
static inline void wait_until(const atomic_int *counter, int value) {
    const loop_ns end = monotonic_time() + 30 * LOOP_SEC;
    while (*counter < value && monotonic_time() < end) nap();
    assert_int_equal(*counter, value);
}

/* Gives how many had come to the gate before it. It takes no notice of an interrupt. */
static inline int64_t pass_gate(void *arg) {
    struct gate *gate = arg;
    const int place = gate->entered++;
    while (!gate->open) nap();
    gate->left++;
    return place;
}

static inline void open_gate(loop_t *loop, void *gate) {
    ((struct gate *)gate)->open = true;
}

static inline int64_t give_arg(void *number) {
    return (intptr_t)number;
}

static inline int64_t count_run(void *counter) {
    return (*(atomic_int *)counter)++;
}

static inline int64_t run_until_interrupted(void *counter) {
    count_run(counter);
    while (!loop_job_interrupted()) nap();
    return 7;
}

static inline void start_job(loop_t *loop, loop_job_fn *fn, void *arg) {
    assert_ok(loop_detach(loop, loop_job(loop, fn, arg)));
}

#endif
