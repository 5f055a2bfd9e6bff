/* Futures for the core's descriptors, signals and frames. The future's data is the id of an
 * ordinary object, which is cancelled when it settles. */
#include "async/future.h"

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
static loop_future wait_for(loop_t *loop, struct loop__future *future, loop_id object) {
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
    return wait_for(loop, future, loop__watch(loop, fd, events, on_ready, future, true));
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
    return wait_for(loop, future, loop_signal(loop, signo, on_signal, future));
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
    return wait_for(loop, future, loop_frame(loop, on_frame, future));
}
