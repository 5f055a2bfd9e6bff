/* loop_then: a callback as a future's consumer. */
#include "future/then.h"

/* A callback that always adds another must not keep loop_free from returning. */
bool loop__refuses_callback(const loop_t *loop) {
    enum { FOR_EACH_FUTURE = 16, BESIDES = 10000 };
    if (loop__has_finished(loop)) return true;
    struct loop__futures *futures = loop__futures_of(loop);
    return futures && ++futures->late_callbacks > BESIDES + FOR_EACH_FUTURE * futures->wound_down;
}

static void call_then(loop_t *loop, struct loop__node *node) {
    struct loop__future *future = loop__future_of(node);
    if (!loop__ready_for_callback(loop, future)) return;
    loop_then_fn *fn = future->callback.then;
    void *arg = future->callback.arg;
    fn(loop, loop__future_consume(loop, future), arg);
}

int loop_then(loop_t *loop, loop_future future, loop_then_fn *fn, void *arg) {
    struct loop__future *found = NULL;
    const int64_t result = loop__claim_for_callback(loop, future, fn != NULL, &found);
    if (!found) return loop__narrow(result);
    found->state.has_callback = true;
    found->callback.then = fn;
    found->callback.arg = arg;
    loop__take(loop, found, call_then, NULL);
    return 0;
}
