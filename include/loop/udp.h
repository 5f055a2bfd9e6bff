/* UDP sockets. Addresses are written as in <loop/net.h>, and a Unix one is -EAFNOSUPPORT.
 *
 * A socket is work while it has a callback or unsent datagrams. loop_close sends those first, and
 * gives up on them after 5 s; loop_cancel and loop_free discard them, as does a forked child.
 * Either way its futures give -ECANCELED, and a call on a socket that is closing gives -EBADF.
 *
 * Errors do not stick: each concerns one datagram. On a connected socket, an ICMP error such as
 * -ECONNREFUSED is given once, by the next receive or send.
 */
#ifndef LIBLOOP_UDP_H
#define LIBLOOP_UDP_H

#include <loop/net.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Making a socket ---- */

/* Zero means the default. */
typedef struct loop_udp_options {
    /* Lets other sockets that also ask for this share the port, as with a loop for each thread. */
    bool reuse_port;

    /* Lets other programs bind the address too, as those that hear one multicast group must. */
    bool reuse_address;

    /* Allows sending to a broadcast address, which is otherwise -EACCES. */
    bool broadcast;

    /* Keeps the multicast that it sends from this host's own sockets. */
    bool no_multicast_loop;

    /* How far its multicast goes. The default is 1, the local network. */
    uint8_t multicast_hops;

    /* The name of the interface by which its multicast leaves. By default the routes decide. */
    const char *multicast_interface;

    /* While the kernel has no room, datagrams are queued until they take this many bytes. The
     * default is 1 MB. */
    size_t most_unsent;

    /* Room to grow. Leave it zero. */
    size_t reserved[4];
} loop_udp_options;

/* Makes a socket that can hear from and send to anyone; options may be NULL. With port 0 the kernel
 * picks one. A host name other than localhost is -LOOP_ENOTNUMERIC. */
LOOP_API loop_id loop_udp_bind(loop_t *loop, const char *address, const loop_udp_options *options);

/* Gives a socket that talks to one peer alone. A name is looked up, and the first of its addresses
 * to which there is a route is used. */
LOOP_FUTURE_API loop_future loop_udp_connect(loop_t *loop, const char *address,
                                             const loop_udp_options *options);

/* Start and stop hearing a multicast group, such as "239.1.2.3" or "ff02::fb", on the interface of
 * that name, or with NULL on the one that the routes choose. An unknown interface is -ENODEV. */
LOOP_API int loop_udp_join(loop_t *loop, loop_id socket, const char *group, const char *interface);
LOOP_API int loop_udp_leave(loop_t *loop, loop_id socket, const char *group, const char *interface);

/* ---- Receiving: by one callback or by any number of futures; to mix them is -EBUSY ---- */

typedef struct loop_datagram {
    const void *data;
    size_t size;       /* it may be 0 */
    bool truncated;    /* the rest did not fit, and is lost */
    loop_address peer; /* where it came from, or is to go */

    /* On Linux, for a socket that is bound to every address, the one from which to reply; IPv4 is
     * mapped. If it is all zero, the routes choose. */
    struct in6_addr source;
} loop_datagram;

/* Gives the number of bytes stored, which may be 0, and describes them in *datagram. If that is
 * NULL, a datagram that does not fit gives -EMSGSIZE. */
LOOP_FUTURE_API loop_future loop_udp_receive(loop_t *loop, loop_id socket, void *buffer,
                                             size_t size, loop_datagram *datagram);

/* It is shown a whole datagram, which is valid until it returns, and `error` is 0. Or `datagram` is
 * NULL and `error` says what went wrong; the socket goes on. */
typedef void loop_datagram_fn(loop_t *loop, loop_id socket, const loop_datagram *datagram,
                              int error, void *arg);

/* Starts calling fn, or replaces the earlier callback. `arg` is also what loop_on_end releases. */
LOOP_API int loop_udp_receive_start(loop_t *loop, loop_id socket, loop_datagram_fn *fn, void *arg);

/* Removes the callback, if there is one. What it has not been shown goes to the next receiver. */
LOOP_API int loop_udp_receive_stop(loop_t *loop, loop_id socket);

/* ---- Sending ---- */

/* Sends a datagram, and the buffer is free when it returns. `to` is NULL on a connected socket.
 * After an error this datagram was not sent: -EMSGSIZE if it is too large, -ENOBUFS if the queue is
 * full, -EDESTADDRREQ or -EISCONN if `to` is missing or unwanted.
 *
 * It is queued if the kernel has no room, or if it is sent from the socket's own callback while
 * others wait to be shown, so that the replies leave in one system call. If it fails later, the
 * error goes to loop_udp_flush, or else to the callback, or else to the error handler. */
LOOP_API int loop_udp_send(loop_t *loop, loop_id socket, const void *data, size_t size,
                           const loop_address *to);

/* The same, to the peer of a datagram that was received, and from the address that it wrote to. A
 * server on a host with several addresses needs this, since clients ignore any other source.
 *
 * Replies to a batch that futures receive may be queued too, until the loop next waits or returns
 * or the socket ends. After one has failed, the socket's later replies go at once. */
LOOP_API int loop_udp_reply(loop_t *loop, loop_id socket, const void *data, size_t size,
                            const loop_datagram *request);

/* Sends datagrams in as few system calls as the system allows; on a connected socket their peers
 * are ignored. Gives how many were taken before one failed, or the error if that was the first. */
LOOP_API int64_t loop_udp_send_many(loop_t *loop, loop_id socket, const loop_datagram *datagrams,
                                    size_t count);

/* Gives 0 once no datagram is queued, or the error of one that fails before then. */
LOOP_FUTURE_API loop_future loop_udp_flush(loop_t *loop, loop_id socket);

#ifdef __cplusplus
}
#endif

#endif
