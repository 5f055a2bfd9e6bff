/* Making sockets, and sending from one end of a pair to the other within one loop. */
#ifndef BENCH_NET_SOCKETS_H
#define BENCH_NET_SOCKETS_H

#include "loopback.h"
#include "rounds.h"

#include <netinet/in.h>
#include <sys/un.h>

enum { MOST_AT_ONCE = 100, LARGEST_MESSAGE = 1 << 20 };

/* Where to connect, in both forms. */
struct target {
    char text[128];
    socklen_t size;
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_un local;
    };
};

extern struct target target;

extern char message[LARGEST_MESSAGE];

/* Makes connections, with TCP_NODELAY where that applies, and later closes them. */
void connect_many(size_t count);
void disconnect(size_t count);

/* Listens on a port of loopback that the kernel picks, and stops. */
void listen_and_close(size_t size);

/* Makes two streams of a pair of Unix sockets, and closes them. */
void make_pair(size_t size);

/* Makes a pipe or a pair of Unix sockets, whose first end is read. */
void open_channel(bool is_pipe);

/* Writes the second end, and runs until all has been read. Each byte counts as done. */
void send_through(size_t size);

/* Makes a pair of Unix sockets, sends a byte and a descriptor through it, and closes the copy. */
void open_passage(void);
void pass_descriptor(size_t size);

#endif
