/* A watch on a tree at inotify's limits, which are mocked. */
/* wrap: inotify_add_watch read */
#include "support/path_watches.h"

#include <sys/inotify.h>

static bool is_full, overflows;

int __real_inotify_add_watch(int fd, const char *path, uint32_t mask);
ssize_t __real_read(int fd, void *buffer, size_t size);

int __wrap_inotify_add_watch(int fd, const char *path, uint32_t mask) {
    errno = ENOSPC;
    return is_full ? -1 : __real_inotify_add_watch(fd, path, mask);
}

/* Only the notifier reads as much as this at once. */
ssize_t __wrap_read(int fd, void *buffer, size_t size) {
    const ssize_t count = __real_read(fd, buffer, size);
    if (size < 4096 || count <= 0 || !overflows) return count;
    overflows = false;
    const struct inotify_event event = {.wd = -1, .mask = IN_Q_OVERFLOW};
    memcpy(buffer, &event, sizeof event);
    return sizeof event;
}

static void note_limit(loop_t *loop, int change, const char *name, void *arg) {
    if (change == -LOOP_EWATCHLIMIT) {
        note("limit");
    } else {
        note_change(loop, change, name, arg);
    }
}

static void the_limit_is_reported_once_and_by_name(void **state) {
    touch_deep("a/f");
    touch_deep("b/f");
    assert_ok(
        loop_keep_alive(*state, loop_path_watch_tree(*state, ".", NULL, note_limit, NULL), false));
    is_full = true;
    assert_tree_changes(*state, "limit !.");
    assert_int_equal(loop_path_watch_tree(*state, "a", NULL, note_limit, NULL), -LOOP_EWATCHLIMIT);
    assert_non_null(strstr(loop_strerror(-LOOP_EWATCHLIMIT), "max_user_watches"));
    is_full = false;
    touch_deep("c/f");
    assert_tree_changes(*state, "+c +c/f");
}

static void after_an_overflow_the_directories_that_were_missed_are_watched(void **state) {
    watch_tree(*state, ".", NULL);
    overflows = true;
    touch_deep("a/b/f");
    assert_tree_changes(*state, "?.");
    append("a/b/f");
    assert_tree_changes(*state, "~a/b/f");
}

static void nothing_is_reported_under_a_name_that_has_gone(void **state) {
    touch_deep("a/b/f");
    watch_tree(*state, ".", NULL);
    assert_ok(rename("a", "z"));
    touch("z/b/g");
    assert_tree_changes(*state, "-a +z +z/b +z/b/f +z/b/g");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_limit_is_reported_once_and_by_name),
        SCRATCH_TEST(after_an_overflow_the_directories_that_were_missed_are_watched),
        SCRATCH_TEST(nothing_is_reported_under_a_name_that_has_gone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
