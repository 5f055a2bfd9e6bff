/* A listener, and how loop_serve takes its connections. */
#ifndef LOOP_LISTENER_H
#define LOOP_LISTENER_H

#include "future/waiter.h"
#include "net/connections.h"
#include "net/pace.h"

#include <loop/net.h>

/* Takes a listener's connections for loop_serve. None of its functions may call the program. */
struct loop__acceptor {
    /* Takes the stream, or returns the shortage that prevents it. */
    int (*take)(loop_t *loop, struct loop__acceptor *acceptor, loop_id stream);

    /* It has been removed, because the listener has ended (0) or failed. */
    void (*end)(loop_t *loop, struct loop__acceptor *acceptor, int error);

    /* A graceful shutdown has run out of time. */
    void (*abort)(loop_t *loop, struct loop__acceptor *acceptor);

    /* Set by a graceful shutdown, which waits until the acceptor has removed itself from these. */
    struct loop__connections *connections;
};

struct loop__listening_socket {
    struct loop__listener *listener;
    struct loop__watcher *watcher;
    struct loop__pace pace;
    bool is_local;
    bool checks_nodelay; /* it has TCP_NODELAY, and no connection has been seen to inherit that */
};

/* Passes connections between the listeners of several loops. None of its functions may call the
 * program. */
struct loop__balancer {
    struct loop__listening_socket inbox; /* readable when another loop has passed one to this */
    atomic_uint pending;                 /* how many connections are in the inbox */
    bool keeps_file;                     /* the program has handed the sockets over */

    /* Returns whether the listener should watch its sockets, as well as the inbox. */
    bool (*set_accepting)(struct loop__balancer *balancer, bool accepting);

    /* Replaces loop__listener_accept, and sets *socket to the one that the connection came from. It
     * returns -EINTR if the connection went to another loop. */
    int (*accept)(loop_t *loop, struct loop__balancer *balancer,
                  struct loop__listening_socket **socket);

    /* Frees the balancer, and leaves an ordinary listener. */
    void (*leave)(loop_t *loop, struct loop__balancer *balancer, bool in_child);
};

struct loop__listener {
    struct loop__object object;
    struct loop__listening_socket *sockets;
    uint8_t socket_count;
    struct loop__balancer *balancer; /* or NULL */
    struct loop__connections *connections;
    loop_stream_limits *limits;     /* for each stream, or NULL for the defaults */
    struct loop__socket_file *file; /* to remove at the end, or NULL */

    /* Connections go to one of these three. */
    loop_accept_fn *fn;
    struct loop__acceptor *acceptor;
    struct loop__link waiters;
    void *arg; /* for `fn` */

    struct loop__timer *backoff_timer; /* set while it pauses after a shortage */
    loop_ns backoff;                   /* the length of the last pause, or 0 after a success */
    loop_ns next_report;               /* no shortage is reported before this time */
};

LOOP__ASSERT_FITS(struct loop__listener, LOOP__LARGE_SLOT);

static inline bool loop__listener_has_consumer(const struct loop__listener *listener) {
    return listener->fn || listener->acceptor || !loop__list_empty(&listener->waiters);
}

static inline void loop__listener_keep_file(loop_t *loop, struct loop__listener *listener) {
    loop__memory_free(loop, listener->file);
    listener->file = NULL;
    if (listener->balancer) listener->balancer->keeps_file = true;
}

/* ---- listener.c ---- */

/* Like loop__admit, and checks the options. It replaces NULL with the defaults. */
int loop__listen_admit(loop_t *loop, const loop_listen_options **options);

/* Makes a listener that owns these listening sockets, and the socket file at `path` unless that is
 * NULL. If this fails, they are still the caller's. */
loop_id loop__listener_new(loop_t *loop, const int *fds, size_t count,
                           const loop_listen_options *options, const char *path);

/* The same, but it closes the sockets if it fails. */
loop_id loop__listener_own(loop_t *loop, const int *fds, size_t count,
                           const loop_listen_options *options, const char *path);

/* Leaves it without sockets. Stores their descriptors, and returns how many. */
size_t loop__listener_release_sockets(loop_t *loop, struct loop__listener *listener, int *fds);

void loop__close_all(const int *fds, size_t count);

/* ---- listen_host.c ---- */

struct loop__listen_request {
    const char *address;
    const loop_address *addresses; /* what the look-up found, or NULL if there has been none */
    size_t count;
    const loop_listen_options *options;
};

typedef loop_id loop__listen_fn(loop_t *loop, const struct loop__listen_request *request);

loop__listen_fn loop__listen_as_requested;

/* loop_listen_host, with `open` to make the listener. If that returns -LOOP_ENOTNUMERIC, it is
 * called again after the look-up. */
loop_future loop__listen_on_host(loop_t *loop, const char *address,
                                 const loop_listen_options *options, loop__listen_fn *open);

/* ---- listener_handover.c ---- */

/* Stores a duplicate of each socket, and returns how many, or an error. */
int loop__listener_duplicate(const struct loop__listener *listener, int *fds);

/* ---- accept.c ---- */

/* Returns the descriptor of the socket's next connection, or an error. */
int loop__listener_accept(loop_t *loop, const struct loop__listening_socket *socket);

/* The callbacks of the watchers and the timer. */
loop_fd_fn loop__listener_on_readable;
loop_fn loop__listener_on_timer;

/* Call this after any change of the consumer or the pause, when the listener becomes full or has
 * room again, and when its shutdown begins. */
void loop__listener_update(loop_t *loop, struct loop__listener *listener);

/* Removes the consumer. An error of 0 means that the listener is ending. */
void loop__listener_drop_consumer(loop_t *loop, struct loop__listener *listener, int error);

#endif
