/* A listener's details, and how loop_serve takes its connections. */
#ifndef LOOP_LISTENER_H
#define LOOP_LISTENER_H

#include "io/socket.h"

#include <sys/types.h>

/* Neither call may call the program. */
struct loop__acceptor {
    /* Takes the stream, or gives the shortage that prevents it. */
    int (*take)(loop_t *loop, struct loop__acceptor *acceptor, loop_id stream);

    /* It has been removed, because the listener has ended (0) or failed. */
    void (*end)(loop_t *loop, struct loop__acceptor *acceptor, int error);
};

struct loop__listener {
    bool is_tcp, has_limits;
    loop_stream_limits limits;
    struct loop__acceptor *acceptor;

    struct loop__timer *timer; /* ends a rest */
    loop_ns rest;              /* the length of the last, or 0 after a success */
    loop_ns quiet_until;       /* no shortage is reported before this */
    int postponed;             /* an error for the timer to handle */

    /* The socket file that it made, unless the path is empty. */
    unsigned fork_count;
    dev_t device;
    ino_t inode;
    char path[];
};

extern const struct loop__kind loop__listener_kind;

/* ---- accept.c ---- */

loop_fd_fn loop__listener_ready;
loop_fn loop__listener_rested;

/* NULL removes it. */
void loop__listener_set_acceptor(loop_t *loop, struct loop__socket *socket,
                                 struct loop__acceptor *acceptor);

/* Removes the acceptor, if there is one, and tells it why. */
void loop__listener_dismiss(loop_t *loop, struct loop__socket *socket, int error);

#endif
