/* Takes a listener's connections, and rests when there is no room for them. */
#include "io/listener.h"
#include "io/stream.h"
#include "io/system.h"

#include <unistd.h>

#define SHORTEST_REST (4 * LOOP_MS)
#define LONGEST_REST (256 * LOOP_MS)
#define REPORT_PERIOD LOOP_SEC

static const struct loop__operation accept_operation = {
    .name = "accept", .interrupt = loop__waiter_interrupt, .describe = loop__waiter_describe};

/* ---- One connection ---- */

/* Such an error is one connection's, and that has gone. */
static bool is_passing(int error) {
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

/* A plain close would pass for an empty reply. */
static void reset(int fd) {
    loop__reset_on_close(fd);
    close(fd);
}

static loop_id open_stream(loop_t *loop, const struct loop__listener *listener, int fd) {
    const uint32_t flags = LOOP__SOCKET | LOOP__ACCEPTED | (listener->is_tcp ? 0 : LOOP__LOCAL);
    const loop_id stream = loop__stream_open(loop, fd, flags);
    if (LOOP__UNLIKELY(stream < 0)) reset(fd);
    if (stream < 0 || !listener->has_limits) return stream;

    const int result = loop_stream_set_limits(loop, stream, &listener->limits);
    if (result == 0) return stream;
    loop_cancel(loop, stream);
    return result;
}

/* Gives a stream, an error, or 0 if there is no more for now. */
static loop_id next_stream(loop_t *loop, struct loop__socket *socket) {
    while (socket->pace.left > 0) {
        const int fd = loop__accept(socket->watcher->fd, socket->listener->is_tcp);
        if (fd == -EAGAIN) {
            loop__pace_ran_dry(&socket->pace);
            return loop__watcher_refusal(loop, socket->watcher);
        }
        socket->pace.left--;
        if (fd >= 0) return open_stream(loop, socket->listener, fd);
        if (!is_passing(fd)) return fd;
    }
    return 0;
}

/* ---- Handing it over ---- */

static void call_back(loop_t *loop, struct loop__socket *socket, loop_accept_fn *fn,
                      loop_id stream) {
    loop__enter(loop, &socket->object);
    fn(loop, stream, socket->object.arg);
    loop__leave(loop);
}

static loop_accept_fn *callback_of(const struct loop__socket *socket) {
    return (loop_accept_fn *)socket->object.layer_fn;
}

/* Gives 0, or the shortage for which the stream was dropped. */
static int hand_over(loop_t *loop, struct loop__socket *socket, loop_id stream) {
    struct loop__listener *listener = socket->listener;
    struct loop__acceptor *acceptor = listener->acceptor;
    const int result = acceptor ? acceptor->take(loop, acceptor, stream) : 0;
    if (LOOP__UNLIKELY(result < 0)) {
        loop_cancel(loop, stream);
        return result;
    }
    listener->rest = 0;
    if (callback_of(socket)) {
        call_back(loop, socket, callback_of(socket), stream);
    } else if (!acceptor) {
        struct loop__future *future =
            loop__waiter_leave(loop, loop__waiter_first(&socket->waiters));
        loop__settle_holding(loop, future, stream, LOOP__HOLDS_OBJECT);
    }
    return 0;
}

/* ---- Trouble ---- */

static void fail(loop_t *loop, struct loop__socket *socket, int error) {
    loop_accept_fn *fn = callback_of(socket);
    loop__socket_stop(loop, socket);
    loop__listener_dismiss(loop, socket, error);
    loop__waiters_settle(loop, &socket->waiters, error);
    if (fn) call_back(loop, socket, fn, error);
}

/* The listener stays readable, so without a rest the loop would spin. */
static void rest(loop_t *loop, struct loop__socket *socket, int error) {
    struct loop__listener *listener = socket->listener;
    const loop_ns now = loop_now(loop);
    if (listener->rest < LONGEST_REST) {
        listener->rest = listener->rest ? listener->rest * 2 : SHORTEST_REST;
    }
    loop__timer_set(loop, listener->timer, now + listener->rest);
    loop__socket_set(loop, socket, LOOP__SOCKET_RESTING, true);

    if (now < listener->quiet_until) return;
    listener->quiet_until = now + REPORT_PERIOD;
    if (callback_of(socket)) {
        call_back(loop, socket, callback_of(socket), error);
    } else {
        loop__report(loop, error, accept_operation.name);
    }
}

static LOOP__SLOW void handle_error(loop_t *loop, struct loop__socket *socket, int error) {
    loop__pace_ran_dry(&socket->pace);
    if (is_fatal(error)) {
        fail(loop, socket, error);
    } else {
        rest(loop, socket, error);
    }
}

/* For where the program must not be called. */
static void postpone_error(loop_t *loop, struct loop__socket *socket, int error) {
    loop__pace_ran_dry(&socket->pace);
    socket->listener->postponed = error;
    loop__timer_set(loop, socket->listener->timer, loop_now(loop));
    loop__socket_set(loop, socket, LOOP__SOCKET_RESTING, true);
}

void loop__listener_rested(loop_t *loop, void *arg) {
    struct loop__socket *socket = arg;
    const int error = socket->listener->postponed;
    socket->listener->postponed = 0;
    loop__socket_set(loop, socket, LOOP__SOCKET_RESTING, false);
    if (error) handle_error(loop, socket, error);
}

void loop__listener_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)fd;
    (void)events;
    struct loop__socket *socket = arg;
    if (!loop__socket_attend(loop, socket)) return;
    const loop_id id = loop__id_of(&socket->object);
    loop__pace_ready(&socket->pace);
    do {
        const loop_id stream = next_stream(loop, socket);
        if (stream == 0) return;
        const int result = stream < 0 ? (int)stream : hand_over(loop, socket, stream);
        if (LOOP__UNLIKELY(result < 0)) {
            handle_error(loop, socket, result);
            return;
        }
    } while (loop__checkpoint(loop) && loop__socket_lives(loop, id) &&
             loop__socket_is_heard(socket));
}

/* ---- Who accepts ---- */

loop_future loop_accept(loop_t *loop, loop_id listener) {
    struct loop__future *future = NULL;
    const int result =
        loop__socket_begin(loop, listener, &loop__listener_kind, &accept_operation, &future);
    if (result < 0) return loop__failed(result);

    struct loop__socket *socket = future->data;
    const bool is_first = loop__list_empty(&socket->waiters);
    const loop_id stream = is_first ? next_stream(loop, socket) : 0;
    if (stream > 0) {
        loop__settle_holding(loop, future, stream, LOOP__HOLDS_OBJECT);
    } else {
        if (stream < 0) postpone_error(loop, socket, (int)stream);
        loop__socket_wait(loop, socket, future);
    }
    return loop__started(loop, future);
}

int loop_accept_start(loop_t *loop, loop_id listener, loop_accept_fn *fn, void *arg) {
    struct loop__socket *socket = NULL;
    int result = loop__socket_find(loop, listener, &loop__listener_kind, &socket);
    if (result == 0) result = loop__admit(loop, fn != NULL);
    return result < 0 ? result : loop__socket_start(loop, socket, (void (*)(void))fn, arg);
}

int loop_accept_stop(loop_t *loop, loop_id listener) {
    struct loop__socket *socket = NULL;
    const int result = loop__socket_find(loop, listener, &loop__listener_kind, &socket);
    if (result == 0) loop__socket_stop(loop, socket);
    return result;
}

void loop__listener_set_acceptor(loop_t *loop, struct loop__socket *socket,
                                 struct loop__acceptor *acceptor) {
    socket->listener->acceptor = acceptor;
    loop__socket_set(loop, socket, LOOP__SOCKET_SERVED, acceptor != NULL);
}

void loop__listener_dismiss(loop_t *loop, struct loop__socket *socket, int error) {
    struct loop__acceptor *acceptor = socket->listener->acceptor;
    if (!acceptor) return;
    loop__listener_set_acceptor(loop, socket, NULL);
    acceptor->end(loop, acceptor, error);
}
