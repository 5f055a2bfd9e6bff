/* The workloads on the pool, over three functions that the contender defines. */
#ifndef BENCH_POOL_JOBS_H
#define BENCH_POOL_JOBS_H

#include "bench.h"

void open_pool(size_t in_flight);
void start_job(size_t index); /* its callback calls job_returned */
void run_loop(void);

void do_job(void);

void job_returned(size_t index, bool ran);

#endif
