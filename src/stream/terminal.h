/* What a stream keeps once it is used as a terminal. */
#ifndef LOOP_TERMINAL_H
#define LOOP_TERMINAL_H

#include "future/waiter.h"
#include "stream/stream.h"

#include <loop/terminal.h>

#include <termios.h>

/* ---- terminal_mode.c ---- */

/* One stream's change to a terminal's settings. It starts zeroed, but for fd and is_master. */
struct loop__mode {
    int fd;
    bool is_master; /* of a pseudo-terminal */
    pid_t process;  /* the one whose list of modes it is in, or 0 */
    struct loop__link link;

    loop_terminal_mode wanted;
    bool is_applied;
    struct termios before, after; /* the settings without the change, and with it */
};

int loop__mode_set(struct loop__mode *mode, loop_terminal_mode wanted);
void loop__mode_end(struct loop__mode *mode);

/* ---- terminal.c ---- */

struct loop__terminal {
    struct loop__attachment attachment;
    struct loop__mode mode;
    struct loop__link waiters; /* for a resize */
    loop_id resize_signal;     /* while there are waiters */
};

/* Asks the system whether a stream is a terminal. Returns 0 or -errno. */
int loop__terminal_check(const struct loop__stream *stream);

/* Finds a stream that is a terminal, or was when it was last used as one. */
int loop__terminal_find(loop_t *loop, loop_id id, struct loop__stream **stream);

/* Returns the state, made if need be, or NULL. */
struct loop__terminal *loop__terminal_of(loop_t *loop, struct loop__stream *stream);

#endif
