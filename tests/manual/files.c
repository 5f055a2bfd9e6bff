/* Runs the fragments of docs/files.md. */
#include "manual.h"

#include <loop/file.h>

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

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_SCENE(a_whole_file_is_copied),
        REAL_TIME_SCENE(a_file_is_sent_with_one_check),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
