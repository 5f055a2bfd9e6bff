/* The layer's state for one loop, and what its files ask of one another.
 *
 * The inspector cuts the loop's time into steps, and hands each to the tools that are running. */
#ifndef LOOP_INSPECTOR_H
#define LOOP_INSPECTOR_H

#include "core/core.h"
#include "inspect/census.h"
#include "inspect/labels.h"

/* A step is a callback, whose type is its loop__occasion, or one of these. */
enum { LOOP__WAIT = LOOP__FOR_LAYER + 1, LOOP__OUTSIDE };

/* The queues, numbered as their occasions are. */
enum { LOOP__QUEUES = LOOP__FOR_MICROTASK + 1 };

struct loop__step {
    uint8_t type;
    struct loop__subject subject;
    loop_ns start, duration;
    union {
        loop_ns lateness; /* of a timer or a frame */
        loop_id awaited;  /* what any other subject was left waiting for, or 0 */
    };
    uint32_t queued[LOOP__QUEUES]; /* how many entries it added */
    uint32_t depth[LOOP__QUEUES];  /* and how many it left */
};

enum loop__phase {
    LOOP__RESTING, /* in the wait or outside the run: what comes next will tell which */
    LOOP__CALLING,
    LOOP__DISPATCHING,
};

struct loop__inspector {
    struct loop__layer layer;
    struct loop__observer observer;
    struct loop__labels labels;

    /* Each is NULL unless it has been started. A trace stays when it stops recording. */
    struct loop__trace *trace;
    struct loop__stalls *stalls;
    struct loop__watchdog *watchdog;
    struct loop__meter *meter;
    bool recording;

    enum loop__phase phase;
    struct loop__step step; /* the latest */
    const void *step_arg;   /* its object's */
    bool step_may_await;
    bool timer_at_hand;   /* the step was a timer's, and the next timer is sorted and due */
    loop_ns last_reading; /* the end of the step before, or 0 if time has passed since */

    /* The microtasks that have run in a row. */
    struct {
        loop_ns start;
        uint64_t length;
        bool reported;
    } chain;

    struct loop__census census[LOOP__QUEUES];
};

/* ---- inspector.c ---- */

/* Gives the state, or NULL if there is none or no loop. */
static inline struct loop__inspector *loop__inspector_find(const loop_t *loop) {
    if (!loop || !loop->observer) return NULL;
    return LOOP__OWNER(loop->observer, struct loop__inspector, observer);
}

/* Checks as loop__admit does, and makes the state if need be. */
int loop__inspector_open(loop_t *loop, bool arguments_valid, struct loop__inspector **inspector);

/* Observes the loop or stops, after a tool has started or stopped. */
void loop__inspector_review(loop_t *loop, struct loop__inspector *inspector);

/* ---- steps.c ---- */

extern const struct loop__observer loop__step_observer;

static inline loop_ns loop__step_clock(const loop_t *loop) {
    return loop__monotonic() + loop->virtual_now;
}

static inline bool loop__has_deadline(const struct loop__step *step) {
    return step->type == LOOP__FOR_TIMER || step->type == LOOP__FOR_FRAME;
}

/* "task", "timer", "wait" ... */
const char *loop__step_type_name(unsigned type);

/* Starts afresh, as if outside a run. */
void loop__steps_reset(loop_t *loop, struct loop__inspector *inspector);

/* The loop is about to wait or to return. */
void loop__steps_rest(loop_t *loop, struct loop__inspector *inspector);

/* ---- What an object that has a tag says of itself ---- */

/* Copying this is several times faster than the string instruction that would zero one. */
extern const struct loop__description loop__blank_description;

/* Tells `visit`, unless that is NULL, of each object that this one waits for. */
static LOOP__FAST void loop__ask(const loop_t *loop, const struct loop__object *object,
                                 struct loop__description *description,
                                 void (*visit)(void *context, const struct loop__object *awaited),
                                 void *context) {
    const struct loop__kind *kind = loop->kinds[object->tag];
    *description = loop__blank_description;
    description->kind = kind->name;
    description->on_awaited = visit;
    description->context = context;
    if (kind->describe) kind->describe(loop, object, description);
}

static LOOP__FAST void loop__describe(const loop_t *loop, const struct loop__object *object,
                                      struct loop__description *description) {
    loop__ask(loop, object, description, NULL, NULL);
}

static inline void loop__each_awaited(const loop_t *loop, const struct loop__object *object,
                                      void (*visit)(void *context,
                                                    const struct loop__object *awaited),
                                      void *context) {
    struct loop__description description;
    loop__ask(loop, object, &description, visit, context);
}

static inline struct loop__subject loop__subject_of(const struct loop__object *object,
                                                    const struct loop__description *description) {
    return (struct loop__subject){description->kind, description->activity, description->fn,
                                  loop__id_of(object)};
}

/* ---- stalls.c, watchdog.c and metrics.c ---- */

/* Reports the callback that has just ended, if it stalled the loop. That calls the program. */
void loop__stalls_judge(loop_t *loop, struct loop__inspector *inspector);

/* The threshold that is in force, or the default. */
loop_ns loop__stall_threshold(const struct loop__inspector *inspector);

/* The latest callback, or the chain that it ends, as a stall that has no name or duration yet. */
loop_stall loop__stall_of(const struct loop__inspector *inspector, bool as_chain);

/* Writes the line that a stall gets if it has no handler. */
void loop__stall_print(const loop_stall *stall, bool is_over);

/* Starts a watchdog's thread, or gives an error. */
int loop__watchdog_new(loop_t *loop, const struct loop__labels *labels,
                       const loop_stall_options *options, struct loop__watchdog **watchdog);

/* NULL is fine. */
void loop__watchdog_free(loop_t *loop, struct loop__watchdog *watchdog);

/* Tells the watchdog that the latest step is running, or that nothing is. */
void loop__watchdog_show(const loop_t *loop, const struct loop__inspector *inspector, bool running);

/* The lock that the watchdog holds while it reads the labels. */
struct loop__lock *loop__watchdog_lock(struct loop__watchdog *watchdog);

void loop__meter_add(const loop_t *loop, struct loop__meter *meter, const struct loop__step *step);

#endif
