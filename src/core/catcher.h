/* The process's signal handler: counts what it catches, and rings the loops that care. */
#ifndef LOOP_CATCHER_H
#define LOOP_CATCHER_H

#include "core/state.h"

/* Above every system's last signal. NSIG leaves out the real-time ones on FreeBSD. */
enum { LOOP__SIGNAL_LIMIT = 129 };

/* A loop's entry in the list that the handler walks. It starts zeroed, but for `loop`. */
struct loop__subscriber {
    _Atomic(struct loop__subscriber *) next;
    loop_t *loop;
    atomic_uint watchers[LOOP__SIGNAL_LIMIT];
};

/* A forked child starts with no subscribers, and with every count at 0. */
int loop__catcher_subscribe(struct loop__subscriber *subscriber);

/* When this returns, no handler is using the subscriber or its loop. */
void loop__catcher_unsubscribe(struct loop__subscriber *subscriber);

/* The first watcher in the process installs the handler, and the last puts back what was there. */
int loop__catcher_watch(struct loop__subscriber *subscriber, int signo);
void loop__catcher_unwatch(struct loop__subscriber *subscriber, int signo);

/* How often the signal has been caught. The count wraps. */
unsigned loop__catcher_count(int signo);

#endif
