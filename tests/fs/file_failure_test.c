/* Files when system calls fail or fall short. */
/* wrap: fsync pwrite pwrite64 pread pread64 renameat fchmod */
#include "support/scratch.h"

/* Written by the test before a job starts, and read by that job. */
static int calls_until_failure, failure;
static bool stingy;
static char steps[16];

static bool fails(char step) {
    if (strlen(steps) < sizeof steps - 1) steps[strlen(steps)] = step;
    if (calls_until_failure == 0 || --calls_until_failure > 0) return false;
    errno = failure;
    return true;
}

static void plan(int nth, int error) {
    memset(steps, 0, sizeof steps);
    calls_until_failure = nth;
    failure = error;
}

int __real_fsync(int fd);
int __real_fchmod(int fd, mode_t mode);
int __real_renameat(int from_directory, const char *from, int to_directory, const char *to);

int __wrap_fsync(int fd) {
    struct stat status;
    const bool is_directory = fstat(fd, &status) == 0 && S_ISDIR(status.st_mode);
    return fails(is_directory ? 'D' : 'S') ? -1 : __real_fsync(fd);
}

int __wrap_fchmod(int fd, mode_t mode) {
    return fails('M') ? -1 : __real_fchmod(fd, mode);
}

int __wrap_renameat(int from_directory, const char *from, int to_directory, const char *to) {
    return fails('R') ? -1 : __real_renameat(from_directory, from, to_directory, to);
}

ssize_t __wrap_pwrite(int fd, const void *data, size_t size, off_t offset) {
    if (fails('W') || lseek(fd, offset, SEEK_SET) < 0) return -1;
    return write(fd, data, stingy ? 1 : size);
}

ssize_t __wrap_pread(int fd, void *buffer, size_t size, off_t offset) {
    if (fails('r') || lseek(fd, offset, SEEK_SET) < 0) return -1;
    return read(fd, buffer, stingy ? 1 : size);
}

ssize_t __wrap_pwrite64(int fd, const void *data, size_t size, off_t offset) {
    return __wrap_pwrite(fd, data, size, offset);
}

ssize_t __wrap_pread64(int fd, void *buffer, size_t size, off_t offset) {
    return __wrap_pread(fd, buffer, size, offset);
}

static void replacing_syncs_the_file_before_the_rename_and_the_directory_after(void **state) {
    put_file("f", "old");
    plan(0, 0);
    assert_settles_with(*state, loop_path_replace(*state, "f", "new", 3), 0);
    assert_string_equal(steps, "WMSRD");
}

static void a_failed_replacement_leaves_one_whole_file(void **state) {
    for (int nth = 1; nth <= 5; nth++) {
        put_file("f", "old");
        plan(nth, ENOSPC);
        assert_settles_with(*state, loop_path_replace(*state, "f", "new", 3), -ENOSPC);
        assert_holds("f", nth < 5 ? "old" : "new");
        loop_path_entry *entries = NULL;
        assert_settles_with(*state, loop_path_list(*state, ".", &entries), 1);
        free(entries);
    }
    plan(5, EINVAL); /* a file system that cannot sync a directory */
    assert_settles_with(*state, loop_path_replace(*state, "f", "new", 3), 0);
}

static void short_and_interrupted_calls_are_carried_on(void **state) {
    const int fd = close_later(open("f", O_RDWR | O_CREAT, 0600));
    static char text[1 << 17]; /* too large to be read from the cache at once */
    stingy = true;
    plan(2, EINTR);
    assert_settles_with(*state, loop_file_write(*state, fd, "abcde", 5, 0), 5);
    plan(2, EINTR);
    assert_settles_with(*state, loop_file_read(*state, fd, text, sizeof text, 1), 4);
    assert_string_equal(text, "bcde");

    plan(3, EIO);
    assert_settles_with(*state, loop_file_write(*state, fd, "abcde", 5, 0), -EIO);
    plan(3, EIO);
    assert_settles_with(*state, loop_file_read(*state, fd, text, sizeof text, 0), -EIO);
    stingy = false;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(replacing_syncs_the_file_before_the_rename_and_the_directory_after),
        SCRATCH_TEST(a_failed_replacement_leaves_one_whole_file),
        SCRATCH_TEST(short_and_interrupted_calls_are_carried_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
