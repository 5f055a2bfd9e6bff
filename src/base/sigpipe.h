/* Keeps a write to a broken pipe from raising SIGPIPE, without touching its disposition. */
#ifndef LOOP_SIGPIPE_H
#define LOOP_SIGPIPE_H

#include <signal.h>
#include <stdbool.h>

struct loop__sigpipe_guard {
    sigset_t mask;
    bool was_pending;
    int flagged; /* the descriptor on which the guard has set F_SETNOSIGPIPE, or -1 */
};

/* Call this before writing to fd. */
void loop__sigpipe_block(struct loop__sigpipe_guard *guard, int fd);

/* `maybe_raised` says that a write failed or fell short. It leaves errno alone. */
void loop__sigpipe_unblock(const struct loop__sigpipe_guard *guard, bool maybe_raised);

#endif
