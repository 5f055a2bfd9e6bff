/* The small calls on sockets, streams and children. Each contender has one loop. */
#ifndef BENCH_NET_CALLS_CALLS_H
#define BENCH_NET_CALLS_CALLS_H

#include "../../workloads/rounds.h"
#include "loopback.h"

#include <netinet/in.h>
#include <sys/uio.h>

enum { STEPS = 100, PIECES = 3, PIECE_SIZE = 20, ADDRESS_SIZE = 64 };

#define GROUP "239.255.77.1"

extern char piece[PIECE_SIZE];
extern const struct iovec pieces[PIECES];

/* The contender takes a connected socket for the next three, which each count their operation. */
void take_stream(int fd);
void write_pieces(size_t size); /* until the kernel has them */
void name_peer(size_t size);    /* as text */
void shut_down_and_close(size_t size);

/* It listens on a port of loopback, which it returns, and then accepts some and resets them. */
in_port_t open_listener(void);
void accept_some(void);

/* It makes a UDP socket on a port of loopback, and does these with it. */
void open_udp(void);
void close_udp(void);
void send_datagram(const struct sockaddr_in *to);
void join_and_leave(size_t size); /* GROUP, on the loopback interface */

/* It starts `sleep 60`, sends it signals that change nothing, and kills it. */
void start_child(void);
void continue_child(size_t size);
void end_child(void);

/* Returns the other end of a pair of Unix sockets. */
int take_stream_of_pair(void);

#endif
