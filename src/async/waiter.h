/* A line of futures that wait their turn, from which an interrupt takes one out. */
#ifndef LOOP_WAITER_H
#define LOOP_WAITER_H

#include "async/future.h"

/* It is its future's data. What that was before becomes its object's companion. */
struct loop__waiter {
    struct loop__object object;
    struct loop__link link;
    struct loop__future *future;
    union {
        void *target;
        const void *source;
    };
    size_t size;
};

/* Puts a new future at the end of the line. Without memory, settles it with -ENOMEM and gives NULL.
 * Its operation's `interrupt` is loop__waiter_interrupt, or calls that. */
static LOOP__FAST struct loop__waiter *loop__waiter_add(loop_t *loop, struct loop__link *line,
                                                        struct loop__future *future) {
    struct loop__waiter *waiter = loop__object_new(loop, 0, NULL);
    if (LOOP__UNLIKELY(!waiter)) {
        loop__settle(loop, future, -ENOMEM);
        return NULL;
    }
    loop__list_append(line, &waiter->link);
    waiter->future = future;
    waiter->object.companion = future->data;
    future->data = waiter;
    return waiter;
}

struct loop__future *loop__waiter_interrupt(loop_t *loop, struct loop__future *future);

/* The `describe` of an operation whose data began as the object that it waits for. */
void loop__waiter_describe(const loop_t *loop, const struct loop__future *future,
                           struct loop__description *description);

/* Gives the first in line, or NULL. */
static inline struct loop__waiter *loop__waiter_first(const struct loop__link *line) {
    return loop__list_empty(line) ? NULL : LOOP__OWNER(line->next, struct loop__waiter, link);
}

/* Frees the waiter, and gives its future to be settled. */
static inline struct loop__future *loop__waiter_leave(loop_t *loop, struct loop__waiter *waiter) {
    struct loop__future *future = waiter->future;
    loop__list_cut(&waiter->link);
    loop__slot_give(&loop->slots, &loop->blocks, &waiter->object); /* it is private, and not work */
    return future;
}

void loop__waiters_settle(loop_t *loop, const struct loop__link *line, int64_t result);

#endif
