/* Counts what enters a queue, by looking between callbacks at how far its tail has moved. So
 * queueing needs no hook, and whatever is new was queued by the step that has just ended. */
#ifndef LOOP_CENSUS_H
#define LOOP_CENSUS_H

#include "core/core.h"

/* It starts zeroed, as if the queue had been empty. */
struct loop__census {
    /* How far it has counted. The node is NULL once that has left the queue. */
    const struct loop__chunk *chunk;
    const struct loop__call *tail;
    const struct loop__node *node;

    size_t depth;
    size_t arrivals; /* since their reader last zeroed them */
};

void loop__census_recount(const loop_t *loop, struct loop__census *census,
                          const struct loop__queue *queue);

/* Counts what is new. It must be called between any two entries' runs. */
static inline void loop__census_update(const loop_t *loop, struct loop__census *census,
                                       const struct loop__queue *queue) {
    if (queue->tail != census->tail || (queue->first && queue->last != census->node)) {
        loop__census_recount(loop, census, queue);
    }
}

/* Counts the first entry out, as it is about to run. Gives the program's function, or NULL if the
 * entry is the library's own. */
loop_fn *loop__census_take(const loop_t *loop, struct loop__census *census,
                           const struct loop__queue *queue);

#endif
