/* The ring of events that a trace is, and its writers. */
#ifndef LOOP_TRACE_H
#define LOOP_TRACE_H

#include "inspect/inspector.h"
#include "inspect/output.h"

/* The types of event, beyond those of steps. They come just before the step in which they fell. */
enum { LOOP__BEGAN = LOOP__OUTSIDE + 1, LOOP__ENDED };

/* The beginning or the end of an object. An end has only the subject and the time. Between the
 * two, the object has the flag LOOP__FOLLOWED. */
struct loop__milestone {
    uint8_t type;
    struct loop__subject subject;
    loop_ns time;
    loop_ns deadline; /* on the same clock, or LOOP__NO_TIME */
    loop_ns period;
    int fd, signo;
};

union loop__event {
    uint8_t type;
    struct loop__step step;
    struct loop__milestone milestone;
};

struct loop__trace {
    uint64_t count; /* of all the events that there have been */
    size_t capacity, next;

    /* Objects that the running step has made, and that will be whole when it ends. If they are more
     * than the capacity, they are found by looking at every object. */
    loop_id *newborn;
    size_t newborn_count;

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

static inline union loop__event *loop__trace_append(struct loop__trace *trace) {
    union loop__event *event = &trace->events[trace->next];
    if (++trace->next == trace->capacity) trace->next = 0;
    trace->count++;
    return event;
}

/* ---- trace.c ---- */

/* Finds the state of a loop that has a trace, or says why not. */
int loop__trace_find(const loop_t *loop, struct loop__inspector **inspector);

void loop__trace_made(struct loop__trace *trace, const struct loop__object *slot);

/* Records the beginnings of the newborn. */
void loop__trace_greet(const loop_t *loop, struct loop__trace *trace, loop_ns time);

static inline void loop__trace_step(const loop_t *loop, struct loop__trace *trace,
                                    const struct loop__step *step) {
    if (trace->newborn_count > 0) loop__trace_greet(loop, trace, step->start);
    loop__trace_append(trace)->step = *step;
}

static LOOP__FAST void loop__trace_ended(struct loop__trace *trace, struct loop__subject subject,
                                         loop_ns time) {
    loop__trace_append(trace)->milestone = (struct loop__milestone){
        .type = LOOP__ENDED, .subject = subject, .time = time, .deadline = LOOP__NO_TIME, .fd = -1};
}

static LOOP__FAST struct loop__milestone
loop__beginning_of(const loop_t *loop, const struct loop__object *object,
                   const struct loop__description *description, loop_ns time) {
    loop_ns deadline = description->deadline < LOOP_FOREVER ? description->deadline : LOOP__NO_TIME;
    if (deadline != LOOP__NO_TIME && loop->virtual_time) deadline += loop__monotonic();
    return (struct loop__milestone){.type = LOOP__BEGAN,
                                    .subject = loop__subject_of(object, description),
                                    .time = time,
                                    .deadline = deadline,
                                    .period = description->period,
                                    .fd = description->fd,
                                    .signo = description->signo};
}

/* ---- chrome.c ---- */

/* Writes a trace as JSON. `brief` leaves out the counters and flows, which repeat what the other
 * events say. Gives -ENOMEM, or 0. */
int loop__write_chrome(const loop_t *loop, const struct loop__inspector *inspector,
                       struct loop__output *output, bool brief);

/* ---- Made by the build from viewer/: the page's text before and after the trace ---- */

extern const unsigned char loop__viewer_head[], loop__viewer_tail[];

#endif
