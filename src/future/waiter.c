/* Futures that wait in a queue, first come, first served. */
#include "future/waiter.h"

void loop__waiters_settle(loop_t *loop, const struct loop__link *queue, int64_t result) {
    for (struct loop__waiter *waiter = NULL; (waiter = loop__waiter_first(queue));) {
        loop__settle(loop, loop__waiter_leave(waiter), result);
    }
}

struct loop__future *loop__waiter_interrupt(loop_t *loop, struct loop__future *future) {
    return loop__cancel_at_once(loop, loop__waiter_leave((struct loop__waiter *)future));
}

void loop__waiter_describe(const loop_t *loop, const struct loop__future *future,
                           struct loop__description *description) {
    (void)loop;
    const struct loop__object *awaited = ((const struct loop__waiter *)future)->awaited;
    if (awaited) loop__describe_awaited(description, awaited);
}
