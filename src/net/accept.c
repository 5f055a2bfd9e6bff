/* Accepts a listener's connections, and backs off while there is no room for them. */
#include "base/descriptor.h"
#include "future/race.h"
#include "net/listener.h"
#include "net/system.h"
#include "stream/stream.h"

#include <netinet/tcp.h>
#include <unistd.h>

#define SHORTEST_BACKOFF (4 * LOOP_MS)
#define LONGEST_BACKOFF (256 * LOOP_MS)
#define REPORT_PERIOD LOOP_SEC
#define CAUTION_PERIOD (60 * LOOP_SEC)

static const struct loop__operation accept_operation = {
    .name = "accept", .interrupt = loop__waiter_interrupt, .describe = loop__waiter_describe};

/* ---- One connection ---- */

/* Such an error concerns one connection, which has gone. */
static bool is_transient(int error) {
    static const int errors[] = {EINTR,    ECONNABORTED, ECONNRESET,   EPROTO,    ENOPROTOOPT,
                                 ENETDOWN, ENETUNREACH,  EHOSTUNREACH, EHOSTDOWN, ETIMEDOUT};
    for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) {
        if (error == -errors[i]) return true;
    }
    return false;
}

static bool is_fatal(int error) {
    return error == -EINVAL || error == -EBADF || error == -ENOTSOCK;
}

/* Most systems pass TCP_NODELAY on from the listener, which saves a call for each connection.
 * gVisor does not, and nor does any system for a connection that came before the option was set.
 * Setting it fails only if the peer has gone, and the first read will report that. */
static void ensure_nodelay(struct loop__listening_socket *socket, int fd) {
    socket->checks_nodelay = loop__get_option(fd, IPPROTO_TCP, TCP_NODELAY) <= 0;
    if (socket->checks_nodelay) loop__set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
}

static loop_id open_stream(loop_t *loop, struct loop__listening_socket *socket, int fd) {
    struct loop__listener *listener = socket->listener;
    if (LOOP__UNLIKELY(socket->checks_nodelay)) ensure_nodelay(socket, fd);
    const loop_id stream =
        loop__stream_open(loop, fd, loop__socket_setup(!socket->is_local, LOOP__ACCEPTED));
    if (LOOP__UNLIKELY(stream < 0)) {
        loop__reset_on_close(fd); /* a plain close would look like an empty reply */
        close(fd);
        return stream;
    }
    struct loop__connections *connections = listener->connections;
    loop__stream_group_join(&connections->streams,
                            (struct loop__stream *)loop__object_of(loop, stream));
    if (loop__connections_are_full(connections)) loop__listener_update(loop, listener);
    if (!listener->limits) return stream;

    const int result = loop_stream_set_limits(loop, stream, listener->limits);
    if (result == 0) return stream;
    loop__cancel(loop, stream);
    return result;
}

/* Where accept drops the connection if it finds no free descriptor, each retry would lose a client,
 * so a duplicate first shows that one is free. Linux keeps the connection but gVisor does not, so
 * there the two extra calls are made only for a while after a shortage. */
int loop__listener_accept(loop_t *loop, const struct loop__listening_socket *socket) {
    const loop_ns next_report = socket->listener->next_report;
    const bool was_short =
        next_report != LOOP__NO_TIME && loop_now(loop) < next_report + CAUTION_PERIOD;
    if (loop__accept_may_drop || was_short) {
        const int spare = loop__duplicate(socket->watcher->fd);
        if (spare < 0) return spare;
        close(spare);
    }
    return loop__accept(socket->watcher->fd);
}

/* Returns a stream, an error, or 0 if there are no more for now. */
static loop_id accept_next(loop_t *loop, struct loop__listening_socket *socket) {
    while (socket->pace.left > 0 && !loop__connections_are_full(socket->listener->connections)) {
        struct loop__balancer *balancer = socket->listener->balancer;
        struct loop__listening_socket *origin = socket;
        const int fd = balancer ? balancer->accept(loop, balancer, &origin)
                                : loop__listener_accept(loop, socket);
        if (fd == -EAGAIN) {
            loop__pace_ran_dry(&socket->pace);
            return loop__watcher_refusal(loop, socket->watcher);
        }
        socket->pace.left--;
        if (fd >= 0) return open_stream(loop, origin, fd);
        if (!is_transient(fd)) return fd;
    }
    return 0;
}

static void call_back(loop_t *loop, struct loop__listener *listener, loop_accept_fn *fn,
                      loop_id stream) {
    loop__enter(loop, &listener->object);
    fn(loop, stream, listener->arg);
    loop__leave(loop);
}

/* Returns 0, or the shortage for which the stream was dropped. */
static int deliver(loop_t *loop, struct loop__listener *listener, loop_id stream) {
    struct loop__acceptor *acceptor = listener->acceptor;
    const int result = acceptor ? acceptor->take(loop, acceptor, stream) : 0;
    if (LOOP__UNLIKELY(result < 0)) {
        loop__cancel(loop, stream);
        return result;
    }
    listener->backoff = 0;
    if (listener->fn) {
        call_back(loop, listener, listener->fn, stream);
    } else if (!acceptor) {
        struct loop__future *future = loop__waiter_leave(loop__waiter_first(&listener->waiters));
        loop__took(loop, future);
        loop__settle_holding(loop, future, stream, LOOP__HOLDS_OBJECT);
    }
    return 0;
}

/* ---- Errors ---- */

/* The socket stays readable during a shortage, so without a pause the loop would spin. Returns
 * whether this shortage should be reported. */
static bool back_off(loop_t *loop, struct loop__listener *listener) {
    const loop_ns now = loop_now(loop);
    if (listener->backoff < LONGEST_BACKOFF) {
        listener->backoff = listener->backoff ? listener->backoff * 2 : SHORTEST_BACKOFF;
    }
    loop__timer_set(loop, listener->backoff_timer, now + listener->backoff);
    loop__listener_update(loop, listener);
    if (now < listener->next_report) return false;
    listener->next_report = now + REPORT_PERIOD;
    return true;
}

/* It calls the program only if the listener has a callback. */
static LOOP__NOINLINE void handle_error(loop_t *loop, struct loop__listener *listener, int error) {
    loop_accept_fn *fn = listener->fn;
    for (size_t i = 0; i < listener->socket_count; i++) {
        loop__pace_ran_dry(&listener->sockets[i].pace);
    }
    if (is_fatal(error)) {
        loop__listener_drop_consumer(loop, listener, error);
    } else if (!back_off(loop, listener)) {
        return;
    } else if (!fn) {
        loop__report_later(loop, error, &accept_operation);
    }
    if (fn) call_back(loop, listener, fn, error);
}

/* ---- Events ---- */

static void set_accepting(loop_t *loop, const struct loop__listener *listener, bool accepting) {
    struct loop__balancer *balancer = listener->balancer;
    if (balancer) {
        loop__watcher_set(loop, balancer->inbox.watcher, accepting ? LOOP_READ : 0);
        /* During a shutdown it empties its inbox, and is dealt nothing more. */
        accepting =
            balancer->set_accepting(balancer, accepting && !listener->connections->shutdown);
    }
    for (size_t i = 0; i < listener->socket_count; i++) {
        loop__watcher_set(loop, listener->sockets[i].watcher, accepting ? LOOP_READ : 0);
    }
}

/* After its consumer has gone, a listener is still watched until a connection comes. Another future
 * usually comes first, and that saves two changes to the kernel's set. A shared listener stops at
 * once, because the other loops would go on passing connections to it. */
void loop__listener_update(loop_t *loop, struct loop__listener *listener) {
    const bool paused = loop__timer_deadline(listener->backoff_timer) != LOOP_FOREVER ||
                        loop__connections_are_full(listener->connections);
    const bool has_consumer = loop__listener_has_consumer(listener);
    if (paused || has_consumer || listener->balancer) {
        set_accepting(loop, listener, has_consumer && !paused);
    }
    loop__set_active(loop, &listener->object, listener->fn != NULL);
}

void loop__listener_on_timer(loop_t *loop, void *arg) {
    struct loop__listener *listener = arg;
    loop__timer_set(loop, listener->backoff_timer, LOOP_FOREVER);
    loop__listener_update(loop, listener);
}

void loop__listener_on_readable(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)fd;
    (void)events;
    struct loop__listening_socket *socket = arg;
    struct loop__listener *listener = socket->listener;
    if (!loop__listener_has_consumer(listener)) {
        set_accepting(loop, listener, false);
        return;
    }
    const loop_id id = loop__id_of(&listener->object);

    /* If the callback forks, the child frees the balancer, which `socket` may be a part of. */
    const struct loop__balancer *balancer = listener->balancer;
    loop__pace_ready(&socket->pace);
    do {
        const loop_id stream = accept_next(loop, socket);
        const int result = stream <= 0 ? (int)stream : deliver(loop, listener, stream);
        if (LOOP__UNLIKELY(result < 0)) handle_error(loop, listener, result);
        if (stream == 0 || result < 0) return;
    } while (loop__checkpoint(loop) && loop__object_of(loop, id) &&
             listener->balancer == balancer && loop__listener_has_consumer(listener));
}

/* ---- Consumers ---- */

loop_future loop_accept(loop_t *loop, loop_id listener) {
    struct loop__listener *self = loop__find(loop, listener, LOOP__LISTENER_TAG);
    if (!self) return loop__failed(loop__find_error(loop, listener));
    if (self->fn || self->acceptor) return loop__failed(-EBUSY);
    struct loop__future *future = NULL;
    const int result = loop__future_begin(loop, &accept_operation, &future);
    if (result < 0) return loop__failed(result);

    const bool at_once = loop__list_empty(&self->waiters) && loop__may_take_at_once(loop);
    loop_id stream = 0;
    for (size_t i = 0; at_once && !stream && i < self->socket_count; i++) {
        stream = accept_next(loop, &self->sockets[i]);
    }
    if (stream > 0) {
        loop__took(loop, future);
        loop__settle_holding(loop, future, stream, LOOP__HOLDS_OBJECT);
    } else {
        loop__waiter_add(&self->waiters, future, &self->object);
        loop__set_active(loop, &future->object, true);
        if (stream < 0) handle_error(loop, self, (int)stream);
        loop__listener_update(loop, self);
    }
    return loop__started(loop, future);
}

int loop_accept_start(loop_t *loop, loop_id listener, loop_accept_fn *fn, void *arg) {
    struct loop__listener *self = loop__find(loop, listener, LOOP__LISTENER_TAG);
    if (!self) return loop__find_error(loop, listener);
    const int result = loop__admit(loop, fn != NULL);
    if (result < 0) return result;
    if (!self->fn && loop__listener_has_consumer(self)) return -EBUSY;
    self->fn = fn;
    self->arg = arg;
    loop__listener_update(loop, self);
    return 0;
}

int loop_accept_stop(loop_t *loop, loop_id listener) {
    struct loop__listener *self = loop__find(loop, listener, LOOP__LISTENER_TAG);
    if (!self) return loop__find_error(loop, listener);
    self->fn = NULL;
    loop__listener_update(loop, self);
    return 0;
}

void loop__listener_drop_consumer(loop_t *loop, struct loop__listener *listener, int error) {
    struct loop__acceptor *acceptor = listener->acceptor;
    listener->acceptor = NULL;
    listener->fn = NULL;
    loop__waiters_settle(loop, &listener->waiters, error ? error : -ECANCELED);
    loop__listener_update(loop, listener);
    if (acceptor) acceptor->end(loop, acceptor, error);
}
