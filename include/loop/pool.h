/* The thread pool: blocking work as futures.
 *
 * Each loop has its own pool. Threads start when there is work for them, and end with the loop.
 * While jobs come and go within microseconds, the loop and one thread of a lane spin briefly before
 * they sleep, but only for as long as that saves processor time.
 */
#ifndef LIBLOOP_POOL_H
#define LIBLOOP_POOL_H

#include <loop/future.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A kind of blocking work. Each lane has its own threads, so that none can starve another. */
typedef enum loop_lane { LOOP_LANE_JOBS, LOOP_LANE_FILES, LOOP_LANE_LOOKUPS } loop_lane;

/* The body of a job. It runs on another thread, and so cannot call the loop. */
typedef int64_t loop_job_fn(void *arg);

/* Runs fn on the pool, and returns a future for its result. Jobs start in the order of these calls.
 * A job runs on a stack of at least 8 MB, with the signal mask of the loop's thread. That mask is
 * read when a turn starts its first job.
 *
 * A job that is interrupted before it starts never runs, and settles with -ECANCELED. One that has
 * started settles only when it returns, and loop_free waits for that. In a forked child, the
 * parent's jobs settle with -ECANCELED. Fails with -EAGAIN if the lane has no thread and none can
 * be started. */
LOOP_FUTURE_API loop_future loop_job(loop_t *loop, loop_job_fn *fn, void *arg);

/* In a job, returns whether it has been interrupted and should return soon. Elsewhere, returns
 * false. */
LOOP_API bool loop_job_interrupted(void);

/* Sets how many threads a lane may use, at any time: up to 1024, or 0 for the default. For jobs,
 * the default is the number of processors that the affinity mask and the CPU quota allow, but
 * at least 4. For each other lane it is 4. If the number falls, running jobs finish first. Fails
 * with -EAGAIN if it rises, jobs are waiting, and threads cannot be started for them. */
LOOP_API int loop_set_pool_size(loop_t *loop, loop_lane lane, unsigned threads);

#ifdef __cplusplus
}
#endif

#endif
