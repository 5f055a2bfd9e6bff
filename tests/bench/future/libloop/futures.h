/* The workloads on futures that callbacks take. */
#ifndef BENCH_FUTURE_LIBLOOP_FUTURES_H
#define BENCH_FUTURE_LIBLOOP_FUTURES_H

#include "setup.h"

/* A contender enters these workloads by including this header. */

#endif
