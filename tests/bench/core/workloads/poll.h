/* The workloads on the backend that uses poll. */
#ifndef BENCH_CORE_POLL_H
#define BENCH_CORE_POLL_H

#include "watchers.h"

void choose_poll(void); /* for the loops that are opened afterwards */

#endif
