/* The life of a listener or a UDP socket, and who takes what arrives at it. */
#include "io/socket.h"

#include <unistd.h>

_Static_assert(sizeof(struct loop__socket) <= LOOP__SLOT_SIZE, "a socket fits a slot");

int loop__socket_new(loop_t *loop, const struct loop__kind *kind, int fd, loop_fd_fn *on_ready,
                     struct loop__socket **socket) {
    struct loop__socket *made = loop__object_new(loop, loop__tag_of(loop, kind), NULL);
    if (!made) return -ENOMEM;
    const int result = loop__watcher_new(loop, fd, on_ready, made, &made->watcher);
    if (result < 0) {
        loop__object_free(loop, &made->object);
        return result;
    }
    made->object.layer_fn = NULL;
    loop__list_init(&made->waiters);
    made->pace = (struct loop__pace){.batch = 1};
    *socket = made;
    return 0;
}

void loop__socket_update(loop_t *loop, struct loop__socket *socket) {
    unsigned events =
        loop__socket_is_heard(socket) ? LOOP_READ : socket->watcher->events & LOOP_READ;
    if (loop__socket_is(socket, LOOP__SOCKET_RESTING)) events = 0;
    const bool blocked = loop__socket_is(socket, LOOP__SOCKET_BLOCKED);
    loop__watcher_set(loop, socket->watcher, blocked ? events | LOOP_WRITE : events);
    loop__set_active(loop, &socket->object,
                     socket->object.layer_fn || loop__socket_is(socket, LOOP__SOCKET_CLOSING) ||
                         (blocked && !loop->closing));
}

void loop__socket_set(loop_t *loop, struct loop__socket *socket, unsigned state, bool on) {
    socket->object.state =
        (uint8_t)(on ? socket->object.state | state : socket->object.state & ~state);
    loop__socket_update(loop, socket);
}

bool loop__socket_attend(loop_t *loop, struct loop__socket *socket) {
    if (LOOP__LIKELY(loop__socket_is_heard(socket))) return true;
    loop__watcher_set(loop, socket->watcher, socket->watcher->events & ~LOOP_READ);
    return false;
}

int loop__socket_start(loop_t *loop, struct loop__socket *socket, void (*fn)(void), void *arg) {
    if (!socket->object.layer_fn && loop__socket_is_heard(socket)) return -EBUSY;
    socket->object.layer_fn = fn;
    socket->object.arg = arg;
    loop__socket_update(loop, socket);
    return 0;
}

void loop__socket_stop(loop_t *loop, struct loop__socket *socket) {
    socket->object.layer_fn = NULL;
    loop__socket_update(loop, socket);
}

void loop__socket_wind_down(loop_t *loop, struct loop__object *object) {
    loop__socket_stop(loop, (struct loop__socket *)object);
}

int loop__socket_begin(loop_t *loop, loop_id id, const struct loop__kind *kind,
                       const struct loop__operation *operation, struct loop__future **future) {
    struct loop__socket *socket = NULL;
    const int result = loop__socket_find(loop, id, kind, &socket);
    if (result < 0) return result;
    if (socket->object.layer_fn || loop__socket_is(socket, LOOP__SOCKET_SERVED)) return -EBUSY;
    return loop__future_begin(loop, operation, socket, future);
}

struct loop__waiter *loop__socket_wait(loop_t *loop, struct loop__socket *socket,
                                       struct loop__future *future) {
    struct loop__waiter *waiter = loop__waiter_add(loop, &socket->waiters, future);
    if (!waiter) return NULL;
    loop__set_active(loop, &future->object, true);
    loop__socket_update(loop, socket);
    return waiter;
}

void loop__socket_end(loop_t *loop, struct loop__socket *socket) {
    const int fd = socket->watcher->fd;
    loop__waiters_settle(loop, &socket->waiters, -ECANCELED);
    loop__watcher_free(loop, socket->watcher);
    close(fd);
    loop__deallocate(&loop->allocator, socket->details);
}
