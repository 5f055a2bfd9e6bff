/* Copying one stream into another. */
#include "support/streams.h"

static loop_id file_of(loop_t *loop, size_t size) {
    const int file = open_file();
    assert_int_equal(write(file, pattern(0), size), size);
    assert_ok(lseek(file, 0, SEEK_SET));
    return adopt(loop, file);
}

static void a_pump_copies_everything_and_carries_the_end(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium <= FIFO; medium++) {
        for (size_t size = 0; size <= MB; size = size ? size * KB : 1) {
            const struct link to = outbound(loop, medium);
            const loop_id from = file_of(loop, size);
            struct sink sink;
            start_sink(loop, to.peer, &sink);
            assert_settles_with(loop, loop_pump(loop, from, to.stream), size);
            assert_sunk(sink, size);
            assert_ok(loop_close(loop, from));
            assert_ok(loop_close(loop, to.stream));
        }
    }
}

static void a_pump_leaves_a_borrowed_target_open_for_more(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium <= PIPE; medium++) {
        const struct pair pair = open_medium(medium);
        const loop_id to = loop_stream_borrow(loop, pair.writer);
        for (int i = 0; i < 2; i++) {
            const struct link from = inbound(loop, PIPE);
            put_text(from.peer, "part ");
            close_now(from.peer);
            assert_settles_with(loop, loop_pump(loop, from.stream, to), 5);
        }
        put_text(pair.writer, "more");
        expect_text(pair.reader, "part part more");
    }
}

static void a_pump_reads_no_faster_than_its_target_takes(void **state) {
    skip_under_gvisor();
    loop_t *loop = *state;
    const loop_id zero = loop_stream_adopt(loop, open("/dev/zero", O_RDONLY));
    const struct link to = outbound(loop, UNIX);
    set_limits(loop, to.stream, .most_unsent = KB);
    const loop_future pump = loop_pump(loop, zero, to.stream);
    for (int i = 0; i < 10; i++) {
        assert_result(loop, loop_sleep(loop, LOOP_SEC), 0);
        assert_between(loop_unsent(loop, to.stream), 1, 512 * KB);
        assert_at_least(drain_descriptor(to.peer), 1);
    }
    assert_result(loop, interrupted(loop, pump), -ECANCELED);
}

static void a_pump_waits_for_a_congested_target_and_counts_only_its_own_bytes(void **state) {
    loop_t *loop = *state;
    const struct link from = inbound(loop, PIPE);
    const struct link to = outbound(loop, UNIX);
    congest(loop, to.stream);
    assert_int_equal(write(from.peer, pattern(MB), 100), 100);
    close_now(from.peer);
    const int64_t unsent = loop_unsent(loop, to.stream);
    const loop_future pump = loop_pump(loop, from.stream, to.stream);
    run_ready(loop);
    assert_int_equal(loop_unsent(loop, to.stream), unsent);
    struct sink sink;
    start_sink(loop, to.peer, &sink);
    assert_settles_with(loop, pump, 100);
    assert_sunk(sink, MB + 100);
}

static void a_pump_ends_only_when_all_is_sent(void **state) {
    loop_t *loop = *state;
    const struct link to = outbound(loop, PIPE);
    set_limits(loop, to.stream, .high_mark = 2 * MB);
    struct outcome outcome;
    observe(loop, loop_pump(loop, file_of(loop, MB), to.stream), &outcome);
    assert_result(loop, loop_sleep(loop, LOOP_SEC), 0);
    assert_int_equal(outcome.calls, 0);
    close_now(to.peer);
    run_to_end(loop);
    assert_outcome(outcome, -EPIPE);
}

static void two_pumps_carry_a_half_close_each_way(void **state) {
    loop_t *loop = *state;
    const struct link client = inbound(loop, TCP);
    const struct link server = inbound(loop, TCP);
    put_text(client.peer, "hi request");
    expect_read(loop, client.stream, "hi ");
    const loop_future down = loop_pump(loop, server.stream, client.stream);
    assert_ok(shutdown(client.peer, SHUT_WR));
    assert_result(loop, loop_pump(loop, client.stream, server.stream), 7);
    expect_text(server.peer, "request");
    assert_int_equal(ending_of(server.peer), 0);

    put_text(server.peer, "reply");
    close_now(server.peer);
    assert_result(loop, down, 5);
    expect_text(client.peer, "reply");
    assert_int_equal(ending_of(client.peer), 0);
}

static void a_source_that_fails_does_not_end_its_target_cleanly(void **state) {
    loop_t *loop = *state;
    const struct link from = inbound(loop, TCP);
    const struct link to = outbound(loop, UNIX);
    reset_connection(from.peer);
    assert_settles_with(loop, loop_pump(loop, from.stream, to.stream), -ECONNRESET);
    assert_false(is_readable(to.peer));
    assert_ok(loop_write(loop, to.stream, "x", 1));
}

static void a_stream_that_feeds_itself_gives_its_error(void **state) {
    const struct link link = inbound(*state, TCP);
    reset_connection(link.peer);
    assert_settles_with(*state, loop_pump(*state, link.stream, link.stream), -ECONNRESET);
}

static void a_target_that_fails_or_is_shut_down_ends_the_pump(void **state) {
    loop_t *loop = *state;
    for (int way = 0; way < 3; way++) {
        const struct link to = outbound(loop, UNIX);
        const loop_id from = file_of(loop, way ? MB : 1);
        const loop_future pump = loop_pump(loop, from, to.stream);
        if (way < 2)
            close_now(to.peer);
        else
            assert_ok(loop_shutdown(loop, to.stream));
        assert_settles_with(loop, pump, -EPIPE);
        assert_settles_with(loop, loop_pump(loop, from, to.stream), -EPIPE);
    }
}

static void ending_either_stream_ends_the_pump_and_frees_the_other(void **state) {
    loop_t *loop = *state;
    for (int way = 0; way < 4; way++) {
        const loop_id ends[2] = {inbound(loop, UNIX).stream, inbound(loop, UNIX).stream};
        const loop_future pump = loop_pump(loop, ends[0], ends[1]);
        run_ready(loop);
        assert_ok((way & 2 ? loop_close : loop_cancel)(loop, ends[way & 1]));
        assert_settles_with(loop, pump, -ECANCELED);
        const loop_id other = ends[!(way & 1)];
        assert_settles_with(loop, interrupted(loop, loop_pump(loop, other, other)), -ECANCELED);
    }
}

static void an_interrupted_pump_loses_nothing(void **state) {
    loop_t *loop = *state;
    const struct link to = outbound(loop, PIPE);
    const loop_id from = file_of(loop, MB);
    assert_result(loop, loop_timeout(loop, loop_pump(loop, from, to.stream), LOOP_SEC), -ETIMEDOUT);
    struct sink sink;
    start_sink(loop, to.peer, &sink);
    assert_between(outcome_of(loop, loop_pump(loop, from, to.stream)).result, 1, MB - 1);
    assert_sunk(sink, MB);
}

static void a_stream_is_fed_by_one_pump(void **state) {
    need_one_way_pipes();
    loop_t *loop = *state;
    const loop_id to = outbound(loop, PIPE).stream;
    const loop_id from = inbound(loop, PIPE).stream;
    assert_result(loop, loop_pump(loop, to, to), -EBADF);
    assert_result(loop, loop_pump(loop, from, from), -EBADF);
    assert_ok(loop_detach(loop, loop_pump(loop, from, to)));
    assert_result(loop, loop_pump(loop, inbound(loop, PIPE).stream, to), -EBUSY);
    assert_int_equal(loop_stream_disown(loop, to), -EBUSY);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_pump_copies_everything_and_carries_the_end),
        ASYNC_TEST(a_pump_leaves_a_borrowed_target_open_for_more),
        ASYNC_TEST(a_pump_reads_no_faster_than_its_target_takes),
        ASYNC_TEST(a_pump_waits_for_a_congested_target_and_counts_only_its_own_bytes),
        ASYNC_TEST(a_pump_ends_only_when_all_is_sent),
        ASYNC_TEST(two_pumps_carry_a_half_close_each_way),
        ASYNC_TEST(a_source_that_fails_does_not_end_its_target_cleanly),
        ASYNC_TEST(a_stream_that_feeds_itself_gives_its_error),
        ASYNC_TEST(a_target_that_fails_or_is_shut_down_ends_the_pump),
        ASYNC_TEST(ending_either_stream_ends_the_pump_and_frees_the_other),
        ASYNC_TEST(an_interrupted_pump_loses_nothing),
        ASYNC_TEST(a_stream_is_fed_by_one_pump),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
