/* The observer: cuts the loop's time into steps, and says whose each one is. */
#include "core/agenda.h"
#include "inspect/trace.h"

/* The kind of a step that has not been seen to call the program. */
static const char library[] = "libloop";

const char *loop__step_type_name(unsigned type) {
    static const char *const names[] = {
        [LOOP__FOR_TASK] = "task",     [LOOP__FOR_MICROTASK] = "microtask",
        [LOOP__FOR_TIMER] = "timer",   [LOOP__FOR_WATCHER] = "descriptor",
        [LOOP__FOR_SIGNAL] = "signal", [LOOP__FOR_FRAME] = "frame",
        [LOOP__FOR_HOOK] = "hook",     [LOOP__FOR_LAYER] = "descriptor",
        [LOOP__WAIT] = "wait",         [LOOP__OUTSIDE] = "outside",
    };
    return names[type];
}

static inline struct loop__inspector *inspector_of(const loop_t *loop) {
    return LOOP__OWNER(loop->observer, struct loop__inspector, observer);
}

static inline const struct loop__queue *queue_of(const loop_t *loop, unsigned number) {
    return number == LOOP__FOR_TASK ? &loop->tasks : &loop->microtasks;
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
    inspector->step_may_await = inspector->timer_at_hand = false;
}

static LOOP__FAST void take_census(const loop_t *loop, struct loop__inspector *inspector,
                                   unsigned queue) {
    struct loop__census *census = &inspector->census[queue];
    loop__census_update(loop, census, queue_of(loop, queue));
    /* Posts that a fork or loop_free discards leave many at a time. */
    if (loop__queue_empty(queue_of(loop, queue))) census->depth = 0;
    inspector->step.queued[queue] = (uint32_t)census->arrivals;
    inspector->step.depth[queue] = (uint32_t)census->depth;
    census->arrivals = 0;
}

static LOOP__FAST void close_step(loop_t *loop, struct loop__inspector *inspector) {
    inspector->last_reading = loop__step_clock(loop);
    inspector->step.duration = inspector->last_reading - inspector->step.start;
    inspector->phase = LOOP__DISPATCHING;
    take_census(loop, inspector, LOOP__FOR_TASK);
    take_census(loop, inspector, LOOP__FOR_MICROTASK);
    if (inspector->recording) loop__trace_step(loop, inspector->trace, &inspector->step);
    if (inspector->meter) loop__meter_add(loop, inspector->meter, &inspector->step);
}

static void end_rest(loop_t *loop, struct loop__inspector *inspector, unsigned type) {
    inspector->step.type = (uint8_t)type;
    inspector->step.subject.kind = loop__step_type_name(type);
    inspector->chain.length = 0;
    close_step(loop, inspector);
}

void loop__steps_reset(loop_t *loop, struct loop__inspector *inspector) {
    for (int queue = 0; queue < LOOP__QUEUES; queue++) {
        inspector->census[queue] = (struct loop__census){0};
    }
    open_step(inspector, LOOP__RESTING, LOOP__OUTSIDE, loop__step_clock(loop));
}

void loop__steps_rest(loop_t *loop, struct loop__inspector *inspector) {
    const bool was_outside = inspector->phase == LOOP__RESTING;
    if (was_outside) end_rest(loop, inspector, LOOP__OUTSIDE);
    open_step(inspector, LOOP__RESTING, LOOP__OUTSIDE,
              was_outside ? inspector->last_reading : loop__step_clock(loop));
    if (inspector->watchdog) loop__watchdog_show(loop, inspector, false);
}

static void woke(loop_t *loop) {
    struct loop__inspector *inspector = inspector_of(loop);
    end_rest(loop, inspector, LOOP__WAIT);

    /* The wait is timed from this layer's flush, so that has to follow the others'. */
    loop__list_cut(&inspector->layer.link);
    loop__list_append(&loop->layers, &inspector->layer.link);
}

/* ---- Callbacks ---- */

static void identify(const loop_t *loop, struct loop__inspector *inspector,
                     enum loop__occasion occasion, const struct loop__object *object) {
    const loop_ns now = loop->virtual_time ? loop->virtual_now : inspector->step.start;
    if (occasion == LOOP__FOR_TIMER) {
        inspector->step.lateness = now - ((const struct loop__timer *)object)->alarm.deadline;
    }
    if (!object->tag) return;

    struct loop__description description;
    loop__describe(loop, object, &description);
    if (occasion == LOOP__FOR_FRAME) inspector->step.lateness = now - description.deadline;
    if (description.settled) {
        description.kind = "then";
        description.fn = description.then;
    }
    inspector->step.subject = loop__subject_of(object, &description);
    inspector->step_arg = object->arg;
    inspector->step_may_await = description.activity && !description.settled;
}

static LOOP__SLOW void identify_node(const loop_t *loop, struct loop__inspector *inspector,
                                     struct loop__node *node) {
    for (size_t tag = 1; tag < LOOP__MOST_KINDS && loop->kinds[tag]; tag++) {
        const struct loop__kind *kind = loop->kinds[tag];
        const struct loop__object *object = kind->served_by ? kind->served_by(loop, node) : NULL;
        if (object) identify(loop, inspector, LOOP__FOR_LAYER, object);
    }
}

static inline void take_entry(const loop_t *loop, struct loop__inspector *inspector,
                              unsigned queue) {
    loop__census_update(loop, &inspector->census[queue], queue_of(loop, queue));
    loop_fn *fn = loop__census_take(loop, &inspector->census[queue], queue_of(loop, queue));
    if (!fn) {
        identify_node(loop, inspector, queue_of(loop, queue)->first);
        return;
    }
    inspector->step.subject.kind = loop__step_type_name(queue);
    inspector->step.subject.fn = (void (*)(void))fn;
}

/* Between most callbacks the loop does next to nothing, so one reading of the clock serves both.
 * But it may have many timers to sort, before one of them or before the first task after the mark.
 */
static inline loop_ns start_of(const loop_t *loop, const struct loop__inspector *inspector,
                               enum loop__occasion occasion) {
    const bool follows_at_once =
        occasion == LOOP__FOR_MICROTASK || occasion == LOOP__FOR_WATCHER ||
        (occasion == LOOP__FOR_TIMER && inspector->timer_at_hand) ||
        (occasion == LOOP__FOR_TASK && loop__queue_before_mark(&loop->tasks));
    return follows_at_once && inspector->last_reading ? inspector->last_reading
                                                      : loop__step_clock(loop);
}

static void begin(loop_t *loop, enum loop__occasion occasion, struct loop__object *object) {
    struct loop__inspector *inspector = inspector_of(loop);
    if (inspector->phase == LOOP__RESTING) end_rest(loop, inspector, LOOP__OUTSIDE);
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
    if (inspector->watchdog) loop__watchdog_show(loop, inspector, true);
}

static void note_awaited(void *step, const struct loop__object *awaited) {
    ((struct loop__step *)step)->awaited = loop__id_of(awaited);
}

static LOOP__SLOW void note_suspension(const loop_t *loop, struct loop__step *step) {
    const struct loop__object *object = loop__slots_find(&loop->slots, step->subject.id);
    if (object && !loop__has_deadline(step)) loop__each_awaited(loop, object, note_awaited, step);
}

static void end(loop_t *loop) {
    struct loop__inspector *inspector = inspector_of(loop);
    if (inspector->phase != LOOP__CALLING) return;
    if (inspector->step_may_await && inspector->recording) note_suspension(loop, &inspector->step);
    if (inspector->step.type == LOOP__FOR_TIMER) {
        const struct loop__alarm *next = loop__near_first(&loop->agenda->near);
        inspector->timer_at_hand = next && next->deadline <= loop->due;
    }
    close_step(loop, inspector);
    if (inspector->watchdog && loop__queue_empty(&loop->microtasks)) {
        loop__watchdog_show(loop, inspector, false);
    }
    if (inspector->stalls) loop__stalls_judge(loop, inspector);
}

/* ---- Objects ---- */

static void made(loop_t *loop, const struct loop__object *slot) {
    const struct loop__inspector *inspector = inspector_of(loop);
    if (inspector->recording) loop__trace_made(inspector->trace, slot);
}

static LOOP__FAST void stop_waiting(const struct loop__inspector *inspector,
                                    struct loop__object *object, struct loop__subject subject) {
    if (!inspector->recording || !(object->flags & LOOP__FOLLOWED)) return;
    object->flags &= (uint8_t)~LOOP__FOLLOWED;
    loop__trace_ended(inspector->trace, subject, inspector->step.start);
}

/* A callback of the library's own goes by the operation that it completes. */
static void settled(loop_t *loop, struct loop__object *object, const char *activity) {
    struct loop__inspector *inspector = inspector_of(loop);
    const struct loop__subject subject = {loop->kinds[object->tag]->name, activity, NULL,
                                          loop__id_of(object)};
    if (inspector->phase == LOOP__CALLING &&
        (inspector->step.subject.kind == library || inspector->step_arg == object)) {
        inspector->step.subject = subject;
    }
    stop_waiting(inspector, object, subject);
}

/* The object has let go of what it had, so it can no longer describe itself. */
static void ended(loop_t *loop, struct loop__object *object) {
    const struct loop__subject subject = {.kind = loop->kinds[object->tag]->name,
                                          .id = loop__id_of(object)};
    stop_waiting(inspector_of(loop), object, subject);
}

const struct loop__observer loop__step_observer = {begin, end, woke, made, settled, ended};
