/* A time limit on a future.
 *
 * The outer future's data is the inner one. The inner one's context is the outer, and its arg is
 * the timer, for as long as that may fire. */
#include "async/future.h"
#include "base/clock.h"

static struct loop__future *inner_of(const struct loop__future *outer) {
    return outer->data;
}

static void stop_timer(loop_t *loop, struct loop__future *inner) {
    struct loop__future *outer = inner->context;
    loop__timer_free(loop, inner->object.arg);
    inner->object.arg = NULL;
    loop__set_active(loop, &outer->object, false);
}

/* The consumer says what -ECANCELED stands for. */
static void finish(loop_t *loop, struct loop__node *node, int64_t cancelled) {
    struct loop__future *inner = loop__future_of(node);
    stop_timer(loop, inner);
    if (inner->result == -ECANCELED) inner->result = cancelled;
    loop__future_pass(loop, inner, inner->context);
}

static void finish_in_time(loop_t *loop, struct loop__node *node) {
    finish(loop, node, -ECANCELED);
}

static void finish_late(loop_t *loop, struct loop__node *node) {
    finish(loop, node, -ETIMEDOUT);
}

static void finish_untimed(loop_t *loop, struct loop__node *node) {
    finish(loop, node, -ENOMEM);
}

static void expire(loop_t *loop, void *arg) {
    struct loop__future *inner = arg;
    stop_timer(loop, inner);
    if (loop__is_settled(inner)) return;
    inner->consumer = finish_late;
    loop__interrupt(loop, inner);
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *outer) {
    stop_timer(loop, inner_of(outer));
    return inner_of(outer);
}

static void describe(const loop_t *loop, const struct loop__future *outer,
                     struct loop__description *description) {
    (void)loop;
    const struct loop__timer *timer = inner_of(outer)->object.arg;
    if (timer) description->deadline = timer->alarm.deadline;
}

static const struct loop__operation timeout_operation = {.name = "an operation with a timeout",
                                                         .interrupt = interrupt,
                                                         .awaited = inner_of,
                                                         .describe = describe};

loop_future loop_timeout(loop_t *loop, loop_future future, loop_ns limit) {
    struct loop__future *inner = NULL;
    const int64_t result = loop__future_find(loop, future, &inner);
    if (result < 0) return loop__failed(result);
    if (loop__is_settled(inner) || loop->closing || limit >= LOOP_FOREVER) return future;

    /* An operation that cannot be timed is ended, and is still waited for. */
    struct loop__future *outer = loop__reserved_future(loop, &timeout_operation, inner);
    if (!outer) {
        loop__interrupt(loop, inner);
        return future;
    }
    const loop_ns deadline = loop__deadline(loop_clock(loop), limit);
    struct loop__timer *timer = loop__timer_start(loop, deadline, expire, inner);
    outer->source = inner->source;
    inner->context = outer;
    inner->object.arg = timer;
    loop__take(loop, inner, timer ? finish_in_time : finish_untimed);
    if (timer) {
        loop__set_active(loop, &outer->object, true);
    } else {
        loop__interrupt(loop, inner);
    }
    return loop__handle_of(outer);
}
