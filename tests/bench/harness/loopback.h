/* What the contenders and their loads do alike with sockets on loopback. */
#ifndef BENCH_LOOPBACK_H
#define BENCH_LOOPBACK_H

#include "bench.h"

#include <netinet/in.h>

/* With port 0 the kernel picks one. */
struct sockaddr_in loopback(int port);

/* Turns a socket option on. */
void set_flag(int fd, int level, int name);

/* A connection that is reset leaves no port waiting. */
void reset_on_close(int fd);

#endif
