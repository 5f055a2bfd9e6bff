/* The longest that the library holds the loop, as a future with very many members ends. */
#ifndef BENCH_FUTURE_LIBLOOP_PAUSES_H
#define BENCH_FUTURE_LIBLOOP_PAUSES_H

#include "setup.h"

/* A contender enters these workloads by including this header. */

#endif
