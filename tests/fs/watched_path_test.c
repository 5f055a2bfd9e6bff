/* A path watch follows a name, whatever becomes of the files, directories and links on its way. */
#include "support/path_watches.h"

static void a_file_is_followed_from_before_it_exists_until_after(void **state) {
    watch(*state, "f");
    touch("other");
    touch("f2");
    assert_changes(*state, "");
    touch("f");
    assert_changes(*state, "+.");
    append("f");
    append("f");
    assert_changes(*state, "~.");
    assert_ok(chmod("f", 0600));
    assert_changes(*state, "~.");
    assert_ok(unlink("f"));
    assert_changes(*state, "-.");
    touch("f");
    assert_changes(*state, "+.");
}

static void a_watch_outlives_a_save_and_a_rotation(void **state) {
    touch("f");
    watch(*state, "f");
    append("draft");
    assert_ok(rename("draft", "f"));
    assert_changes(*state, "+.");

    assert_ok(unlink("f"));
    touch("f");
    assert_changes(*state, "+.");

    assert_ok(rename("f", "f.1"));
    assert_changes(*state, "-.");
    append("f.1");
    assert_changes(*state, "");
    touch("f");
    assert_changes(*state, "+.");
    append("f");
    assert_changes(*state, "~.");
}

static void a_watch_outlives_the_directories_above_it(void **state) {
    assert_ok(mkdir("a", 0700));
    assert_ok(mkdir("a/b", 0700));
    touch("a/b/f");
    watch(*state, "a/b/f");
    assert_ok(unlink("a/b/f"));
    assert_ok(rmdir("a/b"));
    assert_ok(rmdir("a"));
    assert_changes(*state, "-.");
    assert_ok(mkdir("a", 0700));
    assert_changes(*state, "");
    assert_ok(mkdir("a/b", 0700));
    touch("a/b/f");
    assert_changes(*state, "+.");
}

static void a_watch_outlives_a_directory_that_is_removed_while_in_use(void **state) {
    assert_ok(mkdir("d", 0700));
    close_later(creat("d/f", 0600));
    watch(*state, "d/f");
    assert_ok(unlink("d/f"));
    assert_changes(*state, "-.");
    assert_ok(rmdir("d"));
    assert_changes(*state, "");
    assert_ok(mkdir("d", 0700));
    touch("d/f");
    assert_changes(*state, "+.");
}

static void a_symbolic_link_is_followed_to_where_it_points_now(void **state) {
    assert_ok(mkdir("d", 0700));
    touch("d/one");
    touch("d/two");
    assert_ok(symlink("d/one", "link"));
    watch(*state, "link");
    append("d/one");
    assert_changes(*state, "~.");
    assert_ok(symlink("d/two", "next"));
    assert_ok(rename("next", "link"));
    assert_changes(*state, "+.");
    append("d/one");
    assert_changes(*state, "");

    assert_ok(unlink("d/two"));
    assert_changes(*state, "-.");
    touch("d/two");
    assert_changes(*state, "+.");
}

static void a_relative_path_keeps_its_meaning(void **state) {
    assert_ok(mkdir("d", 0700));
    watch(*state, "f");
    assert_ok(chdir("d"));
    touch("f");
    assert_changes(*state, "");
    touch("../f");
    assert_changes(*state, "+.");
}

static void an_absolute_link_is_followed_and_a_cycle_is_an_absent_file(void **state) {
    char target[PATH_MAX];
    (void)snprintf(target, sizeof target, "%s/f", scratch);
    assert_ok(symlink(target, "link"));
    assert_ok(symlink("cycle", "cycle"));
    watch(*state, "link");
    watch(*state, "cycle");
    touch("f");
    assert_changes(*state, "+.");
    assert_ok(unlink("cycle"));
    touch("cycle");
    assert_changes(*state, "+.");
}

static void the_root_and_what_is_in_it_can_be_watched(void **state) {
    int received = 0;
    assert_ok(chdir("/"));
    assert_ok(loop_cancel(*state, loop_path_watch(*state, "/", count_change, &received)));
    assert_ok(loop_cancel(*state, loop_path_watch(*state, "/absent", count_change, &received)));
    watch(*state, scratch + 1);
    assert_ok(chdir(scratch));
    touch("f");
    assert_changes(*state, "+f");
}

static void a_directory_that_is_moved_away_and_back_is_followed(void **state) {
    assert_ok(mkdir("d", 0700));
    watch(*state, "d/f");
    assert_ok(rename("d", "dd"));
    touch("dd/f");
    assert_changes(*state, "");
    assert_ok(rename("dd", "d"));
    assert_changes(*state, "+.");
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

static void a_directory_far_above_can_be_swapped(void **state) {
    touch_deep("app/a/b/c/f");
    touch_deep("new/a/b/c/f");
    watch(*state, "app/a/b/c/f");
    assert_ok(rename("app", "old"));
    assert_ok(rename("new", "app"));
    assert_changes(*state, "+.");
    append("old/a/b/c/f");
    assert_changes(*state, "");
    append("app/a/b/c/f");
    assert_changes(*state, "~.");
    assert_ok(rename("app", "new"));
    assert_changes(*state, "-.");
    assert_ok(rename("old", "app"));
    assert_changes(*state, "+.");
}

static void point(const char *link, const char *target) {
    assert_ok(symlink(target, "next"));
    assert_ok(rename("next", link));
}

/* Kubernetes updates a mounted configuration in this way. */
static void every_link_on_the_way_can_be_swapped(void **state) {
    touch_deep("v1/a/b/f");
    touch_deep("v2/a/b/f");
    point("data", "v1/");
    point("current", "./data");
    point("config", "current/a/../a/b/f");
    watch(*state, "config");
    point("data", "v2");
    assert_changes(*state, "+.");
    append("v2/a/b/f");
    assert_changes(*state, "~.");
    point("current", "v1");
    assert_changes(*state, "+.");
    point("data", "v1");
    append("v2/a/b/f");
    assert_changes(*state, "");
}

static void a_path_may_end_with_dots(void **state) {
    touch_deep("d/e/f");
    point("d/here", ".");
    watch(*state, "d/e/..");
    watch(*state, "d/here");
    watch(*state, "d//./");
    assert_ok(rename("d", "moved"));
    assert_changes(*state, "-. -. -.");
    assert_ok(rename("moved", "d"));
    assert_changes(*state, "+. +. +.");
}

static void follow_as_a_user(void *loop) {
    become_user(4001);
    assert_ok(mkdir("a", 0300));
    touch_deep("a/b/c/f");
    watch(loop, "a/b/c/f");
    assert_ok(rename("a", "moved"));
    assert_changes(loop, "-.");
    assert_ok(loop_free(loop));
}

static void a_directory_on_the_way_need_not_be_readable(void **state) {
    if (geteuid() != 0) skip();
    assert_ok(chmod(".", 0777));
    assert_passes_in_child(follow_as_a_user, *state);
}

static void note_refusal(loop_t *loop, int change, const char *name, void *arg) {
    if (change == -EACCES) {
        note("refused");
    } else {
        note_change(loop, change, name, arg);
    }
}

static void wait_for_a_name_as_a_user(void *loop) {
    become_user(4001);
    assert_ok(mkdir("d", 0300));
    assert_int_equal(loop_path_watch(loop, "d/f", note_refusal, NULL), -EACCES);
    touch("d/f");
    assert_ok(loop_path_watch(loop, "d/f", note_refusal, NULL));
    append("d/f");
    assert_changes(loop, "~.");
    assert_ok(unlink("d/f"));
    assert_changes(loop, "-. refused");
    assert_ok(loop_free(loop));
}

static void a_name_whose_coming_cannot_be_seen_is_an_error(void **state) {
    if (geteuid() != 0) skip();
    assert_ok(chmod(".", 0777));
    assert_passes_in_child(wait_for_a_name_as_a_user, *state);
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
        SCRATCH_TEST(a_directory_far_above_can_be_swapped),
        SCRATCH_TEST(every_link_on_the_way_can_be_swapped),
        SCRATCH_TEST(a_path_may_end_with_dots),
        SCRATCH_TEST(a_directory_on_the_way_need_not_be_readable),
        SCRATCH_TEST(a_name_whose_coming_cannot_be_seen_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
