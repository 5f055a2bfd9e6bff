/* The layer's state for one loop, and the functions that its files share.
 *
 * The inspector cuts the loop's time into steps, and hands each to the tools that are running. */
#ifndef LOOP_INSPECTOR_H
#define LOOP_INSPECTOR_H

#include "base/clock.h"
#include "base/table.h"
#include "core/layer.h"

#include <loop/inspect.h>

/* Whatever ran or waits. It holds no label, so it is cheap to record and outlives its object. */
struct loop__subject {
    const char *kind;
    const char *activity; /* or NULL */
    loop__any_fn *fn;     /* or NULL */
    loop_id id;           /* or 0 */
};

/* A step is a callback, whose type is its loop__occasion, or one of these. */
enum {
    LOOP__REST_OF_CALLBACK = LOOP__FOR_LAYER + 1, /* of the one that started the first tool */
    LOOP__WAIT,
    LOOP__OUTSIDE,
};

/* The queues, numbered as their occasions are. */
enum { LOOP__QUEUES = LOOP__FOR_MICROTASK + 1 };

struct loop__step {
    uint8_t type;
    struct loop__subject subject;
    loop_ns start, duration;
    loop_ns virtual_now; /* at its end */
    union {
        loop_ns lateness; /* of a timer or a frame */
        loop_id awaited;  /* what any other subject was left waiting for, or 0 */
    };
    uint32_t queued[LOOP__QUEUES]; /* how many entries it added */
    uint32_t depth[LOOP__QUEUES];  /* and how many it left */
};

enum loop__phase {
    LOOP__IDLE, /* in the wait or outside the run: the next call shows which */
    LOOP__CALLING,
    LOOP__DISPATCHING,
};

struct loop__inspector {
    struct loop__layer layer;

    struct loop__table labels;
    struct loop__link function_labels, retired_labels;
    size_t ends_since_pass;

    /* Each is NULL or zero unless it has been started. A trace stays when it stops recording. */
    struct loop__trace *trace;
    struct loop__watchdog *watchdog;
    struct loop__meter *meter;
    loop_stall_options stalls;
    char *signal_stack;        /* for reporting a stack overflow */
    bool signal_stack_checked; /* it has been offered to the thread in this run */
    bool recording;

    enum loop__phase phase;
    struct loop__step step; /* the latest */
    const void *step_arg;   /* its object's */
    const char *step_stack; /* the bottom of its coroutine's stack, or NULL */
    size_t step_stack_size;
    bool next_timer_ready; /* the step was a timer's, and the next timer is sorted and due */
    loop_ns last_reading;  /* the end of the step before, or 0 if time has passed since */

    /* The microtasks that have run in a row. */
    struct {
        loop_ns start;
        uint64_t length;
        bool reported;
    } chain;

    struct loop__queue_counter counters[LOOP__QUEUES];
};

/* ---- inspector.c ---- */

/* Returns the state, or NULL if there is none. */
static inline struct loop__inspector *loop__inspector_of(const loop_t *loop) {
    return loop__layer_find(loop, LOOP__INSPECT_LAYER);
}

/* Checks as loop__admit does, and makes the state if need be. */
int loop__inspector_open(loop_t *loop, bool arguments_valid, struct loop__inspector **inspector);

/* Turns the observer on or off, after a tool has started or stopped. */
void loop__inspector_update(loop_t *loop, struct loop__inspector *inspector);

/* ---- labels.c, names.c and offset_*.c. The inspector may be NULL where it is const. ---- */

/* Returns the label of a subject's object or else of its function, or NULL. */
const char *loop__label_of(const struct loop__inspector *inspector,
                           const struct loop__subject *subject);

/* The object has ended. Its label is freed once nothing needs it. */
void loop__label_retire(const loop_t *loop, struct loop__inspector *inspector, loop_id id);
void loop__labels_free(const loop_t *loop, struct loop__inspector *inspector);

/* Holds the name of the latest function, since searching the symbols is slow. It starts zeroed. */
struct loop__name {
    loop__any_fn *fn;
    char text[LOOP_LABEL_SIZE];
};

/* Returns the subject's label, or else the best name that it has. */
const char *loop__name_of(const struct loop__inspector *inspector,
                          const struct loop__subject *subject, struct loop__name *buffer);

/* Returns the address that code has within its file, which is loaded at `base`. */
uintptr_t loop__offset_in_file(uintptr_t address, uintptr_t base);

/* ---- steps.c ---- */

extern const struct loop__observer loop__step_observer;

static inline loop_ns loop__step_clock(const loop_t *loop) {
    return loop__monotonic() + loop__virtual_now(loop);
}

static inline loop_ns loop__later(loop_ns a, loop_ns b) {
    return a > b ? a : b;
}

static inline bool loop__has_deadline(const struct loop__step *step) {
    return step->type == LOOP__FOR_TIMER || step->type == LOOP__FOR_FRAME;
}

/* "task", "timer", "wait" ... */
const char *loop__step_type_name(unsigned type);

/* Opens the first step, when the observer is turned on. */
void loop__steps_reset(loop_t *loop, struct loop__inspector *inspector);

/* The loop is about to wait or to return. */
void loop__steps_idle(loop_t *loop, struct loop__inspector *inspector);

/* Calls on_stall, just after the step that stalled has ended. */
void loop__steps_call_stall_handler(loop_t *loop, struct loop__inspector *inspector,
                                    const loop_stall *stall);

/* ---- Describing objects ---- */

/* Copying this is several times faster than the string instruction that would zero one. */
extern const struct loop__description loop__blank_description;

/* Unless `visit` is NULL, it is called for each object that this one awaits. */
static LOOP__ALWAYS_INLINE void loop__describe(const loop_t *loop,
                                               const struct loop__object *object,
                                               struct loop__description *description,
                                               loop__awaited_fn *visit, void *context) {
    const struct loop__kind *kind = loop__kind_of(loop, object);
    *description = loop__blank_description;
    description->kind = kind->name;
    description->on_awaited = visit;
    description->context = context;
    if (kind->describe) kind->describe(loop, object, description);
}

static inline struct loop__subject loop__subject_of(const struct loop__object *object,
                                                    const struct loop__description *description) {
    return (struct loop__subject){description->kind, description->activity, description->fn,
                                  loop__id_of(object)};
}

/* ---- stalls.c, overflow.c, watchdog.c and metrics.c ---- */

#define LOOP__DEFAULT_STALL_THRESHOLD (50 * LOOP_MS)

/* Reports the callback that has just ended, if it stalled the loop. That calls the program. */
void loop__stalls_check(loop_t *loop, struct loop__inspector *inspector);

/* The latest callback, or the chain that it ends, as a stall that has no name or duration yet. */
loop_stall loop__stall_of(const struct loop__inspector *inspector, bool as_chain);

/* Writes the line that a stall gets if it has no handler. */
void loop__stall_print(const loop_stall *stall, bool is_over);

/* Turn on and off the report of a coroutine's stack overflow. Both may be called again. */
int loop__overflow_start(const loop_t *loop, struct loop__inspector *inspector);
void loop__overflow_stop(const loop_t *loop, struct loop__inspector *inspector);

/* A fault on a full stack can be handled only on another stack. The first of these lends one to the
 * running thread unless it has its own, and the second takes it back when the run returns. */
void loop__signal_stack_lend(struct loop__inspector *inspector);
void loop__signal_stack_take_back(struct loop__inspector *inspector);

/* Starts a watchdog's thread, or returns an error. */
int loop__watchdog_new(loop_t *loop, const loop_stall_options *options,
                       struct loop__watchdog **watchdog);

/* NULL is fine. `has_thread` is false in a forked child. */
void loop__watchdog_free(loop_t *loop, struct loop__watchdog *watchdog, bool has_thread);

/* Returns the mutex that the watchdog's thread holds while it reads the labels. */
pthread_mutex_t *loop__watchdog_mutex(struct loop__watchdog *watchdog);

/* Tells the watchdog that the latest step is running, or that nothing is. */
void loop__watchdog_update(const loop_t *loop, const struct loop__inspector *inspector,
                           bool running);

void loop__meter_add(const loop_t *loop, struct loop__meter *meter, const struct loop__step *step);

#endif
