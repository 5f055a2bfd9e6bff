/* Files as futures. */
#include "support/scratch.h"

#include <limits.h>
#include <loop/pool.h>

static void a_file_is_written_and_read_at_offsets(void **state) {
    const int fd = (int)result_of(*state, loop_file_open(*state, "f", O_RDWR | O_CREAT, 0640));
    assert_at_least(fd, 3);
    assert_true(fcntl(fd, F_GETFD) & FD_CLOEXEC);
    assert_false(fcntl(fd, F_GETFL) & O_NONBLOCK);
    assert_settles_with(*state, loop_file_write(*state, fd, "world", 5, 6), 5);
    assert_settles_with(*state, loop_file_write(*state, fd, "hello ", 6, 0), 6);
    assert_settles_with(*state, loop_file_sync(*state, fd), 0);

    char text[16] = "";
    assert_settles_with(*state, loop_file_read(*state, fd, text, sizeof text, 4), 7);
    assert_string_equal(text, "o world");
    assert_settles_with(*state, loop_file_read(*state, fd, text, sizeof text, 11), 0);
    assert_settles_with(*state, loop_file_read(*state, fd, NULL, 0, 0), 0);

    assert_settles_with(*state, loop_file_truncate(*state, fd, 4), 0);
    assert_settles_with(*state, loop_file_close(*state, fd), 0);
    assert_false(is_open(fd));
    assert_holds("f", "hell");
}

static void offsets_go_beyond_32_bits(void **state) {
    const int fd = close_later(open("f", O_RDWR | O_CREAT, 0600));
    const int64_t far = INT64_C(5) << 30;
    assert_settles_with(*state, loop_file_write(*state, fd, "x", 1, far), 1);
    loop_file_info info;
    assert_settles_with(*state, loop_file_stat(*state, fd, &info), 0);
    assert_int_equal(info.size, far + 1);
    char byte = 0;
    assert_settles_with(*state, loop_file_write(*state, fd, "y", 1, (uint32_t)far), 1);
    assert_settles_with(*state, loop_file_read(*state, fd, &byte, 1, far), 1);
    assert_int_equal(byte, 'x');
}

static void opening_keeps_the_flags_that_were_asked_for(void **state) {
    put_file("f", "a");
    const int fd =
        close_later((int)result_of(*state, loop_file_open(*state, "f", O_WRONLY | O_APPEND, 0)));
    assert_int_equal(write(fd, "b", 1), 1);
    assert_holds("f", "ab");
    assert_settles_with(*state, loop_file_open(*state, "f", O_WRONLY | O_CREAT | O_EXCL, 0600),
                        -EEXIST);
}

static void stat_describes_a_file(void **state) {
    put_file("f", "abc");
    assert_ok(symlink("f", "link"));
    const struct timespec times[2] = {{5, 0}, {1000000000, 5000}};
    assert_ok(utimensat(AT_FDCWD, "f", times, 0));
    struct stat status;
    assert_ok(stat("f", &status));

    loop_file_info info;
    assert_settles_with(*state, loop_path_stat(*state, "link", &info), 0);
    assert_int_equal(info.type, LOOP_FILE_REGULAR);
    assert_int_equal(info.permissions, 0644);
    assert_int_equal(info.size, 3);
    assert_int_equal(info.modified_ns, 1000000000 * LOOP_SEC + 5000);
    assert_int_equal(info.inode, status.st_ino);
    assert_int_equal(info.device, status.st_dev);
    assert_int_equal(info.links, 1);
    assert_int_equal(info.user, status.st_uid);
    assert_int_equal(info.group, status.st_gid);

    assert_settles_with(*state, loop_path_stat(*state, "/dev/null", &info), 0);
    assert_int_equal(info.type, LOOP_FILE_OTHER);
    assert_settles_with(*state, loop_path_stat(*state, "missing", &info), -ENOENT);
}

static void names_are_made_moved_and_removed(void **state) {
    put_file("f", "text");
    assert_settles_with(*state, loop_path_mkdir(*state, "d", 0700), 0);
    assert_settles_with(*state, loop_path_mkdir(*state, "d", 0700), -EEXIST);
    char to[] = "d/g";
    const loop_future moving = loop_path_rename(*state, "f", to);
    to[2] = 'x'; /* the path has been copied */
    assert_settles_with(*state, moving, 0);
    assert_holds("d/g", "text");
    assert_settles_with(*state, loop_path_unlink(*state, "d/g"), 0);
    assert_settles_with(*state, loop_path_unlink(*state, "d/g"), -ENOENT);

    loop_file_info info;
    assert_settles_with(*state, loop_path_stat(*state, "d", &info), 0);
    assert_int_equal(info.type, LOOP_FILE_DIRECTORY);
    assert_int_equal(info.permissions, 0700);
}

static void misuse_is_an_error(void **state) {
    static char long_path[PATH_MAX + 1];
    memset(long_path, 'x', PATH_MAX);
    char byte = 0;
    const int fd = close_later(open("/dev/null", O_RDONLY));
    assert_settles_with(*state, loop_path_unlink(*state, long_path), -ENAMETOOLONG);
    assert_settles_with(*state, loop_path_rename(*state, "f", long_path), -ENAMETOOLONG);
    assert_settles_with(*state, loop_path_rename(*state, "f", NULL), -EINVAL);
    assert_settles_with(*state, loop_path_stat(*state, "f", NULL), -EINVAL);
    assert_settles_with(*state, loop_path_read(*state, "f", NULL, 1), -EINVAL);
    assert_settles_with(*state, loop_path_list(*state, ".", NULL), -EINVAL);
    assert_settles_with(*state, loop_path_replace(*state, "f", NULL, 1), -EINVAL);
    assert_settles_with(*state, loop_file_stat(*state, fd, NULL), -EINVAL);
    assert_settles_with(*state, loop_file_read(*state, fd, NULL, 1, 0), -EINVAL);
    assert_settles_with(*state, loop_file_read(*state, fd, &byte, 1, -2), -EINVAL);
    assert_settles_with(*state, loop_file_read(*state, fd, &byte, 1, INT64_MAX), -EINVAL);
    assert_settles_with(*state, loop_file_truncate(*state, fd, -1), -EINVAL);
    assert_settles_with(*state, loop_file_write(*state, fd, &byte, 1, 0), -EBADF);
    assert_settles_with(*state, loop_file_sync(*state, -EPERM), -EPERM);
    assert_settles_with(*state, loop_file_read(*state, -ENOENT, &byte, 1, 0), -ENOENT);
    assert_settles_with(*state, loop_file_close(*state, -EACCES), -EACCES);
    assert_int_equal(loop_path_unlink(NULL, "f").id, -EINVAL);
}

static void opening_does_not_wait_for_a_fifo(void **state) {
    assert_ok(mkfifo("fifo", 0600));
    assert_settles_with(*state, loop_file_open(*state, "fifo", O_WRONLY, 0), -ENXIO);
    close_later((int)result_of(*state, loop_file_open(*state, "fifo", O_RDONLY, 0)));
}

static void a_descriptor_that_nobody_receives_is_closed(void **state) {
    assert_settles_with(*state, loop_path_mkdir(*state, "d", 0700), 0);
    const int before = count_open_descriptors();
    assert_ok(loop_detach(*state, loop_file_open(*state, "d", O_RDONLY, 0)));
    run_to_end(*state);
    assert_int_equal(count_open_descriptors(), before);
}

static int64_t wait_for_byte(void *fd) {
    await_readable((int)(intptr_t)fd);
    return 0;
}

static void files_are_not_held_up_by_jobs(void **state) {
    const struct pair gate = open_pipe();
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 1));
    assert_ok(loop_detach(*state, loop_job(*state, wait_for_byte, as_arg(gate.reader))));
    assert_int_equal(result_of(*state, loop_path_mkdir(*state, "d", 0700)), 0);
    put_byte(gate.writer);
}

static void close_in_turn(loop_t *loop, int64_t result, void *fd) {
    assert_ok(loop_detach(loop, loop_file_close(loop, (int)(intptr_t)fd)));
}

static void closing_happens_whatever_else_does(void **state) {
    int fds[3];
    for (size_t i = 0; i < COUNT_OF(fds); i++) fds[i] = open("/dev/null", O_RDONLY);
    assert_settles_with(*state, interrupted(*state, loop_file_close(*state, fds[0])), 0);
    assert_ok(loop_detach(*state, loop_file_close(*state, fds[1])));
    assert_ok(loop_then(*state, pending(*state), close_in_turn, as_arg(fds[2])));
    free_test_loop(state);
    for (size_t i = 0; i < COUNT_OF(fds); i++) assert_false(is_open(fds[i]));
}

static int64_t use_files(loop_t *loop, void *arg) {
    char *data = NULL;
    loop_path_entry *entries = NULL;
    int64_t result = result_of(loop, loop_path_read(loop, "f", &data, 100));
    if (result >= 0) result = result_of(loop, loop_path_list(loop, ".", &entries));
    if (result >= 0) result = result_of(loop, loop_file_open(loop, "f", O_RDONLY, 0));
    if (result >= 0) result = result_of(loop, loop_file_close(loop, (int)result));
    free(data);
    free(entries);
    return result;
}

static void running_out_of_memory_leaks_nothing(void **state) {
    put_file("f", "text");
    sweep_allocation_failures((loop_options){0}, use_files, NULL);
}

static void the_current_offset_is_used_and_advanced(void **state) {
    const int fd = close_later(open("f", O_RDWR | O_CREAT, 0600));
    assert_settles_with(*state, loop_file_write(*state, fd, "abc", 3, LOOP_FILE_CURRENT), 3);
    assert_settles_with(*state, loop_file_write(*state, fd, "def", 3, LOOP_FILE_CURRENT), 3);
    assert_settles_with(*state, loop_file_sync_data(*state, fd), 0);
    assert_int_equal(lseek(fd, -5, SEEK_CUR), 1);

    static char text[1 << 17]; /* all of it is too large to be read from the cache at once */
    assert_settles_with(*state, loop_file_read(*state, fd, text, 2, LOOP_FILE_CURRENT), 2);
    assert_settles_with(
        *state, loop_file_read(*state, fd, text + 2, sizeof text - 2, LOOP_FILE_CURRENT), 3);
    assert_settles_with(*state, loop_file_read(*state, fd, text, 2, LOOP_FILE_CURRENT), 0);
    assert_string_equal(text, "bcdef");
}

static void a_pipe_has_no_current_offset(void **state) {
    const struct pair pipe = open_pipe();
    char byte = 0;
    put_byte(pipe.writer);
    assert_settles_with(*state, loop_file_read(*state, pipe.reader, &byte, 1, LOOP_FILE_CURRENT),
                        -ESPIPE);
    assert_settles_with(*state, loop_file_write(*state, pipe.writer, "x", 1, LOOP_FILE_CURRENT),
                        -ESPIPE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_file_is_written_and_read_at_offsets),
        SCRATCH_TEST(offsets_go_beyond_32_bits),
        SCRATCH_TEST(opening_keeps_the_flags_that_were_asked_for),
        SCRATCH_TEST(stat_describes_a_file),
        SCRATCH_TEST(names_are_made_moved_and_removed),
        SCRATCH_TEST(misuse_is_an_error),
        SCRATCH_TEST(opening_does_not_wait_for_a_fifo),
        SCRATCH_TEST(a_descriptor_that_nobody_receives_is_closed),
        SCRATCH_TEST(files_are_not_held_up_by_jobs),
        SCRATCH_TEST(closing_happens_whatever_else_does),
        SCRATCH_TEST(running_out_of_memory_leaks_nothing),
        SCRATCH_TEST(the_current_offset_is_used_and_advanced),
        SCRATCH_TEST(a_pipe_has_no_current_offset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
