/* The workloads on stacks: their memory, and the switch. */
#ifndef BENCH_COROUTINE_LIBLOOP_STACKS_H
#define BENCH_COROUTINE_LIBLOOP_STACKS_H

#include "../../future/libloop/setup.h"

/* A contender enters these workloads by including this header. */

#endif
