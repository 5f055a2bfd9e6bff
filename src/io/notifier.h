/* What file watching needs from the kernel: marks on files, and news of them. It follows no names,
 * and calls nobody but `report`. */
#ifndef LOOP_NOTIFIER_H
#define LOOP_NOTIFIER_H

#include "base/list.h"
#include "base/memory.h"

#include <loop/path_watch.h>

/* Beside the LOOP_PATH_ changes: the marked file's name, or names in it, may mean something else.
 */
enum { LOOP__PATH_STIRRED = LOOP_PATH_RESCAN + 1 };

/* It starts zeroed, but for `allocator` and an `fd` of -1. */
struct loop__notifier {
    const struct loop__allocator *allocator;
    int fd; /* readable when there is news */

    /* For a system whose news must be looked up. */
    struct loop__link *buckets;
    size_t bucket_count, mark_count;
};

/* It starts zeroed, but for `entry`. */
struct loop__mark {
    /* With this, it hears only that the directory has stirred, and perhaps of this name, as it was
     * when the mark was last placed, coming and going. It may hear of other names too. */
    const char *entry;
    bool placed;

    int number;
    union {
        struct loop__link links[2];
        struct loop__vnode *vnode;
    };
};

/* `name` is an entry of a marked directory, or NULL. With no mark, all marks have missed news. */
typedef void loop__news_fn(void *context, struct loop__mark *mark, int change, const char *name);

/* Opens `fd`. */
int loop__notifier_open(struct loop__notifier *notifier);

/* Closes it, or in a forked child lets go of it. Marks must then be removed. */
void loop__notifier_close(struct loop__notifier *notifier, bool inherited);

/* Moves the mark to the file at path. Gives 1 if that is another file than before, and otherwise 0.
 * After a failure the mark is where it was. */
int loop__mark_place(struct loop__notifier *notifier, struct loop__mark *mark, const char *path);

/* Does nothing for a mark that is not placed. */
void loop__mark_remove(struct loop__notifier *notifier, struct loop__mark *mark);

/* Reports a bounded amount of news. `report` must not place or remove marks. */
void loop__notifier_read(struct loop__notifier *notifier, loop__news_fn *report, void *context);

#endif
