/* What file watching needs from the kernel: marks on files, and news of them. It follows no names,
 * and calls nobody but its listener. */
#ifndef LOOP_NOTIFIER_H
#define LOOP_NOTIFIER_H

#include "base/list.h"
#include "base/table.h"

#include <loop/path_watch.h>

/* Beside the LOOP_PATH_ changes: the marked file's name, or names in it, may mean something else.
 */
enum { LOOP__PATH_STIRRED = LOOP_PATH_RESCAN + 1 };

/* It starts zeroed, but for `allocator` and an `fd` of -1. */
struct loop__notifier {
    const struct loop__allocator *allocator;
    int fd;                       /* readable when there is news */
    struct loop__table audiences; /* for a system whose news must be looked up */
};

/* A name within a path, so with no NUL of its own. */
struct loop__entry_name {
    const char *text;
    size_t length;
};

/* It starts zeroed. */
struct loop__mark {
    void *owner;
    struct loop__entry_name entry;
    bool placed;

    int number;
    union {
        struct loop__seat {
            struct loop__entry entry;
            struct loop__link ring;
        } seats[2];
        struct loop__vnode *vnode;
    };
};

struct loop__listener {
    /* `name` is an entry of a marked directory, or NULL. With no mark, all marks have missed news.
     * It must not place or remove marks. */
    void (*report)(void *context, struct loop__mark *mark, int change, const char *name);
    void *context;
};

/* Opens `fd`. */
int loop__notifier_open(struct loop__notifier *notifier);

/* Closes it, or in a forked child lets go of it. Marks must then be removed. */
void loop__notifier_close(struct loop__notifier *notifier, bool inherited);

/* Moves the mark to the file at path. Gives 1 if that is another file than before, and otherwise 0.
 * After a failure the mark is as it was.
 *
 * A mark always has an entry or never has, and the text must last while it is placed. With one, it
 * hears only that the directory has stirred, and perhaps of that name coming and going. It may hear
 * of other names too. */
int loop__mark_place(struct loop__notifier *notifier, struct loop__mark *mark, const char *path,
                     struct loop__entry_name entry);

/* Does nothing for a mark that is not placed. */
void loop__mark_remove(struct loop__notifier *notifier, struct loop__mark *mark);

/* Reports a bounded amount of news. */
void loop__notifier_read(struct loop__notifier *notifier, struct loop__listener listener);

#endif
