/* What the watch on a path shares with its extension to a whole tree. */
#ifndef LOOP_FS_WATCH_H
#define LOOP_FS_WATCH_H

#include "base/buffer.h"
#include "core/layer.h"
#include "fs/watched_path.h"

/* The layer's state for one loop. */
struct loop__watches {
    struct loop__layer layer;
    loop_t *loop;
    struct loop__watcher *watcher;
    struct loop__buffers buffers;
    struct loop__link all, ready;
    struct loop__node node; /* continues the delivery after a stop, a fork or a large batch */
    bool node_queued;
    struct loop__notifier notifier;
    struct loop__path_buffers paths;
    char name[2 * PATH_MAX]; /* for the running callback */
};

struct loop__watch {
    struct loop__watched_path target;
    struct loop__watches *watches;
    struct loop__watch_object *object;
    struct loop__link link, ready_link;

    const struct loop__tree_ops *tree_ops; /* both NULL for a plain watch */
    struct loop__tree *tree;

    /* What is still to be delivered. Each record in `pending` is a change as an int, and a name. */
    bool invalidated, changed, missed;
    int error;
    struct loop__buffer *pending;
    int scan_result; /* LOOP_PATH_READY or LOOP_PATH_RESCAN, once a tree's scan has ended */

    char path[];
};

/* A plain watch reaches these only through the table, so that it does not link the pool. */
struct loop__tree_ops {
    /* Takes an event for an entry of the root, or any event for a subdirectory. */
    void (*collect)(struct loop__watch *watch, struct loop__mark *mark,
                    struct loop__path_event event);

    /* Forgets the tree, and scans it again. `cause` is a LOOP_PATH_ change for the root. */
    void (*restart)(struct loop__watch *watch, int cause);

    /* Does a bounded amount of the scan, once all that was pending has been delivered. Returns
     * false if there was nothing to do. */
    bool (*advance)(struct loop__watch *watch);

    /* Removes every mark, and stops the scan. */
    void (*clear)(struct loop__watch *watch);
    void (*free)(struct loop__watch *watch);
};

/* inotify reports its limit as a full disk, and a tree is likely to reach that limit. */
static inline int loop__tree_error(int error) {
    return error == -ENOSPC ? -LOOP_EWATCHLIMIT : error;
}

/* Implements loop_path_watch. After a success, *watch is the new watch. */
loop_id loop__watch_start(loop_t *loop, const char *path, loop_path_fn *fn, void *arg,
                          struct loop__watch **watch);

/* Adds a record whose name is `directory`, a slash and `name`. Either may be empty, and then there
 * is no slash. Returns false if there is no memory. */
bool loop__watch_record(struct loop__watches *watches, struct loop__buffer **records, int change,
                        const char *directory, const char *name);

/* Has the watch looked at soon. */
void loop__watch_wake(struct loop__watch *watch);

#endif
