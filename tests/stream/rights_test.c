/* Passing descriptors over a Unix socket. */
#include "support/streams.h"

static void open_ends(loop_t *loop, loop_id ends[2]) {
    assert_ok(loop_socket_pair(loop, ends));
    assert_ok(loop_expect_fds(loop, ends[0]));
}

/* Sends a byte with a file that is known by its offset. */
static int send_marked(loop_t *loop, loop_id stream, int mark) {
    const int file = open_file();
    assert_ok(lseek(file, mark, SEEK_SET));
    const int result = loop_write_fd(loop, stream, "f", 1, file);
    close_now(file);
    return result;
}

static void expect_marked(loop_t *loop, loop_id stream, int mark) {
    const int fd = (int)assert_at_least(loop_take_fd(loop, stream), 3);
    assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
    assert_int_equal(lseek(fd, 0, SEEK_CUR), mark);
    assert_ok(close(fd));
}

static void descriptors_arrive_in_order_with_their_bytes(void **state) {
    loop_t *loop = *state;
    loop_id ends[2];
    open_ends(loop, ends);
    assert_int_equal(loop_take_fd(loop, ends[0]), -EAGAIN);
    const size_t gaps[] = {0, 0, 5, MB, 0, 10 * KB};
    for (size_t i = 0; i < COUNT_OF(gaps); i++) {
        assert_ok(loop_write(loop, ends[1], pattern(0), gaps[i]));
        assert_ok(send_marked(loop, ends[1], (int)i));
    }
    assert_ok(loop_close(loop, ends[1]));
    for (size_t i = 0; i < COUNT_OF(gaps); i++) {
        static char data[MB + 1];
        assert_result(loop, loop_read_exact(loop, ends[0], data, gaps[i] + 1), gaps[i] + 1);
        assert_pattern(data, gaps[i], 0);
        expect_marked(loop, ends[0], (int)i);
    }
    assert_int_equal(next_read(loop, ends[0]), 0);
    assert_int_equal(loop_take_fd(loop, ends[0]), -EAGAIN);
}

static void a_descriptor_with_a_large_write_is_sent_once(void **state) {
    loop_t *loop = *state;
    loop_id ends[2];
    open_ends(loop, ends);
    assert_ok(loop_write_fd(loop, ends[1], pattern(0), MB, open_file()));
    assert_ok(loop_shutdown(loop, ends[1]));
    struct sink sink = {0};
    assert_ok(loop_read_start(loop, ends[0], sink_data, &sink));
    run_to_end(loop);
    assert_sunk(sink, MB);
    assert_int_equal(loop_stream_disown(loop, ends[0]), -EBUSY);
    expect_marked(loop, ends[0], 0);
    assert_int_equal(loop_take_fd(loop, ends[0]), -EAGAIN);
}

static void descriptors_that_are_not_expected_are_discarded(void **state) {
    loop_id ends[2];
    assert_ok(loop_socket_pair(*state, ends));
    assert_ok(send_marked(*state, ends[1], 0));
    expect_read(*state, ends[0], "f");
    assert_int_equal(loop_take_fd(*state, ends[0]), -EAGAIN);
}

static void a_descriptor_is_found_behind_other_control_data(void **state) {
#ifdef SO_PASSCRED
    loop_id ends[2];
    open_ends(*state, ends);
    const int fd = loop_stream_fd(*state, ends[0]);
    assert_ok(setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)));
    assert_ok(send_marked(*state, ends[1], 7));
    expect_read(*state, ends[0], "f");
    expect_marked(*state, ends[0], 7);
#else
    skip();
#endif
}

static void only_a_unix_socket_passes_descriptors(void **state) {
    for (enum medium medium = 0; medium < MEDIA; medium++) {
        const loop_id stream = outbound(*state, medium).stream;
        const int expected = medium == UNIX ? 0 : -ENOTSUP;
        assert_int_equal(send_marked(*state, stream, 0), expected);
        assert_int_equal(loop_expect_fds(*state, stream), expected);
        assert_int_equal(loop_take_fd(*state, stream), expected ? expected : -EAGAIN);
    }
}

static void a_refused_descriptor_changes_nothing(void **state) {
    loop_t *loop = *state;
    loop_id ends[2];
    open_ends(loop, ends);
    assert_int_equal(loop_write_fd(loop, ends[1], "x", 0, STDERR_FILENO), -EINVAL);
    assert_int_equal(loop_write_fd(loop, ends[1], NULL, 1, STDERR_FILENO), -EINVAL);
    assert_int_equal(loop_write_fd(loop, ends[1], "x", SIZE_MAX, STDERR_FILENO), -EINVAL);
    assert_int_equal(loop_write_fd(loop, ends[1], "x", 1, -1), -EBADF);
    assert_ok(loop_shutdown(loop, ends[1]));
    assert_int_equal(send_marked(loop, ends[1], 0), -EPIPE);
    assert_int_equal(next_read(loop, ends[0]), 0);
}

static void at_most_256_descriptors_are_unsent(void **state) {
    loop_t *loop = *state;
    const struct link link = outbound(loop, UNIX);
    congest(loop, link.stream);
    for (int i = 0; i < 256; i++) assert_ok(loop_write_fd(loop, link.stream, "f", 1, link.peer));
    assert_int_equal(send_marked(loop, link.stream, 0), -ETOOMANYREFS);
    assert_ok(loop_write(loop, link.stream, "x", 1));
}

static void at_most_256_descriptors_wait_to_be_taken(void **state) {
    loop_t *loop = *state;
    loop_id ends[2];
    open_ends(loop, ends);
    const int file = open_file();
    for (int i = 0; i <= 256; i++) {
        assert_ok(loop_write_fd(loop, ends[1], "f", 1, file));
        assert_int_equal(next_read(loop, ends[0]), i < 256 ? 1 : -ETOOMANYREFS);
    }
    expect_marked(loop, ends[0], 0);
}

static void receive_without_a_spare_descriptor(void *loop) {
    loop_id ends[2];
    open_ends(loop, ends);
    assert_ok(send_marked(loop, ends[1], 0));
    assert_ok(loop_run_once(loop, 0));
    congest(loop, ends[1]);
    exhaust_descriptors(0);
    assert_int_equal(loop_write_fd(loop, ends[1], "x", 1, STDERR_FILENO), -EMFILE);
    assert_int_equal(next_read(loop, ends[0]), -EMFILE);
}

static void bytes_are_not_given_without_their_descriptor(void **state) {
    need_real_descriptor_limit();
    assert_passes_in_child(receive_without_a_spare_descriptor, *state);
}

static void send_without_a_spare_descriptor(void *loop) {
    loop_id ends[2];
    open_ends(loop, ends);
    assert_int_equal(loop_write_fd(loop, ends[1], "x", 1, 1 << 20), -EBADF);
    exhaust_descriptors(0);
    assert_ok(loop_write_fd(loop, ends[1], "x", 1, STDERR_FILENO));
    assert_int_equal(loop_unsent(loop, ends[1]), 0);
}

static void a_descriptor_with_nothing_before_it_needs_no_duplicate(void **state) {
    need_real_descriptor_limit();
    assert_passes_in_child(send_without_a_spare_descriptor, *state);
}

static void a_descriptor_that_finds_no_memory_leaves_no_hole(void **state) {
    for (size_t nth = 1; nth <= 2; nth++) {
        const loop_id stream = outbound(*state, UNIX).stream;
        congest(*state, stream);
        fail_allocation(nth, FAIL_ONCE);
        assert_int_equal(send_marked(*state, stream, 0), -ENOMEM);
        assert_int_equal(loop_write(*state, stream, "x", 1), -ENOMEM);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(descriptors_arrive_in_order_with_their_bytes),
        ASYNC_TEST(a_descriptor_with_a_large_write_is_sent_once),
        ASYNC_TEST(descriptors_that_are_not_expected_are_discarded),
        ASYNC_TEST(a_descriptor_is_found_behind_other_control_data),
        ASYNC_TEST(only_a_unix_socket_passes_descriptors),
        ASYNC_TEST(a_refused_descriptor_changes_nothing),
        LOSSY_TEST(at_most_256_descriptors_are_unsent),
        ASYNC_TEST(at_most_256_descriptors_wait_to_be_taken),
        ASYNC_TEST(bytes_are_not_given_without_their_descriptor),
        ASYNC_TEST(a_descriptor_with_nothing_before_it_needs_no_duplicate),
        LOSSY_TEST(a_descriptor_that_finds_no_memory_leaves_no_hole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
