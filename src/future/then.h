/* What loop_then and chains share, as the consumers that call the program. */
#ifndef LOOP_THEN_H
#define LOOP_THEN_H

#include "future/future.h"

/* During loop_free, counts one more callback, and returns whether it must be refused. */
bool loop__refuses_callback(const loop_t *loop);

/* Finds the future that a callback will take, as loop__future_claim does, or returns an error. */
static LOOP__ALWAYS_INLINE int64_t loop__claim_for_callback(loop_t *loop, loop_future handle,
                                                            bool has_fn,
                                                            struct loop__future **future) {
    if (!loop || !has_fn) return -EINVAL;
    if (loop__is_closing(loop) && loop__refuses_callback(loop)) return -ECANCELED;
    *future = loop__future_claim(loop, handle);
    return *future ? 0 : loop__future_error(loop, handle);
}

/* A consumer calls this first. If the result must go through the task queue before the program gets
 * it, this queues the future again and returns false. */
static inline bool loop__ready_for_callback(loop_t *loop, struct loop__future *future) {
    if (LOOP__UNLIKELY(future->state.must_yield) && !future->state.by_task) {
        future->state.by_task = true;
        loop__future_deliver(loop, future);
        return false;
    }
    loop__observe(loop, LOOP__FOR_LAYER, &future->object);
    return true;
}

#endif
