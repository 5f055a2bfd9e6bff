/* The thread pool: blocking work as futures.
 *
 * Each loop has its own. Threads start when there is work for them, have every signal blocked, and
 * end with the loop. While jobs come and go within microseconds, the loop and one thread of a lane
 * spin briefly before they sleep, but only for as long as that saves processor time.
 */
#ifndef LIBLOOP_POOL_H
#define LIBLOOP_POOL_H

#include <loop/future.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each lane has its own threads, so that none can starve another. */
typedef enum loop_lane { LOOP_LANE_JOBS, LOOP_LANE_FILES, LOOP_LANE_LOOKUPS } loop_lane;

/* It runs on another thread, and so must not call the loop. */
typedef int64_t loop_job_fn(void *arg);

/* Runs fn on the pool, and gives a future for what it returns. Jobs start in the order given. One
 * that is interrupted before it starts never runs, and gives -ECANCELED. One that has started
 * settles only when it returns, and loop_free waits for that. Gives -EAGAIN if the lane has no
 * thread and none can be started. In a forked child, the parent's jobs give -ECANCELED. */
LOOP_FUTURE_API loop_future loop_job(loop_t *loop, loop_job_fn *fn, void *arg);

/* Within a job, whether it has been interrupted and should return soon. Elsewhere it is false. */
LOOP_API bool loop_job_interrupted(void);

/* Sets how many threads a lane may use, at any time: up to 1024, or 0 for the default. That is the
 * number of processors, but at least 4, for jobs, and 4 for each other lane. If the number falls,
 * running jobs finish first. Gives -EAGAIN if it rises, jobs are waiting, and threads cannot be
 * started for them. */
LOOP_API int loop_set_pool_size(loop_t *loop, loop_lane lane, unsigned threads);

#ifdef __cplusplus
}
#endif

#endif
