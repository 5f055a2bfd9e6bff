/* The table of watched descriptors: merges each one's watchers, and keeps the kernel in step. */
#ifndef LOOP_DESCRIPTORS_H
#define LOOP_DESCRIPTORS_H

#include "core/core.h"

enum { LOOP__RARE_EVENTS = LOOP_HALF_CLOSED | LOOP_PRIORITY };

struct loop__descriptor {
    struct loop__watcher *first; /* in the ring of those that are not paused */
    uint32_t readers, writers;
    uint32_t generation; /* of its place in the kernel's set */
    int next_dirty;
    int refusal;         /* why the kernel did not take it; -EPERM means always ready */
    uint8_t rare_events; /* what its watchers ask for besides reading and writing */
    uint8_t in_kernel;   /* what the kernel was last told */
    bool dirty;
};

/* What the descriptor's watchers ask for between them. */
static inline unsigned loop__wanted_events(const struct loop__descriptor *entry) {
    return (entry->readers ? LOOP_READ : 0) | (entry->writers ? LOOP_WRITE : 0) |
           entry->rare_events;
}

static inline struct loop__watcher *loop__next_sibling(const struct loop__watcher *watcher) {
    return LOOP__CONTAINER_OF(watcher->sibling.next, struct loop__watcher, sibling);
}

/* Makes room in the table for a descriptor that is open. */
int loop__descriptor_reserve(loop_t *loop, int fd);

/* The program's unpaused watcher of fd with this callback and argument, or NULL. */
struct loop__watcher *loop__descriptor_find(const loop_t *loop, int fd, loop_fd_fn *fn,
                                            const void *arg);

/* Changes what a watcher asks for, in the table alone. */
void loop__descriptor_change(loop_t *loop, struct loop__watcher *watcher, unsigned events);

/* Registers the wanted events and `more` with the kernel at once. The number may name a new file.
 */
int loop__descriptor_add(loop_t *loop, int fd, unsigned more);

/* Removes the descriptor from the kernel's set at once if it has no watcher left, since it may be
 * about to be closed. */
void loop__descriptor_drop(loop_t *loop, int fd);

/* Tells the kernel of all changes. Watchers of what it refuses are made ready. */
void loop__descriptors_submit(loop_t *loop);

/* The kernel's set is empty: everything has to be submitted again. */
void loop__descriptors_reset(loop_t *loop);

/* Takes an event from the backend, with the loop as its context. */
loop__event_fn loop__descriptor_report;

/* Rebuilds the kernel's set, which is the only way to be rid of a closed descriptor. Returns false
 * if the kernel refuses. */
bool loop__descriptors_purge(loop_t *loop);

#endif
