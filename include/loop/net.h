/* Networking: addresses, name look-ups, connections and listeners, for TCP and Unix sockets.
 *
 * An address is a string:
 *
 *     example.org:443   example.org:https   192.0.2.1:80   [2001:db8::1]:80   [fe80::1%eth0]:80
 *     localhost:6379    127.0.0.1 and then ::1, without a look-up
 *     :8080   *:8080    to listen, every address of both families; to connect, localhost
 *     unix:/run/app     a socket file, or on Linux unix:@app for an abstract name
 *
 * A bad one gives -LOOP_EADDRESS, -LOOP_ENOPORT, -LOOP_EPORT, -ENAMETOOLONG, or -ENODEV for an
 * unknown zone. A failed look-up gives -LOOP_ENONAME, -LOOP_ELOOKUPAGAIN or -LOOP_ELOOKUPFAILED.
 * Every call copies the address, so the string may go at once.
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

/* ---- Connecting ---- */

/* Gives a stream. A name is looked up on the pool, and its addresses race as in RFC 8305: the
 * families take turns, and the next attempt starts when one fails or after 250 ms. If all fail, the
 * result is the first error that says more than that an address is out of reach. On Linux, a Unix
 * socket whose backlog is full is tried until it has room; other systems refuse. For a time limit,
 * use loop_timeout. In a forked child, the parent's attempts give -ECANCELED. */
LOOP_FUTURE_API loop_future loop_connect(loop_t *loop, const char *address);

/* ---- Listening ---- */

/* Zero means the default. */
typedef struct loop_listen_options {
    /* How many connections the kernel holds until they are accepted. The default is its most. */
    int backlog;

    /* Lets other listeners that also ask for this share the port, as with a loop for each thread.
     * Linux and FreeBSD spread connections among them. On a Unix socket it is -ENOTSUP. */
    bool reuse_port;

    /* A socket file's permissions, such as 0660. By default the umask decides. An abstract name
     * has none, and gives -EINVAL. */
    unsigned permissions;

    /* For each accepted stream. */
    loop_stream_limits limits;

    /* Room to grow. Leave it zero. */
    size_t reserved[4];
} loop_listen_options;

/* Makes a listener; options may be NULL. With port 0 the kernel picks one. This call does not wait
 * for a resolver, so a host name other than localhost is -LOOP_ENOTNUMERIC.
 *
 * A socket file on which nobody listens is replaced, and any other file is -EADDRINUSE. loop_close,
 * loop_cancel and loop_free all end the listener and remove its file, unless another has taken the
 * name or the process is a forked child.
 *
 * Connections go to one callback, one loop_serve, or any number of futures; to mix them is -EBUSY.
 * With a callback the listener is work, and otherwise its futures are. When descriptors or memory
 * run out it reports that, at most once a second, and tries again after a pause. */
LOOP_API loop_id loop_listen(loop_t *loop, const char *address, const loop_listen_options *options);

/* Gives the next connection's stream, or -ECANCELED if the listener ends. A shortage goes to the
 * error handler, and the future goes on waiting. */
LOOP_FUTURE_API loop_future loop_accept(loop_t *loop, loop_id listener);

/* `stream` is the callback's to close, or is an error. The listener recovers by itself, unless its
 * descriptor has been shut down or closed: then the error is -EINVAL, -EBADF or -ENOTSOCK, and the
 * callback is removed. */
typedef void loop_accept_fn(loop_t *loop, loop_id stream, void *arg);

/* Starts calling fn for each connection, or replaces the earlier callback. `arg` is also what
 * loop_on_end releases, and loop_self gives the listener. */
LOOP_API int loop_accept_start(loop_t *loop, loop_id listener, loop_accept_fn *fn, void *arg);

/* Removes the callback, if there is one. Connections wait in the backlog. */
LOOP_API int loop_accept_stop(loop_t *loop, loop_id listener);

typedef int64_t loop_serve_fn(loop_t *loop, loop_id stream, void *arg);

/* Runs fn as a coroutine for each connection, and closes the stream, if it is still open, when fn
 * returns. If fn fails the error handler is told, unless a peer can cause that error at will:
 * -ECONNRESET, -ECONNABORTED, -EPIPE, -ENOTCONN, -ETIMEDOUT, -LOOP_ETRUNCATED, -EMSGSIZE, or the
 * stream's own error.
 *
 * Closing the listener lets the coroutines finish, and the future then gives 0. Interrupting the
 * future stops accepting and interrupts them, 1,024 at a time; it gives -ECANCELED when they have
 * ended, and leaves the listener open. */
LOOP_FUTURE_API loop_future loop_serve(loop_t *loop, loop_id listener, loop_serve_fn *fn,
                                       void *arg);

/* ---- Any socket: a stream, a listener or a datagram socket ---- */

/* Enough for any address as text, with its NUL. */
#define LOOP_ADDRESS_SIZE 128

/* Write the address of this end, or of the other, and give its length. An IPv4 peer of a listener
 * on both families is shown as IPv4, and a Unix socket without a name is "unix:". They give
 * -EMSGSIZE if it does not fit, and after any failure the buffer holds an empty string. */
LOOP_API int loop_local_address(loop_t *loop, loop_id socket, char *buffer, size_t size);
LOOP_API int loop_peer_address(loop_t *loop, loop_id socket, char *buffer, size_t size);

/* The descriptor, for socket options and the like. Do not read, write or close it. */
LOOP_API int loop_socket_fd(loop_t *loop, loop_id socket);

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

/* Reads an address that needs no look-up; a host name is -LOOP_ENOTNUMERIC. Here localhost, like a
 * missing host, is 127.0.0.1. */
LOOP_API int loop_address_parse(loop_address *address, const char *text);

/* Writes an address as loop_local_address does. */
LOOP_API int loop_address_format(const loop_address *address, char *buffer, size_t size);

/* Whether two addresses name the same host and port, or the same path. */
LOOP_API bool loop_address_equal(const loop_address *a, const loop_address *b);

/* ---- Look-ups ----
 *
 * They use the system's resolver, on a lane of the pool that is theirs alone. Neither an interrupt
 * nor loop_free waits for a resolver that is slow. */

/* Finds a name's addresses, best first with the families taking turns, and gives how many it
 * stored: from 1 to `capacity`, and at most 32. The port may be left out, and is then 0. */
LOOP_FUTURE_API loop_future loop_lookup(loop_t *loop, const char *name, loop_address *addresses,
                                        size_t capacity);

/* Enough for any host name, with its NUL. */
#define LOOP_NAME_SIZE 256

/* Finds the name of a numeric address, whose port may be left out, and gives the name's length.
 * Gives -EMSGSIZE if it does not fit. Whoever owns the address chooses its name: do not trust it.
 */
LOOP_FUTURE_API loop_future loop_lookup_name(loop_t *loop, const char *address, char *name,
                                             size_t size);

#ifdef __cplusplus
}
#endif

#endif
