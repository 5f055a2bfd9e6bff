/* The workloads on the task queue. */
#ifndef BENCH_CORE_TASKS_H
#define BENCH_CORE_TASKS_H

#include "loop.h"

#ifdef __cplusplus
extern "C" {
#endif

void open_tasks(size_t count);
void queue_task(size_t index); /* its callback counts itself */
void queue_link(void);         /* its callback calls link_ran */

void link_ran(void);

void measure_burst(size_t size, void (*run)(void));

#ifdef __cplusplus
}
#endif

#endif
