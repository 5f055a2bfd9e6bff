/* Follows a path by name. There is a mark on the file that the path names, and one on each
 * directory that a look-up of the path passes through. When any is invalidated, all are placed
 * again. */
#ifndef LOOP_WATCHED_PATH_H
#define LOOP_WATCHED_PATH_H

#include "fs/notifier.h"

#include <errno.h>
#include <limits.h>

struct loop__watched_path {
    const char *path; /* absolute */
    struct loop__mark file;
    struct loop__waypoint *waypoints;
    bool lacks_directory;   /* the one that would hold the path */
    bool is_name_unwatched; /* the look-up ended in a directory that may not be read */
};

/* Working space, which is too large for a small stack. */
struct loop__path_buffers {
    char resolved[PATH_MAX], rest[PATH_MAX];
};

static inline bool loop__is_absence(int error) {
    return error == -ENOENT || error == -ENOTDIR || error == -ELOOP;
}

static inline void loop__watched_path_init(struct loop__watched_path *watched, const char *path) {
    *watched = (struct loop__watched_path){.path = path,
                                           .file = {.owner = watched, .role = LOOP__ON_TARGET}};
}

/* Whether the path is missing, and no event will report that it has come. */
static inline bool loop__watched_path_is_lost(const struct loop__watched_path *watched) {
    return watched->is_name_unwatched && !watched->file.placed;
}

/* Places the marks. Returns the change to the path itself, or 0, or -errno. */
int loop__watched_path_update(struct loop__notifier *notifier, struct loop__watched_path *watched,
                              struct loop__path_buffers *buffers);

void loop__watched_path_remove(struct loop__notifier *notifier, struct loop__watched_path *watched);

#endif
