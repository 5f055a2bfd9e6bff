/* Reading, listing and replacing whole files and directories. */
#include "support/scratch.h"

#include <limits.h>

static void a_whole_file_is_read_up_to_a_limit(void **state) {
    const size_t sizes[] = {0, 1, 4095, 4096, 100000, (size_t)scaled(20) << 20};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char *expected = put_pattern("f", sizes[i]);
        char *data = NULL;
        assert_settles_with(*state, loop_path_read(*state, "f", &data, i % 2 ? SIZE_MAX : sizes[i]),
                            sizes[i]);
        assert_int_equal(memcmp(data, expected, sizes[i]), 0);
        assert_int_equal(data[sizes[i]], '\0');
        free(data);
        if (sizes[i] > 0) {
            assert_settles_with(*state, loop_path_read(*state, "f", &data, sizes[i] - 1), -EFBIG);
            assert_null(data);
        }
        free(expected);
    }
}

static void what_has_no_size_is_read_to_its_end_or_the_limit(void **state) {
    char *data = NULL;
    assert_settles_with(*state, loop_path_read(*state, "/dev/zero", &data, 100000), -EFBIG);
    assert_settles_with(*state, loop_path_read(*state, ".", &data, 100), -EISDIR);
    assert_settles_with(*state, loop_path_read(*state, "missing", &data, 100), -ENOENT);
    if (access("/proc/self/status", R_OK) < 0) return;
    assert_at_least(result_of(*state, loop_path_read(*state, "/proc/self/status", &data, SIZE_MAX)),
                    100);
    assert_memory_equal(data, "Name:", 5);
    free(data);
}

static void a_listing_is_sorted_and_typed(void **state) {
    loop_path_entry *entries = NULL;
    assert_settles_with(*state, loop_path_list(*state, ".", &entries), 0);
    free(entries);
    put_file("b\n'file", "");
    assert_ok(mkdir(".a", 0700));
    assert_ok(symlink(".a", "c"));
    assert_ok(mkfifo("d", 0600));

    assert_settles_with(*state, loop_path_list(*state, ".", &entries), 4);
    const loop_path_entry expected[] = {{.name = ".a", .type = LOOP_FILE_DIRECTORY},
                                        {.name = "b\n'file", .type = LOOP_FILE_REGULAR},
                                        {.name = "c", .type = LOOP_FILE_LINK},
                                        {.name = "d", .type = LOOP_FILE_OTHER}};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_string_equal(entries[i].name, expected[i].name);
        assert_int_equal(entries[i].type, expected[i].type);
    }
    free(entries);
    assert_settles_with(*state, loop_path_list(*state, "d", &entries), -ENOTDIR);
    assert_null(entries);
}

static void a_long_listing_is_whole(void **state) {
    const int count = scaled(2000);
    char name[64];
    for (int i = 0; i < count; i++) {
        (void)snprintf(name, sizeof name, "%040d", i);
        put_file(name, "");
    }
    loop_path_entry *entries = NULL;
    assert_settles_with(*state, loop_path_list(*state, ".", &entries), count);
    for (int i = 0; i < count; i++) assert_int_equal(strtol(entries[i].name, NULL, 10), i);
    free(entries);
}

/* Some names begin others, some share much, and some have bytes that a char holds as negative. */
static void a_listing_of_awkward_names_is_in_strcmp_order(void **state) {
    enum { NAMES = 600, LONGEST = 60 };
    struct rng rng = {1};
    for (int i = 0; i < NAMES; i++) {
        char name[LONGEST + 8] = "";
        memset(name, 'a', 1 + (size_t)i % LONGEST);
        const char *const endings[] = {"", "0", "b", "\xc3\x9f", "\xe2\x82\xac"};
        const size_t length = strlen(name);
        (void)snprintf(name + length, sizeof name - length, "%s%s", endings[rng_next(&rng) % 5],
                       endings[rng_next(&rng) % 5]);
        put_file(name, "");
    }
    loop_path_entry *entries = NULL;
    const int64_t count = result_of(*state, loop_path_list(*state, ".", &entries));
    for (int64_t i = 0; i < count; i++) {
        assert_true(i == 0 || strcmp(entries[i - 1].name, entries[i].name) < 0);
        assert_ok(unlink(entries[i].name));
    }
    free(entries);
    assert_settles_with(*state, loop_path_list(*state, ".", &entries), 0);
    free(entries);
}

static void replacing_keeps_permissions_and_spares_readers(void **state) {
    assert_settles_with(*state, loop_path_replace(*state, "f", "old", 3), 0);
    assert_int_equal(permissions_of("f"), 0644);
    assert_ok(chmod("f", 0661));
    assert_ok(link("f", "reader"));
    if (geteuid() == 0) assert_ok(chown("f", 12, 34));

    assert_settles_with(*state, loop_path_replace(*state, "f", "new!", 4), 0);
    assert_holds("f", "new!");
    assert_holds("reader", "old");
    assert_int_equal(permissions_of("f"), 0661);
    struct stat before, after;
    assert_ok(stat("reader", &before));
    assert_ok(stat("f", &after));
    assert_true(after.st_uid == before.st_uid && after.st_gid == before.st_gid);
}

static void replacing_follows_links(void **state) {
    assert_ok(mkdir("d", 0700));
    assert_ok(symlink("d/inner", "outer"));
    assert_ok(symlink("../target", "d/inner"));
    assert_settles_with(*state, loop_path_replace(*state, "outer", "made", 4), 0);
    assert_holds("target", "made");

    char absolute[128];
    (void)snprintf(absolute, sizeof absolute, "%s/outer", scratch);
    assert_settles_with(*state, loop_path_replace(*state, absolute, NULL, 0), 0);
    assert_holds("target", "");
    assert_ok(symlink("circle", "circle"));
    assert_settles_with(*state, loop_path_replace(*state, "circle", "x", 1), -ELOOP);
}

static void replacing_follows_a_long_chain_of_links(void **state) {
    char name[16] = "0", next[16];
    for (int i = 1; i <= 30; i++) {
        (void)snprintf(next, sizeof next, "%d", i);
        assert_ok(symlink(name, next));
        memcpy(name, next, sizeof name);
    }
    assert_settles_with(*state, loop_path_replace(*state, name, "made", 4), 0);
    assert_holds("0", "made");
}

static void only_a_regular_file_is_replaced(void **state) {
    assert_ok(mkdir("d", 0700));
    assert_ok(mkfifo("fifo", 0600));
    assert_settles_with(*state, loop_path_replace(*state, "d", "x", 1), -EISDIR);
    assert_settles_with(*state, loop_path_replace(*state, "d/", "x", 1), -EISDIR);
    assert_settles_with(*state, loop_path_replace(*state, "fifo", "x", 1), -EINVAL);
    assert_settles_with(*state, loop_path_replace(*state, "", "x", 1), -ENOENT);
    assert_settles_with(*state, loop_path_replace(*state, "missing/f", "x", 1), -ENOENT);
}

static void replacing_refuses_a_cycle_of_links_and_steps_over_old_drafts(void **state) {
    assert_ok(symlink("b", "a"));
    assert_ok(symlink("a", "b"));
    assert_settles_with(*state, loop_path_replace(*state, "a", "new", 3), -ELOOP);

    char draft[48];
    for (int i = 0; i < 100; i++) {
        (void)snprintf(draft, sizeof draft, ".loop-%ld-%d.tmp", (long)getpid(), i);
        put_file(draft, "kept");
    }
    assert_settles_with(*state, loop_path_replace(*state, "f", "new", 3), 0);
    assert_holds("f", "new");
    assert_holds(draft, "kept");
}

static void a_path_that_is_missing_or_too_long_is_refused(void **state) {
    static char path[PATH_MAX + 1];
    memset(path, '/', PATH_MAX);
    put_file("f", "old");
    assert_settles_with(*state, loop_path_replace(*state, path, "x", 1), -ENAMETOOLONG);
    assert_settles_with(*state, loop_path_copy(*state, "f", path, 0), -ENAMETOOLONG);
    memset(path, 'a', NAME_MAX + 1);
    path[NAME_MAX + 1] = '\0';
    assert_settles_with(*state, loop_path_replace(*state, path, "x", 1), -ENAMETOOLONG);
    assert_settles_with(*state, loop_path_rename(*state, NULL, "f"), -EINVAL);
    assert_settles_with(*state, loop_path_rename(*state, "f", NULL), -EINVAL);
    assert_settles_with(*state, loop_path_lstat(*state, "f", NULL), -EINVAL);
    assert_holds("f", "old");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_whole_file_is_read_up_to_a_limit),
        SCRATCH_TEST(what_has_no_size_is_read_to_its_end_or_the_limit),
        SCRATCH_TEST(a_listing_is_sorted_and_typed),
        SCRATCH_TEST(a_long_listing_is_whole),
        SCRATCH_TEST(a_listing_of_awkward_names_is_in_strcmp_order),
        SCRATCH_TEST(replacing_keeps_permissions_and_spares_readers),
        SCRATCH_TEST(replacing_follows_links),
        SCRATCH_TEST(replacing_follows_a_long_chain_of_links),
        SCRATCH_TEST(only_a_regular_file_is_replaced),
        SCRATCH_TEST(replacing_refuses_a_cycle_of_links_and_steps_over_old_drafts),
        SCRATCH_TEST(a_path_that_is_missing_or_too_long_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
