/* The UDP workloads. */
#include "echo.h"

#include <sys/socket.h>

size_t echoes;

char payload[LARGEST_DATAGRAM];

int open_client(bool server_connects) {
    const int client = bound_socket(SOCK_DGRAM);
    const struct sockaddr_in own = loopback(port_of(client));
    const struct sockaddr_in server = loopback(port_of(open_server(server_connects ? &own : NULL)));
    BENCH_CHECK(connect(client, (const struct sockaddr *)&server, sizeof server) == 0);
    return client;
}

static void time_echoes(int client, size_t count, size_t size) {
    while (bench_round()) {
        for (size_t done = 0; done < DATAGRAMS_IN_ROUND;
             done += size == SMALL ? count : 8 * count) {
            for (size_t i = 0; i < count; i++) {
                payload[0] = (char)i;
                BENCH_CHECK(send(client, payload, size, 0) == (ssize_t)size);
            }
            echoes = 0;
            bench_start();
            while (echoes < count) run_turn();
            bench_stop(count);
            for (size_t i = 0; i < count; i++) {
                BENCH_CHECK(recv(client, payload, sizeof payload, MSG_DONTWAIT) == (ssize_t)size);
                BENCH_CHECK(payload[0] == (char)i);
            }
        }
    }
}

BENCH_WORKLOAD(udp_echo) {
    time_echoes(open_client(false), size, SMALL);
}

BENCH_WORKLOAD(udp_echo_large) {
    time_echoes(open_client(false), size, LARGE);
}

BENCH_WORKLOAD(udp_echo_connected) {
    time_echoes(open_client(true), size, SMALL);
}
