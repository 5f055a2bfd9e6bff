/* Another thread, which spins until it is asked for a batch of results. */
#ifndef BENCH_FUTURE_PRODUCER_H
#define BENCH_FUTURE_PRODUCER_H

#include "measure.h"

#ifdef __cplusplus
extern "C" {
#endif

/* It runs on that thread. */
void produce(size_t count);

void ask_producer(size_t count);

/* It ends with the process. */
void start_producer(void);

#ifdef __cplusplus
}
#endif

#endif
