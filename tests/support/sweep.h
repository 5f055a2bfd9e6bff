/* Runs a scenario again and again, with each of its allocations failing in turn. */
#ifndef TEST_SWEEP_H
#define TEST_SWEEP_H

#include <loop.h>

/* Returns 0 or more if it ran to its end, or the first error that the library returned. */
typedef int64_t sweep_scenario_fn(loop_t *loop, void *arg);

/* For every N, refuses the Nth allocation, first once and then for good. Each run has a new loop
 * and an empty order log. It must succeed or give -ENOMEM, and leak nothing once the loop is freed.
 * The test's descriptors are closed before each run, so the scenario opens its own. */
void sweep_allocation_failures(loop_options options, sweep_scenario_fn *scenario, void *arg);

#endif
