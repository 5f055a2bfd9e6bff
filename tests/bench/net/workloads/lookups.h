/* The workloads on looking names up. */
#ifndef BENCH_NET_LOOKUPS_H
#define BENCH_NET_LOOKUPS_H

#include "rounds.h"

extern const char *name;

void look_up(size_t count); /* `name`, that many times at once */

#endif
