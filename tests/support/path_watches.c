/* Starts path watches and logs the changes that they report. */
#include "path_watches.h"

void note_change(loop_t *loop, int change, const char *name, void *arg) {
    char word[300];
    assert_between(change, LOOP_PATH_CREATED, LOOP_PATH_READY);
    (void)snprintf(word, sizeof word, "%c%s", " +~-?!"[change], name ? name : ".");
    note(word);
}

loop_id watch(loop_t *loop, const char *path) {
    return assert_ok(loop_path_watch(loop, path, note_change, NULL));
}

void append(const char *path) {
    write_file(path, O_APPEND, "x", 1);
}

void touch(const char *path) {
    write_file(path, 0, "", 0);
}

void count_change(loop_t *loop, int change, const char *name, void *count) {
    ++*(int *)count;
}

void touch_deep(const char *path) {
    char directory[256];
    for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
        (void)snprintf(directory, sizeof directory, "%.*s", (int)(slash - path), path);
        assert_true(mkdir(directory, 0755) == 0 || errno == EEXIST);
    }
    touch(path);
}

/* The task makes each run take a turn, in which the kernel's events are read. */
void finish_scans(loop_t *loop) {
    for (int i = 0; i < 3; i++) {
        assert_ok(loop_task(loop, do_nothing, NULL));
        run_to_end(loop);
    }
}

loop_id watch_tree(loop_t *loop, const char *path, const char *const *exclude) {
    const loop_id id = assert_ok(loop_path_watch_tree(loop, path, exclude, note_change, NULL));
    assert_ok(loop_keep_alive(loop, id, false));
    assert_tree_changes(loop, "!.");
    return id;
}
