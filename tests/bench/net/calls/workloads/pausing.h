/* Pausing a stream's reader and resuming it, within one turn. */
#ifndef BENCH_NET_CALLS_PAUSING_H
#define BENCH_NET_CALLS_PAUSING_H

#include "calls.h"

void start_reading(void);
void pause_and_resume(size_t size);

#endif
