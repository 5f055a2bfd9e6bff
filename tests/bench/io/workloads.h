/* The workloads beyond an echo that most contenders enter. */
#ifndef WORKLOADS_H
#define WORKLOADS_H

#include "services.h"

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

BENCH_WORKLOAD(broadcast) {
    service = broadcast;
    audience = (connection *)bench_allocate(size, sizeof(connection));
    load_broadcast(serve, size);
}

#endif
