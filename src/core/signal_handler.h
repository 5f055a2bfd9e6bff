/* The process's signal handler: counts what it catches, and wakes the loops that watch it. */
#ifndef LOOP_SIGNAL_HANDLER_H
#define LOOP_SIGNAL_HANDLER_H

#include "core/layer.h"

/* A loop's entry in the list that the handler walks. It starts zeroed, but for `loop`. */
struct loop__subscriber {
    _Atomic(struct loop__subscriber *) next;
    loop_t *loop;
    atomic_uint watchers[LOOP__SIGNAL_LIMIT];
};

/* A forked child starts with no subscribers, and with every count at 0. */
int loop__signal_handler_subscribe(struct loop__subscriber *subscriber);

/* When this returns, no handler is using the subscriber or its loop. */
void loop__signal_handler_unsubscribe(struct loop__subscriber *subscriber);

/* The first watcher in the process installs the handler, and the last puts back what was there. */
int loop__signal_handler_watch(struct loop__subscriber *subscriber, int signo);
void loop__signal_handler_unwatch(struct loop__subscriber *subscriber, int signo);

/* How often the signal has been caught. The count wraps. */
unsigned loop__signal_handler_count(int signo);

#endif
