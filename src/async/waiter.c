/* A line of futures that wait their turn, from which an interrupt takes one out. */
#include "async/waiter.h"

_Static_assert(sizeof(struct loop__waiter) <= LOOP__SLOT_SIZE, "a waiter fits a slot");

struct loop__future *loop__waiter_interrupt(loop_t *loop, struct loop__future *future) {
    return loop__cancel_at_once(loop, loop__waiter_leave(loop, future->data));
}

void loop__waiter_describe(const loop_t *loop, const struct loop__future *future,
                           struct loop__description *description) {
    (void)loop;
    loop__describe_awaited(description,
                           ((const struct loop__waiter *)future->data)->object.companion);
}

void loop__waiters_settle(loop_t *loop, const struct loop__link *line, int64_t result) {
    for (struct loop__waiter *waiter = NULL; (waiter = loop__waiter_first(line));) {
        struct loop__future *future = loop__waiter_leave(loop, waiter);
        if (loop__settles_plainly(future)) {
            loop__settle_plainly(loop, future, result);
        } else {
            loop__settle(loop, future, result);
        }
    }
}
