/* Spreads the connections of one set of listening sockets among several loops.
 *
 * Each loop has an ordinary listener over duplicates of the sockets. A few of the loops are on
 * duty: they watch the sockets, and deal what they accept to each accepting loop in turn, through a
 * pipe that is its inbox. The kernel alone would give most connections to whichever loop wakes
 * first, and SO_REUSEPORT does nothing for a Unix socket or an inherited one. */
#ifndef LOOP_BALANCER_H
#define LOOP_BALANCER_H

#include "net/listener.h"
#include "thread/team.h"

/* What the loops' listeners have in common. It is guarded by the team's mutex. */
struct loop__shared_listener {
    struct loop__link link; /* in the team's `listeners` */
    struct loop__team *team;
    struct loop__link shares;       /* in the order of their turns; never empty */
    struct loop__socket_file *file; /* for the last one to remove, or NULL */
    bool is_open;                   /* it no longer waits for more loops to begin accepting */
    char address[];
};

/* One loop's part. */
struct loop__listener_share {
    struct loop__balancer balancer;
    struct loop__link link, in_member;
    struct loop__member *member;
    struct loop__shared_listener *shared;
    struct loop__timer *timer; /* opens the listener if some loop does not come */
    int inbox[2];
    bool accepting; /* its own loop writes this, under the mutex */
    atomic_bool on_duty;
};

/* Makes a share that is attached to nothing. Returns 0 or an error. */
int loop__listener_share_new(loop_t *loop, struct loop__listener_share **made);

/* For a share that is not attached, or is attached no longer. */
void loop__listener_share_free(loop_t *loop, struct loop__listener_share *share);

/* Under the team's mutex. The share then ends with the listener. */
void loop__listener_share_attach(struct loop__listener_share *share,
                                 struct loop__shared_listener *shared,
                                 struct loop__listener *listener);

static inline struct loop__listener_share *loop__listener_share_at(struct loop__link *link) {
    return LOOP__CONTAINER_OF(link, struct loop__listener_share, link);
}

#endif
