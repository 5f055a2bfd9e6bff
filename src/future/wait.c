/* Futures for the core's descriptors and frames. */
#include "future/future.h"

struct descriptor_wait {
    struct loop__future future;
    loop_id watcher; /* an ordinary object, which is cancelled when the future settles */
};

static void finish(loop_t *loop, struct loop__future *future, int64_t result) {
    loop__cancel(loop, ((struct descriptor_wait *)future)->watcher);
    loop__settle(loop, future, result);
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    finish(loop, future, -ECANCELED);
    return NULL;
}

static void describe(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description) {
    const struct loop__object *object =
        loop__object_of(loop, ((const struct descriptor_wait *)future)->watcher);
    if (object) loop__kind_of(loop, object)->describe(loop, object, description);
    description->fn = NULL;
}

/* The future keeps the loop alive, not its watcher, so that loop_keep_alive works on the future. */
static loop_future wait_for(loop_t *loop, struct loop__future *future, loop_id object) {
    if (object < 0) {
        loop__future_free(loop, future);
        return loop__failed(object);
    }
    ((struct descriptor_wait *)future)->watcher = object;
    loop__make_internal(loop, object);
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
    const int result = events ? loop__future_new(loop, &operation, &future) : -EINVAL;
    if (result < 0) return loop__failed(result);
    return wait_for(loop, future, loop_watch(loop, fd, events, on_ready, future));
}

static void on_frame(loop_t *loop, void *future) {
    finish(loop, future, 0);
}

loop_future loop_wait_frame(loop_t *loop) {
    static const struct loop__operation operation = {
        .name = "waiting for a frame", .interrupt = interrupt, .describe = describe};
    struct loop__future *future = NULL;
    const int result = loop__future_new(loop, &operation, &future);
    if (result < 0) return loop__failed(result);
    return wait_for(loop, future, loop_frame(loop, on_frame, future));
}
