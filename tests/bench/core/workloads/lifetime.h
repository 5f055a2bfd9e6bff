/* The workload on making and freeing a loop. */
#ifndef BENCH_CORE_LIFETIME_H
#define BENCH_CORE_LIFETIME_H

#include "loop.h"

#ifdef __cplusplus
extern "C" {
#endif

void close_loop(void);

#ifdef __cplusplus
}
#endif

#endif
