/* The workload on signals: the process sends itself one, and runs turns until it is delivered. */
#ifndef BENCH_CORE_SIGNALS_H
#define BENCH_CORE_SIGNALS_H

#include "loop.h"

void watch_signal(int signo); /* its callback counts itself */

#endif
