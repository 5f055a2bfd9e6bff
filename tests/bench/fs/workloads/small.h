/* The workloads of quick calls, where the way to the pool and back can be most of the cost. */
#ifndef BENCH_FS_SMALL_H
#define BENCH_FS_SMALL_H

#include "calls.h"
#include "scratch.h"

/* A contender enters these workloads by including this header. */

#endif
