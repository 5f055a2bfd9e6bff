/* The timers that are due or nearly due, in exact order: sorted runs under a min-heap.
 *
 * Timers arrive in batches, and each batch is sorted into a run. Runs are merged like the carries
 * of a binary counter, so there are never more than 64 and nothing here allocates. The heap orders
 * the runs by their first timers. A timer leaves by being cut from its list. */
#ifndef LOOP_DUE_HEAP_H
#define LOOP_DUE_HEAP_H

#include "core/timer/timer_node.h"

enum { LOOP__RANKS = 64 };

/* A copy of a run's first timer. It may be stale, but timers only ever leave a run, so the real
 * first one is no earlier. */
struct loop__run_key {
    loop_ns deadline;
    uint64_t order;
    unsigned rank;
};

struct loop__due_heap {
    uint64_t ranks; /* a bit for each of `runs` that is in use */
    unsigned count;
    struct loop__run_key heap[LOOP__RANKS];
    struct loop__link runs[LOOP__RANKS];

    /* Room for sorting a batch, which would be too much for a coroutine's stack. */
    struct loop__timer_node *spread[LOOP__BATCH];
    uint64_t keys[LOOP__BATCH];
    uint16_t starts[4 * LOOP__BATCH + 1];
};

/* Adds from 1 to LOOP__BATCH timers that are in no list. */
void loop__due_heap_add(struct loop__due_heap *due, struct loop__timer_node *const *batch,
                        size_t count);

/* Brings the top of the heap up to date, and returns the first timer or NULL. */
struct loop__timer_node *loop__due_heap_refresh(struct loop__due_heap *due);

static inline void loop__due_heap_init(struct loop__due_heap *due) {
    due->ranks = 0;
    due->count = 0;
}

/* Returns the first timer, or NULL. */
static inline struct loop__timer_node *loop__due_heap_first(struct loop__due_heap *due) {
    if (due->count == 0) return NULL;
    const struct loop__link *run = &due->runs[due->heap[0].rank];
    if (due->count == 1 && !loop__list_empty(run)) return loop__timer_node_of(run->next);
    return loop__due_heap_refresh(due);
}

#endif
