/* Futures for what the core has callbacks for: times, descriptors, signals and frames. */
#include "async/future.h"
#include "base/clock.h"

/* ---- Time ---- */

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

/* ---- The rest: the future's data is the id of an ordinary object ---- */

static void finish(loop_t *loop, struct loop__future *future, int64_t result) {
    loop_cancel(loop, future->data_id);
    loop__settle(loop, future, result);
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    finish(loop, future, -ECANCELED);
    return NULL;
}

static void describe(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description) {
    const struct loop__object *object = loop__slots_find(&loop->slots, future->data_id);
    if (object) loop->kinds[object->tag]->describe(loop, object, description);
    description->fn = NULL;
}

/* The future is the work, so that loop_keep_alive can exempt it. */
static loop_future bind(loop_t *loop, struct loop__future *future, loop_id object) {
    if (object < 0) {
        loop__future_free(loop, future);
        return loop__failed(object);
    }
    future->data_id = object;
    loop_keep_alive(loop, object, false);
    loop__set_active(loop, &future->object, true);
    return loop__handle_of(future);
}

static void on_ready(loop_t *loop, int fd, unsigned events, void *future) {
    (void)fd;
    finish(loop, future, events);
}

loop_future loop_wait_fd(loop_t *loop, int fd, unsigned events) {
    static const struct loop__operation operation = {
        .name = "waiting for a descriptor", .interrupt = interrupt, .describe = describe};
    struct loop__future *future = NULL;
    const int result = events ? loop__future_new(loop, &operation, NULL, &future) : -EINVAL;
    if (result < 0) return loop__failed(result);
    return bind(loop, future, loop_watch(loop, fd, events, on_ready, future));
}

static void on_signal(loop_t *loop, int signo, void *future) {
    finish(loop, future, signo);
}

loop_future loop_wait_signal(loop_t *loop, int signo) {
    static const struct loop__operation operation = {
        .name = "waiting for a signal", .interrupt = interrupt, .describe = describe};
    struct loop__future *future = NULL;
    const int result = loop__future_new(loop, &operation, NULL, &future);
    if (result < 0) return loop__failed(result);
    return bind(loop, future, loop_signal(loop, signo, on_signal, future));
}

static void on_frame(loop_t *loop, void *future) {
    finish(loop, future, 0);
}

loop_future loop_wait_frame(loop_t *loop) {
    static const struct loop__operation operation = {
        .name = "waiting for a frame", .interrupt = interrupt, .describe = describe};
    struct loop__future *future = NULL;
    const int result = loop__future_new(loop, &operation, NULL, &future);
    if (result < 0) return loop__failed(result);
    return bind(loop, future, loop_frame(loop, on_frame, future));
}
