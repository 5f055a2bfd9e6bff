/* The workload on running with a limit of time. */
#ifndef BENCH_CORE_BUDGET_H
#define BENCH_CORE_BUDGET_H

#include "tasks.h"

#ifdef __cplusplus
extern "C" {
#endif

void run_with_budget(int64_t budget);

#ifdef __cplusplus
}
#endif

#endif
