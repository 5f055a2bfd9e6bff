/* The rounds of a workload that is one step, taken again and again. */
#ifndef BENCH_NET_ROUNDS_H
#define BENCH_NET_ROUNDS_H

#include "bench.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A contender counts each operation here once it has checked the outcome. */
extern size_t done;

/* A step is `size` operations. */
void repeat(void (*step)(size_t size), size_t size, size_t steps);

#ifdef __cplusplus
}
#endif

#endif
