/* Files as futures. */
#include "scratch.h"

#include <limits.h>
#include <loop/pool.h>

static void a_file_is_written_and_read_at_offsets(void **state) {
    const int fd = (int)result_of(*state, loop_file_open(*state, "f", O_RDWR | O_CREAT, 0640));
    assert_at_least(fd, 3);
    assert_true(fcntl(fd, F_GETFD) & FD_CLOEXEC);
    assert_false(fcntl(fd, F_GETFL) & O_NONBLOCK);
    assert_gives(*state, loop_file_write(*state, fd, "world", 5, 6), 5);
    assert_gives(*state, loop_file_write(*state, fd, "hello ", 6, 0), 6);
    assert_gives(*state, loop_file_sync(*state, fd), 0);

    char text[16] = "";
    assert_gives(*state, loop_file_read(*state, fd, text, sizeof text, 4), 7);
    assert_string_equal(text, "o world");
    assert_gives(*state, loop_file_read(*state, fd, text, sizeof text, 11), 0);
    assert_gives(*state, loop_file_read(*state, fd, NULL, 0, 0), 0);

    assert_gives(*state, loop_file_truncate(*state, fd, 4), 0);
    assert_gives(*state, loop_file_close(*state, fd), 0);
    assert_false(is_open(fd));
    assert_holds("f", "hell");
}

static void offsets_go_beyond_32_bits(void **state) {
    const int fd = close_later(open("f", O_RDWR | O_CREAT, 0600));
    const int64_t far = INT64_C(5) << 30;
    assert_gives(*state, loop_file_write(*state, fd, "x", 1, far), 1);
    loop_file_info info;
    assert_gives(*state, loop_file_stat(*state, fd, &info), 0);
    assert_int_equal(info.size, far + 1);
}

static void opening_keeps_the_flags_that_were_asked_for(void **state) {
    put_file("f", "a");
    const int fd =
        close_later((int)result_of(*state, loop_file_open(*state, "f", O_WRONLY | O_APPEND, 0)));
    assert_int_equal(write(fd, "b", 1), 1);
    assert_holds("f", "ab");
    assert_gives(*state, loop_file_open(*state, "f", O_WRONLY | O_CREAT | O_EXCL, 0600), -EEXIST);
}

static void stat_describes_a_file(void **state) {
    put_file("f", "abc");
    assert_ok(symlink("f", "link"));
    const struct timespec times[2] = {{5, 0}, {1000000000, 5000}};
    assert_ok(utimensat(AT_FDCWD, "f", times, 0));
    struct stat status;
    assert_ok(stat("f", &status));

    loop_file_info info;
    assert_gives(*state, loop_path_stat(*state, "link", &info), 0);
    assert_int_equal(info.type, LOOP_FILE_REGULAR);
    assert_int_equal(info.permissions, 0644);
    assert_int_equal(info.size, 3);
    assert_int_equal(info.modified_ns, 1000000000 * LOOP_SEC + 5000);
    assert_int_equal(info.inode, status.st_ino);
    assert_int_equal(info.device, status.st_dev);
    assert_int_equal(info.links, 1);
    assert_int_equal(info.user, status.st_uid);
    assert_int_equal(info.group, status.st_gid);

    assert_gives(*state, loop_path_stat(*state, "/dev/null", &info), 0);
    assert_int_equal(info.type, LOOP_FILE_OTHER);
    assert_gives(*state, loop_path_stat(*state, "missing", &info), -ENOENT);
}

static void names_are_made_moved_and_removed(void **state) {
    put_file("f", "text");
    assert_gives(*state, loop_path_mkdir(*state, "d", 0700), 0);
    assert_gives(*state, loop_path_mkdir(*state, "d", 0700), -EEXIST);
    char to[] = "d/g";
    const loop_future moving = loop_path_rename(*state, "f", to);
    to[2] = 'x'; /* the path has been copied */
    assert_gives(*state, moving, 0);
    assert_holds("d/g", "text");
    assert_gives(*state, loop_path_unlink(*state, "d/g"), 0);
    assert_gives(*state, loop_path_unlink(*state, "d/g"), -ENOENT);

    loop_file_info info;
    assert_gives(*state, loop_path_stat(*state, "d", &info), 0);
    assert_int_equal(info.type, LOOP_FILE_DIRECTORY);
    assert_int_equal(info.permissions, 0700);
}

static void misuse_is_an_error(void **state) {
    static char long_path[PATH_MAX + 1];
    memset(long_path, 'x', PATH_MAX);
    char byte = 0;
    const int fd = close_later(open("/dev/null", O_RDONLY));
    assert_gives(*state, loop_path_unlink(*state, long_path), -ENAMETOOLONG);
    assert_gives(*state, loop_path_rename(*state, "f", long_path), -ENAMETOOLONG);
    assert_gives(*state, loop_path_rename(*state, "f", NULL), -EINVAL);
    assert_gives(*state, loop_path_stat(*state, "f", NULL), -EINVAL);
    assert_gives(*state, loop_path_read(*state, "f", NULL, 1), -EINVAL);
    assert_gives(*state, loop_path_list(*state, ".", NULL), -EINVAL);
    assert_gives(*state, loop_path_replace(*state, "f", NULL, 1), -EINVAL);
    assert_gives(*state, loop_file_stat(*state, fd, NULL), -EINVAL);
    assert_gives(*state, loop_file_read(*state, fd, NULL, 1, 0), -EINVAL);
    assert_gives(*state, loop_file_read(*state, fd, &byte, 1, -1), -EINVAL);
    assert_gives(*state, loop_file_read(*state, fd, &byte, 1, INT64_MAX), -EINVAL);
    assert_gives(*state, loop_file_truncate(*state, fd, -1), -EINVAL);
    assert_gives(*state, loop_file_write(*state, fd, &byte, 1, 0), -EBADF);
    assert_gives(*state, loop_file_sync(*state, -1), -EBADF);
    assert_gives(*state, loop_file_read(*state, -ENOENT, &byte, 1, 0), -ENOENT);
    assert_gives(*state, loop_file_close(*state, -EACCES), -EACCES);
    assert_int_equal(loop_path_unlink(NULL, "f").id, -EINVAL);
}

static void nothing_waits_for_a_fifo(void **state) {
    assert_ok(mkfifo("fifo", 0600));
    assert_gives(*state, loop_file_open(*state, "fifo", O_WRONLY, 0), -ENXIO);
    close_later((int)result_of(*state, loop_file_open(*state, "fifo", O_RDONLY, 0)));
    close_later(open("fifo", O_WRONLY));
    char *data = NULL;
    assert_gives(*state, loop_path_read(*state, "fifo", &data, 100), -EAGAIN);
}

static void a_descriptor_that_nobody_receives_is_closed(void **state) {
    assert_gives(*state, loop_path_mkdir(*state, "d", 0700), 0);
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
    assert_gives(*state, interrupted(*state, loop_file_close(*state, fds[0])), 0);
    assert_ok(loop_detach(*state, loop_file_close(*state, fds[1])));
    assert_ok(loop_then(*state, pending(*state), close_in_turn, as_arg(fds[2])));
    free_test_loop(state);
    for (size_t i = 0; i < COUNT_OF(fds); i++) assert_false(is_open(fds[i]));
}

/* ---- Whole files ---- */

static void a_whole_file_is_read_up_to_a_limit(void **state) {
    const size_t sizes[] = {0, 1, 4095, 4096, 100000, (size_t)scaled(20) << 20};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        char *expected = put_pattern("f", sizes[i]);
        char *data = NULL;
        assert_gives(*state, loop_path_read(*state, "f", &data, i % 2 ? SIZE_MAX : sizes[i]),
                     sizes[i]);
        assert_int_equal(memcmp(data, expected, sizes[i]), 0);
        assert_int_equal(data[sizes[i]], '\0');
        free(data);
        if (sizes[i] > 0) {
            assert_gives(*state, loop_path_read(*state, "f", &data, sizes[i] - 1), -EFBIG);
            assert_null(data);
        }
        free(expected);
    }
}

static void what_has_no_size_is_read_to_its_end_or_the_limit(void **state) {
    char *data = NULL;
    assert_gives(*state, loop_path_read(*state, "/dev/zero", &data, 100000), -EFBIG);
    assert_gives(*state, loop_path_read(*state, ".", &data, 100), -EISDIR);
    assert_gives(*state, loop_path_read(*state, "missing", &data, 100), -ENOENT);
    if (access("/proc/self/status", R_OK) < 0) return;
    assert_at_least(result_of(*state, loop_path_read(*state, "/proc/self/status", &data, SIZE_MAX)),
                    100);
    assert_memory_equal(data, "Name:", 5);
    free(data);
}

static void a_listing_is_sorted_and_typed(void **state) {
    loop_path_entry *entries = NULL;
    assert_gives(*state, loop_path_list(*state, ".", &entries), 0);
    free(entries);
    put_file("b\n'file", "");
    assert_ok(mkdir(".a", 0700));
    assert_ok(symlink(".a", "c"));
    assert_ok(mkfifo("d", 0600));

    assert_gives(*state, loop_path_list(*state, ".", &entries), 4);
    const loop_path_entry expected[] = {{".a", LOOP_FILE_DIRECTORY, 0},
                                        {"b\n'file", LOOP_FILE_REGULAR, 0},
                                        {"c", LOOP_FILE_LINK, 0},
                                        {"d", LOOP_FILE_OTHER, 0}};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_string_equal(entries[i].name, expected[i].name);
        assert_int_equal(entries[i].type, expected[i].type);
    }
    free(entries);
    assert_gives(*state, loop_path_list(*state, "d", &entries), -ENOTDIR);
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
    assert_gives(*state, loop_path_list(*state, ".", &entries), count);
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
    assert_gives(*state, loop_path_list(*state, ".", &entries), 0);
    free(entries);
}

static unsigned permissions_of(const char *path) {
    struct stat status;
    assert_ok(stat(path, &status));
    return status.st_mode & 07777U;
}

static void replacing_keeps_permissions_and_spares_readers(void **state) {
    assert_gives(*state, loop_path_replace(*state, "f", "old", 3), 0);
    assert_int_equal(permissions_of("f"), 0644);
    assert_ok(chmod("f", 0661));
    assert_ok(link("f", "reader"));
    if (geteuid() == 0) assert_ok(chown("f", 12, 34));

    assert_gives(*state, loop_path_replace(*state, "f", "new!", 4), 0);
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
    assert_gives(*state, loop_path_replace(*state, "outer", "made", 4), 0);
    assert_holds("target", "made");

    char absolute[128];
    (void)snprintf(absolute, sizeof absolute, "%s/outer", scratch);
    assert_gives(*state, loop_path_replace(*state, absolute, NULL, 0), 0);
    assert_holds("target", "");
    assert_ok(symlink("circle", "circle"));
    assert_gives(*state, loop_path_replace(*state, "circle", "x", 1), -ELOOP);
}

static void only_a_regular_file_is_replaced(void **state) {
    assert_ok(mkdir("d", 0700));
    assert_ok(mkfifo("fifo", 0600));
    assert_gives(*state, loop_path_replace(*state, "d", "x", 1), -EISDIR);
    assert_gives(*state, loop_path_replace(*state, "d/", "x", 1), -EISDIR);
    assert_gives(*state, loop_path_replace(*state, "fifo", "x", 1), -EINVAL);
    assert_gives(*state, loop_path_replace(*state, "", "x", 1), -ENOENT);
    assert_gives(*state, loop_path_replace(*state, "missing/f", "x", 1), -ENOENT);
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

static void replacing_refuses_a_cycle_of_links_and_steps_over_old_drafts(void **state) {
    assert_ok(symlink("b", "a"));
    assert_ok(symlink("a", "b"));
    assert_gives(*state, loop_path_replace(*state, "a", "new", 3), -ELOOP);

    char draft[48];
    for (int i = 0; i < 100; i++) {
        (void)snprintf(draft, sizeof draft, ".loop-%ld-%d.tmp", (long)getpid(), i);
        put_file(draft, "kept");
    }
    assert_gives(*state, loop_path_replace(*state, "f", "new", 3), 0);
    assert_holds("f", "new");
    assert_holds(draft, "kept");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_file_is_written_and_read_at_offsets),
        SCRATCH_TEST(offsets_go_beyond_32_bits),
        SCRATCH_TEST(opening_keeps_the_flags_that_were_asked_for),
        SCRATCH_TEST(stat_describes_a_file),
        SCRATCH_TEST(names_are_made_moved_and_removed),
        SCRATCH_TEST(misuse_is_an_error),
        SCRATCH_TEST(nothing_waits_for_a_fifo),
        SCRATCH_TEST(a_descriptor_that_nobody_receives_is_closed),
        SCRATCH_TEST(files_are_not_held_up_by_jobs),
        SCRATCH_TEST(closing_happens_whatever_else_does),
        SCRATCH_TEST(a_whole_file_is_read_up_to_a_limit),
        SCRATCH_TEST(what_has_no_size_is_read_to_its_end_or_the_limit),
        SCRATCH_TEST(a_listing_is_sorted_and_typed),
        SCRATCH_TEST(a_long_listing_is_whole),
        SCRATCH_TEST(a_listing_of_awkward_names_is_in_strcmp_order),
        SCRATCH_TEST(replacing_keeps_permissions_and_spares_readers),
        SCRATCH_TEST(replacing_follows_links),
        SCRATCH_TEST(only_a_regular_file_is_replaced),
        SCRATCH_TEST(running_out_of_memory_leaks_nothing),
        SCRATCH_TEST(replacing_refuses_a_cycle_of_links_and_steps_over_old_drafts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
