/* The workload on a turn of a loop that has a timer set. */
#ifndef BENCH_CORE_TIMED_TURN_H
#define BENCH_CORE_TIMED_TURN_H

#include "timers.h"
#include "watchers.h"

/* A contender enters these workloads by including this header. */

#endif
