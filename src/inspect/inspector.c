/* Makes and frees the layer's state, and has the loop observed only while a tool needs that. */
#include "inspect/inspector.h"

static void flush(loop_t *loop, struct loop__layer *layer) {
    if (loop__is_observed(loop)) loop__steps_rest(loop, (struct loop__inspector *)layer);
}

static void stop_watchdog(loop_t *loop, struct loop__layer *layer) {
    struct loop__inspector *inspector = (struct loop__inspector *)layer;
    loop__watchdog_free(loop, inspector->watchdog);
    inspector->watchdog = NULL;
    inspector->labels.lock = NULL;
}

static void destroy(loop_t *loop, struct loop__layer *layer) {
    struct loop__inspector *inspector = (struct loop__inspector *)layer;
    stop_watchdog(loop, layer);
    loop__set_observed(loop, false);
    loop->observer = NULL;
    loop__deallocate(&loop->allocator, inspector->trace);
    loop__deallocate(&loop->allocator, inspector->stalls);
    loop__deallocate(&loop->allocator, inspector->meter);
    loop__labels_free(&inspector->labels);
}

static const struct loop__layer_ops inspector_layer = {.size = sizeof(struct loop__inspector),
                                                       .flush = flush,
                                                       .after_fork = stop_watchdog,
                                                       .destroy = destroy};

int loop__inspector_open(loop_t *loop, bool arguments_valid, struct loop__inspector **inspector) {
    const int result = loop__admit(loop, arguments_valid);
    if (result < 0) return result;
    loop__check_fork(loop);
    *inspector = loop__inspector_find(loop);
    if (*inspector) return 0;

    struct loop__inspector *made = loop__layer_add(loop, &inspector_layer);
    if (!made) return -ENOMEM;
    loop__labels_init(&made->labels, &loop->allocator);
    made->observer = loop__step_observer;
    loop->observer = &made->observer;
    *inspector = made;
    return 0;
}

void loop__inspector_review(loop_t *loop, struct loop__inspector *inspector) {
    const bool needed = inspector->recording || inspector->stalls || inspector->meter;
    if (needed && !loop__is_observed(loop)) loop__steps_reset(loop, inspector);
    loop__set_observed(loop, needed);
}
