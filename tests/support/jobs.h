/* What the tests of the pool share: jobs that block until they are let go. */
#ifndef TEST_JOBS_H
#define TEST_JOBS_H

#include "support/futures.h"

#include <loop/pool.h>
#include <stdatomic.h>

struct gate {
    atomic_int entered, left;
    atomic_bool open;
};

/* The loop does not run meanwhile. */
void wait_until(const atomic_int *counter, int value);

/* Returns how many had come to the gate before it. It takes no notice of an interrupt. */
int64_t pass_gate(void *arg);

void open_gate(loop_t *loop, void *gate);

int64_t give_arg(void *number);

int64_t count_run(void *counter);

int64_t run_until_interrupted(void *counter);

void start_job(loop_t *loop, loop_job_fn *fn, void *arg);

#endif
