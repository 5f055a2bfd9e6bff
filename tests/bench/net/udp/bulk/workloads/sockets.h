/* What a contender defines for the workloads that move datagrams in bulk. */
#ifndef BENCH_NET_UDP_BULK_SOCKETS_H
#define BENCH_NET_UDP_BULK_SOCKETS_H

#include "bench.h"
#include "loopback.h"

#include <netinet/in.h>

enum { LONGEST_BURST = 200, LARGEST_PACKET = 1472, LARGEST_MESSAGE = 65536 };

enum end { SENDER, RECEIVER };

struct packet {
    const char *data;
    size_t size;
    const struct sockaddr_in *to;
};

/* Binds a socket on loopback, starts receiving on it, and returns its descriptor. Both ends may be
 * opened in one process, and then share a loop. */
int open_end(enum end end);

void send_packets(enum end from, const struct packet *packets, size_t count);

/* Starts or moves the one timer. */
void set_timer(int milliseconds);

void run_turn(void); /* once, ready to wait */

/* The contender calls these. */
extern void (*on_packet)(const char *data, size_t size);
extern void (*on_timer)(void);

/* ---- For the workloads ---- */

/* Gives a socket room for the longest burst, and returns its address. */
struct sockaddr_in prepare_receiver(int fd);

#endif
