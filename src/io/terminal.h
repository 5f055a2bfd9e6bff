/* What a stream keeps once it is used as a terminal. */
#ifndef LOOP_TERMINAL_H
#define LOOP_TERMINAL_H

#include "async/waiter.h"
#include "io/stream.h"

#include <loop/terminal.h>

#include <termios.h>

struct loop__terminal {
    struct loop__attachment attachment;
    int fd;

    /* The settings without this stream's mode and with it, and the process that set it. */
    bool changed;
    struct termios found, made;
    unsigned fork_count;

    struct loop__link waiters; /* the target of each is its size, and its arg this terminal */
    loop_id resize_signal;     /* while there are waiters */
};

/* Asks the system whether a stream is a terminal. Gives 0 or -errno. */
int loop__terminal_check(const struct loop__stream *stream);

/* Finds a stream that is a terminal, or was when it was last used as one. */
int loop__terminal_find(loop_t *loop, loop_id id, struct loop__stream **stream);

/* Gives the state, made if need be, or NULL. */
struct loop__terminal *loop__terminal_of(loop_t *loop, struct loop__stream *stream);

#endif
