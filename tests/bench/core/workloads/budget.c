/* The workload on running with a limit of time. */
#include "budget.h"

static void run_with_ample_budget(void) {
    run_with_budget(10 * BENCH_SEC);
}

BENCH_WORKLOAD(task_burst_with_budget) {
    measure_burst(size, run_with_ample_budget);
}
