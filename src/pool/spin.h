/* Waiting for another thread without sleeping, for only as long as that costs less than a sleep. */
#ifndef LOOP_SPIN_H
#define LOOP_SPIN_H

#include <stdatomic.h>
#include <stdbool.h>

/* It starts zeroed. Two threads that wait for each other share one, since spinning pays only if
 * both do it. An update that is lost between them does no harm. */
struct loop__spin {
    atomic_int debt;  /* the nanoseconds that spinning has lately cost beyond what it saved */
    atomic_int skips; /* how many waits are to sleep before it is tried again */
};

/* Returns whether this wait should spin. Call it once for each wait. */
bool loop__spin_pays(struct loop__spin *spin);

/* Returns when `ready` says so, or after a few microseconds. */
void loop__spin_until(struct loop__spin *spin, bool (*ready)(const void *arg), const void *arg);

#endif
