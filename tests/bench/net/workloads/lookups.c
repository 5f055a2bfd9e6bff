/* The workloads on looking names up. */
#include "lookups.h"

const char *name;

BENCH_WORKLOAD(lookup) {
    name = "bench.test";
    repeat(look_up, size, 10);
}

BENCH_WORKLOAD(lookup_localhost) {
    name = "localhost";
    repeat(look_up, size, 10);
}
