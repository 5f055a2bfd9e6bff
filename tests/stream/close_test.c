/* Closing and cancelling a stream. */
#include "support/streams.h"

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
        assert_settles_with(loop, loop_close_wait(loop, link.stream), 0);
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
    assert_settles_with(loop, loop_close_wait(loop, link.stream), 0);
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
    assert_settles_at(*state, loop_all(*state, both, 2, NULL), 0, 0);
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

static void chatter(loop_t *loop, void *peer) {
    if (send(*(int *)peer, "x", 1, MSG_NOSIGNAL) < 0) assert_ok(loop_cancel(loop, loop_self(loop)));
}

static void lingering_lasts_half_a_second_however_much_the_peer_sends(void **state) {
    loop_t *loop = *state;
    struct link links[] = {outbound(loop, TCP), outbound(loop, UNIX)};
    loop_future closes[COUNT_OF(links)];
    const loop_ns start = monotonic_time();
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        set_limits(loop, links[i].stream, .idle_timeout = LOOP_MS, .close_timeout = LOOP_FOREVER);
        assert_ok(loop_write(loop, links[i].stream, "reply", 5));
        assert_ok(loop_every(loop, 10 * LOOP_MS, chatter, &links[i].peer));
        closes[i] = loop_close_wait(loop, links[i].stream);
    }
    assert_settles_with(loop, loop_all(loop, closes, COUNT_OF(closes), NULL), 0);
    assert_at_least(monotonic_time() - start, 500 * LOOP_MS);
    for (size_t i = 0; i < COUNT_OF(links); i++) expect_text(links[i].peer, "reply");
}

static void a_close_without_progress_gives_up_and_says_so(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium < MEDIA; medium++) {
        struct link link = outbound(loop, medium);
        set_limits(loop, link.stream, .close_timeout = 20 * LOOP_MS);
        congest(loop, link.stream);
        if (medium <= UNIX) assert_ok(loop_every(loop, LOOP_MS, chatter, &link.peer));
        const loop_ns start = monotonic_time();
        assert_ok(loop_close(loop, link.stream));
        run_to_end(loop);
        assert_at_least(monotonic_time() - start, 20 * LOOP_MS);
        assert_reports(1, -ETIMEDOUT);
    }
}

static void a_tcp_peer_sees_a_reset_when_a_close_gives_up(void **state) {
    const struct link link = outbound(*state, TCP);
    set_limits(*state, link.stream, .close_timeout = 20 * LOOP_MS);
    congest(*state, link.stream);
    assert_settles_with(*state, loop_close_wait(*state, link.stream), -ETIMEDOUT);
    assert_int_equal(ending_of(link.peer), -ECONNRESET);
}

static void output_that_the_kernel_has_is_delivered_after_the_close_timeout(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium <= UNIX; medium++) {
        const struct link link = outbound(loop, medium);
        const size_t size = fill_descriptor(loop_stream_fd(loop, link.stream));
        set_limits(loop, link.stream, .close_timeout = 20 * LOOP_MS);
        put_text(link.peer, "never read");
        assert_settles_with(loop, loop_close_wait(loop, link.stream), 0);
        size_t received = 0;
        for (ssize_t count = 1; count > 0; received += (size_t)count) {
            static char data[MB];
            await_readable(link.peer);
            count = (ssize_t)assert_ok(read(link.peer, data, sizeof data));
        }
        assert_int_equal(received, size);
    }
}

static void only_a_socket_of_the_programs_own_has_a_close_timeout_by_default(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium < MEDIA; medium++) {
        const loop_id own = outbound(loop, medium).stream;
        const loop_id borrowed = loop_stream_borrow(loop, open_medium(medium).writer);
        assert_int_equal(loop_stream_get_limit(loop, own, LOOP_LIMIT_CLOSE_TIMEOUT),
                         medium <= UNIX ? 60 * LOOP_SEC : LOOP_FOREVER);
        assert_int_equal(loop_stream_get_limit(loop, borrowed, LOOP_LIMIT_CLOSE_TIMEOUT),
                         LOOP_FOREVER);
    }
}

static void virtual_time_does_not_cut_a_close_short(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium <= FIFO; medium++) {
        const struct link link = outbound(loop, medium);
        set_limits(loop, link.stream, .idle_timeout = 60 * LOOP_SEC);
        congest(loop, link.stream);
        assert_ok(loop_close(loop, link.stream));
        assert_result(loop, loop_sleep(loop, 3600 * LOOP_SEC), 0);
        struct sink sink;
        start_sink(loop, link.peer, &sink);
        run_to_end(loop);
        assert_sunk(sink, MB);
    }
}

static void a_closing_pipe_keeps_its_idle_timeout(void **state) {
    const struct link link = outbound(*state, PIPE);
    set_limits(*state, link.stream, .idle_timeout = 20 * LOOP_MS);
    congest(*state, link.stream);
    assert_ok(loop_close(*state, link.stream));
    run_to_end(*state);
    assert_reports(1, -ETIMEDOUT);
}

static void a_reset_during_a_close_is_its_outcome(void **state) {
    const struct link link = outbound(*state, TCP);
    assert_ok(loop_write(*state, link.stream, "reply", 5));
    const loop_future closing = loop_close_wait(*state, link.stream);
    reset_connection(link.peer);
    assert_settles_with(*state, closing, -ECONNRESET);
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
    assert_settles_with(loop, loop_all(loop, all, COUNT_OF(all), NULL), 0);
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
        assert_settles_with(loop, flush, -ECANCELED);
        assert_settles_with(loop, other, -ECANCELED);
        assert_int_equal(ending_of(link.peer), -ECONNRESET);
    }
}

static void closing_a_stream_that_dropped_output_resets_the_peer(void **state) {
    const struct link link = outbound(*state, TCP);
    set_limits(*state, link.stream, .most_unsent = KB);
    for (int i = 0; i < 2; i++) {
        congest(*state, link.stream);
        run_ready(*state);
    }
    assert_int_equal(loop_write(*state, link.stream, "x", 1), -ENOBUFS);
    assert_int_equal(loop_stream_disown(*state, link.stream), -ENOBUFS);
    assert_settles_with(*state, loop_close_wait(*state, link.stream), -ENOBUFS);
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
            assert_settles_with(loop, loop_close_wait(loop, stream), -EFBIG);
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
        assert_result(loop, loop_sleep(loop, 2 * LOOP_SEC), 0);
        if (writes_later) assert_int_equal(loop_write(loop, link.stream, "x", 1), -ETIMEDOUT);
        assert_ok(loop_close(loop, link.stream));
        run_to_end(loop);
        assert_int_equal(reports.count, writes_later);
    }
    assert_reports(1, -ETIMEDOUT);
}

/* This is the exchange that checks only its last call. */
static void a_refused_write_is_not_reported_if_a_later_call_returns_the_error(void **state) {
    loop_t *loop = *state;
    for (int flushes = 0; flushes < 2; flushes++) {
        const struct link link = outbound(loop, UNIX);
        set_limits(loop, link.stream, .idle_timeout = LOOP_SEC);
        assert_result(loop, loop_sleep(loop, 2 * LOOP_SEC), 0);
        loop_write(loop, link.stream, "request", 7);
        if (flushes) {
            assert_settles_with(loop, loop_flush(loop, link.stream), -ETIMEDOUT);
        } else {
            assert_int_equal(next_read(loop, link.stream), -ETIMEDOUT);
        }
        assert_ok(loop_close(loop, link.stream));
        run_to_end(loop);
        assert_int_equal(reports.count, 0);
    }
}

static void output_that_a_timeout_discards_from_the_kernel_is_reported(void **state) {
    loop_t *loop = *state;
    skip_under_gvisor(); /* it does not say how much output it holds */
    const struct link link = outbound(loop, TCP);
    const size_t size = fill_descriptor(loop_stream_fd(loop, link.stream));
    set_limits(loop, link.stream, .idle_timeout = LOOP_SEC);
    assert_result(loop, loop_sleep(loop, 10 * LOOP_SEC), 0);
    assert_ok(loop_close(loop, link.stream));
    run_to_end(loop);
    if (drain_descriptor(link.peer) < size) assert_reports(1, -ETIMEDOUT);
    reports.count = 0; /* a peer with a large buffer has lost nothing */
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
    run_to_end(loop);
    assert_reports(1, -ENOMEM);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(a_close_delivers_megabytes_past_unread_input),
        REAL_TIME_TEST(input_that_comes_after_a_close_does_not_reset_the_reply),
        ASYNC_TEST(a_peer_that_has_stopped_writing_gets_the_whole_reply),
        ASYNC_TEST(two_ends_that_both_close_on_output_do_not_wait_for_each_other),
        ASYNC_TEST(a_stream_with_nothing_to_lose_ends_at_once),
        REPORTING_TEST(lingering_lasts_half_a_second_however_much_the_peer_sends),
        REPORTING_TEST(a_close_without_progress_gives_up_and_says_so),
        ASYNC_TEST(a_tcp_peer_sees_a_reset_when_a_close_gives_up),
        ASYNC_TEST(output_that_the_kernel_has_is_delivered_after_the_close_timeout),
        ASYNC_TEST(only_a_socket_of_the_programs_own_has_a_close_timeout_by_default),
        ASYNC_TEST(virtual_time_does_not_cut_a_close_short),
        ASYNC_TEST(a_closing_pipe_keeps_its_idle_timeout),
        REAL_TIME_TEST(a_reset_during_a_close_is_its_outcome),
        ASYNC_TEST(an_interrupt_ends_only_the_wait_for_a_close),
        ASYNC_TEST(a_cancel_resets_the_peer_and_ends_every_wait),
        ASYNC_TEST(closing_a_stream_that_dropped_output_resets_the_peer),
        ASYNC_TEST(output_that_a_file_loses_is_reported_unless_it_is_awaited),
        ASYNC_TEST(a_terminal_that_fails_is_reported_only_if_output_was_lost),
        ASYNC_TEST(a_refused_write_is_not_reported_if_a_later_call_returns_the_error),
        ASYNC_TEST(output_that_a_timeout_discards_from_the_kernel_is_reported),
        ASYNC_TEST(a_close_without_memory_still_ends_the_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
