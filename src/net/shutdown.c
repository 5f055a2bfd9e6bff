/* Shuts a listener and its connections down gracefully. */
#include "net/connections.h"

#include "base/clock.h"
#include "net/listener.h"

#include <limits.h>

/* Without this, a client that has just connected would lose its first request. Few retry that. */
#define FIRST_REQUEST_GRACE (500 * LOOP_MS)

#define INBOX_CHECK_PERIOD LOOP_MS

/* Returns how many connections it has aborted. */
static size_t abort_the_rest(loop_t *loop, struct loop__shutdown *shutdown) {
    struct loop__connections *connections = shutdown->connections;
    shutdown->connections = NULL;
    connections->shutdown = NULL;
    struct loop__listener *listener = connections->listener;
    if (connections->acceptor) connections->acceptor->abort(loop, connections->acceptor);
    const size_t aborted = loop__stream_group_abort(loop, &connections->streams, -ECONNABORTED);
    if (listener) loop__cancel(loop, loop__id_of(&listener->object));
    return aborted;
}

static void on_deadline(loop_t *loop, void *shutdown) {
    loop__shutdown_settle(loop, shutdown, (int64_t)abort_the_rest(loop, shutdown));
}

/* If the last stream ends here, the shutdown settles and its connections are freed. */
static void on_grace_ended(loop_t *loop, void *arg) {
    struct loop__shutdown *shutdown = arg;
    shutdown->timer->fn = on_deadline;
    loop__timer_set(loop, shutdown->timer, shutdown->deadline);
    loop__stream_group_end_when_idle(loop, &shutdown->connections->streams, true);
}

/* The connections in a shared listener's inbox have left the kernel's backlog, so no successor can
 * accept them. The listener therefore stays until they have been delivered or passed to another
 * loop. Each one that leaves the inbox starts the grace period again, and the rest are given up if
 * that ends. Other threads may empty the inbox too, so a timer checks it. */
static void close_listener(loop_t *loop, void *arg) {
    struct loop__shutdown *shutdown = arg;
    struct loop__listener *listener = shutdown->connections->listener;
    const unsigned pending = listener && listener->balancer ? listener->balancer->pending : 0;
    const loop_ns now = loop_clock(loop), next_check = loop__deadline(now, INBOX_CHECK_PERIOD);
    if (pending < shutdown->pending) {
        const loop_ns grace = loop__earlier((shutdown->deadline - now) / 2, FIRST_REQUEST_GRACE);
        shutdown->grace_end = loop__deadline(now, grace);
    }
    shutdown->pending = pending;
    const bool stays = pending > 0 && next_check < shutdown->grace_end;
    shutdown->timer->fn = stays ? close_listener : on_grace_ended;
    loop__timer_set(loop, shutdown->timer, stays ? next_check : shutdown->grace_end);
    if (listener && !stays) loop__cancel(loop, loop__id_of(&listener->object));
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    struct loop__shutdown *shutdown = (struct loop__shutdown *)future;
    abort_the_rest(loop, shutdown);
    loop__shutdown_settle(loop, shutdown, -ECANCELED);
    return NULL;
}

loop_future loop_listener_shutdown(loop_t *loop, loop_id listener, loop_ns timeout) {
    static const struct loop__operation operation = {.name = "shutting a listener down",
                                                     .interrupt = interrupt};
    struct loop__listener *found = loop__find(loop, listener, LOOP__LISTENER_TAG);
    if (!found) return loop__failed(loop__find_error(loop, listener));
    if (found->connections->shutdown) return loop__failed(-EBADF);
    struct loop__future *future = NULL;
    const int result = loop__future_new(loop, &operation, &future);
    if (result < 0) return loop__failed(result);

    struct loop__shutdown *shutdown = (struct loop__shutdown *)future;
    shutdown->timer = loop__timer_new(loop, close_listener, shutdown);
    if (!shutdown->timer) {
        loop__future_free(loop, future);
        return loop__failed(-ENOMEM);
    }
    struct loop__connections *connections = found->connections;
    shutdown->deadline = loop__deadline(loop_clock(loop), timeout);
    shutdown->pending = UINT_MAX; /* so the first check starts the grace period */
    shutdown->connections = connections;
    connections->shutdown = shutdown;
    connections->acceptor = found->acceptor;
    if (found->acceptor) found->acceptor->connections = connections;
    loop__set_active(loop, &future->object, true);
    loop__stream_group_end_when_idle(loop, &connections->streams, false);

    const loop_future handle = loop__handle_of(future);
    loop__listener_update(loop, found);
    close_listener(loop, shutdown);
    loop__run_releases(loop);
    return handle;
}
