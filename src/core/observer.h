/* The part of layer.h that is for inspection: what the loop tells an observer, and what an observer
 * may ask. */
#ifndef LOOP_OBSERVER_H
#define LOOP_OBSERVER_H

#include "core/state.h"

/* Why code is about to run. */
enum loop__occasion {
    /* The first entry of a queue. It has no object. These two also name the queues. */
    LOOP__FOR_TASK,
    LOOP__FOR_MICROTASK,

    /* An object of the core. A timer or a watcher may be private. */
    LOOP__FOR_TIMER,
    LOOP__FOR_WATCHER,
    LOOP__FOR_SIGNAL,
    LOOP__FOR_FRAME,
    LOOP__FOR_HOOK,

    /* Within one of the above, a layer is about to call the program for this object. */
    LOOP__FOR_LAYER,
};

/* All but `moving` and `ended` are called only while the loop is observed. */
struct loop__observer {
    /* Called before and after each callback. Only `end` may call the program. */
    void (*begin)(loop_t *loop, enum loop__occasion occasion, struct loop__object *object);
    void (*end)(loop_t *loop);

    /* The layers have been flushed, and the loop is about to wait or to return from the run. */
    void (*flushed)(loop_t *loop);

    /* A turn's wait is over. */
    void (*woke)(loop_t *loop);

    /* The run is about to return. */
    void (*returning)(loop_t *loop);

    /* A timer with the flag LOOP__TRACED is about to get this deadline. */
    void (*moving)(loop_t *loop, const struct loop__object *timer, loop_ns deadline);

    /* An object has got its id. It may not be fully set up until the running callback returns. */
    void (*made)(loop_t *loop, const struct loop__object *object);

    /* A future is about to settle. */
    void (*settled)(loop_t *loop, struct loop__object *object, const char *activity);

    /* An object with the flag LOOP__TRACED or LOOP__LABELLED is about to be freed. */
    void (*ended)(loop_t *loop, struct loop__object *object);
};

/* Sets the observer, and turns its calls on or off. */
static inline void loop__set_observer(loop_t *loop, const struct loop__observer *observer,
                                      bool on) {
    loop->observer = observer;
    loop->attention &= ~(unsigned)LOOP__OBSERVED;
    if (on) loop->attention |= LOOP__OBSERVED;
}

static inline bool loop__is_observed(const loop_t *loop) {
    return LOOP__UNLIKELY(loop->attention & LOOP__OBSERVED);
}

static inline void loop__observe(loop_t *loop, enum loop__occasion occasion,
                                 struct loop__object *object) {
    if (loop__is_observed(loop)) loop->observer->begin(loop, occasion, object);
}

static inline void loop__observe_settled(loop_t *loop, struct loop__object *object,
                                         const char *activity) {
    if (loop__is_observed(loop)) loop->observer->settled(loop, object, activity);
}

/* ---- Objects ---- */

/* A function of the program's, of any type. It is only ever named, never called. */
typedef void loop__any_fn(void);

typedef void loop__awaited_fn(void *context, const struct loop__object *awaited);

/* A kind's `describe` sets the members that apply. */
struct loop__description {
    const char *kind;
    const char *activity; /* what a future is waiting for, such as "sleep" */
    loop__any_fn *fn;     /* the object's callback, or the function that it runs */
    loop__any_fn *then;   /* the callback that will receive a future's result */
    loop_ns deadline;     /* or LOOP__NO_TIME */
    loop_ns period;
    int fd; /* or -1 */
    int signo;
    long pid;
    const char *path;         /* valid while the object lives */
    const char *stack_bottom; /* of a coroutine */
    size_t stack_size;
    size_t unsent, unread; /* the bytes that a stream holds */
    unsigned events;
    bool settled;

    /* Set by whoever asks. Unless it is NULL, it is called for each object that this one awaits. */
    loop__awaited_fn *on_awaited;
    void *context;
};

static inline void loop__describe_awaited(const struct loop__description *description,
                                          const struct loop__object *awaited) {
    if (description->on_awaited) description->on_awaited(description->context, awaited);
}

/* ---- Time ---- */

/* The virtual clock, which is 0 in a loop that has none. */
static inline loop_ns loop__virtual_now(const loop_t *loop) {
    return loop->virtual_now;
}

static inline loop_ns loop__frame_period(const loop_t *loop) {
    return loop->frame_period;
}

/* When the latest frame began. */
static inline loop_ns loop__frame_time(const loop_t *loop) {
    return loop->frame_time;
}

/* Whether another timer is due and already sorted, so that it can fire without delay. */
bool loop__next_timer_is_ready(loop_t *loop);

/* ---- Queues and senders ---- */

static inline const struct loop__queue *loop__queue_for(const loop_t *loop,
                                                        enum loop__occasion queue) {
    return queue == LOOP__FOR_TASK ? &loop->tasks : &loop->microtasks;
}

static inline bool loop__has_microtasks(const loop_t *loop) {
    return !loop__queue_empty(&loop->microtasks);
}

/* Whether the first task was queued before this turn's wait ended. */
static inline bool loop__next_task_is_due(const loop_t *loop) {
    return loop__queue_before_mark(&loop->tasks);
}

/* Counts the entries that are added to a queue, by looking between callbacks at how far its tail
 * has moved. Queueing therefore needs no hook. A zeroed counter takes every entry as new. */
struct loop__queue_counter {
    /* How far it has counted. The node becomes NULL when it leaves the queue. */
    const struct loop__chunk *chunk;
    const struct loop__call *tail;
    const struct loop__node *node;

    size_t depth;
    size_t arrivals; /* since the observer last set this to 0 */
};

void loop__queue_counter_add_new(const loop_t *loop, struct loop__queue_counter *counter,
                                 const struct loop__queue *queue);

/* Counts the new entries. It must be called between any two entries' runs. */
static inline void loop__queue_counter_update(const loop_t *loop,
                                              struct loop__queue_counter *counter,
                                              enum loop__occasion which) {
    const struct loop__queue *queue = loop__queue_for(loop, which);
    if (queue->tail != counter->tail || (queue->first && queue->last != counter->node)) {
        loop__queue_counter_add_new(loop, counter, queue);
    }
    /* The posts that a fork or loop_free discards leave the queue many at a time. */
    if (loop__queue_empty(queue)) counter->depth = 0;
}

/* Counts the first entry as gone, just before it runs. Returns the program's function, or NULL if
 * the entry is the library's own. */
loop_fn *loop__queue_counter_take(const loop_t *loop, struct loop__queue_counter *counter,
                                  enum loop__occasion which);

/* Calls `visit` for each entry of a queue in order, until it returns false. It receives the
 * program's function, or NULL if the entry is the library's own. */
void loop__queue_each(const loop_t *loop, enum loop__occasion which,
                      bool (*visit)(void *context, loop_fn *fn), void *context);

/* How many senders keep the loop alive. */
size_t loop__live_sender_count(const loop_t *loop);

/* How many posts and messages have been sent but are not yet in the task queue. */
size_t loop__uncollected_count(const loop_t *loop);

#endif
