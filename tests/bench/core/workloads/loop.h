/* The calls that the core's workloads have in common. The contender defines them. */
#ifndef BENCH_CORE_LOOP_H
#define BENCH_CORE_LOOP_H

#include "bench.h"

#ifdef __cplusplus
extern "C" {
#endif

void open_loop(void);
void run_loop(void); /* until nothing keeps it alive */
void run_turn(void); /* once, without waiting */

/* Every callback counts itself here. */
extern size_t calls;

#ifdef __cplusplus
}
#endif

#endif
