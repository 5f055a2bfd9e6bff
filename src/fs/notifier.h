/* The interface to inotify and kqueue: marks on files, and their events. It follows no names. */
#ifndef LOOP_NOTIFIER_H
#define LOOP_NOTIFIER_H

#include "base/list.h"
#include "base/table.h"

#include <loop/path_watch.h>

/* One more change: the marked file's name, or a name in it, may now refer to another file. */
enum { LOOP__PATH_INVALIDATED = LOOP_PATH_READY + 1 };

/* What a mark receives. Only a target's mark follows a symbolic link at the end of its path. */
enum loop__mark_role {
    LOOP__ON_ANCESTOR,     /* the moving or removal of a directory */
    LOOP__ON_PARENT,       /* that, and the coming and going of one entry; perhaps of others too */
    LOOP__ON_TARGET,       /* every change to a file, or to a directory and its entries */
    LOOP__ON_SUBDIRECTORY, /* the same, for a directory in a tree */
};

/* It starts zeroed, except for the first three members, which never change. */
struct loop__mark {
    struct loop__watched_path *owner;
    enum loop__mark_role role;
    const char *entry; /* for LOOP__ON_PARENT */

    bool placed;
    union {
        struct { /* inotify */
            int descriptor;
            struct loop__subscription {
                struct loop__entry entry;
                struct loop__link ring;
            } subscriptions[2];
        };
        struct { /* kqueue */
            struct loop__vnode *vnode;
            struct loop__link sibling;
        };
    };
};

/* Whether the mark is only on the way to what is watched. */
static inline bool loop__is_waypoint(const struct loop__mark *mark) {
    return mark->role == LOOP__ON_ANCESTOR || mark->role == LOOP__ON_PARENT;
}

struct loop__path_event {
    int change;        /* or -errno */
    const char *name;  /* an entry of the marked directory, or NULL */
    bool is_directory; /* whether that entry is one */
};

/* It starts zeroed, except for `allocator`, `report` and an `fd` of -1. */
struct loop__notifier {
    const struct loop__allocator *allocator;
    int fd;                   /* readable when there are events */
    struct loop__table table; /* finds the marks that share a file */

    /* Receives each event. A NULL mark means that events were lost. It must not place or remove
     * marks. */
    void (*report)(struct loop__notifier *notifier, struct loop__mark *mark,
                   struct loop__path_event event);

    _Alignas(int64_t) char events[16384]; /* too large for a small stack */
};

/* Returns a descriptor for `fd`. */
int loop__notifier_open(void);

/* Closes it, or in a forked child forgets it. Marks must then be removed. */
void loop__notifier_close(struct loop__notifier *notifier, bool inherited);

/* Moves the mark to the file at path. Returns 1 if that is another file than before, and otherwise
 * 0. After a failure the mark is as it was. Where a directory is needed, any other file is
 * -ENOTDIR. */
int loop__mark_place(struct loop__notifier *notifier, struct loop__mark *mark, const char *path);

/* Does nothing for a mark that is not placed. */
void loop__mark_remove(struct loop__notifier *notifier, struct loop__mark *mark);

/* Reports a bounded number of events. */
void loop__notifier_read(struct loop__notifier *notifier);

#endif
