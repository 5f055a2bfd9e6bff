/* What the tests of path watches share. The same changes are expected of inotify and of kqueue. */
#ifndef TEST_PATH_WATCHES_H
#define TEST_PATH_WATCHES_H

#include "support/scratch.h"

#include <limits.h>
#include <loop/path_watch.h>

/* Notes "+name", "~name", "-name", "?." (rescan) or "!." (ready). "." is the watched path. */
void note_change(loop_t *loop, int change, const char *name, void *arg);

loop_id watch(loop_t *loop, const char *path);

/* The kernel has queued its event by the time that the change has been made. */
#define assert_changes(loop, expected) \
    do {                               \
        run_ready(loop);               \
        assert_order(expected);        \
    } while (0)

/* Makes each directory on the path, and then an empty file. */
void touch_deep(const char *path);

/* Runs the loop until it has no events or scans left. */
void finish_scans(loop_t *loop);

#define assert_tree_changes(loop, expected) \
    do {                                    \
        finish_scans(loop);                 \
        assert_order(expected);             \
    } while (0)

/* Starts a watch that does not keep the loop alive, and waits until it is ready. */
loop_id watch_tree(loop_t *loop, const char *path, const char *const *exclude);

void append(const char *path);

void touch(const char *path);

void count_change(loop_t *loop, int change, const char *name, void *count);

#endif
