/* A trail follows a name. It has a mark on the file that its path names, and others on the
 * directories in which that name could change. When any stirs, all must be placed afresh. */
#ifndef LOOP_WATCH_TRAIL_H
#define LOOP_WATCH_TRAIL_H

#include "io/notifier.h"

/* It starts zeroed, but for `path`. It is the `owner` of each of its marks. */
struct loop__trail {
    const char *path; /* absolute */
    struct loop__mark file;
    struct loop__mark holders[2];    /* the deepest directory that exists, and the one above */
    struct loop__link_end *link_end; /* while the path is a symbolic link */
    bool lacks_directory;            /* the one that would hold the path */
};

/* Places the marks. Gives the change to the path itself, or 0, or -errno. */
int loop__trail_place(struct loop__notifier *notifier, struct loop__trail *trail);

void loop__trail_remove(struct loop__notifier *notifier, struct loop__trail *trail);

#endif
