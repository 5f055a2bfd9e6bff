/* Futures that the program settles. */
#include "async/future.h"

/* The data of a promise that has an on_interrupt, which is its object's fn. */
struct handler {
    struct loop__object object;
    struct loop__future *promise; /* NULL once that has settled */
    struct loop__node node;
    bool busy; /* queued or running: it will free itself */
};

static void settle(loop_t *loop, struct loop__future *promise, int64_t result) {
    struct handler *handler = promise->data;
    if (handler) handler->promise = NULL;
    if (handler && !handler->busy) loop__object_free(loop, &handler->object);
    loop__settle(loop, promise, result);
}

static void call_handler(loop_t *loop, struct loop__node *node) {
    struct handler *handler = LOOP__OWNER(node, struct handler, node);
    if (handler->promise) handler->object.fn(loop, handler->object.arg);
    if (handler->promise) handler->promise->data = NULL;
    if (handler->promise && loop->closing) loop__cancel_at_once(loop, handler->promise);
    loop__object_free(loop, &handler->object);
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *promise) {
    struct handler *handler = promise->data;
    if (!handler) return loop__cancel_at_once(loop, promise);
    handler->busy = true;
    handler->node.run = call_handler;
    loop__queue_microtask(loop, &handler->node);
    return NULL;
}

/* It was interrupted earlier, and the program has not settled it since. */
static void wind_down(loop_t *loop, struct loop__future *promise) {
    if (!promise->data) loop__cancel_at_once(loop, promise);
}

static const struct loop__operation promise_operation = {
    .name = "a promise", .interrupt = interrupt, .wind_down = wind_down};

static LOOP__SLOW loop_future promise_any(loop_t *loop, loop_fn *on_interrupt, void *arg) {
    struct loop__future *promise = NULL;
    const int result = loop__future_new(loop, &promise_operation, NULL, &promise);
    if (result < 0) return loop__failed(result);
    if (!on_interrupt) return loop__handle_of(promise);

    struct handler *handler = loop__object_new(loop, 0, arg);
    if (!handler) {
        loop__future_free(loop, promise);
        return loop__failed(-ENOMEM);
    }
    handler->object.fn = on_interrupt;
    handler->promise = promise;
    handler->busy = false;
    promise->data = handler;
    return loop__handle_of(promise);
}

loop_future loop_promise(loop_t *loop, loop_fn *on_interrupt, void *arg) {
    if (on_interrupt || !loop__future_at_hand(loop)) return promise_any(loop, on_interrupt, arg);
    return loop__handle_of(loop__future_from_hand(loop, &promise_operation, NULL));
}

int loop_settle(loop_t *loop, loop_future promise, int64_t result) {
    struct loop__object *object = NULL;
    const int64_t error = loop__resolve(loop, promise.id, &loop__future_kind, &object);
    if (error < 0) return loop__narrow(error);
    struct loop__future *found = (struct loop__future *)object;
    if (loop__is_settled(found)) return -EALREADY;
    if (found->operation != &promise_operation) return -EINVAL;
    settle(loop, found, result);
    return 0;
}

/* ---- From another thread ---- */

static void settle_posted(loop_t *loop, loop_id promise, int64_t result) {
    const int error = loop_settle(loop, (loop_future){promise}, result);
    if (error == -EINVAL) {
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
