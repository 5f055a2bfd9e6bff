/* The ring of events that a trace is, and its writers. */
#ifndef LOOP_TRACE_H
#define LOOP_TRACE_H

#include "inspect/inspector.h"
#include "inspect/printer.h"

/* The types of event, beyond those of steps. They come just before the step in which they happened.
 * An object has the flag LOOP__TRACED from its beginning until its end, or until recording stops.
 */
enum { LOOP__BEGAN = LOOP__OUTSIDE + 1, LOOP__MOVED, LOOP__ENDED };

/* An object's beginning or end, or a timer's change of deadline. */
struct loop__object_event {
    uint8_t type;
    uint8_t signo; /* or 0 */
    int fd;        /* or -1 */
    struct loop__subject subject;
    loop_ns time;
    loop_ns deadline; /* on the loop's clock and before any move, or LOOP__NO_TIME */
    loop_ns period;
    union {
        loop_id awaited;      /* at a beginning: the one object that it waits for, or 0 */
        loop_ns new_deadline; /* at a move */
    };
};

union loop__event {
    uint8_t type;
    struct loop__step step;
    struct loop__object_event change;
};

/* What the ring cannot tell of the time when recording ended. It has a beginning for each traced
 * object, if any event has been dropped, and then the functions that are in the queues. */
struct loop__snapshot {
    size_t count;
    size_t queued[LOOP__QUEUES];
    loop_fn **functions[LOOP__QUEUES]; /* NULL for an entry of the library's */
    struct loop__object_event events[];
};

struct loop__trace {
    uint64_t count; /* of all the events that there have been */
    size_t capacity, next;
    struct loop__snapshot *snapshot; /* taken when recording stops */

    /* Objects that the running step has made, and that are fully set up when it ends. If they are
     * more than the capacity, they are found by looking at every object. */
    loop_id *new_ids;
    size_t new_count;

    union loop__event events[];
};

/* The number of the first event that has not been dropped. */
static inline uint64_t loop__trace_oldest(const struct loop__trace *trace) {
    return trace->count > trace->capacity ? trace->count - trace->capacity : 0;
}

static inline size_t loop__trace_length(const struct loop__trace *trace) {
    return (size_t)(trace->count - loop__trace_oldest(trace));
}

static inline bool loop__is_step(const union loop__event *event) {
    return event->type < LOOP__BEGAN;
}

static inline loop_id loop__event_id(const union loop__event *event) {
    return loop__is_step(event) ? event->step.subject.id : event->change.subject.id;
}

static inline union loop__event *loop__trace_append(struct loop__trace *trace) {
    union loop__event *event = &trace->events[trace->next];
    if (++trace->next == trace->capacity) trace->next = 0;
    trace->count++;
    return event;
}

/* Appends an object's event, whose subject the caller must set. */
static LOOP__ALWAYS_INLINE struct loop__object_event *loop__trace_add(struct loop__trace *trace,
                                                                      uint8_t type, loop_ns time) {
    struct loop__object_event *event = &loop__trace_append(trace)->change;
    event->type = type;
    event->signo = 0;
    event->fd = -1;
    event->time = time;
    event->deadline = LOOP__NO_TIME;
    event->period = event->awaited = 0;
    return event;
}

static inline void loop__event_describe_timer(struct loop__object_event *event,
                                              const struct loop__timer *timer) {
    event->subject = (struct loop__subject){"timer", NULL, (loop__any_fn *)timer->fn,
                                            loop__id_of(&timer->object)};
    event->deadline = loop__timer_deadline(timer);
    event->period = timer->period;
}

/* ---- trace.c ---- */

/* NULL is fine. */
void loop__trace_free(const loop_t *loop, struct loop__trace *trace);

/* Returns one block of the loop's memory, or NULL. */
struct loop__snapshot *loop__snapshot_new(const loop_t *loop,
                                          const struct loop__inspector *inspector);

/* Finds the state of a loop that has a trace, or says why not. */
int loop__trace_find(loop_t *loop, struct loop__inspector **inspector);

void loop__trace_made(struct loop__trace *trace, const struct loop__object *object);

/* Records the beginnings of the new objects. */
void loop__trace_new_objects(const loop_t *loop, struct loop__trace *trace, loop_ns time);

static inline void loop__trace_step(const loop_t *loop, struct loop__trace *trace,
                                    const struct loop__step *step) {
    if (trace->new_count > 0) loop__trace_new_objects(loop, trace, step->start);
    loop__trace_append(trace)->step = *step;
}

/* ---- chrome.c ---- */

/* Writes a trace as JSON. `brief` leaves out the counters and flows, which repeat what the other
 * events say. Returns -ENOMEM, or 0. */
int loop__write_chrome(const loop_t *loop, const struct loop__inspector *inspector,
                       struct loop__printer *printer, bool brief);

/* ---- Made by the build from viewer/: the page's text before and after the trace ---- */

extern const unsigned char loop__viewer_head[], loop__viewer_tail[];

#endif
