/* The workloads beyond an echo that most contenders enter. */
#ifndef BENCH_STREAM_SERVERS_H
#define BENCH_STREAM_SERVERS_H

#include "services.h"

/* A contender enters these workloads by including this header. */

#endif
