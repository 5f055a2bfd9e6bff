/* A path watch follows a name, whatever becomes of the files, directories and links on its way. */
#include "watches.h"

static void a_file_is_followed_from_before_it_exists_until_after(void **state) {
    watch(*state, "f");
    touch("other");
    touch("f2");
    assert_hears(*state, "");
    touch("f");
    assert_hears(*state, "+.");
    append("f");
    append("f");
    assert_hears(*state, "~.");
    assert_ok(chmod("f", 0600));
    assert_hears(*state, "~.");
    assert_ok(unlink("f"));
    assert_hears(*state, "-.");
    touch("f");
    assert_hears(*state, "+.");
}

static void a_watch_outlives_a_save_and_a_rotation(void **state) {
    touch("f");
    watch(*state, "f");
    append("draft");
    assert_ok(rename("draft", "f"));
    assert_hears(*state, "+.");

    assert_ok(unlink("f"));
    touch("f");
    assert_hears(*state, "+.");

    assert_ok(rename("f", "f.1"));
    assert_hears(*state, "-.");
    append("f.1");
    assert_hears(*state, "");
    touch("f");
    assert_hears(*state, "+.");
    append("f");
    assert_hears(*state, "~.");
}

static void a_watch_outlives_the_directories_above_it(void **state) {
    assert_ok(mkdir("a", 0700));
    assert_ok(mkdir("a/b", 0700));
    touch("a/b/f");
    watch(*state, "a/b/f");
    assert_ok(unlink("a/b/f"));
    assert_ok(rmdir("a/b"));
    assert_ok(rmdir("a"));
    assert_hears(*state, "-.");
    assert_ok(mkdir("a", 0700));
    assert_hears(*state, "");
    assert_ok(mkdir("a/b", 0700));
    touch("a/b/f");
    assert_hears(*state, "+.");
}

static void a_watch_outlives_a_directory_that_is_removed_while_in_use(void **state) {
    assert_ok(mkdir("d", 0700));
    close_later(creat("d/f", 0600));
    watch(*state, "d/f");
    assert_ok(unlink("d/f"));
    assert_hears(*state, "-.");
    assert_ok(rmdir("d"));
    assert_hears(*state, "");
    assert_ok(mkdir("d", 0700));
    touch("d/f");
    assert_hears(*state, "+.");
}

static void a_symbolic_link_is_followed_to_where_it_points_now(void **state) {
    assert_ok(mkdir("d", 0700));
    touch("d/one");
    touch("d/two");
    assert_ok(symlink("d/one", "link"));
    watch(*state, "link");
    append("d/one");
    assert_hears(*state, "~.");
    assert_ok(symlink("d/two", "next"));
    assert_ok(rename("next", "link"));
    assert_hears(*state, "+.");
    append("d/one");
    assert_hears(*state, "");

    assert_ok(unlink("d/two"));
    assert_hears(*state, "-.");
    touch("d/two");
    assert_hears(*state, "+.");
}

static void a_relative_path_keeps_its_meaning(void **state) {
    assert_ok(mkdir("d", 0700));
    watch(*state, "f");
    assert_ok(chdir("d"));
    touch("f");
    assert_hears(*state, "");
    touch("../f");
    assert_hears(*state, "+.");
}

static void an_absolute_link_is_followed_and_a_cycle_is_an_absent_file(void **state) {
    char target[PATH_MAX];
    (void)snprintf(target, sizeof target, "%s/f", scratch);
    assert_ok(symlink(target, "link"));
    assert_ok(symlink("cycle", "cycle"));
    watch(*state, "link");
    watch(*state, "cycle");
    touch("f");
    assert_hears(*state, "+.");
    assert_ok(unlink("cycle"));
    touch("cycle");
    assert_hears(*state, "+.");
}

static void the_root_and_what_is_in_it_can_be_watched(void **state) {
    int heard = 0;
    assert_ok(chdir("/"));
    assert_ok(loop_cancel(*state, loop_path_watch(*state, "/", count_change, &heard)));
    assert_ok(loop_cancel(*state, loop_path_watch(*state, "/absent", count_change, &heard)));
    watch(*state, scratch + 1);
    assert_ok(chdir(scratch));
    touch("f");
    assert_hears(*state, "+f");
}

static void a_directory_that_is_moved_away_and_back_is_followed(void **state) {
    assert_ok(mkdir("d", 0700));
    watch(*state, "d/f");
    assert_ok(rename("d", "dd"));
    touch("dd/f");
    assert_hears(*state, "");
    assert_ok(rename("dd", "d"));
    assert_hears(*state, "+.");
}

static void keep_change(loop_t *loop, int change, const char *name, void *last) {
    *(int *)last = change;
}

static int64_t follow_a_link(loop_t *loop, void *arg) {
    static int last;
    last = 0;
    const loop_id id = loop_path_watch(loop, "link", keep_change, &last);
    if (id < 0) return id;
    touch("d/f");
    run_ready(loop);
    assert_ok(unlink("d/f"));
    assert_true(last == LOOP_PATH_CREATED || last == -ENOMEM);
    return last;
}

static void a_link_is_followed_or_refused_without_memory(void **state) {
    assert_ok(mkdir("d", 0700));
    assert_ok(symlink("d/f", "link"));
    sweep_allocation_failures((loop_options){0}, follow_a_link, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_file_is_followed_from_before_it_exists_until_after),
        SCRATCH_TEST(a_watch_outlives_a_save_and_a_rotation),
        SCRATCH_TEST(a_watch_outlives_the_directories_above_it),
        SCRATCH_TEST(a_watch_outlives_a_directory_that_is_removed_while_in_use),
        SCRATCH_TEST(a_symbolic_link_is_followed_to_where_it_points_now),
        SCRATCH_TEST(a_relative_path_keeps_its_meaning),
        SCRATCH_TEST(an_absolute_link_is_followed_and_a_cycle_is_an_absent_file),
        SCRATCH_TEST(the_root_and_what_is_in_it_can_be_watched),
        SCRATCH_TEST(a_directory_that_is_moved_away_and_back_is_followed),
        SCRATCH_TEST(a_link_is_followed_or_refused_without_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
