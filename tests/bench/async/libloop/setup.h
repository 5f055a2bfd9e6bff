/* The loop that libloop's workloads run on. */
#ifndef ASYNC_SETUP_H
#define ASYNC_SETUP_H

#include <loop/coroutine.h>
#include <loop/sync.h>

#include "../workloads.h"

static loop_t *the_loop;
static size_t wanted;
static loop_future *futures;

static inline void open_loop(size_t size) {
    the_loop = loop_new(NULL);
    BENCH_CHECK(the_loop);
    wanted = size;
    futures = bench_allocate(size, sizeof *futures);
}

static inline void run_loop(void) {
    BENCH_CHECK(loop_run(the_loop) == 0);
}

static inline void start(loop_coroutine_fn *fn, void *arg) {
    BENCH_CHECK(loop_detach(the_loop, loop_spawn(the_loop, fn, arg)) == 0);
}

#endif
