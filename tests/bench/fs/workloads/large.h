/* The workloads whose calls may be long, where it cannot matter how their results are taken. */
#ifndef BENCH_FS_LARGE_H
#define BENCH_FS_LARGE_H

#include "positional.h"
#include "scratch.h"

/* A contender enters these workloads by including this header. */

#endif
