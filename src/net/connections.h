/* The connections that a listener has accepted and that are still open. They may outlast it. */
#ifndef LOOP_CONNECTIONS_H
#define LOOP_CONNECTIONS_H

#include "stream/group.h"

struct loop__connections {
    struct loop__stream_group streams;
    size_t most;                     /* SIZE_MAX if there is no limit */
    struct loop__listener *listener; /* until it ends */

    /* These are set by a graceful shutdown, and cleared as each of them ends. */
    struct loop__acceptor *acceptor; /* of loop_serve, whose coroutines may outlast their streams */
    struct loop__shutdown *shutdown;
};

/* The future of loop_listener_shutdown. */
struct loop__shutdown {
    struct loop__future future;
    struct loop__connections *connections;
    struct loop__timer *timer;
    loop_ns grace_end; /* until then, a new connection may send its first request */
    loop_ns deadline;
    unsigned pending; /* how many were in a shared listener's inbox at the last check */
};

LOOP__ASSERT_FITS(struct loop__shutdown, LOOP__LARGE_SLOT);

static inline bool loop__connections_are_full(const struct loop__connections *connections) {
    return connections->streams.count >= connections->most;
}

/* Sets the listener's `connections`. A `most` of 0 is no limit. Returns 0 or an error. */
int loop__connections_new(loop_t *loop, struct loop__listener *listener, size_t most);

/* Call this after clearing `listener` or `acceptor`. Once nothing is left, it settles the shutdown
 * and frees the struct. */
void loop__connections_review(loop_t *loop, struct loop__connections *connections);

/* Settles the shutdown, and detaches it from its connections. */
void loop__shutdown_settle(loop_t *loop, struct loop__shutdown *shutdown, int64_t result);

#endif
