/* Making streams from every kind of descriptor, and what every call says to a bad id. */
#include "support/streams.h"

#include <netinet/in.h>
#include <signal.h>

/* Both ends are on one loop, so a call that blocked would never return. */
static void carry(loop_t *loop, enum medium medium, bool borrowed, bool blocking) {
    const size_t size = medium >= TO_SLAVE ? 100 * KB : MB;
    const struct pair pair = open_medium(medium);
    const int fds[2] = {pair.reader, pair.writer};
    int flags[2];
    loop_id ends[2];
    for (int i = 0; i < 2; i++) {
        set_blocking(fds[i], blocking);
        flags[i] = fcntl(fds[i], F_GETFL);
        ends[i] = assert_ok(borrowed ? loop_stream_borrow(loop, fds[i])
                                     : loop_stream_adopt(loop, dup(fds[i])));
    }
    struct sink sink = {0};
    assert_ok(loop_read_start(loop, ends[0], sink_data, &sink));
    assert_ok(loop_write(loop, ends[1], pattern(0), size));
    while (sink.size < size) assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_int_equal(sink.status, 1);

    for (int i = 0; i < 2; i++) assert_int_equal(fcntl(fds[i], F_GETFL), flags[i]);
    for (int i = 0; i < 2; i++) assert_ok(loop_close(loop, ends[i]));
    run_to_end(loop);
    for (int i = 0; i < 2; i++) assert_int_equal(fcntl(fds[i], F_GETFL), flags[i]);
    close_test_descriptors();
}

static void every_medium_carries_data_without_blocking_or_changing_flags(void **state) {
    for (enum medium medium = 0; medium < MEDIA; medium++)
        for (int way = 0; way < 4; way++) carry(*state, medium, way & 1, way & 2);
}

static void a_sibling_that_clears_the_nonblocking_flag_cannot_block_the_loop(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium < MEDIA; medium++) {
        const struct pair pair = open_medium(medium);
        const loop_id reader = loop_stream_borrow(loop, pair.reader);
        const loop_id writer = loop_stream_borrow(loop, pair.writer);
        if (medium == TCP) set_buffer_size(pair.writer, SO_SNDBUF, 64 * KB);
        set_blocking(pair.reader, true);
        set_blocking(pair.writer, true);

        /* A read that fills its buffer is followed by one that does not wait for an event. */
        static char buffer[4 * KB];
        assert_ok(loop_write(loop, writer, pattern(0), sizeof buffer));
        assert_result(loop, loop_read_exact(loop, reader, buffer, sizeof buffer), sizeof buffer);
        assert_result(loop, interrupted(loop, loop_read(loop, reader, buffer, 1)), -ECANCELED);
        congest(loop, writer);
        assert_ok(loop_cancel(loop, writer));
    }
}

static void every_medium_ends_cleanly_when_its_writer_closes(void **state) {
    for (enum medium medium = 0; medium < MEDIA; medium++) {
        if (medium > FIFO) skip_under_gvisor();
        const struct link link = inbound(*state, medium);
        put_text(link.peer, "last");
        expect_read(*state, link.stream, "last");
        close_now(link.peer);
        assert_int_equal(next_read(*state, link.stream), 0);
    }
}

static void a_terminal_that_never_waits_for_a_byte_has_not_ended(void **state) {
    skip_under_gvisor();
    loop_t *loop = *state;
    const struct pair pair = open_terminal(false);
    struct termios mode;
    assert_ok(tcgetattr(pair.reader, &mode));
    mode.c_cc[VMIN] = 0;
    assert_ok(tcsetattr(pair.reader, TCSANOW, &mode));
    const loop_id stream = loop_stream_borrow(loop, pair.reader);
    put_text(pair.writer, "a");
    expect_read(loop, stream, "a");
    put_text(pair.writer, "b");
    await_readable(pair.reader);
    run_ready(loop);
    assert_ok(tcflush(pair.reader, TCIFLUSH));
    char byte = 0;
    assert_result(loop, interrupted(loop, loop_read(loop, stream, &byte, 1)), -ECANCELED);
}

static void a_fifo_whose_writer_has_already_gone_ends(void **state) {
    const struct pair fifo = open_fifo();
    put_text(fifo.writer, "left");
    close_now(fifo.writer);
    const loop_id stream = loop_stream_borrow(*state, fifo.reader);
    expect_read(*state, stream, "left");
    assert_int_equal(next_read(*state, stream), 0);
}

static void a_file_is_written_and_read_from_its_shared_offset(void **state) {
    loop_t *loop = *state;
    const int file = open_file();
    put_text(file, "head");
    const loop_id writer = loop_stream_borrow(loop, file);
    assert_ok(loop_write(loop, writer, pattern(0), 10));
    assert_ok(loop_write(loop, writer, pattern(10), MB));
    assert_ok(loop_write(loop, writer, pattern(10 + MB), 10));
    assert_result(loop, loop_close_wait(loop, writer), 0);

    assert_ok(lseek(file, 4, SEEK_SET));
    struct sink sink = {0};
    assert_ok(loop_read_start(loop, adopt(loop, file), sink_data, &sink));
    run_to_end(loop);
    assert_sunk(sink, MB + 20);
}

static void the_null_device_is_empty_and_takes_anything(void **state) {
    const loop_id null = loop_stream_adopt(*state, open("/dev/null", O_RDWR));
    assert_int_equal(next_read(*state, null), 0);
    assert_ok(loop_write(*state, null, pattern(0), MB));
    assert_int_equal(loop_unsent(*state, null), 0);
}

static void an_endless_device_does_not_starve_timers(void **state) {
    loop_t *loop = *state;
    const loop_id zero = loop_stream_adopt(loop, open("/dev/zero", O_RDONLY));
    const loop_id null = loop_stream_adopt(loop, open("/dev/null", O_WRONLY));
    assert_result(loop, loop_timeout(loop, loop_pump(loop, zero, null), LOOP_MS), -ETIMEDOUT);
}

static void a_descriptor_that_is_refused_stays_open(void **state) {
    const int listener = close_later(socket(AF_INET, SOCK_STREAM, 0));
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    assert_ok(bind(listener, (const struct sockaddr *)&address, sizeof address));
    assert_ok(listen(listener, 1));
    const int cases[][2] = {{close_later(socket(AF_INET, SOCK_DGRAM, 0)), -EPROTOTYPE},
#ifndef __APPLE__
                            {listener, -EPROTOTYPE},
#endif
                            {close_later(open("/", O_RDONLY)), -EISDIR},
                            {-1, -EBADF},
                            {1 << 30, -EBADF}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(loop_stream_adopt(*state, cases[i][0]), cases[i][1]);
        assert_int_equal(loop_stream_borrow(*state, cases[i][0]), cases[i][1]);
        assert_int_equal(is_open(cases[i][0]), cases[i][1] != -EBADF);
    }
}

static void assert_private(loop_t *loop, loop_id stream) {
    const int fd = (int)assert_at_least(loop_stream_fd(loop, stream), 3);
    assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
}

static void an_adopted_descriptor_does_not_leak_into_other_programs(void **state) {
    for (enum medium medium = 0; medium < MEDIA; medium++) {
        assert_private(*state, inbound(*state, medium).stream);
        assert_private(*state, outbound(*state, medium).stream);
    }
}

static void make_streams_without_standard_descriptors(void *loop) {
    const struct pair pipe = open_pipe();
    const struct pair terminal = open_terminal(false);
    assert_ok(close(STDIN_FILENO));
    loop_id ends[7] = {loop_stream_borrow(loop, pipe.reader), loop_stream_borrow(loop, pipe.writer),
                       loop_stream_borrow(loop, terminal.reader)};
    assert_ok(loop_pipe(loop, ends + 3));
    assert_ok(loop_socket_pair(loop, ends + 5));
    for (size_t i = 0; i < COUNT_OF(ends); i++) assert_private(loop, ends[i]);
    assert_false(is_open(STDIN_FILENO));
}

static void new_descriptors_are_close_on_exec_and_above_2(void **state) {
    assert_passes_in_child(make_streams_without_standard_descriptors, *state);
}

static void adopting_a_master_spares_the_name_that_the_program_holds(void **state) {
    const int first = open_terminal(true).reader;
    const int second = open_terminal(true).reader;
    const char *name = ptsname(first);
    char copy[64];
    assert_ok(snprintf(copy, sizeof copy, "%s", name));
    adopt(*state, second);
    assert_string_equal(name, copy);
}

static void make_streams_with_few_descriptors(void *loop) {
    const struct pair pipe = open_pipe();
    loop_id ends[2] = {7, 7};
    assert_ok(loop_run_once(loop, 0)); /* so that the child has its own backend */
    exhaust_descriptors(1);
    assert_int_equal(loop_pipe(loop, ends), -EMFILE);
    assert_int_equal(loop_socket_pair(loop, ends), -EMFILE);
    assert_true(ends[0] == 7 && ends[1] == 7);
    assert_ok(loop_stream_borrow(loop, pipe.reader));
    assert_int_equal(loop_stream_borrow(loop, pipe.writer), -EMFILE);

    set_blocking(pipe.writer, true);
    congest(loop, assert_ok(loop_stream_adopt(loop, pipe.writer)));
}

static void only_adopting_works_without_a_spare_descriptor(void **state) {
    need_real_descriptor_limit();
    assert_passes_in_child(make_streams_with_few_descriptors, *state);
}

static void each_end_of_a_pipe_goes_one_way(void **state) {
    need_one_way_pipes();
    loop_t *loop = *state;
    loop_id ends[4] = {inbound(loop, PIPE).stream, outbound(loop, PIPE).stream};
    assert_ok(loop_pipe(loop, ends + 2));
    for (int i = 0; i < 4; i += 2) {
        assert_int_equal(loop_write(loop, ends[i], "x", 1), -EBADF);
        assert_int_equal(loop_shutdown(loop, ends[i]), -EBADF);
        assert_int_equal(next_read(loop, ends[i + 1]), -EBADF);
        assert_int_equal(loop_read_start(loop, ends[i + 1], never_data, NULL), -EBADF);
    }
    assert_ok(loop_write(loop, ends[3], "fine", 4));
    expect_read(loop, ends[2], "fine");
}

static void ending_a_borrowed_stream_leaves_the_connection(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium < MEDIA; medium++) {
        const struct pair pair = open_medium(medium);
        const loop_id closed = loop_stream_borrow(loop, pair.writer);
        assert_ok(loop_write(loop, closed, "a", 1));
        assert_result(loop, loop_close_wait(loop, closed), 0);
        assert_ok(loop_cancel(loop, loop_stream_borrow(loop, pair.writer)));
        put_text(pair.writer, "b");
        expect_text(pair.reader, "ab");
        close_now(pair.writer);
        if (medium <= FIFO) assert_int_equal(ending_of(pair.reader), 0);
    }
}

static int64_t write_and_fail_to_disown(loop_t *loop, void *arg) {
    const loop_id stream = *(const loop_id *)arg;
    assert_ok(loop_write(loop, stream, "c", 1));
    assert_int_equal(loop_stream_disown(loop, stream), -EBUSY);
    return loop_await(loop, loop_flush(loop, stream));
}

static void disowning_returns_the_descriptor_once_nothing_would_be_lost(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, TCP);
    const int fd = loop_stream_fd(loop, link.stream);
    assert_ok(loop_read_start(loop, link.stream, never_data, NULL));
    assert_int_equal(loop_stream_disown(loop, link.stream), -EBUSY);
    assert_ok(loop_read_stop(loop, link.stream));
    put_text(link.peer, "ab");
    expect_read(loop, link.stream, "a");
    assert_int_equal(loop_stream_disown(loop, link.stream), -EBUSY);
    expect_read(loop, link.stream, "b");
    assert_ok(loop_stream_batch_writes(loop, link.stream, true));
    assert_result(loop, loop_spawn(loop, write_and_fail_to_disown, (void *)&link.stream), 0);

    assert_int_equal(loop_stream_disown(loop, link.stream), close_later(fd));
    assert_true(has_ended(loop, link.stream));
    put_text(link.peer, "in");
    put_text(fd, "d");
    run_to_end(loop);
    expect_text(link.peer, "cd");
    expect_text(fd, "in");
}

static void write_to_closed_peers(void *loop) {
    assert_true(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    for (enum medium medium = 0; medium <= FIFO; medium++) {
        for (size_t size = 1; size <= MB; size *= KB) {
            const struct link link = outbound(loop, medium);
            close_now(link.peer);
            const struct iovec pieces[] = {{"a", 1}, {(void *)pattern(0), size}};
            int result = 0;
            while ((result = loop_writev(loop, link.stream, pieces, 2)) == 0) {
                result_of(loop,
                          loop_flush(loop, link.stream)); /* the close may take time to show */
            }
            if (medium != TCP || result != -ECONNRESET) assert_int_equal(result, -EPIPE);
            assert_result(loop, loop_flush(loop, link.stream), result);
            assert_ok(loop_close(loop, link.stream));
        }
    }
    run_to_end(loop);
    assert_int_equal(reports.count, 0);
    sigset_t blocked;
    assert_ok(sigprocmask(SIG_BLOCK, NULL, &blocked));
    assert_false(sigismember(&blocked, SIGPIPE));
    assert_true(signal(SIGPIPE, SIG_DFL) == SIG_DFL);
}

static void a_closed_peer_is_an_error_and_no_signal(void **state) {
    assert_passes_in_child(write_to_closed_peers, *state);
}

static void assert_every_call_gives(loop_t *loop, loop_t *given, loop_id id, int error) {
    const loop_id good = inbound(loop, UNIX).stream;
    char buffer[8];
    const int64_t results[] = {
        loop_stream_fd(given, id),
        loop_stream_disown(given, id),
        loop_stream_set_limits(given, id, &(loop_stream_limits){0}),
        loop_stream_set_limit(given, id, LOOP_LIMIT_HIGH_MARK, 1),
        loop_stream_get_limit(given, id, LOOP_LIMIT_HIGH_MARK),
        loop_stream_throttle_input(given, id, true),
        loop_stream_batch_writes(given, id, true),
        loop_read(given, id, buffer, sizeof buffer).id,
        loop_read_exact(given, id, buffer, sizeof buffer).id,
        loop_read_until(given, id, ",", buffer, sizeof buffer).id,
        loop_read_line(given, id, buffer, sizeof buffer).id,
        loop_read_start(given, id, never_data, NULL),
        loop_read_pause(given, id),
        loop_read_resume(given, id),
        loop_read_stop(given, id),
        loop_write(given, id, "x", 1),
        loop_writev(given, id, NULL, 0),
        loop_printf(given, id, "x"),
        loop_unsent(given, id),
        loop_flush(given, id).id,
        loop_drain(given, id).id,
        loop_pump(given, id, good).id,
        loop_pump(given, good, id).id,
        loop_shutdown(given, id),
        loop_close(given, id),
        loop_write_fd(given, id, "x", 1, STDERR_FILENO),
        loop_expect_fds(given, id),
        loop_take_fd(given, id),
    };
    for (size_t i = 0; i < COUNT_OF(results); i++)
        if (results[i] != error) fail_msg("call %zu gave %d", i, (int)results[i]);
    if (id < 0 || error != -EBADF) assert_int_equal(loop_close_wait(given, id).id, error);
}

static void every_call_refuses_a_bad_id(void **state) {
    loop_t *loop = *state;
    assert_every_call_gives(loop, loop, -ECONNREFUSED, -ECONNREFUSED);
    assert_every_call_gives(loop, loop, -EBADF, -EBADF);
    assert_every_call_gives(loop, loop, 0, -LOOP_EBADID);
    assert_every_call_gives(loop, loop, INT64_MIN, -LOOP_EBADID);
    assert_every_call_gives(loop, loop, loop_after(loop, LOOP_SEC, never_called, NULL),
                            -LOOP_EKIND);

    const loop_id stream = outbound(loop, UNIX).stream;
    assert_every_call_gives(loop, NULL, stream, -EINVAL);
    assert_ok(loop_close(loop, stream));
    assert_every_call_gives(loop, loop, stream, -EBADF);
    assert_ok(loop_cancel(loop, stream));
    assert_every_call_gives(loop, loop, stream, -LOOP_EBADID);
}

static void making_a_stream_needs_a_loop_and_a_place(void **state) {
    loop_id ends[2];
    assert_int_equal(loop_stream_adopt(NULL, STDERR_FILENO), -EINVAL);
    assert_int_equal(loop_stream_borrow(NULL, STDERR_FILENO), -EINVAL);
    assert_int_equal(loop_pipe(NULL, ends), -EINVAL);
    assert_int_equal(loop_socket_pair(*state, NULL), -EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(every_medium_carries_data_without_blocking_or_changing_flags),
        ASYNC_TEST(a_sibling_that_clears_the_nonblocking_flag_cannot_block_the_loop),
        ASYNC_TEST(every_medium_ends_cleanly_when_its_writer_closes),
        ASYNC_TEST(a_terminal_that_never_waits_for_a_byte_has_not_ended),
        ASYNC_TEST(a_fifo_whose_writer_has_already_gone_ends),
        ASYNC_TEST(a_file_is_written_and_read_from_its_shared_offset),
        ASYNC_TEST(the_null_device_is_empty_and_takes_anything),
        REAL_TIME_TEST(an_endless_device_does_not_starve_timers),
        ASYNC_TEST(a_descriptor_that_is_refused_stays_open),
        ASYNC_TEST(an_adopted_descriptor_does_not_leak_into_other_programs),
        ASYNC_TEST(new_descriptors_are_close_on_exec_and_above_2),
        ASYNC_TEST(adopting_a_master_spares_the_name_that_the_program_holds),
        ASYNC_TEST(only_adopting_works_without_a_spare_descriptor),
        ASYNC_TEST(each_end_of_a_pipe_goes_one_way),
        ASYNC_TEST(ending_a_borrowed_stream_leaves_the_connection),
        ASYNC_TEST(disowning_returns_the_descriptor_once_nothing_would_be_lost),
        ASYNC_TEST(a_closed_peer_is_an_error_and_no_signal),
        ASYNC_TEST(every_call_refuses_a_bad_id),
        ASYNC_TEST(making_a_stream_needs_a_loop_and_a_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
