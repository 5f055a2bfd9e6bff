/* UDP: datagram sockets. Addresses are written as in <loop/net.h>, and a Unix address fails with
 * -EAFNOSUPPORT.
 *
 * A socket keeps the loop alive while it has a callback or unsent datagrams. loop_close sends those
 * first, and gives up on them after 5 s of real time. loop_cancel and loop_free discard them, as
 * does a forked child. Either way its futures settle with -ECANCELED. A call on a closing socket
 * fails with -EBADF. If a datagram is lost while the socket closes, the error goes to
 * loop_close_wait, or else to the error handler.
 *
 * An error concerns one datagram, and the socket stays usable. On a connected socket, an ICMP error
 * such as -ECONNREFUSED is reported once, by the next receive or send.
 */
#ifndef LIBLOOP_UDP_H
#define LIBLOOP_UDP_H

#include <loop/net.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Making a socket ---- */

/* The options of a UDP socket. Zero means the default. */
typedef struct loop_udp_options {
    /* Lets other sockets that also ask for this share the port, as with a loop for each thread. */
    bool reuse_port;

    /* Lets other programs bind the address too, as the members of a multicast group must. */
    bool reuse_address;

    /* Allows sending to a broadcast address, which otherwise fails with -EACCES. */
    bool broadcast;

    /* Does not deliver its multicast datagrams to sockets on this host. */
    bool no_multicast_loop;

    /* The TTL of its multicast datagrams. The default is 1, the local network. */
    uint8_t multicast_hops;

    /* The name of the interface for its multicast datagrams. By default the routes decide. */
    const char *multicast_interface;

    /* While the kernel has no room, datagrams are queued until they take this many bytes. The
     * default is 1 MB. */
    size_t most_unsent;

    /* Uses IPv6 alone, which leaves the port free for IPv4. */
    bool ipv6_only;

    /* Called before the socket is bound or connected. If it returns an error, the call fails with
     * that error. */
    loop_configure_fn *configure;
    void *configure_arg;

    /* The sizes of the kernel's buffers, in bytes. Datagrams that arrive while the receive buffer
     * is full are dropped. Linux silently limits both, and the BSDs fail with -ENOBUFS. */
    size_t send_buffer, receive_buffer;

    /* The TOS (IPv4) or traffic class (IPv6) of what it sends: the DSCP in the upper six bits, and
     * the ECN mark in the lower two. */
    uint8_t tos;

    /* Enables the `tos` field of loop_datagram, for both receiving and sending. */
    bool per_datagram_tos;

    /* Forbids fragmenting its datagrams. One that is too large for the interface fails with
     * -EMSGSIZE, and one that is too large for a later link is lost. */
    bool dont_fragment;

    /* Keeps Linux from moving several datagrams as one packet (GSO and GRO). Set it if other code
     * will also read from the descriptor, since it would receive such packets whole. */
    bool no_offload;

    /* Room to grow. Leave it zero. */
    void *reserved[4];
} loop_udp_options;

/* Makes a socket that can receive from and send to anyone, and returns its id; options may be NULL.
 * With port 0 the kernel picks one. "fd:3" adopts that descriptor, as loop_udp_adopt does. Fails
 * with -LOOP_ENOTNUMERIC for a host name other than localhost. */
LOOP_API loop_id loop_udp_bind(loop_t *loop, const char *address, const loop_udp_options *options);

/* Settles with a socket that talks to one peer only. A name is looked up, and the first of its
 * addresses to which there is a route is used. */
LOOP_FUTURE_API loop_future loop_udp_connect(loop_t *loop, const char *address,
                                             const loop_udp_options *options);

/* Makes a socket that owns fd, a UDP socket that may be bound or connected already. It becomes
 * non-blocking, and above 2, close-on-exec. The options that concern binding are ignored. Fails
 * with -EPROTOTYPE for a socket of another type, and with -EBUSY for one that the loop has already.
 * If this call fails, the caller still owns fd. */
LOOP_API loop_id loop_udp_adopt(loop_t *loop, int fd, const loop_udp_options *options);

/* Ends the socket and returns its descriptor, which the caller now owns. Pending receives settle
 * with -ECANCELED. Fails with -EBUSY while the library holds datagrams to send or to deliver. On
 * Linux, unless the socket has `no_offload`, that may include any that have arrived and not been
 * received. */
LOOP_API int loop_udp_disown(loop_t *loop, loop_id socket);

/* Joins a multicast group, such as "239.1.2.3" or "ff02::fb", on the named interface. If
 * `interface` is NULL, the routing table chooses one. Fails with -ENODEV for an unknown
 * interface. */
LOOP_API int loop_udp_join(loop_t *loop, loop_id socket, const char *group, const char *interface);

/* Leaves a multicast group. The arguments are those of loop_udp_join. */
LOOP_API int loop_udp_leave(loop_t *loop, loop_id socket, const char *group, const char *interface);

/* ---- Receiving ----
 *
 * Datagrams go to one callback or to any number of futures. Mixing the two fails with -EBUSY. */

/* A datagram that was received, or is to be sent. */
typedef struct loop_datagram {
    const void *data;  /* it has no particular alignment */
    size_t size;       /* it may be 0 */
    bool truncated;    /* the rest did not fit, and is lost */
    loop_address peer; /* where it came from, or is to go */

    /* For a socket that is bound to every address, the one from which to reply. IPv4 is in mapped
     * form. If it is all zero, the routes choose. */
    struct in6_addr source;

    /* Used only if the socket has the option `per_datagram_tos`. When sending, 0 means the socket's
     * own `tos`, and any other value replaces that. */
    uint8_t tos;

    /* Room to grow. Leave it zero. */
    void *reserved[4];
} loop_datagram;

/* Receives one datagram, and describes it in *datagram. Settles with the number of bytes stored,
 * which may be 0. If `datagram` is NULL, it fails with -EMSGSIZE for a datagram that does not
 * fit. */
LOOP_FUTURE_API loop_future loop_udp_receive(loop_t *loop, loop_id socket, void *buffer,
                                             size_t size, loop_datagram *datagram);

/* The callback of loop_udp_receive_start. It receives a whole datagram, which is valid until it
 * returns, with `error` set to 0. After an error, `datagram` is NULL and `error` is negative; the
 * socket stays usable. */
typedef void loop_datagram_fn(loop_t *loop, loop_id socket, const loop_datagram *datagram,
                              int error, void *arg);

/* Starts calling fn for each datagram, or replaces the earlier callback. `arg` is also passed to
 * the release function of loop_on_end. */
LOOP_API int loop_udp_receive_start(loop_t *loop, loop_id socket, loop_datagram_fn *fn, void *arg);

/* Removes the callback, if there is one. Datagrams that it has not received go to the next
 * receiver. */
LOOP_API int loop_udp_receive_stop(loop_t *loop, loop_id socket);

/* ---- Sending ---- */

/* Sends a datagram, and the buffer may be reused when it returns. `to` is NULL on a connected
 * socket. After an error this datagram was not sent: -EMSGSIZE if it is too large, -ENOBUFS if the
 * queue is full, -EDESTADDRREQ or -EISCONN if `to` is missing or unwanted.
 *
 * It is queued if the kernel has no room, or if it is sent from the socket's own callback while
 * more datagrams wait to be delivered, so that the replies leave in one system call. If it fails
 * later, the error goes to loop_udp_flush, or else to the callback, or else to the error handler.
 */
LOOP_API int loop_udp_send(loop_t *loop, loop_id socket, const void *data, size_t size,
                           const loop_address *to);

/* Like loop_udp_send, but replies to the sender of `request`, from the address that the request was
 * sent to. A server on a host with several addresses needs this, since clients ignore any other
 * source. */
LOOP_API int loop_udp_reply(loop_t *loop, loop_id socket, const void *data, size_t size,
                            const loop_datagram *request);

/* Sends datagrams in as few system calls as the system allows; on a connected socket their peers
 * are ignored. Returns how many were accepted before one failed, or the error if the first one
 * failed. */
LOOP_API int64_t loop_udp_send_many(loop_t *loop, loop_id socket, const loop_datagram *datagrams,
                                    size_t count);

/* Returns how many bytes the queue takes, which is what `most_unsent` limits. Each datagram counts
 * for its size and about 56 bytes more. */
LOOP_API int64_t loop_udp_unsent(loop_t *loop, loop_id socket);

/* Settles with 0 once no datagram is queued, or with the error of one that fails before then. */
LOOP_FUTURE_API loop_future loop_udp_flush(loop_t *loop, loop_id socket);

#ifdef __cplusplus
}
#endif

#endif
