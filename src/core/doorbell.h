/* How other threads and signal handlers tell a loop to look for news. Only the first to ring for a
 * sleeping loop makes a system call. Each step is a sequentially consistent change of one word, so
 * either the loop sees the ring before it sleeps, or the ringer sees that it sleeps. */
#ifndef LOOP_DOORBELL_H
#define LOOP_DOORBELL_H

#include "backend/backend.h"
#include "core/state.h"

enum { LOOP__ASLEEP = 1, LOOP__RUNG = 2 };

/* The caller keeps the loop from being freed meanwhile. */
static inline int loop__ring(loop_t *loop) {
    if (!(atomic_exchange(&loop->doorbell, LOOP__RUNG) & LOOP__ASLEEP)) return 0;
    const int result = loop->backend->ops->wake(loop->backend);
    if (result < 0) atomic_fetch_or(&loop->doorbell, LOOP__ASLEEP); /* the next tries again */
    return result;
}

/* Gives false, and the loop must not sleep, if the bell has rung. */
static inline bool loop__fall_asleep(loop_t *loop) {
    if (!loop->mailbox && !loop->signals) return true;
    return !(atomic_fetch_or(&loop->doorbell, LOOP__ASLEEP) & LOOP__RUNG);
}

/* Gives whether the bell has rung. */
static inline bool loop__wake_up(loop_t *loop) {
    return atomic_load(&loop->doorbell) && atomic_exchange(&loop->doorbell, 0) & LOOP__RUNG;
}

#endif
