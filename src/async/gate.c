/* Semaphores and events: a count, and a line of futures that wait while it is 0. */
#include "async/waiter.h"

#include <loop/sync.h>

struct gate {
    struct loop__object object;
    struct loop__link line;
    size_t count;
};

static void end(loop_t *loop, struct loop__object *object) {
    loop__waiters_settle(loop, &((struct gate *)object)->line, -ECANCELED);
}

static const struct loop__kind semaphore_kind = {.name = "semaphore", .end = end};
static const struct loop__kind event_kind = {.name = "event", .end = end};

static loop_id make(loop_t *loop, const struct loop__kind *kind, size_t count) {
    const int result = loop__admit(loop, true);
    if (result < 0) return result;
    struct gate *gate = loop__object_new(loop, loop__tag_of(loop, kind), NULL);
    if (!gate) return -ENOMEM;
    loop__list_init(&gate->line);
    gate->count = count;
    return loop__id_of(&gate->object);
}

/* ---- Semaphores ---- */

loop_id loop_semaphore_new(loop_t *loop, size_t permits) {
    return make(loop, &semaphore_kind, permits);
}

loop_future loop_semaphore_acquire(loop_t *loop, loop_id semaphore) {
    static const struct loop__operation operation = {.name = "acquiring a semaphore",
                                                     .interrupt = loop__waiter_interrupt,
                                                     .describe = loop__waiter_describe};
    struct loop__future *future = NULL;
    const int64_t result =
        loop__future_begin_on(loop, semaphore, &semaphore_kind, &operation, &future);
    if (result < 0) return loop__failed(result);
    loop__futures_of(loop)->return_permit = loop_semaphore_release;

    struct gate *gate = future->data;
    if (gate->count > 0) {
        gate->count--;
        loop__settle_holding(loop, future, semaphore, LOOP__HOLDS_PERMIT);
    } else {
        loop__waiter_add(loop, &gate->line, future);
    }
    return loop__started(loop, future);
}

int loop_semaphore_release(loop_t *loop, loop_id semaphore) {
    struct loop__object *object = NULL;
    const int64_t result = loop__resolve(loop, semaphore, &semaphore_kind, &object);
    if (result < 0) return loop__narrow(result);

    struct gate *gate = (struct gate *)object;
    struct loop__waiter *waiter = loop__waiter_first(&gate->line);
    if (waiter) {
        loop__settle_holding(loop, loop__waiter_leave(loop, waiter), semaphore, LOOP__HOLDS_PERMIT);
        return 0;
    }
    if (gate->count == SIZE_MAX) return -EOVERFLOW;
    gate->count++;
    return 0;
}

/* ---- Events ---- */

loop_id loop_event_new(loop_t *loop) {
    return make(loop, &event_kind, 0);
}

loop_future loop_event_wait(loop_t *loop, loop_id event) {
    static const struct loop__operation operation = {.name = "waiting for an event",
                                                     .interrupt = loop__waiter_interrupt,
                                                     .describe = loop__waiter_describe};
    struct loop__future *future = NULL;
    const int64_t result = loop__future_begin_on(loop, event, &event_kind, &operation, &future);
    if (result < 0) return loop__failed(result);

    struct gate *gate = future->data;
    if (gate->count > 0) {
        loop__settle(loop, future, 0);
    } else {
        loop__waiter_add(loop, &gate->line, future);
    }
    return loop__started(loop, future);
}

static int change_event(loop_t *loop, loop_id event, bool set) {
    struct loop__object *object = NULL;
    const int64_t result = loop__resolve(loop, event, &event_kind, &object);
    if (result < 0) return loop__narrow(result);
    struct gate *gate = (struct gate *)object;
    gate->count = set;
    if (set) loop__waiters_settle(loop, &gate->line, 0);
    return 0;
}

int loop_event_set(loop_t *loop, loop_id event) {
    return change_event(loop, event, true);
}

int loop_event_clear(loop_t *loop, loop_id event) {
    return change_event(loop, event, false);
}
