/* Futures that wait in a queue, first come, first served. An interrupt takes one out. */
#ifndef LOOP_WAITER_H
#define LOOP_WAITER_H

#include "future/future.h"

/* The first member of such an operation's struct. */
struct loop__waiter {
    struct loop__future future;
    struct loop__link link;
    const struct loop__object *awaited; /* for an observer; it may be NULL */
};

/* Puts a new future at the end of the queue. Its operation's `interrupt` must be
 * loop__waiter_interrupt, or call that. */
static inline void loop__waiter_add(struct loop__link *queue, struct loop__future *future,
                                    const struct loop__object *awaited) {
    struct loop__waiter *waiter = (struct loop__waiter *)future;
    waiter->awaited = awaited;
    loop__list_append(queue, &waiter->link);
}

/* Returns the first waiter, or NULL. */
static inline void *loop__waiter_first(const struct loop__link *queue) {
    return loop__list_empty(queue) ? NULL
                                   : LOOP__CONTAINER_OF(queue->next, struct loop__waiter, link);
}

/* Takes the waiter out of its queue, and returns its future to be settled. */
static inline struct loop__future *loop__waiter_leave(struct loop__waiter *waiter) {
    loop__list_cut(&waiter->link);
    return &waiter->future;
}

void loop__waiters_settle(loop_t *loop, const struct loop__link *queue, int64_t result);

struct loop__future *loop__waiter_interrupt(loop_t *loop, struct loop__future *future);
void loop__waiter_describe(const loop_t *loop, const struct loop__future *future,
                           struct loop__description *description);

#endif
