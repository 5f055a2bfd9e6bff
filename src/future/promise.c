/* Futures that the program settles. */
#include "future/future.h"

struct promise {
    struct loop__future future;
    struct handler *handler; /* or NULL */
};

/* A promise's on_interrupt. It has its own slot, since it may be queued when the promise ends. */
struct handler {
    struct loop__object object;
    loop_fn *fn;
    void *arg;
    struct promise *promise; /* NULL once that has settled */
    struct loop__node node;  /* its `run` is set when it is queued; it then frees itself */
};

static void call_handler(loop_t *loop, struct loop__node *node) {
    struct handler *handler = LOOP__CONTAINER_OF(node, struct handler, node);
    if (handler->promise) handler->fn(loop, handler->arg);
    struct promise *promise = handler->promise;
    loop__object_free(loop, &handler->object);
    if (!promise) return;
    promise->handler = NULL;
    if (loop__is_closing(loop)) loop__cancel_at_once(loop, &promise->future);
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    struct handler *handler = ((struct promise *)future)->handler;
    if (!handler) return loop__cancel_at_once(loop, future);
    handler->node.run = call_handler;
    loop__queue_microtask(loop, &handler->node);
    return NULL;
}

/* Its on_interrupt may have run earlier, with the program yet to settle it. */
static void wind_down(loop_t *loop, struct loop__future *future) {
    if (!((struct promise *)future)->handler) loop__cancel_at_once(loop, future);
}

static const struct loop__operation promise_operation = {
    .name = "a promise", .interrupt = interrupt, .wind_down = wind_down};

static LOOP__ALWAYS_INLINE loop_future make(loop_t *loop, struct handler *handler) {
    struct loop__future *future = NULL;
    const int result = loop__future_new(loop, &promise_operation, &future);
    if (result < 0) return loop__failed(result);
    ((struct promise *)future)->handler = handler;
    if (handler) handler->promise = (struct promise *)future;
    return loop__handle_of(future);
}

static LOOP__NOINLINE loop_future make_with_handler(loop_t *loop, loop_fn *fn, void *arg) {
    const int result = loop__admit(loop, true);
    if (result < 0) return loop__failed(result);
    struct handler *handler = loop__object_new(loop, sizeof *handler);
    if (!handler) return loop__failed(-ENOMEM);
    handler->fn = fn;
    handler->arg = arg;
    handler->node.run = NULL;
    const loop_future promise = make(loop, handler);
    if (promise.id < 0) loop__object_free(loop, &handler->object);
    return promise;
}

loop_future loop_promise(loop_t *loop, loop_fn *on_interrupt, void *arg) {
    return on_interrupt ? make_with_handler(loop, on_interrupt, arg) : make(loop, NULL);
}

static LOOP__NOINLINE void drop_handler(loop_t *loop, struct handler *handler) {
    handler->promise = NULL;
    if (!handler->node.run) loop__object_free(loop, &handler->object);
}

int loop_settle(loop_t *loop, loop_future promise, int64_t result) {
    struct loop__future *future = loop__find(loop, promise.id, LOOP__FUTURE_TAG);
    if (!future) return loop__find_error(loop, promise.id);
    if (loop__is_settled(future)) return -EALREADY;
    if (future->operation != &promise_operation) return -EINVAL;
    struct handler *handler = ((struct promise *)future)->handler;
    if (handler) drop_handler(loop, handler);
    loop__adopt_owned(future, loop__owned_mark(loop), result);
    loop__settle(loop, future, result);
    return 0;
}

/* ---- From another thread ---- */

static void settle_posted(loop_t *loop, loop_id promise, int64_t result) {
    const int error = loop_settle(loop, (loop_future){promise}, result);
    if (error == -EINVAL || error == -LOOP_EKIND) {
        loop__report(loop, error, "loop_post_settle");
    } else if (error < 0 && result < 0) {
        loop__report(loop, result, promise_operation.name);
    }
}

int loop_post_settle(loop_sender *sender, loop_future promise, int64_t result) {
    if (!sender) return -EINVAL;
    if (promise.id < 0) return loop__narrow(promise.id);
    return loop__post_pair(sender, settle_posted, promise.id, result);
}
