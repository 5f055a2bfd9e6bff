/* Makes and frees the layer's state, and keeps the observer on only while a tool needs it. */
#include "inspect/trace.h"

static void after_fork(loop_t *loop, struct loop__layer *layer) {
    struct loop__inspector *inspector = (struct loop__inspector *)layer;
    loop__watchdog_free(loop, inspector->watchdog, false);
    inspector->watchdog = NULL;
}

static void destroy(loop_t *loop, struct loop__layer *layer) {
    struct loop__inspector *inspector = (struct loop__inspector *)layer;
    loop__watchdog_free(loop, inspector->watchdog, true);
    inspector->watchdog = NULL;
    loop__set_observer(loop, NULL, false);
    loop__overflow_stop(loop, inspector);
    loop__trace_free(loop, inspector->trace);
    loop__memory_free(loop, inspector->meter);
    loop__labels_free(loop, inspector);
}

static const struct loop__layer_ops inspector_layer = {.size = sizeof(struct loop__inspector),
                                                       .key = LOOP__INSPECT_LAYER,
                                                       .after_fork = after_fork,
                                                       .destroy = destroy};

int loop__inspector_open(loop_t *loop, bool arguments_valid, struct loop__inspector **inspector) {
    const int result = loop__admit(loop, arguments_valid);
    if (result < 0) return result;
    *inspector = loop__inspector_of(loop);
    if (*inspector) return 0;

    struct loop__inspector *made = loop__layer_add(loop, &inspector_layer);
    if (!made) return -ENOMEM;
    loop__list_init(&made->function_labels);
    loop__list_init(&made->retired_labels);
    loop__set_observer(loop, &loop__step_observer, false);
    *inspector = made;
    return 0;
}

void loop__inspector_update(loop_t *loop, struct loop__inspector *inspector) {
    const bool needed = inspector->recording || inspector->stalls.threshold > 0 || inspector->meter;
    if (needed && !loop__is_observed(loop)) loop__steps_reset(loop, inspector);
    loop__set_observer(loop, &loop__step_observer, needed);
}
