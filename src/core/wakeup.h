/* How other threads and signal handlers wake a loop. Only the first to wake a sleeping loop makes a
 * system call. Each step is a sequentially consistent change of one word, so either the loop sees
 * the wakeup before it sleeps, or the waker sees that the loop is asleep. */
#ifndef LOOP_WAKEUP_H
#define LOOP_WAKEUP_H

#include "core/core.h"

enum { LOOP__ASLEEP = 1, LOOP__WOKEN = 2 };

/* Returns false if the loop has been woken, and so must not sleep. */
static inline bool loop__prepare_to_sleep(loop_t *loop) {
    if (!loop->mailbox && !loop->signals) return true;
    return !(atomic_fetch_or(&loop->wakeup, LOOP__ASLEEP) & LOOP__WOKEN);
}

/* After a wait: returns whether the loop has been woken, and resets that. */
static inline bool loop__take_wakeup(loop_t *loop) {
    return atomic_load(&loop->wakeup) && atomic_exchange(&loop->wakeup, 0) & LOOP__WOKEN;
}

#endif
