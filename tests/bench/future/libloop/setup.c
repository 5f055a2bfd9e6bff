/* The loop that libloop's workloads run on. */
#include "setup.h"

loop_t *the_loop;
size_t wanted;
loop_future *futures;

void open_loop(size_t size) {
    the_loop = loop_new(NULL);
    BENCH_CHECK(the_loop);
    wanted = size;
    futures = bench_allocate(size, sizeof *futures);
}

void run_loop(void) {
    BENCH_CHECK(loop_run(the_loop) == 0);
}

void start(loop_coroutine_fn *fn, void *arg) {
    BENCH_CHECK(loop_detach(the_loop, loop_spawn(the_loop, fn, arg)) == 0);
}
