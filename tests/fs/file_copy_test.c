/* Copying a file. */
#include "support/scratch.h"

static int64_t count_entries(loop_t *loop) {
    loop_path_entry *entries = NULL;
    const int64_t count = result_of(loop, loop_path_list(loop, ".", &entries));
    free(entries);
    return count;
}

static void assert_has_bytes(loop_t *loop, const char *path, const char *expected, size_t size) {
    char *data = NULL;
    assert_settles_with(loop, loop_path_read(loop, path, &data, SIZE_MAX), size);
    assert_int_equal(memcmp(data, expected, size), 0);
    free(data);
}

static void a_copy_has_the_same_bytes(void **state) {
    const size_t sizes[] = {(size_t)scaled(20) << 20, 300001, 1, 0};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char *expected = put_pattern("from", sizes[i]);
        assert_settles_with(*state, loop_path_copy(*state, "from", "to", 0), sizes[i]);
        assert_has_bytes(*state, "to", expected, sizes[i]);
        free(expected);
    }
    assert_int_equal(count_entries(*state), 2);
}

static void a_new_copy_has_the_permissions_of_its_source_and_an_old_one_its_own(void **state) {
    put_file("from", "text");
    assert_ok(chmod("from", 04570));
    assert_settles_with(*state, loop_path_copy(*state, "from", "new", 0), 4);
    assert_int_equal(permissions_of("new"), 0550);
    assert_ok(chmod("new", 0600));
    assert_settles_with(*state, loop_path_copy(*state, "from", "new", 0), 4);
    assert_int_equal(permissions_of("new"), 0600);
}

static void a_copy_onto_itself_loses_nothing(void **state) {
    put_file("f", "text");
    assert_ok(symlink("f", "link"));
    assert_settles_with(*state, loop_path_copy(*state, "f", "link", 0), 4);
    assert_holds("f", "text");
}

static void an_exclusive_copy_replaces_nothing(void **state) {
    put_file("from", "first");
    assert_settles_with(*state, loop_path_copy(*state, "from", "to", LOOP_COPY_EXCLUSIVE), 5);
    put_file("from", "second");
    assert_settles_with(*state, loop_path_copy(*state, "from", "to", LOOP_COPY_EXCLUSIVE), -EEXIST);
    assert_holds("to", "first");
}

static void a_file_that_claims_to_be_empty_is_copied_whole(void **state) {
    if (access("/proc/version", R_OK) < 0) skip();
    char *expected = NULL;
    const int64_t size =
        result_of(*state, loop_path_read(*state, "/proc/version", &expected, 1000));
    assert_at_least(size, 1);
    assert_settles_with(*state, loop_path_copy(*state, "/proc/version", "to", 0), size);
    assert_has_bytes(*state, "to", expected, (size_t)size);
    free(expected);
}

static void a_refused_copy_leaves_nothing(void **state) {
    assert_ok(mkfifo("fifo", 0600));
    put_file("f", "text");
    assert_settles_with(*state, loop_path_copy(*state, "missing", "to", 0), -ENOENT);
    assert_settles_with(*state, loop_path_copy(*state, ".", "to", 0), -EISDIR);
    assert_settles_with(*state, loop_path_copy(*state, "fifo", "to", 0), -EINVAL);
    assert_settles_with(*state, loop_path_copy(*state, "f", "fifo", 0), -EINVAL);
    assert_settles_with(*state, loop_path_copy(*state, "f", "to", 2), -EINVAL);
    assert_int_equal(count_entries(*state), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_copy_has_the_same_bytes),
        SCRATCH_TEST(a_new_copy_has_the_permissions_of_its_source_and_an_old_one_its_own),
        SCRATCH_TEST(a_copy_onto_itself_loses_nothing),
        SCRATCH_TEST(an_exclusive_copy_replaces_nothing),
        SCRATCH_TEST(a_file_that_claims_to_be_empty_is_copied_whole),
        SCRATCH_TEST(a_refused_copy_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
