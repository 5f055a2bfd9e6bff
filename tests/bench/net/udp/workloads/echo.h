/* The UDP workloads. A client on the same thread sends `size` datagrams and later checks the
 * echoes. Only the server's turns are timed, and they include the kernel's delivery of each echo.
 */
#ifndef BENCH_NET_UDP_ECHO_H
#define BENCH_NET_UDP_ECHO_H

#include "bench.h"
#include "loopback.h"

#include <netinet/in.h>

enum { SMALL = 64, LARGE = 60000, LARGEST_DATAGRAM = 65536, DATAGRAMS_IN_ROUND = 2048 };

/* Opens it on loopback, connected to the peer unless that is NULL, and returns its descriptor. */
int open_server(const struct sockaddr_in *peer);

void run_turn(void); /* once, ready to wait */

/* The server counts each echo here. */
extern size_t echoes;

extern char payload[LARGEST_DATAGRAM];

/* Opens the server too. */
int open_client(bool server_connects);

#endif
