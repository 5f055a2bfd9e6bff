/* The workload on running with a limit of time. */
#include "tasks.h"

static void run_with_budget(int64_t budget);

BENCH_WORKLOAD(task_burst_with_budget) {
    open_loop();
    open_tasks(size);
    while (bench_round()) {
        calls = 0;
        bench_start();
        for (size_t i = 0; i < size; i++) queue_task(i);
        run_with_budget(10 * BENCH_SEC);
        bench_stop(size);
        BENCH_CHECK(calls == size);
    }
}
