/* The workloads on looking names up. */
#include "rounds.h"

static const char *name;

static void look_up(size_t count); /* `name`, that many times at once */

BENCH_WORKLOAD(lookup) {
    name = "bench.test";
    repeat(look_up, size, 10);
}

BENCH_WORKLOAD(lookup_localhost) {
    name = "localhost";
    repeat(look_up, size, 10);
}
