/* A deadline's place in the timer structures, which know no clock and no callbacks. */
#ifndef LOOP_TIMER_NODE_H
#define LOOP_TIMER_NODE_H

#include "base/compiler.h"
#include "base/list.h"

#include <loop.h>

struct loop__timer_node {
    struct loop__link link;
    loop_ns deadline; /* from -LOOP_FOREVER to LOOP_FOREVER */
    uint64_t order;   /* when it was last armed: unique, so it breaks ties */
};

/* Timers move between the structures in batches, which are small enough to stay in the cache. */
enum { LOOP__BATCH = 512 };

static inline struct loop__timer_node *loop__timer_node_of(struct loop__link *link) {
    return LOOP__CONTAINER_OF(link, struct loop__timer_node, link);
}

static inline bool loop__timer_node_before(const struct loop__timer_node *a,
                                           const struct loop__timer_node *b) {
    return a->deadline != b->deadline ? a->deadline < b->deadline : a->order < b->order;
}

#endif
