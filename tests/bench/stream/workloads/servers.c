/* The workloads beyond an echo that most contenders enter. */
#include "servers.h"

BENCH_WORKLOAD(bulk) {
    service = count_bytes;
    load_bulk(serve);
}

BENCH_WORKLOAD(client_closes) {
    service = echo;
    load_connections(serve, false);
}

BENCH_WORKLOAD(server_closes) {
    service = echo_once;
    load_connections(serve, true);
}

BENCH_WORKLOAD(idle) {
    service = echo;
    load_idle(serve, size);
}

BENCH_WORKLOAD(lockstep) {
    service = echo;
    load_lockstep(serve, size);
}

static void measure_broadcast(size_t publishers, size_t count) {
    service = broadcast;
    subscribers = (connection *)bench_allocate(count, sizeof(connection));
    load_broadcast(serve, publishers, count);
}

BENCH_WORKLOAD(broadcast) {
    measure_broadcast(1, size);
}

BENCH_WORKLOAD(publish) {
    has_many_publishers = true;
    measure_broadcast(100, size);
}
