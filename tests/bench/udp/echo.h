/* The UDP workload. A client on the same thread sends `size` datagrams and later checks the echoes.
 * Only the server's turns are timed, and they include the kernel's delivery of each echo. */
#include "bench.h"

#include <netinet/in.h>
#include <sys/socket.h>

enum { DATAGRAM_SIZE = 64, LARGEST_DATAGRAM = 65536, DATAGRAMS_IN_ROUND = 2048 };

static int open_server(void); /* on loopback; gives its descriptor */
static void run_turn(void);   /* once, ready to wait */

/* The server counts each echo here. */
static size_t echoes;

static inline struct sockaddr_in any_loopback_port(void) {
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static int open_client(int server) {
    struct sockaddr_in address;
    socklen_t length = sizeof address;
    const int client = socket(AF_INET, SOCK_DGRAM, 0);
    BENCH_CHECK(client >= 0 && getsockname(server, (struct sockaddr *)&address, &length) == 0);
    BENCH_CHECK(connect(client, (struct sockaddr *)&address, length) == 0);
    return client;
}

BENCH_WORKLOAD(udp_echo) {
    const int client = open_client(open_server());
    char data[DATAGRAM_SIZE] = "";
    while (bench_round()) {
        for (size_t done = 0; done < DATAGRAMS_IN_ROUND; done += size) {
            for (size_t i = 0; i < size; i++) {
                data[0] = (char)i;
                BENCH_CHECK(send(client, data, sizeof data, 0) == sizeof data);
            }
            echoes = 0;
            bench_start();
            while (echoes < size) run_turn();
            bench_stop(size);
            for (size_t i = 0; i < size; i++) {
                BENCH_CHECK(recv(client, data, sizeof data, MSG_DONTWAIT) == sizeof data);
                BENCH_CHECK(data[0] == (char)i);
            }
        }
    }
}
