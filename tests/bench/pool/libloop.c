/* The workloads on the pool, on libloop. */
#include <loop/pool.h>

#include "workloads/jobs.h"

static loop_t *the_loop;

void open_pool(size_t in_flight) {
    (void)in_flight;
    the_loop = loop_new(NULL);
    BENCH_CHECK(the_loop);
}

void run_loop(void) {
    BENCH_CHECK(loop_run(the_loop) == 0);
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

void start_job(size_t index) {
    (void)index;
    loop_then(the_loop, loop_job(the_loop, work, NULL), on_job, NULL);
}
