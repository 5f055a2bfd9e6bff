/* The loop that libloop's workloads run on. */
#ifndef BENCH_FUTURE_LIBLOOP_SETUP_H
#define BENCH_FUTURE_LIBLOOP_SETUP_H

#include <loop/coroutine.h>
#include <loop/sync.h>

#include "../workloads/measure.h"

extern loop_t *the_loop;
extern size_t wanted;
extern loop_future *futures;

void open_loop(size_t size);

void run_loop(void);

void start(loop_coroutine_fn *fn, void *arg);

#endif
