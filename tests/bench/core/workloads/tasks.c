/* The workloads on the task queue. */
#include "tasks.h"

static size_t chain_length;

void link_ran(void) {
    if (++calls < chain_length) queue_link();
}

void measure_burst(size_t size, void (*run)(void)) {
    open_loop();
    open_tasks(size);
    while (bench_round()) {
        calls = 0;
        bench_start();
        for (size_t i = 0; i < size; i++) queue_task(i);
        run();
        bench_stop(size);
        BENCH_CHECK(calls == size);
    }
}

BENCH_WORKLOAD(task_burst) {
    measure_burst(size, run_loop);
}

BENCH_WORKLOAD(task_chain) {
    open_loop();
    open_tasks(1);
    chain_length = size;
    while (bench_round()) {
        calls = 0;
        bench_start();
        queue_link();
        run_loop();
        bench_stop(size);
        BENCH_CHECK(calls == size);
    }
}
