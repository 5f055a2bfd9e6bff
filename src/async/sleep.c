/* Futures that let time, or other tasks, go by. */
#include "async/future.h"
#include "base/clock.h"

static void end_sleep(loop_t *loop, struct loop__future *future, int64_t result) {
    loop__timer_free(loop, future->data);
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
    description->deadline = ((const struct loop__timer *)future->data)->alarm.deadline;
}

loop_future loop_sleep_until(loop_t *loop, loop_ns when) {
    static const struct loop__operation operation = {
        .name = "sleep", .interrupt = interrupt_sleep, .describe = describe_sleep};
    struct loop__future *future = NULL;
    const int result = loop__future_new(loop, &operation, NULL, &future);
    if (result < 0) return loop__failed(result);

    future->data = loop__timer_start(loop, when, wake, future);
    if (!future->data) {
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
    const int result = loop__future_begin(loop, &loop__no_operation, NULL, &future);
    if (result < 0) return loop__failed(result);
    future->object.state = LOOP__SETTLED | LOOP__BY_TASK;
    future->result = 0;
    return loop__handle_of(future);
}
