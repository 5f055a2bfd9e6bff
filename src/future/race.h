/* Keeps the losers of a race from taking anything: an item, bytes, a datagram or a connection.
 *
 * An operation that takes something asks one of the two questions below first, and calls loop__took
 * when it succeeds. */
#ifndef LOOP_RACE_H
#define LOOP_RACE_H

#include "future/future.h"

static inline bool loop__is_untaken(const loop_t *loop, loop_id id) {
    const struct loop__future *future = (const struct loop__future *)loop__object_of(loop, id);
    return future && !future->node.run;
}

/* Whether a new operation may complete within the call that starts it. It may not while another
 * that did so is untaken, since the two may be about to be raced. It then waits as if nothing had
 * been available, and completes once the running callback has returned. */
static inline bool loop__may_take_at_once(const loop_t *loop) {
    const struct loop__futures *futures = loop__futures_of(loop);
    if (loop__is_untaken(loop, futures->last_completed)) return false;
    return futures->last_taker == futures->last_completed ||
           !loop__is_untaken(loop, futures->last_taker);
}

/* Whether a pending future is in a race that has a winner. It must then take nothing, and will be
 * interrupted by the next microtasks. */
static inline bool loop__has_lost(const struct loop__future *future) {
    while (LOOP__UNLIKELY(future->state.racing)) {
        future = future->context;
        if (future->state.has_winner) return true;
    }
    return false;
}

/* Goes just before settling a future whose operation has taken something. It marks the future, and
 * each timeout and race that the future is in. */
static inline void loop__took(const loop_t *loop, struct loop__future *future) {
    future->state.took = true;
    while (LOOP__UNLIKELY(future->state.racing)) {
        future = future->context;
        future->state.took = future->state.has_winner = true;
    }
    if (!future->node.run) loop__futures_of(loop)->last_taker = loop__id_of(&future->object);
}

/* Marks a future that a race or a timeout has just taken. It may have taken something already. */
static inline void loop__enter_race(const loop_t *loop, struct loop__future *future) {
    future->state.racing = true;
    if (future->state.took) loop__took(loop, future);
}

#endif
