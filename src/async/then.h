/* What loop_then and chains share, as the consumers that call the program back. */
#ifndef LOOP_THEN_H
#define LOOP_THEN_H

#include "async/future.h"

/* As loop__future_claim, for a loop that is not NULL. It may refuse within loop_free. */
int64_t loop__claim_for_callback(loop_t *loop, loop_future handle, struct loop__future **future);

/* Sends a late result round by the task queue before the program gets it. */
static inline bool loop__put_off(loop_t *loop, struct loop__future *future) {
    if (LOOP__LIKELY((future->object.state & (LOOP__LATE | LOOP__BY_TASK)) != LOOP__LATE)) {
        return false;
    }
    future->object.state |= LOOP__BY_TASK;
    loop__future_deliver(loop, future);
    return true;
}

/* Whether a node is that of a future whose consumer is a chain's callback. */
bool loop__calls_chain(const struct loop__node *node);

#endif
