/* What the loop tells whoever inspects it. With nobody listening, nearly all of this lies on paths
 * that are slow already. */
#ifndef LOOP_OBSERVER_H
#define LOOP_OBSERVER_H

#include "core/state.h"

/* Why code is about to run. */
enum loop__occasion {
    /* The first entry of a queue, with no object. */
    LOOP__FOR_TASK,
    LOOP__FOR_MICROTASK,

    /* An object of the core. A timer or a watcher may be private. */
    LOOP__FOR_TIMER,
    LOOP__FOR_WATCHER,
    LOOP__FOR_SIGNAL,
    LOOP__FOR_FRAME,
    LOOP__FOR_HOOK,

    /* Within one of those, a layer goes on to call the program for this object. */
    LOOP__FOR_LAYER,
};

/* All but `ended` are called only while the loop's attention has LOOP__OBSERVED. */
struct loop__observer {
    /* These go around each callback. Only `end` may call the program. */
    void (*begin)(loop_t *loop, enum loop__occasion occasion, struct loop__object *object);
    void (*end)(loop_t *loop);

    /* A turn's wait is over. It began after the layers were flushed. */
    void (*woke)(loop_t *loop);

    /* A slot is about to become an object. */
    void (*made)(loop_t *loop, const struct loop__object *slot);

    /* An object that stands for an operation is about to have its result. */
    void (*settled)(loop_t *loop, struct loop__object *object, const char *activity);

    /* An object with the flag LOOP__FOLLOWED is about to lose its slot. */
    void (*ended)(loop_t *loop, struct loop__object *object);
};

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

static inline void loop__set_observed(loop_t *loop, bool observed) {
    loop->attention &= ~(unsigned)LOOP__OBSERVED;
    if (observed) loop->attention |= LOOP__OBSERVED;
    loop->page_at_hand = NULL;
}

/* What an object says of itself. Its kind's `describe` sets only the members that apply. */
struct loop__description {
    const char *kind;
    const char *activity; /* of an operation: "sleep" */
    void (*fn)(void);     /* the program's code that it runs */
    void (*then)(void);   /* and that gets its result */
    loop_ns deadline;     /* or LOOP__NO_TIME */
    loop_ns period;
    int fd; /* or -1 */
    int signo;
    long pid;
    const char *path; /* valid while the object lives */
    unsigned events;
    bool settled;

    /* The asker's: if it is not NULL, it is told of each object that this one waits for. */
    void (*on_awaited)(void *context, const struct loop__object *awaited);
    void *context;
};

static inline void loop__describe_awaited(const struct loop__description *description,
                                          const struct loop__object *awaited) {
    if (description->on_awaited) description->on_awaited(description->context, awaited);
}

#endif
