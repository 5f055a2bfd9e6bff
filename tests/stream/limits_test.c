/* The marks that bound a stream's memory, and its idle timeout. */
#include "support/streams.h"

#include <loop/net.h>

/* A stream of which the kernel will take nothing more. */
static struct link stuffed(loop_t *loop) {
    const struct pair pair = open_socket_pair();
    fill_descriptor(pair.writer);
    return (struct link){adopt(loop, pair.writer), pair.reader};
}

/* Writes as a callback of its own would. */
static int write_later(loop_t *loop, loop_id stream, size_t size) {
    run_ready(loop);
    return loop_write(loop, stream, pattern(0), size);
}

static int64_t drain_within_a_second(loop_t *loop, loop_id stream) {
    return result_of(loop, loop_timeout(loop, loop_drain(loop, stream), LOOP_SEC));
}

static void a_drain_waits_only_above_the_high_mark(void **state) {
    loop_t *loop = *state;
    for (size_t mark = 0; mark <= 100; mark += 100) {
        const struct link link = stuffed(loop);
        if (mark) set_limits(loop, link.stream, .high_mark = mark);
        assert_ok(loop_write(loop, link.stream, pattern(0), mark ? mark : 64 * KB));
        assert_int_equal(drain_within_a_second(loop, link.stream), 0);
        assert_ok(loop_write(loop, link.stream, "x", 1));
        assert_int_equal(drain_within_a_second(loop, link.stream), -ETIMEDOUT);
        const loop_future draining = loop_drain(loop, link.stream);
        for (; loop_unsent(loop, link.stream) > 0; run_ready(loop)) drain_descriptor(link.peer);
        assert_result(loop, draining, 0);
    }
}

static void a_write_of_any_size_is_taken_below_the_hard_limit(void **state) {
    loop_t *loop = *state;
    const struct link link = stuffed(loop);
    set_limits(loop, link.stream, .most_unsent = 100);
    assert_ok(write_later(loop, link.stream, MB)); /* the first is not counted */
    assert_ok(write_later(loop, link.stream, 99));
    assert_ok(write_later(loop, link.stream, MB));
    assert_ok(loop_write(loop, link.stream, "same callback", 13));
    assert_ok(write_later(loop, link.stream, 0));
    assert_int_equal(write_later(loop, link.stream, 1), -ENOBUFS);
    drain_descriptor(link.peer);
    assert_int_equal(loop_write(loop, link.stream, "x", 1), -ENOBUFS);
    assert_int_equal(next_read(loop, link.stream), -ENOBUFS);
}

static void the_hard_limit_is_not_held_against_a_peer_that_has_caught_up(void **state) {
    const struct link link = stuffed(*state);
    set_limits(*state, link.stream, .most_unsent = 100);
    for (int i = 0; i < 2; i++) assert_ok(write_later(*state, link.stream, 100));
    run_ready(*state);
    drain_descriptor(link.peer);
    assert_ok(loop_write(*state, link.stream, "x", 1));
}

static void a_peer_that_never_reads_costs_bounded_memory(void **state) {
    const struct link link = stuffed(*state);
    const size_t before = live_bytes();
    for (int i = 0; i < 17; i++) assert_ok(write_later(*state, link.stream, MB));
    assert_at_most(live_bytes() - before, 18 * MB);
    assert_int_equal(write_later(*state, link.stream, 1), -ENOBUFS);
    assert_at_most(live_bytes() - before, KB);
}

static void a_writer_that_heeds_drain_never_meets_a_low_hard_limit(void **state) {
    const struct link link = stuffed(*state);
    for (size_t limit = 100; limit <= 200; limit += 100) {
        set_limits(*state, link.stream, .high_mark = 200, .most_unsent = limit);
        do assert_ok(loop_write(*state, link.stream, pattern(0), 10));
        while (drain_within_a_second(*state, link.stream) == 0);
        assert_int_equal(loop_unsent(*state, link.stream), limit);
    }
}

/* A stream that came from a listener, with a client that the test works by hand. */
static struct link accepted(loop_t *loop) {
    char address[LOOP_ADDRESS_SIZE];
    assert_ok(snprintf(address, sizeof address, "unix:/tmp/libloop-marks-%d", (int)getpid()));
    const loop_id listener = loop_listen(loop, address, NULL);
    const loop_id client = assert_ok(result_of(loop, loop_connect(loop, address)));
    const loop_id stream = assert_ok(result_of(loop, loop_accept(loop, listener)));
    assert_ok(loop_close(loop, listener));
    set_buffer_size(loop_stream_fd(loop, stream), SO_SNDBUF, 64 * KB);
    return (struct link){stream, close_later(loop_stream_disown(loop, client))};
}

static size_t answer_at_length(loop_t *loop, loop_id stream, const char *data, size_t size,
                               int status, void *answers) {
    count_call(loop, answers);
    congest(loop, stream);
    return 1;
}

static void an_accepted_stream_is_not_read_until_its_peer_catches_up(void **state) {
    loop_t *loop = *state;
    const struct link link = accepted(loop);
    int answers = 0;
    assert_ok(loop_read_start(loop, link.stream, answer_at_length, &answers));
    put_text(link.peer, "123");
    for (int expected = 1; expected <= 4; expected++) {
        assert_result(loop, loop_sleep(loop, LOOP_SEC), 0);
        assert_int_equal(answers, expected);
        if (expected == 1) put_text(link.peer, "45");
        while (answers == expected) {
            assert_at_least(drain_descriptor(link.peer), 1);
            run_ready(loop);
        }
        assert_at_most(loop_unsent(loop, link.stream), MB + 64 * KB);
    }
}

static void a_read_that_is_held_back_goes_on_when_the_mark_rises_or_the_peer_leaves(void **state) {
    loop_t *loop = *state;
    for (int leaves = 0; leaves < 2; leaves++) {
        const struct link link = accepted(loop);
        put_text(link.peer, "ab");
        expect_read(loop, link.stream, "a");
        congest(loop, link.stream);
        char byte = 0;
        const loop_future read = loop_read(loop, link.stream, &byte, 1);
        assert_result(loop, loop_sleep(loop, LOOP_SEC), 0);
        assert_int_equal(byte, 0);
        if (leaves)
            close_now(link.peer);
        else
            set_limits(loop, link.stream, .high_mark = MB);
        assert_result(loop, read, 1);
    }
}

static void any_other_stream_is_read_however_much_is_unsent(void **state) {
    const struct link link = outbound(*state, UNIX);
    congest(*state, link.stream);
    put_text(link.peer, "reply");
    expect_read(*state, link.stream, "reply");
}

static void limits_that_are_missing_or_from_the_future_are_invalid(void **state) {
    const loop_id stream = inbound(*state, UNIX).stream;
    assert_int_equal(loop_stream_set_limits(*state, stream, NULL), 0);
    assert_int_equal(
        loop_stream_set_limits(*state, stream, &(loop_stream_limits){.reserved[3] = state}),
        -EINVAL);
}

static void each_byte_read_or_sent_pushes_the_idle_timeout_back(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, UNIX);
    assert_result(loop, loop_sleep(loop, 100 * LOOP_SEC), 0);
    set_limits(loop, link.stream, .idle_timeout = 10 * LOOP_SEC);
    assert_result(loop, loop_sleep(loop, 9 * LOOP_SEC), 0);
    put_byte(link.peer);
    assert_int_equal(next_read(loop, link.stream), 1);
    assert_result(loop, loop_sleep(loop, 9 * LOOP_SEC), 0);
    assert_ok(loop_write(loop, link.stream, "x", 1));

    char byte = 0;
    assert_settles_at(loop, loop_read(loop, link.stream, &byte, 1), -ETIMEDOUT, 128 * LOOP_SEC);
    assert_int_equal(next_read(loop, link.stream), -ETIMEDOUT);
}

static void input_that_arrives_during_a_stall_beats_the_idle_timeout(void **state) {
    const struct link link = inbound(*state, UNIX);
    struct sink sink = {0};
    assert_ok(loop_read_start(*state, link.stream, sink_data, &sink));
    set_limits(*state, link.stream, .idle_timeout = LOOP_US);
    assert_int_equal(write(link.peer, pattern(0), 1), 1);
    stall(LOOP_MS);
    assert_int_equal(loop_run_once(*state, 0), 1);
    assert_int_equal(sink.size, 1);
    assert_ok(loop_write(*state, link.stream, "", 0));
    assert_ok(loop_cancel(*state, link.stream));
}

static void output_that_does_not_move_is_idle(void **state) {
    loop_t *loop = *state;
    const struct link link = stuffed(loop);
    set_limits(loop, link.stream, .idle_timeout = 10 * LOOP_SEC);
    assert_ok(loop_read_start(loop, link.stream, note_data, NULL));
    assert_result(loop, loop_sleep(loop, 9 * LOOP_SEC), 0);
    assert_ok(loop_write(loop, link.stream, "x", 1));
    assert_settles_at(loop, loop_flush(loop, link.stream), -ETIMEDOUT, 10 * LOOP_SEC);
    assert_order("|error");
}

static void an_idle_timeout_is_not_work_and_can_be_taken_away(void **state) {
    loop_t *loop = *state;
    const loop_id stream = inbound(loop, UNIX).stream;
    const loop_ns never[] = {0, -1, LOOP_FOREVER, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(never); i++) {
        set_limits(loop, stream, .idle_timeout = LOOP_SEC);
        run_to_end(loop);
        set_limits(loop, stream, .idle_timeout = never[i]);
        assert_result(loop, loop_sleep(loop, 2 * LOOP_SEC), 0);
        assert_ok(loop_write(loop, stream, "x", 1));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_drain_waits_only_above_the_high_mark),
        LOSSY_TEST(a_write_of_any_size_is_taken_below_the_hard_limit),
        ASYNC_TEST(the_hard_limit_is_not_held_against_a_peer_that_has_caught_up),
        LOSSY_TEST(a_peer_that_never_reads_costs_bounded_memory),
        LOSSY_TEST(a_writer_that_heeds_drain_never_meets_a_low_hard_limit),
        LOSSY_TEST(an_accepted_stream_is_not_read_until_its_peer_catches_up),
        LOSSY_TEST(a_read_that_is_held_back_goes_on_when_the_mark_rises_or_the_peer_leaves),
        LOSSY_TEST(any_other_stream_is_read_however_much_is_unsent),
        ASYNC_TEST(limits_that_are_missing_or_from_the_future_are_invalid),
        ASYNC_TEST(each_byte_read_or_sent_pushes_the_idle_timeout_back),
        LOSSY_TEST(output_that_does_not_move_is_idle),
        ASYNC_TEST(an_idle_timeout_is_not_work_and_can_be_taken_away),
        REAL_TIME_TEST(input_that_arrives_during_a_stall_beats_the_idle_timeout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
