/* Messages of many sizes, one way through a proxy. */
#include "relay.h"

BENCH_WORKLOAD(relay) {
    load_relay(serve_proxy, size, 1);
}

BENCH_WORKLOAD(relay_30) {
    load_relay(serve_proxy, size, 30);
}

BENCH_WORKLOAD(relay_1000) {
    load_relay(serve_proxy, size, 1000);
}
