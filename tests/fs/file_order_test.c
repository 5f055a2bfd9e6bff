/* Calls on one descriptor or path take effect in call order, even when the first is slow. */
/* wrap: pwrite pwrite64 */
#include "support/jobs.h"
#include "support/processes.h"
#include "support/scratch.h"

#include <loop/stream.h>

static struct gate gate;

/* A write of this text waits at the gate. */
static const char slow[] = "slow";

#if defined __GLIBC__ && defined _FILE_OFFSET_BITS
#define __wrap_pwrite __wrap_pwrite64
#define __real_pwrite __real_pwrite64
#endif

ssize_t __real_pwrite(int fd, const void *data, size_t size, off_t offset);

ssize_t __wrap_pwrite(int fd, const void *data, size_t size, off_t offset) {
    if (data == slow) pass_gate(&gate);
    return __real_pwrite(fd, data, size, offset);
}

static void close_gate(void) {
    gate.entered = gate.left = 0;
    gate.open = false;
}

/* Returns the descriptor of "f", whose first four bytes are being written. */
static int start_slow_write(loop_t *loop) {
    close_gate();
    put_file("f", "old bytes");
    const int fd = open("f", O_RDWR);
    assert_ok(loop_detach(loop, loop_file_write(loop, fd, slow, 4, 0)));
    wait_until(&gate.entered, 1);
    return fd;
}

/* Gives other calls the chance to run, if they wrongly can. */
static void use_the_pool(loop_t *loop) {
    loop_file_info info;
    for (int i = 0; i < 20; i++)
        assert_int_equal(result_of(loop, loop_path_stat(loop, ".", &info)), 0);
}

static void later_calls_wait_for_a_write(void **state) {
    const int fd = start_slow_write(*state);
    char text[5] = "";
    assert_ok(loop_then(*state, loop_file_read(*state, fd, text, 4, 0), note_then, "read"));
    assert_ok(loop_then(*state, loop_file_write(*state, fd, "a", 1, 2), note_then, "write"));
    assert_ok(loop_then(*state, loop_file_sync(*state, fd), note_then, "sync"));
    assert_ok(loop_then(*state, loop_file_truncate(*state, fd, 5), note_then, "truncate"));
    assert_ok(loop_then(*state, loop_file_close(*state, fd), note_then, "close"));
    use_the_pool(*state);
    assert_order("");
    gate.open = true;
    run_to_end(*state);
    assert_order("read write sync truncate close");
    assert_string_equal(text, "slow");
    assert_holds("f", "slawb");
}

static void calls_on_other_bytes_do_not_wait_but_a_sync_does(void **state) {
    const int fd = close_later(start_slow_write(*state));
    char text[6] = "";
    assert_int_equal(result_of(*state, loop_file_write(*state, fd, "B", 1, 4)), 1);
    assert_int_equal(result_of(*state, loop_file_read(*state, fd, text, 5, 4)), 5);
    assert_string_equal(text, "Bytes");
    assert_ok(loop_then(*state, loop_file_sync_data(*state, fd), note_then, "sync"));
    use_the_pool(*state);
    assert_order("");
    gate.open = true;
    run_to_end(*state);
    assert_order("sync");
}

static void appends_and_reads_at_the_current_offset_keep_their_order(void **state) {
    enum { CALLS = 500 };
    static uint32_t numbers[CALLS], got[CALLS];
    const int writer = close_later(open("f", O_WRONLY | O_CREAT | O_APPEND, 0600));
    for (uint32_t i = 0; i < CALLS; i++) {
        numbers[i] = i;
        assert_ok(loop_detach(*state,
                              loop_file_write(*state, writer, &numbers[i], 4, LOOP_FILE_CURRENT)));
    }
    run_to_end(*state);

    const int reader = close_later(open("f", O_RDONLY));
    assert_ok(
        loop_detach(*state, loop_file_chmod(*state, reader, 0600))); /* sends them to the pool */
    for (int i = 0; i < CALLS; i++) {
        assert_ok(
            loop_detach(*state, loop_file_read(*state, reader, &got[i], 4, LOOP_FILE_CURRENT)));
    }
    run_to_end(*state);
    assert_memory_equal(got, numbers, sizeof got);
}

static void the_last_replacement_stays_however_the_path_is_spelled(void **state) {
    char *between = NULL;
    close_gate();
    assert_ok(loop_detach(*state, loop_path_replace(*state, "state", slow, 4)));
    assert_ok(loop_detach(*state, loop_path_read(*state, "state", &between, 100)));
    assert_ok(loop_detach(*state, loop_path_unlink(*state, "state")));
    assert_ok(loop_detach(*state, loop_path_replace(*state, "./state", "newer", 5)));
    assert_int_equal(result_of(*state, loop_path_replace(*state, "other", "x", 1)), 0);
    gate.open = true;
    run_to_end(*state);
    assert_string_equal(between, "slow");
    assert_holds("state", "newer");
    free(between);
}

static void a_waiting_call_is_withdrawn_but_a_close_is_not(void **state) {
    const int fd = start_slow_write(*state);
    const loop_future write = loop_file_write(*state, fd, "x", 1, 0);
    const loop_future closing = interrupted(*state, loop_file_close(*state, fd));
    assert_int_equal(result_of(*state, interrupted(*state, write)), -ECANCELED);
    assert_true(is_open(fd));
    gate.open = true;
    assert_settles_with(*state, closing, 0);
    assert_false(is_open(fd));
    assert_holds("f", "slowbytes");
}

static void close_and_open_gate(loop_t *loop, int64_t result, void *arg) {
    const int fd = (int)(intptr_t)arg;
    assert_int_equal(loop_file_close(loop, fd).id, -ECANCELED);
    assert_true(is_open(fd));
    gate.open = true;
}

static void a_close_during_loop_free_waits_too(void **state) {
    const int fd = start_slow_write(*state);
    assert_ok(loop_then(*state, pending(*state), close_and_open_gate, as_arg(fd)));
    free_test_loop(state);
    assert_false(is_open(fd));
    assert_holds("f", "slowbytes");
}

static struct outcome waiting_write;
static int inherited_fd;

static void write_in_child(void *loop) {
    assert_settles_with(loop, loop_file_write(loop, inherited_fd, "B", 1, 4), 1);
    assert_outcome(waiting_write, -ECANCELED);
    assert_holds("f", "old Bytes");
    assert_ok(loop_free(loop));
}

static void a_forked_child_neither_makes_nor_waits_for_its_parents_calls(void **state) {
    need_threads_after_fork();
    inherited_fd = close_later(start_slow_write(*state));
    observe(*state, loop_file_write(*state, inherited_fd, "F", 1, 0), &waiting_write);
    use_the_pool(*state); /* a thread that is still starting may hold a sanitizer's lock */
    const int status = run_in_child(write_in_child, *state);
    gate.open = true;
    assert_int_equal(status, 0);
    run_to_end(*state);
    assert_holds("f", "FlowBytes");
}

static void a_send_comes_between_a_write_and_a_close(void **state) {
    loop_id ends[2];
    char text[10] = "";
    assert_ok(loop_socket_pair(*state, ends));
    const int fd = start_slow_write(*state);
    assert_int_equal(
        result_of(*state, interrupted(*state, loop_file_send(*state, fd, ends[0], 0, 9))),
        -ECANCELED);
    assert_ok(loop_then(*state, loop_file_send(*state, fd, ends[0], 0, 9), note_then, "send"));
    assert_ok(loop_then(*state, loop_file_close(*state, fd), note_then, "close"));
    use_the_pool(*state);
    gate.open = true;
    assert_settles_with(*state, loop_read_exact(*state, ends[1], text, 9), 9);
    assert_string_equal(text, "slowbytes");
    assert_order("send close");
}

static void a_slow_peer_holds_up_a_close_but_not_a_write(void **state) {
    loop_id ends[2];
    assert_ok(loop_socket_pair(*state, ends));
    const int fd = open("f", O_RDWR | O_CREAT, 0600);
    assert_ok(ftruncate(fd, 1 << 30));
    const loop_future sending = loop_file_send(*state, fd, ends[0], 0, INT64_MAX);
    assert_int_equal(result_of(*state, loop_file_write(*state, fd, "x", 1, 0)), 1);
    const loop_future closing = loop_file_close(*state, fd);
    use_the_pool(*state);
    assert_true(is_open(fd));
    assert_int_equal(result_of(*state, interrupted(*state, sending)), -ECANCELED);
    assert_int_equal(result_of(*state, closing), 0);
}

static void a_read_waits_for_a_write_that_extends_the_file_over_it(void **state) {
    close_gate();
    const int fd = close_later(open("f", O_RDWR | O_CREAT, 0600));
    char bytes[8];
    assert_ok(loop_detach(*state, loop_file_write(*state, fd, slow, 4, 100)));
    const loop_future read = loop_file_read(*state, fd, bytes, sizeof bytes, 0);
    use_the_pool(*state);
    gate.open = true;
    assert_settles_with(*state, read, sizeof bytes);
}

static void a_send_waits_for_a_write_that_extends_the_file_over_it(void **state) {
    loop_id ends[2];
    assert_ok(loop_socket_pair(*state, ends));
    close_gate();
    const int fd = close_later(open("f", O_RDWR | O_CREAT, 0600));
    assert_ok(loop_detach(*state, loop_file_write(*state, fd, slow, 4, 100)));
    const loop_future sending = loop_file_send(*state, fd, ends[0], 0, 8);
    use_the_pool(*state);
    gate.open = true;
    assert_settles_with(*state, sending, 8);
}

/* Only some systems append at any offset, so plain calls on a second file show what to expect. */
static void writes_that_may_append_keep_their_order_at_any_offset(void **state) {
    char expected[16] = "", text[16] = "";
    put_file("plain", "old");
    const int plain = close_later(open("plain", O_RDWR | O_APPEND));
    assert_int_equal(pwrite(plain, "slow", 4, 0), 4);
    assert_int_equal(pwrite(plain, "fast", 4, 4), 4);
    assert_ok(pread(plain, expected, sizeof expected - 1, 4));

    close_gate();
    put_file("f", "old");
    const int fd = close_later(open("f", O_RDWR | O_APPEND));
    assert_ok(loop_detach(*state, loop_file_write(*state, fd, slow, 4, 0)));
    assert_ok(loop_detach(*state, loop_file_write(*state, fd, "fast", 4, 4)));
    assert_ok(loop_detach(*state, loop_file_read(*state, fd, text, sizeof text - 1, 4)));
    use_the_pool(*state);
    gate.open = true;
    run_to_end(*state);
    assert_string_equal(text, expected);
}

/* ---- Calls on paths ---- */

static void start_slow_replacement(loop_t *loop, const char *path) {
    close_gate();
    put_file(path, "old");
    assert_ok(loop_detach(loop, loop_path_replace(loop, path, slow, 4)));
    wait_until(&gate.entered, 1);
}

static void finish_all(loop_t *loop) {
    use_the_pool(loop);
    gate.open = true;
    run_to_end(loop);
}

static void a_copy_a_link_and_a_rename_wait_for_their_source(void **state) {
    start_slow_replacement(*state, "f");
    assert_ok(loop_detach(*state, loop_path_copy(*state, "f", "copied", 0)));
    assert_ok(loop_detach(*state, loop_path_link(*state, "f", "linked")));
    assert_ok(loop_detach(*state, loop_path_rename(*state, "f", "renamed")));
    finish_all(*state);
    assert_holds("copied", "slow");
    assert_holds("linked", "slow");
    assert_holds("renamed", "slow");
    assert_int_equal(access("f", F_OK), -1);
}

static void a_backup_is_made_before_its_source_is_replaced(void **state) {
    put_file("f", "first");
    start_slow_replacement(*state, "backup");
    assert_ok(loop_detach(*state, loop_path_copy(*state, "f", "backup", 0)));
    assert_ok(loop_detach(*state, loop_path_unlink(*state, "f")));
    assert_ok(loop_detach(*state, loop_path_replace(*state, "f", "second", 6)));
    finish_all(*state);
    assert_holds("backup", "first");
    assert_holds("f", "second");
}

static void a_log_is_rotated_before_it_is_made_again(void **state) {
    put_file("log", "lines");
    start_slow_replacement(*state, "log.1");
    assert_ok(loop_detach(*state, loop_path_rename(*state, "log.1", "log.2")));
    assert_ok(loop_detach(*state, loop_path_rename(*state, "log", "log.1")));
    assert_ok(
        loop_detach(*state, loop_file_open(*state, "log", O_WRONLY | O_TRUNC | O_CREAT, 0600)));
    finish_all(*state);
    assert_holds("log.2", "slow");
    assert_holds("log.1", "lines");
    assert_holds("log", "");
}

static void attributes_are_set_on_the_file_that_an_earlier_call_makes(void **state) {
    start_slow_replacement(*state, "f");
    assert_ok(loop_then(*state, loop_path_chown(*state, "f", UINT32_MAX, UINT32_MAX), note_then,
                        "chown"));
    assert_ok(loop_detach(*state, loop_path_chmod(*state, "f", 0600)));
    assert_ok(loop_detach(*state, loop_path_utime(*state, "f", 0, 0)));
    use_the_pool(*state);
    note("gate");
    finish_all(*state);
    assert_order("gate chown");
    loop_file_info info;
    assert_settles_with(*state, loop_path_stat(*state, "f", &info), 0);
    assert_int_equal(info.permissions, 0600);
    assert_int_equal(info.modified_ns, 0);
}

static void a_directory_is_ordered_even_with_a_slash_at_its_end(void **state) {
    start_slow_replacement(*state, "f");
    assert_ok(loop_detach(*state, loop_path_unlink(*state, "f")));
    const loop_future made = loop_path_mkdir(*state, "f/", 0700);
    const loop_future removed = loop_path_rmdir(*state, "./f//");
    finish_all(*state);
    assert_settles_with(*state, made, 0);
    assert_settles_with(*state, removed, 0);
}

static void a_withdrawn_call_releases_both_of_its_paths(void **state) {
    put_file("other", "kept");
    start_slow_replacement(*state, "f");
    const loop_future from_free = loop_path_rename(*state, "other", "f");
    const loop_future to_free = loop_path_rename(*state, "f", "new");
    use_the_pool(*state);
    assert_ok(loop_interrupt(*state, from_free));
    assert_ok(loop_interrupt(*state, to_free));
    const int64_t copied = result_of(*state, loop_path_copy(*state, "other", "new", 0));
    finish_all(*state);
    assert_int_equal(copied, 4);
    assert_settles_with(*state, from_free, -ECANCELED);
    assert_settles_with(*state, to_free, -ECANCELED);
    assert_holds("f", "slow");
    assert_holds("new", "kept");
}

static void copy_in_child(void *loop) {
    assert_settles_with(loop, loop_path_copy(loop, "f", "new", 0), 3);
    assert_outcome(waiting_write, -ECANCELED);
    assert_ok(loop_free(loop));
}

static void a_forked_child_drops_a_call_that_has_one_path_and_waits_for_the_other(void **state) {
    need_threads_after_fork();
    start_slow_replacement(*state, "f");
    observe(*state, loop_path_rename(*state, "f", "new"), &waiting_write);
    use_the_pool(*state);
    const int status = run_in_child(copy_in_child, *state);
    finish_all(*state);
    assert_int_equal(status, 0);
    assert_holds("new", "slow");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(later_calls_wait_for_a_write),
        SCRATCH_TEST(calls_on_other_bytes_do_not_wait_but_a_sync_does),
        SCRATCH_TEST(appends_and_reads_at_the_current_offset_keep_their_order),
        SCRATCH_TEST(the_last_replacement_stays_however_the_path_is_spelled),
        SCRATCH_TEST(a_waiting_call_is_withdrawn_but_a_close_is_not),
        SCRATCH_TEST(a_close_during_loop_free_waits_too),
        SCRATCH_TEST(a_forked_child_neither_makes_nor_waits_for_its_parents_calls),
        SCRATCH_TEST(a_send_comes_between_a_write_and_a_close),
        SCRATCH_TEST(a_slow_peer_holds_up_a_close_but_not_a_write),
        SCRATCH_TEST(a_read_waits_for_a_write_that_extends_the_file_over_it),
        SCRATCH_TEST(a_send_waits_for_a_write_that_extends_the_file_over_it),
        SCRATCH_TEST(writes_that_may_append_keep_their_order_at_any_offset),
        SCRATCH_TEST(a_copy_a_link_and_a_rename_wait_for_their_source),
        SCRATCH_TEST(a_backup_is_made_before_its_source_is_replaced),
        SCRATCH_TEST(a_log_is_rotated_before_it_is_made_again),
        SCRATCH_TEST(attributes_are_set_on_the_file_that_an_earlier_call_makes),
        SCRATCH_TEST(a_directory_is_ordered_even_with_a_slash_at_its_end),
        SCRATCH_TEST(a_withdrawn_call_releases_both_of_its_paths),
        SCRATCH_TEST(a_forked_child_drops_a_call_that_has_one_path_and_waits_for_the_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
