/* The workloads for futures, coroutines and the pool on libloop. Callbacks take the steps. */
#include <loop/pool.h>

#include "jobs.h"
#include "libloop/coroutines.h"
#include "libloop/futures.h"
#include "libloop/pauses.h"
#include "libloop/stacks.h"
#include "libloop/steps.h"

static void take_step(loop_t *loop, int64_t result, void *arg) {
    struct lane *lane = arg;
    BENCH_CHECK(result >= 0);
    done++;
    if (--lane->left > 0) loop_then(loop, lane->step(loop), take_step, lane);
}

static void start_lane(struct lane *lane) {
    loop_then(the_loop, lane->step(the_loop), take_step, lane);
}

/* ---- The pool ---- */

static void open_pool(size_t in_flight) {
    open_loop(in_flight);
}

static int64_t work(void *arg) {
    (void)arg;
    do_job();
    return 1;
}

static void on_job(loop_t *loop, int64_t result, void *arg) {
    (void)loop, (void)arg;
    job_returned(0, result == 1);
}

static void start_job(size_t index) {
    (void)index;
    loop_then(the_loop, loop_job(the_loop, work, NULL), on_job, NULL);
}
