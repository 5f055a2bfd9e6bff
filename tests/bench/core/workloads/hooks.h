/* The workload on hooks. */
#ifndef BENCH_CORE_HOOKS_H
#define BENCH_CORE_HOOKS_H

#include "watchers.h"

void add_hooks(void); /* one before the wait and one after it; each counts itself */

#endif
