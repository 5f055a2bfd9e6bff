/* One lane of the pool: a queue of jobs, and the threads that run them. It knows no futures.
 *
 * Every call is made on the loop's thread. A lane and its threads' records come from malloc, since
 * a thread with an abandoned job may outlive the loop and the program's allocator. */
#ifndef LOOP_LANE_H
#define LOOP_LANE_H

#include "pool/pool.h"

#include <signal.h>

struct loop__lane;

/* Called by a task for each job that has returned. */
typedef void loop__returned_fn(loop_t *loop, struct loop__job *job);

/* Makes a lane with no threads. */
int loop__lane_new(loop_t *loop, unsigned limit, loop__returned_fn *returned,
                   struct loop__lane **lane);

/* Ends the threads of a lane that has no jobs but abandoned ones, and does not wait for those. */
void loop__lane_free(struct loop__lane *lane);

/* Fails, and leaves the limit alone, if jobs are waiting for threads that cannot be started. */
int loop__lane_set_limit(struct loop__lane *lane, unsigned limit);

/* Starts a thread if one more job could use it. Fails only if the lane is left with none. */
int loop__lane_prepare(struct loop__lane *lane);

void loop__lane_add(struct loop__lane *lane, struct loop__job *job);

enum loop__recall {
    LOOP__WILL_RETURN, /* as usual */
    LOOP__WITHDRAWN,   /* before it started: the job is the caller's again */
    LOOP__ABANDONED,   /* to its thread, which frees it */
};

enum loop__recall loop__lane_recall(struct loop__lane *lane, struct loop__job *job);

/* Sets the signal mask that its jobs run with. Until then, that is the background mask. */
void loop__lane_set_mask(struct loop__lane *lane, const sigset_t *mask);

/* Keeps waiting jobs from starting until the next flush. */
void loop__lane_pause(struct loop__lane *lane);

/* Asserts the lane's invariants. */
void loop__lane_check(struct loop__lane *lane);

/* Before each wait of the loop. It spins for a moment for a job to return, if that has been paying.
 */
void loop__lane_flush(struct loop__lane *lane);

/* In a forked child, ends the lane, and moves its jobs to one of the two lists. */
void loop__lane_after_fork(struct loop__lane *lane, struct loop__link *running,
                           struct loop__link *others);

#endif
