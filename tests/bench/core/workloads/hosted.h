/* The workload on a loop inside a host, which waits for the loop's descriptor before each turn. */
#ifndef BENCH_CORE_HOSTED_H
#define BENCH_CORE_HOSTED_H

#include "watchers.h"

int host_descriptor(void);

/* The host gets its timeout from `before_wait`. */
void measure_hosted_turns(size_t ready, int (*before_wait)(void));

#endif
