/* What a watch on a tree reports. */
#include "support/path_watches.h"
#include "support/processes.h"

#include <loop/pool.h>

static void changes_at_any_depth_are_reported_with_their_paths(void **state) {
    touch_deep("t/a/b/old");
    watch_tree(*state, "t/", NULL);
    append("t/a/b/old");
    assert_tree_changes(*state, "~a/b/old");
    touch("t/a/new");
    assert_tree_changes(*state, "+a/new");
    assert_ok(unlink("t/a/b/old"));
    assert_tree_changes(*state, "-a/b/old");
    assert_ok(rmdir("t/a/b"));
    assert_tree_changes(*state, "-a/b");
}

static void what_a_new_directory_holds_before_it_is_watched_is_reported(void **state) {
    watch_tree(*state, ".", NULL);
    touch_deep("a/b/c/f");
    touch("a/g");
    assert_tree_changes(*state, "+a +a/b +a/g +a/b/c +a/b/c/f");
    append("a/b/c/f");
    assert_tree_changes(*state, "~a/b/c/f");
}

static void a_moved_subtree_is_reported_under_its_new_name(void **state) {
    touch_deep("t/a/b/f");
    watch_tree(*state, "t", NULL);
    assert_ok(rename("t/a", "t/z"));
    assert_tree_changes(*state, "-a +z +z/b +z/b/f");
    append("t/z/b/f");
    assert_tree_changes(*state, "~z/b/f");

    assert_ok(rename("t/z", "outside"));
    assert_tree_changes(*state, "-z");
    append("outside/b/f");
    assert_tree_changes(*state, "");
    assert_ok(rename("outside/b", "t/b"));
    assert_tree_changes(*state, "+b +b/f");
}

static void links_are_reported_but_not_followed(void **state) {
    touch_deep("t/a/f");
    touch_deep("outside/f");
    assert_ok(symlink("..", "t/a/up"));
    assert_ok(symlink("t", "link"));
    watch_tree(*state, "link", NULL);
    assert_ok(symlink("../outside", "t/out"));
    assert_tree_changes(*state, "+out");
    append("outside/f");
    append("t/a/f");
    assert_tree_changes(*state, "~a/f");
}

static void what_is_excluded_is_neither_reported_nor_entered(void **state) {
    touch_deep(".git/objects/f");
    touch_deep("src/build/f");
    char pattern[] = ".git/";
    watch_tree(*state, ".", (const char *[]){pattern, "*.o", "/build", "./docs/o?t", NULL});
    pattern[1] = 'x'; /* it has been copied */
    touch_deep(".git/objects/g");
    touch_deep("src/.git/f");
    touch_deep("build/f");
    touch("src/main.o");
    assert_tree_changes(*state, "");
    append("src/build/f");
    assert_tree_changes(*state, "~src/build/f");
    touch_deep("docs/out/f");
    touch("docs/in");
    assert_tree_changes(*state, "+docs +docs/in");
}

static void the_root_is_followed_by_name(void **state) {
    watch_tree(*state, "t", NULL);
    touch_deep("t/a/f");
    assert_tree_changes(*state, "+. +a +a/f");
    touch_deep("next/b/f");
    assert_ok(rename("t", "old"));
    assert_ok(rename("next", "t"));
    assert_tree_changes(*state, "+. +b +b/f");
    append("old/a/f");
    assert_ok(rename("t", "next"));
    assert_tree_changes(*state, "-.");
    touch("t");
    assert_tree_changes(*state, "+.");
    append("t");
    assert_tree_changes(*state, "~.");
}

static void a_large_tree_is_scanned_over_many_turns(void **state) {
    enum { DIRECTORIES = 70 };
    char path[32];
    for (int i = 0; i < DIRECTORIES; i++) {
        (void)snprintf(path, sizeof path, "%d", i);
        assert_ok(mkdir(path, 0700));
    }
    int changes = 0, turns = 0;
    assert_ok(loop_keep_alive(
        *state, loop_path_watch_tree(*state, ".", NULL, count_change, &changes), false));
    while (changes == 0) {
        assert_ok(loop_run_once(*state, LOOP_FOREVER));
        turns++;
    }
    assert_at_least(turns, 3);
    for (int i = 0; i < DIRECTORIES; i++) {
        (void)snprintf(path, sizeof path, "%d/f", i);
        touch(path);
    }
    finish_scans(*state);
    assert_int_equal(changes, 1 + DIRECTORIES);
}

/* An interrupted scan is left to its thread, and its directory would look like a leak until that
 * has finished. A lane with one thread starts a new job only after all such scans. */
static void await_abandoned_scans(loop_t *loop) {
    loop_file_info info;
    assert_ok(loop_set_pool_size(loop, LOOP_LANE_FILES, 1));
    assert_settles_with(loop, loop_path_stat(loop, ".", &info), 0);
    assert_ok(loop_set_pool_size(loop, LOOP_LANE_FILES, 0));
}

static int count_open_directories(void) {
    int count = 0;
    struct stat status;
    for (int fd = 0; fd < DESCRIPTORS_SCANNED; fd++)
        count += fstat(fd, &status) == 0 && S_ISDIR(status.st_mode);
    return count;
}

static void a_watch_can_end_at_any_point_of_a_scan(void **state) {
    const int directories = count_open_directories();
    touch_deep("a/b/c/d/f");
    for (int turns = 0; turns < 8; turns++) {
        int changes = 0;
        const loop_id id = loop_path_watch_tree(*state, ".", NULL, count_change, &changes);
        for (int i = 0; i < turns && changes == 0; i++) assert_ok(loop_run_once(*state, 0));
        assert_ok(loop_cancel(*state, id));
        changes = 0;
        run_to_end(*state);
        assert_int_equal(changes, 0);
    }
    await_abandoned_scans(*state);

    /* loop_free does not wait for a scan either. */
    assert_ok(loop_path_watch_tree(*state, ".", NULL, note_change, NULL));
    assert_ok(loop_run_once(*state, 0));
    free_test_loop(state);
    for (int i = 0; i < 10000 && count_open_directories() > directories; i++) stall(LOOP_MS);
}

static void watch_in_child(void *loop) {
    assert_tree_changes(loop, "?.");
    append("a/b/f");
    assert_tree_changes(loop, "~a/b/f");
    assert_ok(loop_free(loop));
}

static void a_forked_child_scans_again(void **state) {
    need_threads_after_fork();
    touch_deep("a/b/f");
    watch_tree(*state, ".", NULL);
    assert_passes_in_child(watch_in_child, *state);
    assert_tree_changes(*state, "~a/b/f");
}

static void note_refusal(loop_t *loop, int change, const char *name, void *arg) {
    if (change == -EACCES) note("refused");
    note_change(loop, change == -EACCES ? LOOP_PATH_RESCAN : change, name, arg);
}

static void watch_as_a_user(void *loop) {
    become_user(4001);
    touch_deep("private/f");
    touch_deep("public/f");
    assert_ok(chmod("private", 0));
    assert_ok(
        loop_keep_alive(loop, loop_path_watch_tree(loop, ".", NULL, note_refusal, NULL), false));
    assert_tree_changes(loop, "refused ?private !.");
    append("public/f");
    assert_tree_changes(loop, "~public/f");
    assert_ok(loop_free(loop));
}

static void an_unreadable_directory_is_named_and_the_rest_is_watched(void **state) {
    if (geteuid() != 0) skip();
    assert_ok(chmod(".", 0777));
    assert_passes_in_child(watch_as_a_user, *state);
}

/* ---- A copy of the tree, kept from the changes alone. Names are up to three letters deep. ---- */

enum { PATHS = 4 * 4 * 4 };
static bool believed[PATHS];

static size_t path_of(int number, char path[8]) {
    size_t length = 0;
    for (; number % 4; number /= 4)
        length += (size_t)sprintf(path + length, "%s%c", length ? "/" : "", 'a' + number % 4 - 1);
    return number ? 0 : length;
}

static void believe(loop_t *loop, int change, const char *name, void *arg) {
    assert_between(change, LOOP_PATH_CREATED, LOOP_PATH_READY);
    if (!name || change == LOOP_PATH_CHANGED) return;
    const size_t length = strlen(name);
    for (int i = 0; i < PATHS; i++) {
        char path[8];
        if (!path_of(i, path) || strncmp(path, name, length) != 0) continue;
        believed[i] = change == LOOP_PATH_CREATED && !path[length];
    }
}

static void random_path(struct rng *rng, char path[8]) {
    while (!path_of((int)(rng_next(rng) % (rng_next(rng) % 2 ? 16 : PATHS)), path)) continue;
}

static void the_changes_describe_a_tree_that_changes_during_scans(void **state) {
    struct rng rng = {1};
    const loop_id id = loop_path_watch_tree(*state, ".", NULL, believe, NULL);
    assert_ok(loop_keep_alive(*state, id, false));
    finish_scans(*state);
    for (int round = 0; round < scaled(100); round++) {
        assert_ok(loop_keep_alive(*state, id, true));
        for (int step = 0; step < 40; step++) {
            char path[8], other[8];
            random_path(&rng, path);
            random_path(&rng, other);
            const uint64_t choice = rng_next(&rng) % 8;
            if (choice < 3) (void)mkdir(path, 0700);
            if (choice == 3) (void)rmdir(path);
            if (choice == 4 && strlen(other) <= strlen(path)) (void)rename(path, other);
            if (choice > 5) assert_ok(loop_run_once(*state, 0));
        }
        assert_ok(loop_keep_alive(*state, id, false));
        finish_scans(*state);
        for (int i = 0; i < PATHS; i++) {
            char path[8];
            if (path_of(i, path)) assert_int_equal(believed[i], access(path, F_OK) == 0);
        }
    }
}

/* ---- Limits ---- */

struct sighting {
    int error;
    bool has_rescanned, has_seen_file;
};

static void look_for_file(loop_t *loop, int change, const char *name, void *arg) {
    struct sighting *sighting = arg;
    if (change < 0) sighting->error = change;
    if (change == LOOP_PATH_RESCAN) sighting->has_rescanned = true;
    if (change == LOOP_PATH_CREATED && name && strcmp(name, "a/new/deep/f") == 0)
        sighting->has_seen_file = true;
}

static int64_t watch_a_tree_grow(loop_t *loop, void *arg) {
    static struct sighting sighting;
    sighting = (struct sighting){0};
    (void)nftw("a/new", remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    const loop_id id = loop_path_watch_tree(loop, ".", NULL, look_for_file, &sighting);
    if (id < 0) return id;
    assert_ok(loop_keep_alive(loop, id, false));
    int result = 0;
    for (int step = 0; step < 6 && result >= 0; step++) {
        if (step == 3) touch_deep("a/new/deep/f");
        result = loop_task(loop, do_nothing, NULL);
        if (result >= 0) result = loop_run(loop);
    }
    if (result == 0) result = sighting.error;
    if (result == 0) assert_true(sighting.has_seen_file || sighting.has_rescanned);

    /* loop_free does not wait for a scan, whose directory would then look like a leak. */
    allow_allocations();
    finish_scans(loop);
    await_abandoned_scans(loop);
    return result;
}

static void a_watch_that_runs_out_of_memory_misses_nothing_silently(void **state) {
    touch_deep("a/b/old");
    sweep_allocation_failures((loop_options){0}, watch_a_tree_grow, NULL);
}

/* Each step moves the tree into a new directory with a long name, or back out of it. */
static void nest(const char *name, int steps) {
    char inner[NAME_MAX + 8];
    (void)snprintf(inner, sizeof inner, "outer/%s", name);
    for (int i = 0; i < steps; i++) {
        assert_ok(mkdir("outer", 0700));
        assert_ok(rename(name, inner));
        assert_ok(rename("outer", name));
    }
    for (int i = 0; i > steps; i--) {
        assert_ok(rename(name, "outer"));
        assert_ok(rename(inner, name));
        assert_ok(rmdir("outer"));
    }
}

static void a_directory_too_deep_to_name_is_an_error_and_the_rest_is_watched(void **state) {
    enum { LENGTH = 200, DEPTH = PATH_MAX / LENGTH + 1 };
    char name[LENGTH + 1] = "";
    memset(name, 'x', LENGTH);
    assert_ok(mkdir(name, 0700));
    nest(name, DEPTH);
    struct sighting sighting = {0};
    const loop_id id = loop_path_watch_tree(*state, ".", NULL, look_for_file, &sighting);
    assert_ok(loop_keep_alive(*state, id, false));
    finish_scans(*state);
    touch_deep("a/new/deep/f");
    finish_scans(*state);
    assert_ok(loop_cancel(*state, id));
    nest(name, -DEPTH);
    assert_int_equal(sighting.error, -ENAMETOOLONG);
    assert_true(sighting.has_seen_file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(changes_at_any_depth_are_reported_with_their_paths),
        SCRATCH_TEST(what_a_new_directory_holds_before_it_is_watched_is_reported),
        SCRATCH_TEST(a_moved_subtree_is_reported_under_its_new_name),
        SCRATCH_TEST(links_are_reported_but_not_followed),
        SCRATCH_TEST(what_is_excluded_is_neither_reported_nor_entered),
        SCRATCH_TEST(the_root_is_followed_by_name),
        SCRATCH_TEST(a_large_tree_is_scanned_over_many_turns),
        SCRATCH_TEST(a_watch_can_end_at_any_point_of_a_scan),
        SCRATCH_TEST(a_forked_child_scans_again),
        SCRATCH_TEST(an_unreadable_directory_is_named_and_the_rest_is_watched),
        SCRATCH_TEST(the_changes_describe_a_tree_that_changes_during_scans),
        SCRATCH_TEST(a_watch_that_runs_out_of_memory_misses_nothing_silently),
        SCRATCH_TEST(a_directory_too_deep_to_name_is_an_error_and_the_rest_is_watched),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
