/* The reference model of futures. */
#include "future_model.h"

struct future futures[MOST_ITEMS];

static struct item *item_of(const struct future *future) {
    return &items[future - futures];
}

static loop_future add_future(struct future future) {
    loop_id id = add((struct item){.kind = FUTURE, .paused = true});
    futures[id] = future;
    return (loop_future){id};
}

static int check_future(loop_future handle) {
    if (!find(handle.id)) return -LOOP_EBADID;
    return items[handle.id].kind == FUTURE ? 0 : -LOOP_EKIND;
}

static int check_not_taken(loop_future handle) {
    int error = check_future(handle);
    return error == 0 && futures[handle.id].consumer ? -LOOP_ETAKEN : error;
}

/* ---- Timers. The future is the work, for as long as it has one. ---- */

static void start_timer(struct future *future, loop_ns delay, loop_fn *fn) {
    future->timer = model_after(NULL, delay, fn, future);
    items[future->timer].exempt = true;
    item_of(future)->paused = false;
}

static void stop_timer(struct future *future) {
    items[future->timer].alive = false;
    item_of(future)->paused = true;
}

/* ---- Settling and interrupting ---- */

static void deliver(loop_t *loop, void *arg) {
    struct future *future = arg;
    item_of(future)->alive = false;
    future->consumer(loop, future->result, future->consumer_arg);
}

static void deliver_if_ready(struct future *future) {
    if (!future->settled || !future->consumer) return;
    (future->operation == YIELD ? model_task : model_microtask)(NULL, deliver, future);
}

static void settle(struct future *future, int64_t result) {
    stop_timer(future);
    future->settled = true;
    future->result = result;
    deliver_if_ready(future);
}

static void tell_of_interrupt(loop_t *loop, void *arg) {
    const struct future *promise = arg;
    if (!promise->settled) promise->on_interrupt(loop, promise->interrupt_arg);
}

static void interrupt(struct future *future) {
    if (future->settled || future->interrupted) return;
    future->interrupted = true;
    stop_timer(future);
    if (future->inner)
        interrupt(future->inner);
    else if (future->on_interrupt)
        model_microtask(NULL, tell_of_interrupt, future);
    else
        settle(future, -ECANCELED);
}

static void end_sleep(loop_t *loop, void *future) {
    (void)loop;
    settle(future, 0);
}

static void reach_limit(loop_t *loop, void *arg) {
    (void)loop;
    struct future *outer = arg;
    stop_timer(outer);
    outer->timed_out = !outer->inner->settled;
    interrupt(outer->inner);
}

static void end_timeout(loop_t *loop, int64_t result, void *arg) {
    (void)loop;
    struct future *outer = arg;
    settle(outer, outer->timed_out && result == -ECANCELED ? -ETIMEDOUT : result);
}

/* ---- The calls ---- */

static loop_future model_promise(loop_t *loop, loop_fn *on_interrupt, void *arg) {
    (void)loop;
    return add_future(
        (struct future){.operation = PROMISE, .on_interrupt = on_interrupt, .interrupt_arg = arg});
}

static loop_future model_sleep(loop_t *loop, loop_ns delay) {
    (void)loop;
    loop_future handle = add_future((struct future){.operation = SLEEP});
    start_timer(&futures[handle.id], delay, end_sleep);
    return handle;
}

static loop_future model_yield(loop_t *loop) {
    (void)loop;
    return add_future((struct future){.operation = YIELD, .settled = true});
}

static int model_then(loop_t *loop, loop_future handle, loop_then_fn *fn, void *arg) {
    (void)loop;
    int error = check_not_taken(handle);
    if (error) return error;
    futures[handle.id].consumer = fn;
    futures[handle.id].consumer_arg = arg;
    deliver_if_ready(&futures[handle.id]);
    return 0;
}

static loop_future model_timeout(loop_t *loop, loop_future inner, loop_ns limit) {
    int error = check_not_taken(inner);
    if (error) return (loop_future){error};
    if (futures[inner.id].settled) return inner;
    loop_future outer =
        add_future((struct future){.operation = TIMEOUT, .inner = &futures[inner.id]});
    model_then(loop, inner, end_timeout, &futures[outer.id]);
    start_timer(&futures[outer.id], limit, reach_limit);
    return outer;
}

static int model_settle(loop_t *loop, loop_future handle, int64_t result) {
    (void)loop;
    int error = check_future(handle);
    if (error) return error;
    if (futures[handle.id].settled) return -EALREADY;
    if (futures[handle.id].operation != PROMISE) return -EINVAL;
    settle(&futures[handle.id], result);
    return 0;
}

static int model_interrupt(loop_t *loop, loop_future handle) {
    (void)loop;
    int error = check_future(handle);
    if (!error) interrupt(&futures[handle.id]);
    return error;
}

const struct future_api model_future_api = {
    .promise = model_promise,
    .sleep = model_sleep,
    .yield = model_yield,
    .timeout = model_timeout,
    .then = model_then,
    .settle = model_settle,
    .interrupt = model_interrupt,
};
