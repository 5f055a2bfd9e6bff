/* The workload on a hosted loop whose timeout is pushed back in each turn. */
#ifndef BENCH_CORE_HOSTED_TIMEOUT_H
#define BENCH_CORE_HOSTED_TIMEOUT_H

#include "hosted.h"
#include "timers.h"

int host_timeout(void); /* in milliseconds, or -1 if the descriptor covers the timers */

#endif
