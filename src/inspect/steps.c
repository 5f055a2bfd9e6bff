/* The observer: cuts the loop's time into steps, and finds the subject of each one. */

#include "inspect/trace.h"

/* The kind of a step that has not been seen to call the program. */
static const char library[] = "libloop";

const char *loop__step_type_name(unsigned type) {
    static const char *const names[] = {
        [LOOP__FOR_TASK] = "task",
        [LOOP__FOR_MICROTASK] = "microtask",
        [LOOP__FOR_TIMER] = "timer",
        [LOOP__FOR_WATCHER] = "descriptor",
        [LOOP__FOR_SIGNAL] = "signal",
        [LOOP__FOR_FRAME] = "frame",
        [LOOP__FOR_HOOK] = "hook",
        [LOOP__FOR_LAYER] = "descriptor",
        [LOOP__WAIT] = "wait",
        [LOOP__OUTSIDE] = "outside",
        [LOOP__REST_OF_CALLBACK] = "callback",
    };
    return names[type];
}

/* ---- Opening and closing ---- */

static inline void open_step(struct loop__inspector *inspector, enum loop__phase phase,
                             unsigned type, loop_ns start) {
    inspector->phase = phase;
    inspector->step.subject = (struct loop__subject){.kind = library};
    inspector->step.start = start;
    inspector->step.awaited = 0;
    inspector->step.type = (uint8_t)type;
    inspector->step_arg = NULL;
    inspector->step_stack = NULL;
    inspector->next_timer_ready = false;
}

static LOOP__ALWAYS_INLINE void count_queue(const loop_t *loop, struct loop__inspector *inspector,
                                            unsigned queue) {
    struct loop__queue_counter *counter = &inspector->counters[queue];
    loop__queue_counter_update(loop, counter, queue);
    inspector->step.queued[queue] = (uint32_t)counter->arrivals;
    inspector->step.depth[queue] = (uint32_t)counter->depth;
    counter->arrivals = 0;
}

static LOOP__ALWAYS_INLINE void record_step(loop_t *loop, struct loop__inspector *inspector) {
    inspector->last_reading = loop__step_clock(loop);
    inspector->step.duration = inspector->last_reading - inspector->step.start;
    inspector->step.virtual_now = loop__virtual_now(loop);
    inspector->phase = LOOP__DISPATCHING;
    count_queue(loop, inspector, LOOP__FOR_TASK);
    count_queue(loop, inspector, LOOP__FOR_MICROTASK);
    if (inspector->recording) loop__trace_step(loop, inspector->trace, &inspector->step);
}

static LOOP__ALWAYS_INLINE void close_step(loop_t *loop, struct loop__inspector *inspector) {
    record_step(loop, inspector);
    if (inspector->meter) loop__meter_add(loop, inspector->meter, &inspector->step);
}

static void end_idle(loop_t *loop, struct loop__inspector *inspector, unsigned type) {
    inspector->step.type = (uint8_t)type;
    inspector->step.subject.kind = loop__step_type_name(type);
    inspector->chain.length = 0;
    close_step(loop, inspector);
}

void loop__steps_idle(loop_t *loop, struct loop__inspector *inspector) {
    const bool was_outside = inspector->phase == LOOP__IDLE;
    if (was_outside) end_idle(loop, inspector, LOOP__OUTSIDE);
    open_step(inspector, LOOP__IDLE, LOOP__OUTSIDE,
              was_outside ? inspector->last_reading : loop__step_clock(loop));
    if (inspector->watchdog) loop__watchdog_update(loop, inspector, false);
}

static void flushed(loop_t *loop) {
    loop__steps_idle(loop, loop__inspector_of(loop));
}

static void woke(loop_t *loop) {
    end_idle(loop, loop__inspector_of(loop), LOOP__WAIT);
}

static void returning(loop_t *loop) {
    loop__signal_stack_take_back(loop__inspector_of(loop));
}

/* ---- Callbacks ---- */

static void identify(const loop_t *loop, struct loop__inspector *inspector,
                     enum loop__occasion occasion, const struct loop__object *object) {
    const loop_ns now =
        loop__has_virtual_time(loop) ? loop__virtual_now(loop) : inspector->step.start;
    if (occasion == LOOP__FOR_TIMER) {
        /* In virtual time, the deadline of one of the library's timers may be on the real clock. */
        const bool comparable = object->tag || !loop__has_virtual_time(loop);
        const loop_ns deadline = loop__timer_deadline((const struct loop__timer *)object);
        inspector->step.lateness = comparable ? now - deadline : 0;
    }
    if (!object->tag) return;

    struct loop__description description;
    loop__describe(loop, object, &description, NULL, NULL);
    if (occasion == LOOP__FOR_FRAME) inspector->step.lateness = now - description.deadline;
    if (description.settled) {
        description.kind = "then";
        description.fn = description.then;
    }
    /* A layer's own object calls the library, so the step is named after what it settles. */
    if (!(object->flags & LOOP__INTERNAL))
        inspector->step.subject = loop__subject_of(object, &description);
    const struct loop__kind *kind = loop__kind_of(loop, object);
    inspector->step_arg = kind->callback_arg ? kind->callback_arg(object) : NULL;
    inspector->step_stack = description.stack_bottom;
    inspector->step_stack_size = description.stack_size;
    if (description.stack_bottom && inspector->signal_stack) loop__signal_stack_lend(inspector);
}

/* Returns the coroutine that is calling, or else the object whose callback is, or NULL. */
static const struct loop__object *caller(loop_t *loop) {
    const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    size_t position = 0;
    for (struct loop__object *object = NULL; (object = loop__next_object(loop, &position));) {
        if (object->tag != LOOP__FUTURE_TAG) continue;
        struct loop__description description;
        loop__describe(loop, object, &description, NULL, NULL);
        if (here - (uintptr_t)description.stack_bottom < description.stack_size) return object;
    }
    return loop__object_of(loop, loop_self(loop));
}

void loop__steps_reset(loop_t *loop, struct loop__inspector *inspector) {
    for (int queue = 0; queue < LOOP__QUEUES; queue++) {
        inspector->counters[queue] = (struct loop__queue_counter){0};
    }
    inspector->chain.length = 0;
    if (!loop__is_running(loop)) {
        open_step(inspector, LOOP__IDLE, LOOP__OUTSIDE, loop__step_clock(loop));
        return;
    }
    const struct loop__object *object = caller(loop);
    open_step(inspector, LOOP__CALLING, LOOP__REST_OF_CALLBACK, loop__step_clock(loop));
    inspector->step.subject = (struct loop__subject){"callback", "began inspecting", NULL, 0};
    if (object) identify(loop, inspector, LOOP__FOR_LAYER, object);
}

static inline void take_entry(const loop_t *loop, struct loop__inspector *inspector,
                              unsigned queue) {
    loop__queue_counter_update(loop, &inspector->counters[queue], queue);
    loop_fn *fn = loop__queue_counter_take(loop, &inspector->counters[queue], queue);
    if (!fn) return;
    inspector->step.subject.kind = loop__step_type_name(queue);
    inspector->step.subject.fn = (loop__any_fn *)fn;
}

/* Between most callbacks the loop does next to nothing, so one reading of the clock serves both.
 * But it may have many timers to sort, before one of them or before the first task after the mark.
 */
static inline loop_ns start_of(const loop_t *loop, const struct loop__inspector *inspector,
                               enum loop__occasion occasion) {
    const bool follows_at_once = occasion == LOOP__FOR_MICROTASK || occasion == LOOP__FOR_WATCHER ||
                                 (occasion == LOOP__FOR_TIMER && inspector->next_timer_ready) ||
                                 (occasion == LOOP__FOR_TASK && loop__next_task_is_due(loop));
    return follows_at_once && inspector->last_reading ? inspector->last_reading
                                                      : loop__step_clock(loop);
}

static LOOP__COLD void close_rest(loop_t *loop, struct loop__inspector *inspector) {
    close_step(loop, inspector);
}

static void begin(loop_t *loop, enum loop__occasion occasion, struct loop__object *object) {
    struct loop__inspector *inspector = loop__inspector_of(loop);
    if (inspector->phase == LOOP__IDLE) end_idle(loop, inspector, LOOP__OUTSIDE);

    /* A release function or a stall handler that began inspecting has no call of `end`. */
    if (LOOP__UNLIKELY(inspector->step.type == LOOP__REST_OF_CALLBACK) &&
        inspector->phase == LOOP__CALLING) {
        close_rest(loop, inspector);
    }
    if (inspector->phase != LOOP__CALLING) {
        open_step(inspector, LOOP__CALLING, occasion, start_of(loop, inspector, occasion));
        if (occasion != LOOP__FOR_MICROTASK) {
            inspector->chain.length = 0;
        } else if (inspector->chain.length++ == 0) {
            inspector->chain.start = inspector->step.start;
            inspector->chain.reported = false;
        }
    }
    if (object) {
        identify(loop, inspector, occasion, object);
    } else {
        take_entry(loop, inspector, occasion);
    }
    if (inspector->watchdog) loop__watchdog_update(loop, inspector, true);
}

static void note_awaited(void *step, const struct loop__object *awaited) {
    ((struct loop__step *)step)->awaited = loop__id_of(awaited);
}

static LOOP__NOINLINE void note_suspension(const loop_t *loop, struct loop__step *step) {
    const struct loop__object *object = loop__object_of(loop, step->subject.id);
    struct loop__description description;
    if (object) loop__describe(loop, object, &description, note_awaited, step);
}

static void end(loop_t *loop) {
    struct loop__inspector *inspector = loop__inspector_of(loop);
    if (inspector->phase != LOOP__CALLING) return;
    if (inspector->step_stack && inspector->recording) note_suspension(loop, &inspector->step);
    if (inspector->step.type == LOOP__FOR_TIMER) {
        inspector->next_timer_ready = loop__next_timer_is_ready(loop);
    }
    close_step(loop, inspector);
    if (inspector->watchdog && !loop__has_microtasks(loop)) {
        loop__watchdog_update(loop, inspector, false);
    }
    if (inspector->stalls.threshold > 0) loop__stalls_check(loop, inspector);
}

/* Without a step of its own, what the handler queues would be attributed to the next callback. The
 * phase stays as it is, and the metrics leave the step out, so that only a trace sees it. */
void loop__steps_call_stall_handler(loop_t *loop, struct loop__inspector *inspector,
                                    const loop_stall *stall) {
    loop_stall_fn *handler = inspector->stalls.on_stall;
    open_step(inspector, LOOP__DISPATCHING, LOOP__FOR_HOOK, inspector->last_reading);
    inspector->step.subject =
        (struct loop__subject){"stall handler", NULL, (loop__any_fn *)handler, 0};
    handler(loop, stall, inspector->stalls.arg);

    /* If the handler has begun to inspect afresh, another step is open. */
    if (inspector->recording && inspector->phase == LOOP__DISPATCHING) record_step(loop, inspector);
}

/* ---- Objects ---- */

static void made(loop_t *loop, const struct loop__object *object) {
    const struct loop__inspector *inspector = loop__inspector_of(loop);
    if (inspector->recording) loop__trace_made(inspector->trace, object);
}

static void moving(loop_t *loop, const struct loop__object *object, loop_ns deadline) {
    const struct loop__inspector *inspector = loop__inspector_of(loop);
    struct loop__object_event *event =
        loop__trace_add(inspector->trace, LOOP__MOVED, inspector->step.start);
    loop__event_describe_timer(event, (const struct loop__timer *)object);
    event->new_deadline = deadline;
}

/* A callback of the library's own is named after the operation that it completes. */
static void settled(loop_t *loop, struct loop__object *object, const char *activity) {
    struct loop__inspector *inspector = loop__inspector_of(loop);
    const struct loop__subject subject = {loop__kind_of(loop, object)->name, activity, NULL,
                                          loop__id_of(object)};
    if (inspector->phase == LOOP__CALLING &&
        (inspector->step.subject.kind == library || inspector->step_arg == object)) {
        inspector->step.subject = subject;
    }
    if (!(object->flags & LOOP__TRACED)) return;
    object->flags &= (uint8_t)~LOOP__TRACED;
    loop__trace_add(inspector->trace, LOOP__ENDED, inspector->step.start)->subject = subject;
}

/* The object has released its resources, so it can no longer describe itself. A timer has none. */
static void ended(loop_t *loop, struct loop__object *object) {
    struct loop__inspector *inspector = loop__inspector_of(loop);
    if (object->flags & LOOP__TRACED) {
        struct loop__object_event *event =
            loop__trace_add(inspector->trace, LOOP__ENDED, inspector->step.start);
        if (object->tag == LOOP__TIMER_TAG) {
            loop__event_describe_timer(event, (const struct loop__timer *)object);
        } else {
            event->subject = (struct loop__subject){.kind = loop__kind_of(loop, object)->name,
                                                    .id = loop__id_of(object)};
        }
    }
    if (object->flags & LOOP__LABELLED) loop__label_retire(loop, inspector, loop__id_of(object));
}

const struct loop__observer loop__step_observer = {
    .begin = begin,
    .end = end,
    .flushed = flushed,
    .woke = woke,
    .returning = returning,
    .moving = moving,
    .made = made,
    .settled = settled,
    .ended = ended,
};
