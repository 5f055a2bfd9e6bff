/* The workloads on the pool. */
#include "jobs.h"

/* The CPU time of another thread is brought up to date only at the kernel's ticks, so a round has
 * to last for many of them. */
#define ROUND_OF_JOBS (60 * BENCH_MS)

static struct {
    size_t out, returned;
    int64_t end;
    bool over;
} jobs;

/* What each job does, on its thread. */
static int64_t job_length;

void do_job(void) {
    if (job_length > 0) bench_spin_until(bench_now() + job_length);
}

void job_returned(size_t index, bool ran) {
    BENCH_CHECK(ran);
    if (++jobs.returned % 256 == 0) jobs.over = bench_now() > jobs.end;
    if (jobs.over) {
        jobs.out--;
    } else {
        start_job(index);
    }
}

static void keep_jobs_in_flight(size_t size) {
    open_pool(size);
    while (bench_round()) {
        jobs.out = size;
        jobs.returned = 0;
        jobs.end = bench_now() + ROUND_OF_JOBS;
        jobs.over = false;
        bench_start();
        for (size_t i = 0; i < size; i++) start_job(i);
        run_loop();
        bench_stop(jobs.returned);
        BENCH_CHECK(jobs.out == 0);
    }
}

BENCH_WORKLOAD(job) {
    keep_jobs_in_flight(size);
}

BENCH_WORKLOAD(job_on_one_cpu) {
    keep_jobs_in_flight(size);
}

BENCH_WORKLOAD(longer_job) {
    job_length = 30 * BENCH_US;
    keep_jobs_in_flight(size);
}
