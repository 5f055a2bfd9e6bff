/* The table of watched descriptors: merges each one's watchers, and keeps the kernel in step. */
#ifndef LOOP_DESCRIPTORS_H
#define LOOP_DESCRIPTORS_H

#include "core/core.h"

struct loop__descriptor {
    struct loop__watcher *first; /* in the ring of those that are not paused */
    uint32_t readers, writers;
    uint32_t generation; /* of its place in the kernel's set */
    int next_dirty;
    int refusal;       /* why the kernel did not take it; -EPERM means always ready */
    uint8_t in_kernel; /* what the kernel was last told */
    bool dirty;
};

/* Makes room in the table for a descriptor that is open. */
int loop__descriptor_reserve(loop_t *loop, int fd);

/* The program's unpaused watcher of fd with this callback and argument, or NULL. */
struct loop__watcher *loop__descriptor_find(const loop_t *loop, int fd, loop_fd_fn *fn,
                                            const void *arg);

/* Changes what a watcher asks for, in the table alone. */
void loop__descriptor_change(loop_t *loop, struct loop__watcher *watcher, unsigned events);

/* Tells the kernel now, taking the number for a new file, what is wanted and `more` too. */
int loop__descriptor_add(loop_t *loop, int fd, unsigned more);

/* Tells the kernel now if nothing is wanted, since the descriptor may be about to close.
 * `reported` says that the last watcher has just been told of an event. */
void loop__descriptor_drop(loop_t *loop, int fd, bool reported);

/* Tells the kernel of all changes. Watchers of what it refuses are made ready. */
void loop__descriptors_submit(loop_t *loop);

/* The kernel's set is empty: everything has to be submitted again. */
void loop__descriptors_reset(loop_t *loop);

/* Takes an event from the backend, with the loop as its context. */
loop__event_fn loop__descriptor_report;

/* Rebuilds the kernel's set, which is the only way to be rid of a closed descriptor. Gives false
 * if the kernel refuses. */
bool loop__descriptors_purge(loop_t *loop);

#endif
