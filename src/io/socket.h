/* What listeners and UDP sockets share: things arrive, for one callback or for a line of futures.
 */
#ifndef LOOP_SOCKET_H
#define LOOP_SOCKET_H

#include "async/waiter.h"
#include "io/address.h"

/* Bits of a socket's object.state. */
enum {
    LOOP__SOCKET_SERVED = 1,  /* loop_serve takes what arrives */
    LOOP__SOCKET_RESTING = 2, /* after a shortage */
    LOOP__SOCKET_BLOCKED = 4, /* it has output for which the kernel had no room */
    LOOP__SOCKET_CLOSING = 8,
};

/* A call that finds nothing costs more than a turn does. So a socket takes as many in a turn as
 * were there the last time that it ran dry, and only now and then tries for more. */
struct loop__pace {
    uint8_t batch, left;
    uint8_t calm; /* turns until the batch may grow */
};

/* The callback is its object's fn. */
struct loop__socket {
    struct loop__object object;
    struct loop__watcher *watcher;
    struct loop__link waiters;
    union {
        void *details;
        struct loop__listener *listener;
        struct loop__udp *udp;
    };
    struct loop__pace pace;
};

static inline void loop__socket_describe(const loop_t *loop, const struct loop__object *object,
                                         struct loop__description *description) {
    (void)loop;
    description->fn = object->layer_fn;
    loop__watcher_describe(((const struct loop__socket *)object)->watcher, description);
}

static inline void loop__pace_ready(struct loop__pace *pace) {
    enum { LARGEST_BATCH = 64 };
    if (pace->calm > 0) {
        pace->calm--;
    } else if (pace->left == 0) {
        pace->batch = (uint8_t)(pace->batch < LARGEST_BATCH / 2 ? pace->batch * 2 : LARGEST_BATCH);
    }
    pace->left = pace->batch;
}

static inline void loop__pace_ran_dry(struct loop__pace *pace) {
    enum { CALM_TURNS = 7 };
    const int taken = pace->batch - pace->left;
    *pace = (struct loop__pace){.batch = (uint8_t)(taken > 0 ? taken : 1), .calm = CALM_TURNS};
}

static inline bool loop__socket_is(const struct loop__socket *socket, unsigned state) {
    return socket->object.state & state;
}

static inline bool loop__socket_is_heard(const struct loop__socket *socket) {
    return socket->object.layer_fn || !loop__list_empty(&socket->waiters) ||
           loop__socket_is(socket, LOOP__SOCKET_SERVED);
}

/* Finds a socket that is not closing. */
static inline int loop__socket_find(const loop_t *loop, loop_id id, const struct loop__kind *kind,
                                    struct loop__socket **socket) {
    struct loop__object *object = NULL;
    const int result = loop__narrow(loop__resolve(loop, id, kind, &object));
    *socket = (struct loop__socket *)object;
    return result == 0 && loop__socket_is(*socket, LOOP__SOCKET_CLOSING) ? -EBADF : result;
}

/* Whether a socket has outlived a call to the program. */
static inline bool loop__socket_lives(const loop_t *loop, loop_id id) {
    return loop__slots_find(&loop->slots, id) != NULL;
}

/* ---- socket.c ---- */

/* Makes a socket that owns fd, and whose watcher has it as its arg. If this fails, fd is still the
 * caller's. */
int loop__socket_new(loop_t *loop, const struct loop__kind *kind, int fd, loop_fd_fn *on_ready,
                     struct loop__socket **socket);

/* Brings the watcher, and whether the socket is work, into line with its state. The watcher goes on
 * asking for input that nobody wants, since another future usually comes before any does. */
void loop__socket_update(loop_t *loop, struct loop__socket *socket);

/* Sets or clears a bit of the state, and updates. */
void loop__socket_set(loop_t *loop, struct loop__socket *socket, unsigned state, bool on);

/* Its watcher calls this first. Gives false, and stops asking, if nobody wants input. */
bool loop__socket_attend(loop_t *loop, struct loop__socket *socket);

/* Sets or replaces the callback, or gives -EBUSY. */
int loop__socket_start(loop_t *loop, struct loop__socket *socket, void (*fn)(void), void *arg);

/* Removes the callback. */
void loop__socket_stop(loop_t *loop, struct loop__socket *socket);

/* The same, as a kind's wind_down. Only sockets have this one. */
void loop__socket_wind_down(loop_t *loop, struct loop__object *object);

/* Makes a future whose data is the socket, unless something else takes what arrives. */
int loop__socket_begin(loop_t *loop, loop_id id, const struct loop__kind *kind,
                       const struct loop__operation *operation, struct loop__future **future);

/* Has that future wait in line, as loop__waiter_add does, and be work. */
struct loop__waiter *loop__socket_wait(loop_t *loop, struct loop__socket *socket,
                                       struct loop__future *future);

/* Ends the waiters, closes the descriptor and frees the details. */
void loop__socket_end(loop_t *loop, struct loop__socket *socket);

/* ---- bind.c ---- */

struct loop__binding {
    int type; /* of socket */
    bool reuse_address, reuse_port;
};

/* Gives a bound socket. For any host it is of both families if it can be, and *address says. */
int loop__bind(const struct loop__target *target, struct loop__binding binding,
               loop_address *address);

#endif
