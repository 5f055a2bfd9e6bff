/* Reading a stream by future. */
#include "support/streams.h"

static char buffer[2 * MB];

/* A stream whose input is this text, and then ends. */
static loop_id stream_of(loop_t *loop, const char *text) {
    const struct link link = inbound(loop, UNIX);
    put_text(link.peer, text);
    close_now(link.peer);
    return link.stream;
}

#define assert_text(loop, future, text)            \
    do {                                           \
        assert_result(loop, future, strlen(text)); \
        assert_string_equal(buffer, text);         \
    } while (0)

static void a_read_gives_what_has_arrived_up_to_its_size(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, PIPE);
    put_text(link.peer, "abcde");
    assert_result(loop, loop_read(loop, link.stream, buffer, 2), 2);
    assert_result(loop, loop_read(loop, link.stream, buffer + 2, MB), 3);
    put_text(link.peer, "fg");
    assert_result(loop, loop_read(loop, link.stream, buffer + 5, MB), 2);
    assert_memory_equal(buffer, "abcdefg", 7);
}

static void a_stream_is_work_only_while_it_is_read(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, UNIX);
    run_to_end(loop);
    struct outcome outcome;
    observe(loop, loop_read(loop, link.stream, buffer, 1), &outcome);
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_ok(loop_keep_alive(loop, link.stream, false));
    run_to_end(loop);
    assert_ok(loop_keep_alive(loop, link.stream, true));
    put_byte(link.peer);
    run_to_end(loop);
    assert_outcome(outcome, 1);
}

static void input_that_nobody_reads_lets_the_loop_sleep(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, UNIX);
    put_text(link.peer, "a");
    expect_read(loop, link.stream, "a");
    put_text(link.peer, "b");
    close_now(link.peer);
    assert_settles_at(loop, loop_sleep(loop, LOOP_SEC), 0, LOOP_SEC);
    expect_read(loop, link.stream, "b");
}

static void each_read_gives_zero_at_the_end_and_writing_stays_open(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, TCP);
    assert_ok(shutdown(link.peer, SHUT_WR));
    assert_result(loop, loop_read(loop, link.stream, buffer, MB), 0);
    assert_result(loop, loop_read_exact(loop, link.stream, buffer, 4), 0);
    buffer[0] = 'x';
    assert_text(loop, loop_read_until(loop, link.stream, ",", buffer, 4), "");
    assert_text(loop, loop_read_line(loop, link.stream, buffer, 4), "");

    assert_result(loop, loop_sleep(loop, 50 * LOOP_MS), 0);
    assert_ok(loop_write(loop, link.stream, "reply", 5));
    run_to_end(loop);
    expect_text(link.peer, "reply");
}

static void an_exact_read_gathers_any_size(void **state) {
    loop_t *loop = *state;
    loop_id ends[2];
    assert_ok(loop_pipe(loop, ends));
    const size_t sizes[] = {1, 4095, 4096, 4097, 100 * KB, 2 * MB, 3};
    size_t total = 0;
    assert_ok(loop_write(loop, ends[1], pattern(0), 3 * MB));
    for (size_t i = 0; i < COUNT_OF(sizes); total += sizes[i++]) {
        assert_result(loop, loop_read_exact(loop, ends[0], buffer, sizes[i]), sizes[i]);
        assert_pattern(buffer, sizes[i], total);
    }
    assert_ok(loop_cancel(loop, ends[1]));
}

static void input_that_ends_part_of_the_way_is_an_error_and_is_kept(void **state) {
    loop_t *loop = *state;
    const loop_id stream = stream_of(loop, "abc\r");
    assert_result(loop, loop_read_exact(loop, stream, buffer, 5), -LOOP_ETRUNCATED);
    assert_result(loop, loop_read_until(loop, stream, "\r\n", buffer, 64), -LOOP_ETRUNCATED);
    assert_text(loop, loop_read_line(loop, stream, buffer, 64), "abc\r");
    assert_text(loop, loop_read_line(loop, stream, buffer, 64), "");
}

static void a_delimiter_is_found_wherever_the_input_is_split(void **state) {
    loop_t *loop = *state;
    const char text[] = "b.ab.aaab|next";
    for (size_t split = 1; split < sizeof text - 1; split++) {
        const struct link link = inbound(loop, UNIX);
        const loop_future read = loop_read_until(loop, link.stream, "aab", buffer, 64);
        assert_int_equal(write(link.peer, text, split), split);
        run_ready(loop);
        put_text(link.peer, text + split);
        assert_text(loop, read, "b.ab.aaab");
        expect_read(loop, link.stream, "|next");
    }
}

static void a_line_may_be_empty_or_hold_a_nul(void **state) {
    const struct link link = inbound(*state, PIPE);
    assert_int_equal(write(link.peer, "\na\0b\n", 5), 5);
    assert_text(*state, loop_read_line(*state, link.stream, buffer, 2), "\n");
    assert_result(*state, loop_read_line(*state, link.stream, buffer, 64), 4);
    assert_memory_equal(buffer, "a\0b\n", 5);
}

static void a_message_that_does_not_fit_with_its_nul_is_kept(void **state) {
    loop_t *loop = *state;
    const loop_id stream = stream_of(loop, "abc\r\ndef\nlast");
    assert_result(loop, loop_read_until(loop, stream, "\r\n", buffer, 2), -EMSGSIZE);
    assert_result(loop, loop_read_until(loop, stream, "\r\n", buffer, 5), -EMSGSIZE);
    assert_text(loop, loop_read_until(loop, stream, "\r\n", buffer, 6), "abc\r\n");
    assert_result(loop, loop_read_line(loop, stream, buffer, 4), -EMSGSIZE);
    assert_text(loop, loop_read_line(loop, stream, buffer, 5), "def\n");
    assert_result(loop, loop_read_line(loop, stream, buffer, 4), -EMSGSIZE);
    assert_text(loop, loop_read_line(loop, stream, buffer, 5), "last");
}

static void reading_all_waits_for_the_end_and_keeps_what_does_not_fit(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, UNIX);
    put_text(link.peer, "a\nb");
    assert_result(loop, loop_read_all(loop, link.stream, buffer, 0), -EINVAL);
    assert_result(loop, loop_read_all(loop, link.stream, buffer, 3), -EMSGSIZE);
    assert_result(loop, loop_timeout(loop, loop_read_all(loop, link.stream, buffer, 4), LOOP_SEC),
                  -ETIMEDOUT);
    const loop_future all = loop_read_all(loop, link.stream, buffer, 5);
    put_text(link.peer, "c");
    close_now(link.peer);
    assert_text(loop, all, "a\nbc");
    assert_text(loop, loop_read_all(loop, link.stream, buffer, 5), "");
}

static void reading_all_gathers_much_and_is_not_ended_by_a_reset(void **state) {
    loop_t *loop = *state;
    loop_id ends[2];
    assert_ok(loop_pipe(loop, ends));
    assert_ok(loop_write(loop, ends[1], pattern(0), MB));
    assert_ok(loop_close(loop, ends[1]));
    assert_result(loop, loop_read_all(loop, ends[0], buffer, MB + 1), MB);
    assert_pattern(buffer, MB, 0);

    const struct link link = inbound(loop, TCP);
    put_text(link.peer, "half");
    reset_connection(link.peer);
    assert_result(loop, loop_read_all(loop, link.stream, buffer, MB), -ECONNRESET);
}

static void an_endless_line_is_refused_in_bounded_memory(void **state) {
    const loop_id zero = loop_stream_adopt(*state, open("/dev/zero", O_RDONLY));
    const size_t before = live_bytes();
    assert_result(*state, loop_read_line(*state, zero, buffer, 64 * KB), -EMSGSIZE);
    assert_at_most(live_bytes() - before, MB);
}

static void a_read_that_times_out_has_consumed_nothing(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, UNIX);
    put_text(link.peer, "par");
    strcpy(buffer, "untouched");
    assert_result(loop, loop_timeout(loop, loop_read_line(loop, link.stream, buffer, 64), LOOP_SEC),
                  -ETIMEDOUT);
    assert_result(loop, interrupted(loop, loop_read_exact(loop, link.stream, buffer, 4)),
                  -ECANCELED);
    put_text(link.peer, "t\n");
    run_to_end(loop);
    assert_string_equal(buffer, "untouched");
    assert_text(loop, loop_read_line(loop, link.stream, buffer, 64), "part\n");
}

static void a_read_that_has_completed_survives_an_interrupt_and_a_close(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, PIPE);
    const loop_future read = loop_read_line(loop, link.stream, buffer, 64);
    put_text(link.peer, "kept\n");
    run_to_end(loop);
    assert_ok(loop_close(loop, link.stream));
    assert_text(loop, interrupted(loop, read), "kept\n");
}

static void a_stream_has_one_reader(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, UNIX);
    const loop_future first = loop_read_line(loop, link.stream, buffer, 64);
    assert_int_equal(next_read(loop, link.stream), -EBUSY);
    assert_int_equal(loop_read_start(loop, link.stream, never_data, NULL), -EBUSY);
    assert_result(loop, loop_pump(loop, link.stream, link.stream), -EBUSY);
    assert_int_equal(loop_read_pause(loop, link.stream), -EINVAL);
    assert_ok(loop_read_stop(loop, link.stream));
    put_text(link.peer, "first\n");
    assert_text(loop, first, "first\n");

    assert_ok(loop_read_start(loop, link.stream, never_data, NULL));
    assert_ok(loop_read_pause(loop, link.stream));
    assert_int_equal(next_read(loop, link.stream), -EBUSY);
}

static void an_empty_buffer_or_delimiter_is_invalid(void **state) {
    loop_t *loop = *state;
    const loop_id stream = stream_of(loop, "all");
    const loop_future reads[] = {
        loop_read(loop, stream, buffer, 0),
        loop_read(loop, stream, NULL, 1),
        loop_read_exact(loop, stream, buffer, 0),
        loop_read_until(loop, stream, "", buffer, 8),
        loop_read_until(loop, stream, NULL, buffer, 8),
        loop_read_until(loop, stream, ",", buffer, 0),
        loop_read_line(loop, stream, buffer, 0),
        loop_read_line(loop, stream, buffer, 1),
    };
    for (size_t i = 0; i < COUNT_OF(reads); i++) assert_result(loop, reads[i], -EINVAL);
    expect_read(loop, stream, "all");
}

static int64_t read_a_byte(loop_t *loop, void *stream) {
    return loop_await(loop, loop_read(loop, *(loop_id *)stream, buffer, 1));
}

static void a_reader_is_told_of_a_close_and_never_reads_the_next_descriptor(void **state) {
    loop_t *loop = *state;
    for (int way = 0; way < 4; way++) {
        struct link link = inbound(loop, PIPE);
        const loop_future reader = loop_spawn(loop, read_a_byte, &link.stream);
        run_ready(loop);
        if (way & 1) put_byte(link.peer);
        assert_ok((way & 2 ? loop_close : loop_cancel)(loop, link.stream));
        const int next = open_readable_pipe().reader;
        assert_result(loop, reader, -ECANCELED);
        take_byte(next);
    }
}

static void a_reset_follows_the_bytes_and_never_looks_like_the_end(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, TCP);
    put_text(link.peer, "one\ntw");
    assert_text(loop, loop_read_line(loop, link.stream, buffer, 64), "one\n");
    reset_connection(link.peer);
    assert_result(loop, loop_read_line(loop, link.stream, buffer, 64), -ECONNRESET);
    expect_read(loop, link.stream, "tw");
    for (int i = 0; i < 2; i++) assert_int_equal(next_read(loop, link.stream), -ECONNRESET);
    assert_int_equal(loop_write(loop, link.stream, "x", 1), -ECONNRESET);
}

static void the_error_of_a_write_shows_in_the_read_after_what_had_arrived(void **state) {
    loop_t *loop = *state;
    const loop_id stream = stream_of(loop, "sorry");
    assert_int_equal(loop_write(loop, stream, "request", 7), -EPIPE);
    expect_read(loop, stream, "sorry");
    assert_int_equal(next_read(loop, stream), -EPIPE);
}

static int64_t read_for_ever(loop_t *loop, void *stream) {
    int64_t result = 0;
    while ((result = read_a_byte(loop, stream)) > 0) continue;
    return result;
}

static void a_coroutine_on_a_flood_lets_a_timer_and_another_stream_through(void **state) {
    loop_t *loop = *state;
    loop_id zero = loop_stream_adopt(loop, open("/dev/zero", O_RDONLY));
    const loop_future flood = loop_spawn(loop, read_for_ever, &zero);
    assert_result(loop, loop_sleep(loop, LOOP_MS), 0);
    expect_read(loop, stream_of(loop, "other"), "other");
    assert_result(loop, interrupted(loop, flood), -ECANCELED);
}

/* Races a read of one byte from each stream until both are empty, and returns how many it got. */
static int64_t race_for_bytes(loop_t *loop, void *arg) {
    const loop_id *streams = arg;
    for (int count = 0;; count++) {
        char bytes[2];
        const loop_future either[] = {loop_read(loop, streams[0], &bytes[0], 1),
                                      loop_read_exact(loop, streams[1], &bytes[1], 1)};
        if (loop_await(loop, loop_timeout(loop, loop_race(loop, either, 2, NULL), LOOP_SEC)) != 1)
            return count;
    }
}

static void a_read_that_loses_a_race_takes_nothing(void **state) {
    loop_t *loop = *state;
    const struct link links[] = {inbound(loop, UNIX), inbound(loop, PIPE)};
    loop_id streams[] = {links[0].stream, links[1].stream};
    for (int i = 0; i < 2; i++) assert_int_equal(write(links[i].peer, pattern(0), 200), 200);
    assert_settles_with(loop, loop_spawn(loop, race_for_bytes, streams), 400);
}

/* ---- What every kind of read has in common ---- */

enum { READ_KINDS = 6 };

/* Each settles with 3 if the input is "ab\n" and then ends. */
static loop_future start_read(loop_t *loop, loop_id stream, int kind) {
    switch (kind) {
    case 0:
        return loop_read(loop, stream, buffer, 8);
    case 1:
        return loop_read_exact(loop, stream, buffer, 3);
    case 2:
        return loop_read_until(loop, stream, "b\n", buffer, 8);
    case 3:
        return loop_read_line(loop, stream, buffer, 8);
    case 4:
        return loop_read_all(loop, stream, buffer, 8);
    default:
        return loop_wait_input(loop, stream, 0);
    }
}

static void every_read_refuses_what_it_cannot_read(void **state) {
    loop_t *loop = *state;
    const loop_id closed = stream_of(loop, "x"), output = outbound(loop, PIPE).stream;
    const loop_id event = assert_ok(loop_event_new(loop)), stream = stream_of(loop, "ab\n");
    assert_ok(loop_cancel(loop, closed));
    for (int kind = 0; kind < READ_KINDS; kind++) {
        assert_result(loop, start_read(loop, closed, kind), -LOOP_EBADID);
        assert_result(loop, start_read(loop, event, kind), -LOOP_EKIND);
        assert_result(loop, start_read(loop, -ECONNREFUSED, kind), -ECONNREFUSED);
    }
    assert_result(loop, loop_read_exact(loop, stream, NULL, 8), -EINVAL);
    assert_result(loop, loop_read_until(loop, stream, ",", NULL, 8), -EINVAL);
    assert_result(loop, loop_read_line(loop, stream, NULL, 8), -EINVAL);
    assert_result(loop, loop_read_all(loop, stream, NULL, 8), -EINVAL);
    expect_read(loop, stream, "ab\n");

    need_one_way_pipes();
    for (int kind = 0; kind < READ_KINDS; kind++)
        assert_result(loop, start_read(loop, output, kind), -EBADF);
}

static void every_read_takes_nothing_when_there_is_no_memory_for_it(void **state) {
    loop_t *loop = *state;
    const loop_id stream = stream_of(loop, "ab\n");
    exhaust_objects(loop, 0);
    for (int kind = 0; kind < READ_KINDS; kind++)
        assert_int_equal(start_read(loop, stream, kind).id, -ENOMEM);
    allow_allocations();
    expect_read(loop, stream, "ab\n");
}

static void every_read_waits_while_the_input_is_throttled(void **state) {
    loop_t *loop = *state;
    for (int kind = 0; kind < READ_KINDS; kind++) {
        const struct link link = outbound(loop, UNIX);
        put_text(link.peer, "ab\n");
        assert_ok(shutdown(link.peer, SHUT_WR));
        assert_ok(loop_stream_throttle_input(loop, link.stream, true));
        congest(loop, link.stream);
        struct outcome outcome;
        observe(loop, start_read(loop, link.stream, kind), &outcome);
        run_ready(loop);
        assert_int_equal(outcome.calls, 0);
        while (loop_unsent(loop, link.stream) > 0) {
            drain_descriptor(link.peer);
            run_ready(loop);
        }
        run_to_end(loop);
        assert_outcome(outcome, 3);
    }
}

struct handover {
    int kind;
    struct outcome outcome;
};

static size_t skip_a_byte_and_read(loop_t *loop, loop_id stream, const char *data, size_t size,
                                   int status, void *arg) {
    struct handover *handover = arg;
    assert_ok(loop_read_stop(loop, stream));
    assert_int_equal(loop_peek(loop, stream, &data), -EBUSY);
    observe(loop, start_read(loop, stream, handover->kind), &handover->outcome);
    return 1;
}

static void every_read_started_by_a_data_callback_begins_with_what_that_leaves(void **state) {
    for (int kind = 0; kind < READ_KINDS; kind++) {
        struct handover handover = {.kind = kind};
        assert_ok(
            loop_read_start(*state, stream_of(*state, ">ab\n"), skip_a_byte_and_read, &handover));
        run_to_end(*state);
        assert_outcome(handover.outcome, 3);
    }
}

static void every_read_that_starts_after_its_race_is_won_takes_nothing(void **state) {
    loop_t *loop = *state;
    for (int kind = 0; kind < READ_KINDS; kind++) {
        const loop_id first = stream_of(loop, "x"), second = stream_of(loop, "ab\n");
        char byte = 0;
        assert_result(loop, loop_wait_input(loop, first, 0), 1);
        loop_future reads[2] = {loop_read(loop, first, &byte, 1)};
        reads[1] = start_read(loop, second, kind);
        assert_result(loop, loop_race(loop, reads, 2, NULL), 1);
        expect_read(loop, second, "ab\n");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_read_gives_what_has_arrived_up_to_its_size),
        ASYNC_TEST(a_stream_is_work_only_while_it_is_read),
        ASYNC_TEST(input_that_nobody_reads_lets_the_loop_sleep),
        ASYNC_TEST(each_read_gives_zero_at_the_end_and_writing_stays_open),
        ASYNC_TEST(an_exact_read_gathers_any_size),
        ASYNC_TEST(input_that_ends_part_of_the_way_is_an_error_and_is_kept),
        ASYNC_TEST(a_delimiter_is_found_wherever_the_input_is_split),
        ASYNC_TEST(a_line_may_be_empty_or_hold_a_nul),
        ASYNC_TEST(a_message_that_does_not_fit_with_its_nul_is_kept),
        ASYNC_TEST(reading_all_waits_for_the_end_and_keeps_what_does_not_fit),
        ASYNC_TEST(reading_all_gathers_much_and_is_not_ended_by_a_reset),
        ASYNC_TEST(an_endless_line_is_refused_in_bounded_memory),
        ASYNC_TEST(a_read_that_times_out_has_consumed_nothing),
        ASYNC_TEST(a_read_that_has_completed_survives_an_interrupt_and_a_close),
        ASYNC_TEST(a_stream_has_one_reader),
        ASYNC_TEST(an_empty_buffer_or_delimiter_is_invalid),
        ASYNC_TEST(a_reader_is_told_of_a_close_and_never_reads_the_next_descriptor),
        ASYNC_TEST(a_reset_follows_the_bytes_and_never_looks_like_the_end),
        ASYNC_TEST(the_error_of_a_write_shows_in_the_read_after_what_had_arrived),
        REAL_TIME_TEST(a_coroutine_on_a_flood_lets_a_timer_and_another_stream_through),
        ASYNC_TEST(a_read_that_loses_a_race_takes_nothing),
        ASYNC_TEST(every_read_refuses_what_it_cannot_read),
        ASYNC_TEST(every_read_takes_nothing_when_there_is_no_memory_for_it),
        ASYNC_TEST(every_read_waits_while_the_input_is_throttled),
        ASYNC_TEST(every_read_started_by_a_data_callback_begins_with_what_that_leaves),
        ASYNC_TEST(every_read_that_starts_after_its_race_is_won_takes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
