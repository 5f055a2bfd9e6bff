/* loop_timeout: a time limit on a future. */
#include "base/clock.h"
#include "future/race.h"

struct timeout {
    struct loop__future future;
    struct loop__future *inner;
    struct loop__timer *timer; /* NULL once it can no longer fire */
    int cancelled;             /* the result if the inner future settles with -ECANCELED */
};

static struct loop__future *inner_of(const struct loop__future *future) {
    return ((const struct timeout *)future)->inner;
}

static void stop_timer(loop_t *loop, struct timeout *self) {
    loop__timer_free(loop, self->timer);
    self->timer = NULL;
    loop__set_active(loop, &self->future.object, false);
}

static void inner_ended(loop_t *loop, struct loop__node *node) {
    struct loop__future *inner = loop__future_of(node);
    struct timeout *self = inner->context;
    const struct loop__operation *operation = inner->operation;
    stop_timer(loop, self);
    if (inner->result == -ECANCELED) inner->result = self->cancelled;
    loop__future_pass(loop, inner, &self->future);
    self->future.operation = operation; /* a report of its failure names what was timed */
}

static void expire(loop_t *loop, void *arg) {
    struct timeout *self = arg;
    stop_timer(loop, self);
    if (loop__is_settled(self->inner)) return;
    self->cancelled = -ETIMEDOUT;
    loop__interrupt(loop, self->inner);
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    stop_timer(loop, (struct timeout *)future);
    return inner_of(future);
}

static void describe(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description) {
    (void)loop;
    const struct loop__timer *timer = ((const struct timeout *)future)->timer;
    if (timer) description->deadline = loop__timer_deadline(timer);
}

static const struct loop__operation timeout_operation = {.name = "an operation with a timeout",
                                                         .interrupt = interrupt,
                                                         .awaited = inner_of,
                                                         .describe = describe};

/* An operation that cannot be timed for lack of memory is interrupted, and is still waited for. */
loop_future loop_timeout(loop_t *loop, loop_future future, loop_ns limit) {
    struct loop__future *inner = loop__future_find(loop, future);
    if (!inner) return loop__failed(loop__future_error(loop, future));
    if (loop__is_settled(inner) || loop__is_closing(loop) || limit >= LOOP_FOREVER) return future;

    struct timeout *self = loop__reserved_future(loop, &timeout_operation);
    if (!self) {
        loop__interrupt(loop, inner);
        return future;
    }
    self->inner = inner;
    self->timer = loop__timer_start(loop, loop__deadline(loop_clock(loop), limit), expire, self);
    self->cancelled = self->timer ? -ECANCELED : -ENOMEM;
    loop__take(loop, inner, inner_ended, self);
    loop__enter_race(loop, inner);
    loop__set_active(loop, &self->future.object, self->timer != NULL);
    if (!self->timer) loop__interrupt(loop, inner);
    return loop__handle_of(&self->future);
}
