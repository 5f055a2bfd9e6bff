/* What the contenders and their loads do alike with sockets on loopback. */
#ifndef BENCH_LOOPBACK_H
#define BENCH_LOOPBACK_H

#include "bench.h"

#include <netinet/in.h>
#include <sys/socket.h>

/* With port 0 the kernel picks one. */
static inline struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)port),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

/* A connection that is reset leaves no port waiting. */
static inline void reset_on_close(int fd) {
    const struct linger at_once = {.l_onoff = 1};
    BENCH_CHECK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once) == 0);
}

#endif
