/* What the tests of path watches share. The same changes are expected of inotify and of kqueue. */
#ifndef TEST_WATCHES_H
#define TEST_WATCHES_H

#include "scratch.h"

#include <limits.h>
#include <loop/path_watch.h>

/* Notes "+name", "~name", "-name" or "?", with "." for the watched path itself. */
static inline void note_change(loop_t *loop, int change, const char *name, void *arg) {
    char word[300];
    assert_between(change, LOOP_PATH_CREATED, LOOP_PATH_RESCAN);
    (void)snprintf(word, sizeof word, "%c%s", " +~-?"[change], name ? name : ".");
    note(word);
}

static inline loop_id watch(loop_t *loop, const char *path) {
    return assert_ok(loop_path_watch(loop, path, note_change, NULL));
}

/* The kernel has queued its news by the time that the change has been made. */
#define assert_hears(loop, expected) \
    do {                             \
        run_ready(loop);             \
        assert_order(expected);      \
    } while (0)

static inline void append(const char *path) {
    write_file(path, O_APPEND, "x", 1);
}

static inline void touch(const char *path) {
    write_file(path, 0, "", 0);
}

static inline void count_change(loop_t *loop, int change, const char *name, void *count) {
    ++*(int *)count;
}

#endif
