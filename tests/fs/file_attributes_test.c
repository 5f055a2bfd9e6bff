/* Links, permissions, owners, times and temporary files. */
#include "support/scratch.h"

static loop_file_info info_of(loop_t *loop, const char *path) {
    loop_file_info info = {0};
    assert_settles_with(loop, loop_path_lstat(loop, path, &info), 0);
    return info;
}

static void links_are_made_read_and_resolved(void **state) {
    assert_ok(mkdir("d", 0700));
    put_file("d/f", "text");
    assert_settles_with(*state, loop_path_symlink(*state, "d/../d/f", "soft"), 0);
    assert_settles_with(*state, loop_path_link(*state, "d/f", "hard"), 0);
    assert_settles_with(*state, loop_path_link(*state, "soft", "hard"), -EEXIST);
    assert_int_equal(info_of(*state, "soft").type, LOOP_FILE_LINK);
    assert_int_equal(info_of(*state, "hard").links, 2);

    char *text = NULL;
    assert_settles_with(*state, loop_path_readlink(*state, "soft", &text), 8);
    assert_string_equal(text, "d/../d/f");
    free(text);
    assert_settles_with(*state, loop_path_readlink(*state, "hard", &text), -EINVAL);
    assert_null(text);

    char *expected = realpath("d/f", NULL);
    assert_settles_with(*state, loop_path_realpath(*state, "soft", &text), strlen(expected));
    assert_string_equal(text, expected);
    free(text);
    free(expected);
    assert_settles_with(*state, loop_path_realpath(*state, "missing", &text), -ENOENT);
    assert_settles_with(*state, loop_path_realpath(*state, "soft", NULL), -EINVAL);
}

static void only_an_empty_directory_is_removed(void **state) {
    assert_ok(mkdir("d", 0700));
    put_file("d/f", "");
    assert_settles_with(*state, loop_path_rmdir(*state, "d"), -ENOTEMPTY);
    assert_ok(unlink("d/f"));
    assert_settles_with(*state, loop_path_rmdir(*state, "d"), 0);
    assert_int_equal(access("d", F_OK), -1);
}

static void permissions_and_owners_are_changed(void **state) {
    const int fd = close_later(creat("f", 0600));
    assert_settles_with(*state, loop_path_chmod(*state, "f", 0641), 0);
    assert_int_equal(permissions_of("f"), 0641);
    assert_settles_with(*state, loop_file_chmod(*state, fd, 0604), 0);
    assert_int_equal(permissions_of("f"), 0604);
    if (geteuid() != 0) skip();

    assert_settles_with(*state, loop_path_chown(*state, "f", 12, 34), 0);
    assert_settles_with(*state, loop_file_chown(*state, fd, UINT32_MAX, 56), 0);
    assert_int_equal(info_of(*state, "f").user, 12);
    assert_int_equal(info_of(*state, "f").group, 56);
}

static void times_are_set_kept_or_made_current(void **state) {
    const int fd = close_later(creat("f", 0600));
    const int64_t created = info_of(*state, "f").changed_ns;
    assert_at_least(created, 1000000000 * LOOP_SEC);
    assert_settles_with(*state, loop_path_utime(*state, "f", -1500 * LOOP_MS, 7 * LOOP_MS), 0);
    assert_int_equal(info_of(*state, "f").accessed_ns, -1500 * LOOP_MS);
    assert_int_equal(info_of(*state, "f").modified_ns, 7 * LOOP_MS);
    assert_at_least(info_of(*state, "f").changed_ns, created);

    assert_settles_with(*state, loop_file_utime(*state, fd, LOOP_TIME_NOW, LOOP_TIME_KEEP), 0);
    assert_at_least(info_of(*state, "f").accessed_ns, created);
    assert_int_equal(info_of(*state, "f").modified_ns, 7 * LOOP_MS);
}

static void a_file_dated_after_2038_can_be_used(void **state) {
    const int64_t in_2100 = INT64_C(4102444800) * LOOP_SEC;
    char *text = NULL;
    put_file("f", "old");
    assert_settles_with(*state, loop_path_utime(*state, "f", in_2100, in_2100), 0);
    assert_int_equal(info_of(*state, "f").modified_ns, in_2100);
    assert_settles_with(*state, loop_path_read(*state, "f", &text, 10), 3);
    free(text);
    assert_settles_with(*state, loop_path_replace(*state, "f", "new", 3), 0);
}

static void temporary_files_and_directories_are_private(void **state) {
    char *directory = NULL, *file = NULL;
    assert_settles_with(*state, loop_path_mkdtemp(*state, "d.XXXXXX", &directory), 0);
    assert_int_equal(permissions_of(directory), 0700);
    assert_string_not_equal(directory, "d.XXXXXX");

    const int fd = close_later((int)result_of(*state, loop_path_mkstemp(*state, "XXXXXX", &file)));
    assert_true(fcntl(fd, F_GETFD) & FD_CLOEXEC);
    assert_int_equal(write(fd, "text", 4), 4);
    assert_holds(file, "text");
    assert_int_equal(permissions_of(file), 0600);
    free(file);
    free(directory);

    assert_settles_with(*state, loop_path_mkstemp(*state, "XXXXXX.txt", &file), -EINVAL);
    assert_settles_with(*state, loop_path_mkdtemp(*state, "XXX", &file), -EINVAL);
    assert_settles_with(*state, loop_path_mkstemp(*state, "missing/XXXXXX", &file), -ENOENT);
    assert_settles_with(*state, loop_path_mkdtemp(*state, "missing/XXXXXX", &file), -ENOENT);
    assert_null(file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(links_are_made_read_and_resolved),
        SCRATCH_TEST(only_an_empty_directory_is_removed),
        SCRATCH_TEST(permissions_and_owners_are_changed),
        SCRATCH_TEST(times_are_set_kept_or_made_current),
        SCRATCH_TEST(a_file_dated_after_2038_can_be_used),
        SCRATCH_TEST(temporary_files_and_directories_are_private),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
