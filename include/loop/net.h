/* Networking: addresses, name look-ups, connections and listeners, for TCP and Unix sockets.
 *
 * An address is a string:
 *
 *     example.org:443   example.org:https   192.0.2.1:80   [2001:db8::1]:80   [fe80::1%eth0]:80
 *     localhost:6379    127.0.0.1 and then ::1, without a look-up
 *     :8080   *:8080    to listen, every address of both families; to connect, localhost
 *     unix:/run/app     a socket file, or on Linux unix:@app for an abstract name
 *     fd:3   fd:3,4     to listen, sockets that the process has inherited
 *
 * A bad address fails with -LOOP_EADDRESS, -LOOP_ENOPORT, -LOOP_EPORT, -ENAMETOOLONG, or -ENODEV
 * for an unknown zone. A look-up can fail with -LOOP_ENONAME, -LOOP_ELOOKUPAGAIN or
 * -LOOP_ELOOKUPFAILED. Every call copies the address, so the string may be freed at once.
 *
 * Connections are streams: see <loop/stream.h>. TCP ones have TCP_NODELAY set.
 */
#ifndef LIBLOOP_NET_H
#define LIBLOOP_NET_H

#include <loop/stream.h>

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Addresses as values ---- */

/* An address in the form that the kernel takes. It can be copied. */
typedef struct loop_address {
    socklen_t size;
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
        struct sockaddr_un local;
    };
} loop_address;

/* Parses an address that needs no look-up. In this call, localhost and a missing host both mean
 * 127.0.0.1. Fails with -LOOP_ENOTNUMERIC for any other host name. */
LOOP_API int loop_address_parse(loop_address *address, const char *text);

/* Writes an address as text. Returns and fails as loop_local_address does. */
LOOP_API int loop_address_format(const loop_address *address, char *buffer, size_t size);

/* Returns whether two addresses name the same host and port, or the same path. */
LOOP_API bool loop_address_equal(const loop_address *a, const loop_address *b);

/* The most addresses that a look-up finds, that a connection tries, and that a listener has. */
#define LOOP_MOST_ADDRESSES 32

/* ---- Socket options ---- */

/* A callback that sets options on a new socket. It runs after the library has set its own and just
 * before the socket is bound or connected to `address`. It may be called for several sockets. It
 * must not close fd or call the loop. It returns 0 or an error, and as with setsockopt, -1 means
 * the error in errno. */
typedef int loop_configure_fn(int fd, const loop_address *address, void *arg);

/* ---- Connecting ---- */

/* Connects to an address, and settles with a stream. A name is looked up on the pool, and its
 * addresses race as in RFC 8305: the families take turns, and the next attempt starts when one
 * fails or after 250 ms. If all fail, the result is the first error that is more specific than
 * "unreachable", if there is one. On Linux, a Unix socket whose backlog is full is retried until it
 * has room; other systems refuse the connection. For a time limit, use loop_timeout. In a forked
 * child, the parent's attempts settle with -ECANCELED. */
LOOP_FUTURE_API loop_future loop_connect(loop_t *loop, const char *address);

/* The options of loop_connect_with. Zero means the default. */
typedef struct loop_connect_options {
    /* The numeric address to connect from, such as "192.0.2.7", "192.0.2.7:5000" or ":5000". If it
     * has a host, only the peer's addresses of that family are tried. */
    const char *source;

    /* AF_INET or AF_INET6, to look up and try only that family. */
    int family;

    /* Called for each socket before it connects. If it returns an error, the attempt on that
     * address fails. `configure_arg` must stay valid until the future settles. */
    loop_configure_fn *configure;
    void *configure_arg;

    /* Room to grow. Leave it zero. */
    void *reserved[4];
} loop_connect_options;

/* Like loop_connect, with options, which may be NULL. Fails with -EAFNOSUPPORT if the address is
 * not of the family that the options ask for. */
LOOP_FUTURE_API loop_future loop_connect_with(loop_t *loop, const char *address,
                                              const loop_connect_options *options);

/* Like loop_connect_with, for a list of addresses, which race in the order given. The list is
 * copied. Fails with -EINVAL unless it is one Unix address, or from 1 to LOOP_MOST_ADDRESSES
 * addresses of IPv4 and IPv6. */
LOOP_FUTURE_API loop_future loop_connect_addresses(loop_t *loop, const loop_address *addresses,
                                                   size_t count,
                                                   const loop_connect_options *options);

/* ---- Listening ---- */

/* The options of a listener. Zero means the default. */
typedef struct loop_listen_options {
    /* How many connections the kernel holds until they are accepted. The default is the kernel's
     * maximum. */
    int backlog;

    /* Lets other listeners that also ask for this share the port, as with a loop for each thread.
     * Linux and FreeBSD spread connections among them. For a Unix socket, the call fails with
     * -ENOTSUP. */
    bool reuse_port;

    /* A socket file's permissions, such as 0660. By default the umask decides. An abstract name has
     * no file, so there the call fails with -EINVAL. */
    unsigned permissions;

    /* The limits of each accepted stream. */
    loop_stream_limits limits;

    /* While this many of its streams are open or closing, the listener leaves new connections in
     * the backlog. The default is no limit. */
    size_t most_connections;

    /* Listens on IPv6 alone, which leaves the port free for IPv4. If there is no IPv6 address to
     * listen on, the call fails with -EAFNOSUPPORT. */
    bool ipv6_only;

    /* Called for each socket before it is bound. If it returns an error, the call fails with that
     * error. */
    loop_configure_fn *configure;
    void *configure_arg;

    /* Room to grow. Leave it zero. */
    void *reserved[4];
} loop_listen_options;

/* Makes a listener, and returns its id; options may be NULL. With port 0 the kernel picks one.
 * localhost is both 127.0.0.1 and ::1. "fd:3" adopts that descriptor, as loop_listener_adopt does.
 * This call does not wait for a resolver, so it fails with -LOOP_ENOTNUMERIC for any other host
 * name: use loop_listen_host.
 *
 * A socket file on which nobody listens is replaced. If any other file has the name, the call fails
 * with -EADDRINUSE. loop_close, loop_cancel and loop_free all end the listener and remove its file,
 * unless another file has taken the name or the process is a forked child.
 *
 * Connections go to one callback, one loop_serve, or any number of futures; mixing these fails with
 * -EBUSY. A listener keeps the loop alive while it has a callback or a pending future. When
 * descriptors or memory run out it reports that, at most once a second, and tries again after a
 * pause. */
LOOP_API loop_id loop_listen(loop_t *loop, const char *address, const loop_listen_options *options);

/* Like loop_listen, but it settles with the listener, and also takes a host name. That is looked up
 * on the pool, and the listener has all of its addresses. */
LOOP_FUTURE_API loop_future loop_listen_host(loop_t *loop, const char *address,
                                             const loop_listen_options *options);

/* Like loop_listen, for one Unix address, or from 1 to LOOP_MOST_ADDRESSES of IPv4 and IPv6. Those
 * with port 0 all get the same port. An address that this host does not have is skipped, unless
 * that leaves none. Any other failure, such as -EADDRINUSE, fails the whole call. */
LOOP_API loop_id loop_listen_addresses(loop_t *loop, const loop_address *addresses, size_t count,
                                       const loop_listen_options *options);

/* Accepts the next connection, and settles with its stream, or with -ECANCELED if the listener
 * ends. If descriptors or memory run out, the error handler is called and the future continues to
 * wait. */
LOOP_FUTURE_API loop_future loop_accept(loop_t *loop, loop_id listener);

/* The callback of loop_accept_start. `stream` is a new stream, which the program must close, or a
 * negative error. The listener recovers from an error by itself, unless its descriptor has been
 * shut down or closed: then the error is -EINVAL, -EBADF or -ENOTSOCK, and the callback is
 * removed. */
typedef void loop_accept_fn(loop_t *loop, loop_id stream, void *arg);

/* Starts calling fn for each connection, or replaces the earlier callback. `arg` is also passed to
 * the release function of loop_on_end. In fn, loop_self returns the listener. */
LOOP_API int loop_accept_start(loop_t *loop, loop_id listener, loop_accept_fn *fn, void *arg);

/* Removes the callback, if there is one. Connections wait in the backlog. */
LOOP_API int loop_accept_stop(loop_t *loop, loop_id listener);

/* The coroutine that loop_serve runs for each connection. A negative result is a failure. */
typedef int64_t loop_serve_fn(loop_t *loop, loop_id stream, void *arg);

/* Runs fn as a coroutine for each connection, and closes the stream, if it is still open, when fn
 * returns. If fn fails and leaves its stream open, a TCP peer receives the output and then a reset,
 * so that half a reply does not look whole. The error handler is called too, unless a peer can
 * cause that error at will: -ECONNRESET, -ECONNABORTED, -EPIPE, -ENOTCONN, -ETIMEDOUT,
 * -LOOP_ETRUNCATED, -EMSGSIZE, or the stream's own error.
 *
 * Closing the listener lets the coroutines finish, and the future then settles with 0. Interrupting
 * the future stops accepting and interrupts them; it settles with -ECANCELED when they have ended,
 * and leaves the listener open. */
LOOP_FUTURE_API loop_future loop_serve(loop_t *loop, loop_id listener, loop_serve_fn *fn,
                                       void *arg);

/* ---- Graceful shutdown ---- */

/* Closes the listener, and brings the connections that it has accepted to an end:
 *
 *  - The reader of an idle connection receives the end of input, and closes the stream as it would
 *    if the peer had left. A connection is idle if it is waiting to read, holds no input or output,
 *    and has received nothing since it last wrote. One that has never sent or received anything is
 *    first given up to half a second for its first request.
 *  - A busy connection continues until it is idle or closed.
 *  - After `timeout`, what is left is aborted: unsent output is discarded, a stream that is still
 *    open fails with -ECONNABORTED, and the coroutines of loop_serve are interrupted. loop_free
 *    then waits for none of these peers.
 *
 * It settles with 0 once every connection and coroutine has ended, or at the timeout with the
 * number of connections that were aborted. Either way, loop_serve's future settles with 0. An
 * interrupt aborts at once, and the result is -ECANCELED. If the call itself fails, with -ENOMEM
 * for example, the listener is unchanged. */
LOOP_FUTURE_API loop_future loop_listener_shutdown(loop_t *loop, loop_id listener, loop_ns timeout);

/* ---- Handing a listener over ---- */

/* Makes a listener that owns from 1 to LOOP_MOST_ADDRESSES listening sockets, TCP or Unix. They
 * become non-blocking, and above 2, close-on-exec. It never removes a socket file. The options that
 * concern binding are ignored, and the backlog changes only if one is given.
 *
 * Returns the listener's id. Fails with -EPROTOTYPE for a socket of another type, with
 * -LOOP_ENOTLISTENING for one that is not listening, and with -EBUSY for one that the loop has
 * already. If this call fails, the caller still owns the sockets. */
LOOP_API loop_id loop_listener_adopt(loop_t *loop, const int *fds, size_t count,
                                     const loop_listen_options *options);

/* Ends the listener as loop_close does, but leaves its sockets listening and its file in place.
 * Stores the descriptors, which the caller now owns, and returns how many there are. If they do not
 * fit, it fails with -EMSGSIZE and changes nothing. */
LOOP_API int loop_listener_disown(loop_t *loop, loop_id listener, int *fds, size_t capacity);

/* Like loop_listener_disown, but stores close-on-exec duplicates, for another loop or process to
 * adopt, and continues to accept. The socket file now stays when this listener ends. */
LOOP_API int loop_listener_share(loop_t *loop, loop_id listener, int *fds, size_t capacity);

/* ---- Any socket ----
 *
 * These calls take a stream, a listener or a UDP socket. For a listener that has several sockets,
 * they use the first. */

/* A buffer size that is enough for any address as text, with its NUL. */
#define LOOP_ADDRESS_SIZE 128

/* Writes the socket's own address as text, and returns its length. A Unix socket without a name is
 * "unix:". Fails with -EMSGSIZE if the text does not fit. After any failure the buffer holds an
 * empty string. */
LOOP_API int loop_local_address(loop_t *loop, loop_id socket, char *buffer, size_t size);

/* Like loop_local_address, for the peer's address. An IPv4 peer of a listener on both families is
 * shown as IPv4. */
LOOP_API int loop_peer_address(loop_t *loop, loop_id socket, char *buffer, size_t size);

/* Returns the socket's descriptor, for socket options and the like. Do not read, write or close
 * it. */
LOOP_API int loop_socket_fd(loop_t *loop, loop_id socket);

/* ---- Look-ups ----
 *
 * Look-ups use the system's resolver, on their own lane of the pool. Neither an interrupt nor
 * loop_free waits for a resolver that is slow. */

/* Finds a name's addresses, sorted best first and alternating between the families, and settles
 * with how many it stored: from 1 to `capacity`, and at most LOOP_MOST_ADDRESSES. The port may be
 * left out, and is then 0. */
LOOP_FUTURE_API loop_future loop_lookup(loop_t *loop, const char *name, loop_address *addresses,
                                        size_t capacity);

/* Like loop_lookup, for one family, AF_INET or AF_INET6, so that the resolver asks only about that
 * one. AF_UNSPEC means both. Fails with -LOOP_ENONAME if the name has no address in the family, and
 * with -EAFNOSUPPORT for a numeric address of another family. */
LOOP_FUTURE_API loop_future loop_lookup_family(loop_t *loop, const char *name, int family,
                                               loop_address *addresses, size_t capacity);

/* A buffer size that is enough for any host name, with its NUL. */
#define LOOP_NAME_SIZE 256

/* Finds the name of a numeric address, whose port may be left out, and settles with the name's
 * length. Fails with -EMSGSIZE if the name does not fit. Whoever owns the address chooses its name,
 * so do not trust it. */
LOOP_FUTURE_API loop_future loop_lookup_name(loop_t *loop, const char *address, char *name,
                                             size_t size);

#ifdef __cplusplus
}
#endif

#endif
