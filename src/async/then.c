/* A callback as a future's consumer. */
#include "async/then.h"

/* A callback that adds another, whatever its result, must not keep loop_free from returning. */
static bool is_one_too_many(const loop_t *loop) {
    enum { FOR_EACH_FUTURE = 16, BESIDES = 10000 };
    struct loop__futures *futures = loop__futures_of(loop);
    return futures && ++futures->late_callbacks > BESIDES + FOR_EACH_FUTURE * futures->wound_down;
}

int64_t loop__claim_for_callback(loop_t *loop, loop_future handle, struct loop__future **future) {
    if (LOOP__UNLIKELY(loop->closing) && is_one_too_many(loop)) return -ECANCELED;
    return loop__future_claim(loop, handle, future);
}

static void call_then(loop_t *loop, struct loop__node *node) {
    struct loop__future *future = loop__future_of(node);
    if (loop__put_off(loop, future)) return;
    loop_then_fn *fn = (loop_then_fn *)future->object.layer_fn;
    void *arg = future->object.arg;
    fn(loop, loop__future_consume(loop, future), arg);
}

static LOOP__FAST void call_back(loop_t *loop, struct loop__future *future, loop_then_fn *fn,
                                 void *arg) {
    future->object.layer_fn = (void (*)(void))fn;
    future->object.arg = arg;
    loop__take(loop, future, call_then);
}

static LOOP__SLOW int then_any(loop_t *loop, loop_future future, loop_then_fn *fn, void *arg) {
    struct loop__future *found = NULL;
    const int64_t result = loop && fn ? loop__claim_for_callback(loop, future, &found) : -EINVAL;
    if (result == 0) call_back(loop, found, fn, arg);
    return loop__narrow(result);
}

int loop_then(loop_t *loop, loop_future future, loop_then_fn *fn, void *arg) {
    struct loop__future *found = loop && fn && !loop->closing ? loop__untaken(loop, future) : NULL;
    if (LOOP__UNLIKELY(!found)) return then_any(loop, future, fn, arg);
    call_back(loop, found, fn, arg);
    return 0;
}

bool loop__calls_back(const struct loop__node *node) {
    return node->run == call_then || loop__calls_chain(node);
}
