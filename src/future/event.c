/* Events: a flag, and the futures that wait until it is set. */
#include "future/waiter.h"

#include <loop/sync.h>

struct event {
    struct loop__object object;
    struct loop__link waiters;
    bool is_set;
};

static void end(loop_t *loop, struct loop__object *object) {
    loop__waiters_settle(loop, &((struct event *)object)->waiters, -ECANCELED);
}

loop_id loop_event_new(loop_t *loop) {
    static const struct loop__kind kind = {.tag = LOOP__EVENT_TAG, .name = "event", .end = end};
    const int result = loop__admit(loop, true);
    if (result < 0) return result;
    struct event *event = loop__object_new(loop, sizeof *event);
    if (!event) return -ENOMEM;
    loop__list_init(&event->waiters);
    event->is_set = false;
    return loop__object_publish(loop, &event->object, &kind);
}

loop_future loop_event_wait(loop_t *loop, loop_id event) {
    static const struct loop__operation operation = {.name = "waiting for an event",
                                                     .interrupt = loop__waiter_interrupt,
                                                     .describe = loop__waiter_describe};
    struct event *found = loop__find(loop, event, LOOP__EVENT_TAG);
    if (!found) return loop__failed(loop__find_error(loop, event));
    struct loop__future *future = NULL;
    const int result = loop__future_begin(loop, &operation, &future);
    if (result < 0) return loop__failed(result);

    if (found->is_set) return loop__completed(loop, future, 0);
    loop__waiter_add(&found->waiters, future, &found->object);
    return loop__handle_of(future);
}

static int change(loop_t *loop, loop_id event, bool is_set) {
    struct event *found = loop__find(loop, event, LOOP__EVENT_TAG);
    if (!found) return loop__find_error(loop, event);
    found->is_set = is_set;
    if (is_set) loop__waiters_settle(loop, &found->waiters, 0);
    return 0;
}

int loop_event_set(loop_t *loop, loop_id event) {
    return change(loop, event, true);
}

int loop_event_clear(loop_t *loop, loop_id event) {
    return change(loop, event, false);
}
