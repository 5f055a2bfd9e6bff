/* What the contenders and their loads do alike with sockets on loopback. */
#ifndef BENCH_LOOPBACK_H
#define BENCH_LOOPBACK_H

#include "bench.h"

#include <netinet/in.h>

/* With port 0 the kernel picks one. */
struct sockaddr_in loopback(int port);

in_port_t port_of(int fd);

/* Returns a socket on a port that the kernel picks. One of type SOCK_STREAM is listening. */
int bound_socket(int type);

/* Turns a socket option on. */
void set_flag(int fd, int level, int name);

/* A connection that is reset leaves no port waiting. */
void reset_on_close(int fd);

#endif
