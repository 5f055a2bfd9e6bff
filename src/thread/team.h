/* The loops that one call of loop_main_threads runs. */
#ifndef LOOP_TEAM_H
#define LOOP_TEAM_H

#include "core/layer.h"

#include <loop/thread.h>

/* One thread and its loop. It outlives the loop, since others may send its mail at any time. */
struct loop__member {
    struct loop__team *team;
    loop_t *loop;
    loop_sender *sender;
    pthread_t thread;
    struct loop__mail stop_mail;

    /* Its shares of listeners, and the mail that says that one of them has come on duty. */
    struct loop__link shares;
    struct loop__mail duty_mail;
    atomic_bool expects_duty_mail;

    loop_future start;
    struct loop__link stop_waiters;
    bool stopped;  /* this loop has acted on the stop */
    bool finished; /* `result` is set */
    int64_t result;
    unsigned rank; /* how many members finished before it */
};

struct loop__team {
    loop_coroutine_fn *start;
    void *arg;
    unsigned count;
    atomic_uint finished;
    atomic_bool stopping;
    bool forked; /* this is a child, where only one member is left and `mutex` may be stuck */

    /* It is held while the threads are made, and later guards `listeners`. */
    pthread_mutex_t mutex;
    bool launched; /* every thread was made */
    struct loop__link listeners;

    struct loop__member members[];
};

/* Returns NULL for a loop that belongs to no team. */
struct loop__member *loop__team_member(const loop_t *loop);

#endif
