/* The near alarms, in exact order: sorted runs under a min-heap.
 *
 * Alarms arrive in batches, and each batch is sorted into a run. Runs merge as the bits of a
 * counter carry, so there are never more than 64 and nothing here allocates. The heap orders the
 * runs by their first alarms. An alarm leaves by being cut from its list. */
#ifndef LOOP_NEAR_H
#define LOOP_NEAR_H

#include "core/alarm.h"

enum { LOOP__RANKS = 64 };

/* A run's first alarm as it last was. Alarms only leave a run, so the true one is no earlier. */
struct loop__run_key {
    loop_ns deadline;
    uint64_t order;
    unsigned rank;
};

struct loop__near {
    uint64_t ranks; /* which of `runs` are lists */
    unsigned count;
    struct loop__run_key heap[LOOP__RANKS];
    struct loop__link runs[LOOP__RANKS];
};

/* Adds from 1 to LOOP__BATCH alarms that are in no list. */
void loop__near_add(struct loop__near *near, struct loop__alarm *const *batch, size_t count);

/* Brings the top of the heap up to date, and gives the first alarm or NULL. */
struct loop__alarm *loop__near_refresh(struct loop__near *near);

static inline void loop__near_init(struct loop__near *near) {
    near->ranks = 0;
    near->count = 0;
}

/* Gives the first alarm, or NULL. */
static inline struct loop__alarm *loop__near_first(struct loop__near *near) {
    if (near->count == 0) return NULL;
    const struct loop__link *run = &near->runs[near->heap[0].rank];
    if (near->count == 1 && !loop__list_empty(run)) return loop__alarm_of(run->next);
    return loop__near_refresh(near);
}

#endif
