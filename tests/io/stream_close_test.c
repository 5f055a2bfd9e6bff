/* Closing and cancelling a stream. */
#include "streams.h"

#include <signal.h>
#include <sys/resource.h>

static void a_close_delivers_megabytes_past_unread_input(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium <= FIFO; medium++) {
        const struct link link = outbound(loop, medium);
        if (medium <= UNIX) put_text(link.peer, "never read");
        assert_ok(loop_write(loop, link.stream, pattern(0), 4 * MB));
        struct sink sink;
        start_sink(loop, link.peer, &sink);
        assert_gives(loop, loop_close_wait(loop, link.stream), 0);
        assert_sunk(sink, 4 * MB);
        assert_true(has_ended(loop, link.stream));
    }
}

static void input_that_comes_after_a_close_does_not_reset_the_reply(void **state) {
    loop_t *loop = *state;
    const struct link link = outbound(loop, TCP);
    assert_ok(loop_read_start(loop, link.stream, never_data, NULL));
    assert_ok(loop_write(loop, link.stream, "reply", 5));
    assert_ok(loop_close(loop, link.stream));
    for (int i = 0; i < 3; i++) {
        assert_int_equal(send(link.peer, "late", 4, MSG_NOSIGNAL), 4);
        run_ready(loop);
    }
    expect_text(link.peer, "reply");
    assert_int_equal(ending_of(link.peer), 0);
    close_now(link.peer);
    assert_gives(loop, loop_close_wait(loop, link.stream), 0);
}

static void a_peer_that_has_stopped_writing_gets_the_whole_reply(void **state) {
    loop_t *loop = *state;
    const struct link link = outbound(loop, UNIX);
    assert_ok(shutdown(link.peer, SHUT_WR));
    congest(loop, link.stream);
    assert_ok(loop_close(loop, link.stream));
    assert_result(loop, loop_sleep(loop, 2 * LOOP_SEC), 0);
    struct sink sink;
    start_sink(loop, link.peer, &sink);
    run_to_end(loop);
    assert_sunk(sink, MB);
}

static void two_ends_that_both_close_on_output_do_not_wait_for_each_other(void **state) {
    loop_id ends[2];
    assert_ok(loop_socket_pair(*state, ends));
    for (int i = 0; i < 2; i++) congest(*state, ends[i]);
    const loop_future both[] = {loop_close_wait(*state, ends[0]), loop_close_wait(*state, ends[1])};
    assert_gives_at(*state, loop_all(*state, both, 2, NULL), 0, 0);
}

static void a_stream_with_nothing_to_lose_ends_at_once(void **state) {
    loop_id ends[4];
    assert_ok(loop_socket_pair(*state, ends));
    assert_ok(loop_pipe(*state, ends + 2));
    assert_ok(loop_write(*state, ends[3], "x", 1));
    for (int i = 3; i >= 0; i--) {
        assert_ok(loop_close(*state, ends[i]));
        assert_true(has_ended(*state, ends[i]));
    }
}

static void a_close_ends_once_the_peer_has_been_quiet_for_half_a_second(void **state) {
    loop_t *loop = *state;
    const struct link link = outbound(loop, UNIX);
    set_limits(loop, link.stream, .idle_timeout = LOOP_MS);
    assert_ok(loop_write(loop, link.stream, "reply", 5));
    const loop_future closing = loop_close_wait(loop, link.stream);
    for (int i = 0; i < 10; i++) {
        assert_result(loop, loop_sleep(loop, 400 * LOOP_MS), 0);
        assert_int_equal(send(link.peer, "x", 1, MSG_NOSIGNAL), 1);
    }
    const struct outcome outcome = outcome_of(loop, closing);
    assert_outcome(outcome, 0);
    assert_between(outcome.time, 4500 * LOOP_MS, 5 * LOOP_SEC);
    expect_text(link.peer, "reply");
}

static void chatter(loop_t *loop, void *peer) {
    if (send(*(int *)peer, "x", 1, MSG_NOSIGNAL) < 0) assert_ok(loop_cancel(loop, loop_self(loop)));
}

static void a_peer_that_never_stops_talking_is_left_after_30_seconds(void **state) {
    struct link link = outbound(*state, UNIX);
    assert_ok(loop_every(*state, 100 * LOOP_MS, chatter, &link.peer));
    assert_gives_at(*state, loop_close_wait(*state, link.stream), 0, 30 * LOOP_SEC);
}

static void a_socket_that_makes_no_progress_is_reset_after_30_seconds(void **state) {
    const struct link link = outbound(*state, TCP);
    congest(*state, link.stream);
    const struct outcome outcome = outcome_of(*state, loop_close_wait(*state, link.stream));
    assert_outcome(outcome, -ETIMEDOUT);
    assert_at_least(outcome.time, 30 * LOOP_SEC);
    assert_int_equal(ending_of(link.peer), -ECONNRESET);
}

static void only_a_borrowed_socket_reports_a_reader_that_stalls(void **state) {
    for (int borrowed = 0; borrowed < 2; borrowed++) {
        const int fd = open_socket_pair().writer;
        const loop_id stream = borrowed ? loop_stream_borrow(*state, fd) : adopt(*state, fd);
        congest(*state, stream);
        assert_ok(loop_close(*state, stream));
        run_to_end(*state);
        assert_int_equal(reports.count, borrowed);
    }
    assert_reports(1, -ETIMEDOUT);
}

static void a_slow_reader_is_given_all_the_time_that_it_needs(void **state) {
    loop_t *loop = *state;
    const struct link link = outbound(loop, UNIX);
    congest(loop, link.stream);
    const loop_future closing = loop_close_wait(loop, link.stream);
    static char data[64 * KB];
    size_t total = 0;
    for (ssize_t count = 0; (count = read(link.peer, data, sizeof data)) > 0;) {
        total += (size_t)count;
        assert_result(loop, loop_sleep(loop, 20 * LOOP_SEC), 0);
    }
    assert_result(loop, closing, 0);
    assert_int_equal(total, MB);
}

static void a_pipe_waits_for_its_reader_without_limit(void **state) {
    const struct link link = outbound(*state, PIPE);
    congest(*state, link.stream);
    assert_ok(loop_close(*state, link.stream));
    assert_result(*state, loop_sleep(*state, 3600 * LOOP_SEC), 0);
    struct sink sink;
    start_sink(*state, link.peer, &sink);
    run_to_end(*state);
    assert_sunk(sink, MB);
}

static void a_closing_pipe_keeps_its_idle_timeout(void **state) {
    const struct link link = outbound(*state, PIPE);
    set_limits(*state, link.stream, .idle_timeout = LOOP_SEC);
    congest(*state, link.stream);
    assert_ok(loop_close(*state, link.stream));
    assert_result(*state, loop_sleep(*state, 2 * LOOP_SEC), 0);
    const bool ended = loop_cancel(*state, link.stream) == -ENOENT;
    assert_true(ended);
    assert_reports(1, -ETIMEDOUT);
}

static void a_reset_during_a_close_is_its_outcome(void **state) {
    const struct link link = outbound(*state, TCP);
    assert_ok(loop_write(*state, link.stream, "reply", 5));
    const loop_future closing = loop_close_wait(*state, link.stream);
    reset_connection(link.peer);
    assert_gives(*state, closing, -ECONNRESET);
}

static void an_interrupt_ends_only_the_wait_for_a_close(void **state) {
    loop_t *loop = *state;
    const struct link link = outbound(loop, UNIX);
    congest(loop, link.stream);
    const loop_future flush = loop_flush(loop, link.stream);
    assert_result(loop, interrupted(loop, loop_close_wait(loop, link.stream)), -ECANCELED);
    const loop_future all[] = {flush, loop_close_wait(loop, link.stream),
                               loop_close_wait(loop, link.stream)};
    struct sink sink;
    start_sink(loop, link.peer, &sink);
    assert_gives(loop, loop_all(loop, all, COUNT_OF(all), NULL), 0);
    assert_sunk(sink, MB);
}

static void a_cancel_resets_the_peer_and_ends_every_wait(void **state) {
    loop_t *loop = *state;
    for (int closing = 0; closing < 2; closing++) {
        const struct link link = outbound(loop, TCP);
        congest(loop, link.stream);
        const loop_future flush = loop_flush(loop, link.stream);
        const loop_future other = (closing ? loop_close_wait : loop_drain)(loop, link.stream);
        assert_int_equal(loop_run_once(loop, 0), 1);
        assert_ok(loop_keep_alive(loop, link.stream, false));
        run_to_end(loop);
        assert_ok(loop_cancel(loop, link.stream));
        assert_gives(loop, flush, -ECANCELED);
        assert_gives(loop, other, -ECANCELED);
        assert_int_equal(ending_of(link.peer), -ECONNRESET);
    }
}

static void closing_a_stream_that_dropped_output_resets_the_peer(void **state) {
    const struct link link = outbound(*state, TCP);
    set_limits(*state, link.stream, .most_unsent = KB);
    congest(*state, link.stream);
    assert_int_equal(loop_write(*state, link.stream, "x", 1), -ENOBUFS);
    assert_int_equal(loop_stream_disown(*state, link.stream), -ENOBUFS);
    assert_gives(*state, loop_close_wait(*state, link.stream), -ENOBUFS);
    assert_int_equal(ending_of(link.peer), -ECONNRESET);
}

static void overfill_files(void *loop) {
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    struct rlimit limit;
    assert_ok(getrlimit(RLIMIT_FSIZE, &limit));
    assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MB, limit.rlim_max}));
    for (int way = 0; way < 4; way++) {
        const int file = open_file();
        assert_ok(lseek(file, way & 1 ? MB : MB - 1, SEEK_SET));
        const loop_id stream = adopt(loop, file);
        loop_write(loop, stream, pattern(0), way & 1 ? MB : 2);
        if (way & 2) {
            assert_gives(loop, loop_close_wait(loop, stream), -EFBIG);
            assert_int_equal(reports.count, 0);
        } else {
            assert_ok(loop_close(loop, stream));
            run_to_end(loop);
            assert_reports(1, -EFBIG);
        }
    }
}

static void output_that_a_file_loses_is_reported_unless_it_is_awaited(void **state) {
    assert_passes_in_child(overfill_files, *state);
}

static void a_terminal_that_fails_is_reported_only_if_output_was_lost(void **state) {
    loop_t *loop = *state;
    for (int writes_later = 0; writes_later < 2; writes_later++) {
        const struct link link = outbound(loop, TO_MASTER);
        set_limits(loop, link.stream, .idle_timeout = LOOP_SEC);
        assert_ok(loop_write(loop, link.stream, "prompt", 6));
        assert_int_equal(next_read(loop, link.stream), -ETIMEDOUT);
        if (writes_later) assert_int_equal(loop_write(loop, link.stream, "x", 1), -ETIMEDOUT);
        assert_ok(loop_close(loop, link.stream));
        run_to_end(loop);
        assert_int_equal(reports.count, writes_later);
    }
    assert_reports(1, -ETIMEDOUT);
}

static void a_close_without_memory_still_ends_the_stream(void **state) {
    loop_t *loop = *state;
    for (int congested = 0; congested < 2; congested++) {
        const struct link link = outbound(loop, TCP);
        assert_ok(loop_read_start(loop, link.stream, never_data, NULL));
        assert_ok(loop_write(loop, link.stream, pattern(0), congested ? MB : 1));
        fail_allocation(1, FAIL_FOR_GOOD);
        assert_int_equal(loop_close(loop, link.stream), -ENOMEM);
        allow_allocations();
        assert_true(has_ended(loop, link.stream));
        assert_int_equal(ending_of(link.peer), congested ? -ECONNRESET : 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(a_close_delivers_megabytes_past_unread_input),
        REAL_TIME_TEST(input_that_comes_after_a_close_does_not_reset_the_reply),
        ASYNC_TEST(a_peer_that_has_stopped_writing_gets_the_whole_reply),
        ASYNC_TEST(two_ends_that_both_close_on_output_do_not_wait_for_each_other),
        ASYNC_TEST(a_stream_with_nothing_to_lose_ends_at_once),
        ASYNC_TEST(a_close_ends_once_the_peer_has_been_quiet_for_half_a_second),
        ASYNC_TEST(a_peer_that_never_stops_talking_is_left_after_30_seconds),
        ASYNC_TEST(a_socket_that_makes_no_progress_is_reset_after_30_seconds),
        ASYNC_TEST(only_a_borrowed_socket_reports_a_reader_that_stalls),
        ASYNC_TEST(a_slow_reader_is_given_all_the_time_that_it_needs),
        ASYNC_TEST(a_pipe_waits_for_its_reader_without_limit),
        ASYNC_TEST(a_closing_pipe_keeps_its_idle_timeout),
        REAL_TIME_TEST(a_reset_during_a_close_is_its_outcome),
        ASYNC_TEST(an_interrupt_ends_only_the_wait_for_a_close),
        ASYNC_TEST(a_cancel_resets_the_peer_and_ends_every_wait),
        ASYNC_TEST(closing_a_stream_that_dropped_output_resets_the_peer),
        ASYNC_TEST(output_that_a_file_loses_is_reported_unless_it_is_awaited),
        ASYNC_TEST(a_terminal_that_fails_is_reported_only_if_output_was_lost),
        ASYNC_TEST(a_close_without_memory_still_ends_the_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
