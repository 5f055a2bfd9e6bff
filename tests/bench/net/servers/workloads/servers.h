/* Starting, limiting and stopping a server. Each contender has one loop. */
#ifndef BENCH_NET_SERVERS_SERVERS_H
#define BENCH_NET_SERVERS_SERVERS_H

#include "../../workloads/rounds.h"
#include "loopback.h"

#include <netinet/in.h>

enum { MOST_CLIENTS = 400, BATCH = 100 };

/* The contender takes a listening socket. A limit of 0 is none. */
void adopt_listener(int fd, size_t limit);
void close_listener(void);

/* It accepts that many connections, writes a byte to each, and waits to read. */
void greet(size_t count);

/* It closes the listener and shows each client the end. Once they have closed too, it finishes. */
void begin_shutdown(size_t count);
void finish_shutdown(void);

/* It accepts BATCH connections and resets them. */
void accept_and_abort(void);

/* It makes BATCH connections from 127.0.0.1 with SO_KEEPALIVE and TCP_NODELAY, and later closes
 * them. */
void connect_from(const struct sockaddr_in *to);
void disconnect(void);

#endif
