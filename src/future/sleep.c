/* Futures that let time, or other tasks, go by. */
#include "base/clock.h"
#include "future/future.h"

struct sleep {
    struct loop__future future;
    struct loop__timer *timer;
};

static void end_sleep(loop_t *loop, struct loop__future *future, int64_t result) {
    loop__timer_free(loop, ((struct sleep *)future)->timer);
    loop__settle(loop, future, result);
}

static void wake(loop_t *loop, void *future) {
    end_sleep(loop, future, 0);
}

static struct loop__future *interrupt_sleep(loop_t *loop, struct loop__future *future) {
    end_sleep(loop, future, -ECANCELED);
    return NULL;
}

static void describe_sleep(const loop_t *loop, const struct loop__future *future,
                           struct loop__description *description) {
    (void)loop;
    description->deadline = loop__timer_deadline(((const struct sleep *)future)->timer);
}

loop_future loop_sleep_until(loop_t *loop, loop_ns when) {
    static const struct loop__operation operation = {
        .name = "sleep", .interrupt = interrupt_sleep, .describe = describe_sleep};
    struct loop__future *future = NULL;
    const int result = loop__future_new(loop, &operation, &future);
    if (result < 0) return loop__failed(result);

    struct sleep *sleep = (struct sleep *)future;
    sleep->timer = loop__timer_start(loop, when, wake, future);
    if (!sleep->timer) {
        loop__future_free(loop, future);
        return loop__failed(-ENOMEM);
    }
    loop__set_active(loop, &future->object, true);
    return loop__handle_of(future);
}

loop_future loop_sleep(loop_t *loop, loop_ns delay) {
    return loop_sleep_until(loop, loop__deadline(loop_clock(loop), delay));
}

loop_future loop_yield(loop_t *loop) {
    struct loop__future *future = NULL;
    const int result = loop__future_begin(loop, &loop__no_operation, &future);
    if (result < 0) return loop__failed(result);
    future->state.settled = future->state.by_task = true;
    future->result = 0;
    return loop__handle_of(future);
}
