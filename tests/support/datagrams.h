/* Bursts of numbered datagrams, for tests that check exactly what a peer receives. */
#ifndef TEST_DATAGRAMS_H
#define TEST_DATAGRAMS_H

#include "support/net.h"

enum { LONGEST_BURST = 400, BURST_BYTES = 200 << 10 };

/* No two datagrams of a burst have the same data. */
struct burst {
    size_t count, bytes;
    size_t checked; /* how many have been received */
    loop_datagram datagrams[LONGEST_BURST];
    char data[BURST_BYTES];
};

/* Empties the one burst that there is, and returns it. */
struct burst *new_burst(void);

/* Appends datagrams for this address. They lie next to one another, but for a gap after every
 * third. */
void add_datagrams(struct burst *burst, size_t count, size_t size, const char *to);

/* Asserts that the socket accepts them all. */
void send_burst(loop_t *loop, loop_id socket, struct burst *burst);

/* Asserts that this is the burst's next datagram. */
void check_next(struct burst *burst, const void *data, size_t size);

/* A callback that does that. Its argument is the burst. */
loop_datagram_fn check_datagram;

/* Each receives and checks the rest of the burst. */
void expect_burst_at(int fd, struct burst *burst);
void expect_burst_by_callback(loop_t *loop, loop_id socket, struct burst *burst);
void expect_burst_by_futures(loop_t *loop, loop_id socket, struct burst *burst);

/* Binds a socket that has room for a burst. */
loop_id bind_roomy(loop_t *loop, const char *address, loop_udp_options options);

/* Returns once what has been sent over loopback has arrived, and any ICMP error has come back. */
void await_delivery(void);

#endif
