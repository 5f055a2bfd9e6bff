/* Runs the fragments of docs/files.md. */
#include "support/manual.h"

#include <loop/file.h>
#include <loop/path_watch.h>

static int64_t back_up(loop_t *loop) {
#include "files/whole-files.inc"
}

static int64_t a_whole_file_is_copied(loop_t *loop, void *arg) {
    assert_int_equal(back_up(loop), -ENOENT);
    assert_awaits(loop, loop_path_replace(loop, "state.json", "{}", 2), 0);
    assert_int_equal(back_up(loop), 0);
    expect_written(close_later(open("state.bak", O_RDONLY)), "{}");
    return 0;
}

static int64_t send_movie(loop_t *loop, loop_id stream) {
#include "files/open-files.inc"
}

static int64_t a_file_is_sent_with_one_check(loop_t *loop, void *arg) {
    loop_id ends[2];
    assert_ok(loop_socket_pair(loop, ends));
    assert_int_equal(send_movie(loop, ends[0]), -ENOENT);
    assert_awaits(loop, loop_path_replace(loop, "movie.mp4", "frames", 6), 0);
    assert_int_equal(send_movie(loop, ends[0]), 6);
    expect_next(loop, ends[1], "frames");
    return 0;
}

static int64_t log_two_lines(loop_t *loop) {
#include "files/the-order-of-calls.inc"
}

static int64_t lines_are_appended_in_order(loop_t *loop, void *arg) {
    assert_ok(log_two_lines(loop));
    assert_ok(log_two_lines(loop));
    expect_written(close_later(open("log", O_RDONLY)), "begin\nend\nbegin\nend\n");
    return 0;
}

static loop_future next_change;

static void on_change(loop_t *loop, int change, const char *name, void *arg) {
    assert_true(!name || strcmp(name, "src") == 0);
    assert_ok(loop_settle(loop, next_change, change));
}

static loop_id watch_project(loop_t *loop) {
#include "files/trees.inc"
}

static int64_t a_tree_is_watched_without_its_build(loop_t *loop, void *arg) {
    assert_awaits(loop, loop_path_mkdir(loop, "project", 0700), 0);
    const loop_id watch = assert_ok(watch_project(loop));
    next_change = loop_promise(loop, NULL, NULL);
    assert_awaits(loop, next_change, LOOP_PATH_READY);
    next_change = loop_promise(loop, NULL, NULL);
    assert_awaits(loop, loop_path_mkdir(loop, "project/build", 0700), 0);
    assert_awaits(loop, loop_path_mkdir(loop, "project/src", 0700), 0);
    assert_awaits(loop, next_change, LOOP_PATH_CREATED);
    return loop_cancel(loop, watch);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_SCENE(a_whole_file_is_copied),
        REAL_TIME_SCENE(a_file_is_sent_with_one_check),
        REAL_TIME_SCENE(lines_are_appended_in_order),
        REAL_TIME_SCENE(a_tree_is_watched_without_its_build),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
