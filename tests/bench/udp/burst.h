/* A connected socket sends `size` small datagrams together. */
#include "echo.h"

enum { LONGEST_BURST = 64 };

static void send_burst(size_t count);

BENCH_WORKLOAD(udp_burst) {
    const int client = open_client(true);
    while (bench_round()) {
        bench_start();
        send_burst(size);
        bench_stop(size);
        for (size_t i = 0; i < size; i++) {
            BENCH_CHECK(recv(client, payload, sizeof payload, MSG_DONTWAIT) == SMALL);
        }
    }
}
