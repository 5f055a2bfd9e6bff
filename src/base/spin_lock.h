/* A process-wide lock that needs no set-up, can be taken in a signal handler, and is free again in
 * a forked child. If a handler takes it, every holder must have that signal blocked. */
#ifndef LOOP_SPIN_LOCK_H
#define LOOP_SPIN_LOCK_H

#include <poll.h>
#include <stdatomic.h>
#include <unistd.h>

struct loop__spin_lock {
    _Atomic(pid_t) holder; /* a process, or 0 */
};

/* Returns this process's id. It sleeps between attempts, so that a holder with a lower priority can
 * run. */
static inline pid_t loop__spin_lock(struct loop__spin_lock *lock) {
    const pid_t self = getpid();
    while (atomic_exchange(&lock->holder, self) == self) poll(NULL, 0, 1);
    return self;
}

static inline void loop__spin_unlock(struct loop__spin_lock *lock) {
    atomic_store(&lock->holder, 0);
}

#endif
