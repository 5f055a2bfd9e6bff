/* Filters, shown with the one in support/framing.h. */
#include "support/end_to_end.h"
#include "support/framing.h"
#include "support/streams.h"

#include <loop/file.h>
#include <loop/net.h>

/* Frames with no payload. In a payload, "*" is a newline. */
#define HELLO "H\0\0"
#define END "E\0\0"
#define PING "?\0\0"
#define PONG "!\0\0"

#define put_bytes(fd, bytes) \
    assert_int_equal(write(fd, bytes, sizeof(bytes) - 1), sizeof(bytes) - 1)
#define expect_bytes(fd, bytes) expect_exactly(fd, bytes, sizeof(bytes) - 1)

static struct framing near, far, outer_near, outer_far;

static void expect_exactly(int fd, const char *expected, size_t size) {
    char got[256];
    for (size_t done = 0; done < size;) {
        await_readable(fd);
        const ssize_t count = read(fd, got + done, size - done);
        assert_true(count > 0);
        done += (size_t)count;
    }
    assert_memory_equal(got, expected, size);
}

static loop_future push(loop_t *loop, loop_id stream, struct framing *framing, bool greets) {
    *framing = (struct framing){.greets = greets};
    return loop_stream_push_filter(loop, stream, &framing_filter, framing, NULL);
}

static struct link filtered(loop_t *loop, struct link link) {
    assert_result(loop, push(loop, link.stream, &near, false), link.stream);
    return link;
}

static void filter_both(loop_t *loop, const loop_id ends[2], struct framing *a, struct framing *b) {
    const loop_future first = push(loop, ends[0], a, true), second = push(loop, ends[1], b, true);
    assert_result(loop, first, ends[0]);
    assert_result(loop, second, ends[1]);
}

static void open_filtered_pair(loop_t *loop, loop_id ends[2]) {
    assert_ok(loop_socket_pair(loop, ends));
    filter_both(loop, ends, &near, &far);
}

/* ---- Writing ---- */

static void write_three(loop_t *loop, void *stream) {
    const struct iovec pieces[] = {{"b", 1}, {"", 0}, {"c", 1}};
    assert_ok(loop_printf(loop, *(loop_id *)stream, "%c", 'a'));
    assert_ok(loop_writev(loop, *(loop_id *)stream, pieces, COUNT_OF(pieces)));
    assert_ok(loop_write(loop, *(loop_id *)stream, "d", 1));
}

static void the_writes_of_one_callback_are_encoded_together(void **state) {
    struct link link = filtered(*state, outbound(*state, TCP));
    assert_ok(loop_task(*state, write_three, &link.stream));
    run_ready(*state);
    expect_bytes(link.peer, "D\0\4ABCD");
}

static void closing_sends_the_closing_message_on_sockets_and_pipes(void **state) {
    for (enum medium medium = 0; medium <= FIFO; medium++) {
        const struct link link = filtered(*state, outbound(*state, medium));
        assert_ok(loop_write(*state, link.stream, "hi", 2));
        assert_ok(loop_close(*state, link.stream));
        expect_bytes(link.peer, "D\0\2HI" END);
        assert_int_equal(ending_of(link.peer), 0);
        close_now(link.peer);
        run_to_end(*state);
        assert_int_equal(near.releases, 1);
    }
}

static void closing_a_borrowed_socket_ends_only_the_filter(void **state) {
    const struct pair pair = open_socket_pair();
    const loop_id stream = assert_ok(loop_stream_borrow(*state, pair.writer));
    assert_result(*state, push(*state, stream, &near, false), stream);
    assert_result(*state, loop_close_wait(*state, stream), 0);
    put_text(pair.writer, "more");
    expect_bytes(pair.reader, END "more");
}

static void reading_goes_on_after_a_shutdown(void **state) {
    const struct link link = filtered(*state, outbound(*state, UNIX));
    assert_ok(loop_shutdown(*state, link.stream));
    expect_bytes(link.peer, END);
    put_bytes(link.peer, PING "D\0\2OK");
    expect_read(*state, link.stream, "ok");
    assert_int_equal(ending_of(link.peer), 0);
}

static void a_peer_that_has_left_does_not_need_the_closing_message(void **state) {
    for (int shuts_down = 0; shuts_down < 2; shuts_down++) {
        const struct link link = filtered(*state, outbound(*state, UNIX));
        put_bytes(link.peer, "D\0\2OK" END);
        close_now(link.peer);
        if (shuts_down) assert_ok(loop_shutdown(*state, link.stream));
        char all[8];
        assert_result(*state, loop_read_all(*state, link.stream, all, sizeof all), 2);
        assert_result(*state, loop_close_wait(*state, link.stream), 0);
    }
}

static void a_closing_message_that_a_waiting_peer_misses_is_an_error(void **state) {
    const struct link link = filtered(*state, outbound(*state, UNIX));
    assert_ok(shutdown(loop_stream_fd(*state, link.stream), SHUT_WR));
    assert_result(*state, loop_close_wait(*state, link.stream), -EPIPE);
}

static void a_cancelled_or_dropped_stream_sends_no_closing_message(void **state) {
    const struct link cancelled = filtered(*state, outbound(*state, UNIX));
    assert_ok(loop_cancel(*state, cancelled.stream));
    assert_int_equal(near.releases, 1);
    const struct link dropped = filtered(*state, outbound(*state, UNIX));
    free_test_loop(state);
    assert_int_equal(near.releases, 1);
    assert_int_equal(drain_descriptor(cancelled.peer) + drain_descriptor(dropped.peer), 0);
}

static void a_flush_waits_until_the_encoded_bytes_have_left(void **state) {
    const struct link link = filtered(*state, outbound(*state, UNIX));
    const size_t filled = fill_descriptor(loop_stream_fd(*state, link.stream));
    struct outcome flushed = {0};
    assert_ok(loop_write(*state, link.stream, "abc", 3));
    observe(*state, loop_flush(*state, link.stream), &flushed);
    run_ready(*state);
    assert_int_equal(flushed.calls, 0);
    assert_int_equal(loop_unsent(*state, link.stream), 3);
    assert_int_equal(drain_descriptor(link.peer), filled);
    run_to_end(*state);
    assert_outcome(flushed, 0);
    expect_bytes(link.peer, "D\0\3ABC");
}

/* ---- Reading ---- */

static void a_filter_can_write_in_order_to_read_though_the_socket_is_full(void **state) {
    const struct link link = filtered(*state, outbound(*state, UNIX));
    const size_t filled = fill_descriptor(loop_stream_fd(*state, link.stream));
    put_bytes(link.peer, PING "D\0\1A");
    expect_read(*state, link.stream, "a");
    assert_int_equal(drain_descriptor(link.peer), filled);
    run_to_end(*state);
    expect_bytes(link.peer, PONG);
}

static void a_peer_that_asks_and_never_reads_cannot_pile_up_answers(void **state) {
    const struct link link = filtered(*state, outbound(*state, UNIX));
    set_limits(*state, link.stream, .most_unsent = 30);
    fill_descriptor(loop_stream_fd(*state, link.stream));
    int status = 1;
    assert_ok(loop_read_start(*state, link.stream, note_data, &status));
    for (int pings = 0; pings < 20 && status == 1; pings++) {
        put_bytes(link.peer, PING);
        run_ready(*state);
    }
    assert_int_equal(status, -ENOBUFS);
    assert_order("|error");
}

static void input_that_a_filter_still_holds_needs_no_event(void **state) {
    enum { SIZE = 12 * KB, PART = 4 * KB };
    static char frame[FRAME_HEADER_SIZE + SIZE], got[PART];
    const struct link link = filtered(*state, inbound(*state, TCP));
    const size_t size = framing_encode(frame, DATA_FRAME, pattern(0), SIZE);
    assert_int_equal(write(link.peer, frame, size), size);
    put_bytes(link.peer, END);
    assert_result(*state, loop_read(*state, link.stream, got, PART), PART);
    assert_pattern(got, PART, 0);

    struct sink sink = {.size = PART, .status = 1};
    assert_ok(loop_read_start(*state, link.stream, sink_data, &sink));
    run_to_end(*state);
    assert_sunk(sink, SIZE);
}

static void an_error_comes_after_the_bytes_before_it(void **state) {
    const struct link link = filtered(*state, inbound(*state, UNIX));
    put_bytes(link.peer, "D\0\2OKbad");
    expect_read(*state, link.stream, "ok");
    assert_int_equal(next_read(*state, link.stream), -EBADMSG);
    assert_int_equal(loop_write(*state, link.stream, "x", 1), -EBADMSG);
    assert_ok(loop_cancel(*state, link.stream));
}

static void an_end_without_the_closing_message_and_a_reset_are_told_apart(void **state) {
    const struct link cut = filtered(*state, inbound(*state, TCP));
    close_now(cut.peer);
    assert_int_equal(next_read(*state, cut.stream), -LOOP_ETRUNCATED);
    assert_ok(loop_close(*state, cut.stream));

    const struct link reset = filtered(*state, inbound(*state, TCP));
    reset_connection(reset.peer);
    assert_int_equal(next_read(*state, reset.stream), -ECONNRESET);
}

static void part_of_a_frame_is_progress(void **state) {
    const struct link link = filtered(*state, inbound(*state, UNIX));
    set_limits(*state, link.stream, .idle_timeout = 10 * LOOP_SEC);
    char byte = 0;
    const loop_future read = loop_read(*state, link.stream, &byte, 1);
    for (int i = 0; i < 4; i++) {
        assert_result(*state, loop_sleep(*state, 8 * LOOP_SEC), 0);
        assert_int_equal(write(link.peer, &"D\0\1A"[i], 1), 1);
    }
    assert_result(*state, read, 1);
    assert_int_equal(next_read(*state, link.stream), -ETIMEDOUT);
}

static void the_loser_of_a_race_has_taken_nothing(void **state) {
    const struct link a = filtered(*state, inbound(*state, UNIX)), b = inbound(*state, UNIX);
    assert_result(*state, push(*state, b.stream, &far, false), b.stream);
    put_bytes(a.peer, "D\0\3ABC");
    put_bytes(b.peer, "D\0\3ABC");
    char got[6 + 1] = "";
    for (size_t i = 0; i < 6; i++) {
        char bytes[2] = "";
        const loop_future reads[] = {loop_read(*state, a.stream, &bytes[0], 1),
                                     loop_read(*state, b.stream, &bytes[1], 1)};
        assert_ok(result_of(*state, loop_race(*state, reads, 2, NULL)));
        assert_true(!bytes[0] != !bytes[1]);
        got[i] = (char)(bytes[0] | bytes[1]);
    }
    assert_string_equal(got, "abcabc");
}

/* ---- Both ---- */

static void references_are_encoded_and_peeking_sees_decoded_bytes(void **state) {
    enum { SIZE = 600 * KB };
    loop_id ends[2];
    open_filtered_pair(*state, ends);
    int releases = 0;
    assert_ok(loop_write_ref(*state, ends[0], pattern(0), SIZE, count_release, &releases));
    for (size_t done = 0; done < SIZE;) {
        const char *data = NULL;
        assert_ok(result_of(*state, loop_wait_input(*state, ends[1], 0)));
        const size_t size = (size_t)assert_ok(loop_peek(*state, ends[1], &data));
        assert_pattern(data, size, done);
        assert_ok(loop_consume(*state, ends[1], size));
        done += size;
    }
    run_to_end(*state);
    assert_int_equal(releases, 1);
}

static void stacked_filters_carry_a_file_and_a_pump(void **state) {
    enum { SIZE = 700 * KB };
    loop_id ends[2], pipe[2];
    open_filtered_pair(*state, ends);
    filter_both(*state, ends, &outer_near, &outer_far);
    assert_ptr_equal(loop_stream_filter(*state, ends[0], "framing"), &outer_near);
    assert_null(loop_stream_filter(*state, ends[0], "other"));

    const int file = open_file();
    assert_int_equal(write(file, pattern(0), SIZE), SIZE);
    assert_ok(loop_pipe(*state, pipe));
    struct sink sink = {.status = 1};
    assert_ok(loop_read_start(*state, pipe[0], sink_data, &sink));
    const loop_future pump = loop_pump(*state, ends[1], pipe[1]);
    assert_result(*state, loop_file_send(*state, file, ends[0], 0, SIZE), SIZE);
    assert_ok(loop_shutdown(*state, ends[0]));
    assert_settles_with(*state, pump, SIZE);
    assert_sunk(sink, SIZE);
}

static void a_pump_between_sockets_goes_through_both_filters(void **state) {
    const struct link from = filtered(*state, inbound(*state, TCP)), to = outbound(*state, TCP);
    assert_result(*state, push(*state, to.stream, &far, false), to.stream);
    put_bytes(from.peer, "D\0\1A" PING "D\0\1B" END);
    assert_result(*state, loop_pump(*state, from.stream, to.stream), 2);
    expect_bytes(to.peer, "D\0\2AB" END);
}

static void a_filtered_stream_keeps_its_descriptor_to_itself(void **state) {
    const struct link link = filtered(*state, outbound(*state, UNIX));
    assert_int_equal(loop_stream_disown(*state, link.stream), -ENOTSUP);
    assert_int_equal(loop_write_fd(*state, link.stream, "x", 1, link.peer), -ENOTSUP);
    assert_int_equal(loop_expect_fds(*state, link.stream), -ENOTSUP);
}

/* ---- Pushing ---- */

static void earlier_output_bypasses_the_filter_and_earlier_input_does_not(void **state) {
    const struct link link = outbound(*state, UNIX);
    char line[16];
    put_bytes(link.peer, "start\n" HELLO "D\0\2OK");
    assert_result(*state, loop_read_line(*state, link.stream, line, sizeof line), 6);
    const size_t filled = fill_descriptor(loop_stream_fd(*state, link.stream));
    assert_ok(loop_printf(*state, link.stream, "go\n"));
    assert_result(*state, push(*state, link.stream, &near, true), link.stream);
    assert_ok(loop_printf(*state, link.stream, "hi"));
    expect_read(*state, link.stream, "ok");
    assert_int_equal(drain_descriptor(link.peer), filled);
    run_to_end(*state);
    expect_bytes(link.peer, "go\n" HELLO "D\0\2HI");
}

static struct outcome pushed;

static size_t push_after_a_word(loop_t *loop, loop_id stream, const char *data, size_t size,
                                int status, void *interrupts) {
    pushed = (struct outcome){0};
    assert_ok(loop_printf(loop, stream, "go\n"));
    assert_ok(loop_read_stop(loop, stream));
    const loop_future future = observe(loop, push(loop, stream, &near, true), &pushed);
    if (interrupts) assert_ok(loop_interrupt(loop, future));
    return strlen("start\n");
}

static void what_a_data_callback_leaves_goes_through_the_filter(void **state) {
    const struct link link = outbound(*state, UNIX);
    put_bytes(link.peer, "start\n" HELLO "D\0\2OK");
    assert_ok(loop_read_start(*state, link.stream, push_after_a_word, NULL));
    run_to_end(*state);
    assert_outcome(pushed, link.stream);
    expect_read(*state, link.stream, "ok");
    expect_bytes(link.peer, "go\n" HELLO);
}

static void unfiltered_input_is_never_read_after_a_failed_handshake(void **state) {
    for (int interrupts = 0; interrupts < 2; interrupts++) {
        const struct link link = outbound(*state, UNIX);
        const int error = interrupts ? -ECANCELED : -EBADMSG;
        put_bytes(link.peer, "start\ninjected\n");
        assert_ok(loop_read_start(*state, link.stream, push_after_a_word, as_arg(interrupts)));
        run_to_end(*state);
        assert_outcome(pushed, error);
        assert_int_equal(next_read(*state, link.stream), error);
        assert_ok(loop_cancel(*state, link.stream));
    }
}

static size_t push_in_vain(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                           void *stops) {
    note_data(loop, stream, data, size, status, NULL);
    if (status <= 0 || memcmp(data, "start", 5) != 0) return size;
    if (stops) assert_ok(loop_read_stop(loop, stream));
    fail_allocation(1, FAIL_FOR_GOOD);
    const loop_future future = push(loop, stream, &near, true);
    allow_allocations();
    assert_int_equal(future.id, stops ? -ENOMEM : -EBUSY);
    return strlen("start");
}

static void what_a_data_callback_leaves_is_never_read_after_a_refused_push(void **state) {
    for (int stops = 0; stops < 2; stops++) {
        const struct link link = inbound(*state, UNIX);
        put_text(link.peer, "start,more");
        assert_ok(loop_read_start(*state, link.stream, push_in_vain, as_arg(stops)));
        run_to_end(*state);
        assert_order(stops ? "start,more" : "start,more |error");
        assert_int_equal(next_read(*state, link.stream), stops ? -ENOMEM : -EBUSY);
    }
}

static void a_stream_is_busy_during_its_handshake_which_times_out(void **state) {
    const struct link link = outbound(*state, UNIX);
    const loop_future handshake = push(*state, link.stream, &near, true);
    assert_int_equal(loop_write(*state, link.stream, "x", 1), -EBUSY);
    assert_int_equal(next_read(*state, link.stream), -EBUSY);
    assert_settles_at(*state, handshake, -ETIMEDOUT, 30 * LOOP_SEC);
    assert_int_equal(loop_shutdown(*state, link.stream), -ETIMEDOUT);
}

static void a_failure_can_close_the_stream(void **state) {
    const loop_filter_options options = {.handshake_timeout = LOOP_SEC, .close_on_failure = true};
    const struct link silent = outbound(*state, UNIX), gone = outbound(*state, UNIX);
    near = far = (struct framing){.greets = true};
    assert_settles_at(
        *state, loop_stream_push_filter(*state, silent.stream, &framing_filter, &near, &options),
        -ETIMEDOUT, LOOP_SEC);
    assert_ok(shutdown(gone.peer, SHUT_WR));
    assert_result(*state,
                  loop_stream_push_filter(*state, gone.stream, &framing_filter, &far, &options),
                  -LOOP_ETRUNCATED);
    assert_true(has_ended(*state, silent.stream) && has_ended(*state, gone.stream));
    assert_int_equal(near.releases + far.releases, 2);
}

static void closing_or_freeing_ends_a_handshake(void **state) {
    const struct link closed = outbound(*state, TCP), dropped = outbound(*state, TCP);
    const loop_future handshake = push(*state, closed.stream, &near, true);
    assert_ok(loop_close(*state, closed.stream));
    assert_result(*state, handshake, -ECANCELED);
    struct outcome outcome = {0};
    observe(*state, push(*state, dropped.stream, &far, true), &outcome);
    run_ready(*state);
    free_test_loop(state);
    assert_outcome(outcome, -ECANCELED);
    assert_int_equal(near.releases + far.releases, 2);
}

static void a_refused_push_releases_the_state_and_fails_the_stream(void **state) {
    assert_result(*state, push(*state, -ECONNREFUSED, &near, true), -ECONNREFUSED);
    assert_int_equal(near.releases, 1);

    const struct link busy = outbound(*state, UNIX);
    struct sink sink = {.status = 1};
    assert_ok(loop_read_start(*state, busy.stream, sink_data, &sink));
    assert_result(*state, push(*state, busy.stream, &near, true), -EBUSY);
    assert_int_equal(near.releases, 1);
    assert_int_equal(loop_write(*state, busy.stream, "secret", 6), -EBUSY);
    run_to_end(*state);
    assert_int_equal(sink.status, -EBUSY);
    assert_ok(loop_cancel(*state, busy.stream));
    assert_int_equal(drain_descriptor(busy.peer), 0);
}

static void a_filter_must_be_able_to_read_and_write(void **state) {
    const loop_filter empty = {.name = "empty"};
    const struct link link = outbound(*state, UNIX);
    assert_result(*state, loop_stream_push_filter(*state, link.stream, &empty, NULL, NULL),
                  -EINVAL);
    assert_int_equal(loop_filter_send(NULL, "", 0), -EINVAL);
    assert_int_equal(loop_filter_receive(NULL, &near, 1), -EINVAL);
}

/* ---- Failures ---- */

static int write_wrongly(loop_filter_link *link, void *state, const void *data, size_t size) {
    return -EAGAIN;
}

static int end_wrongly(loop_filter_link *link, void *state) {
    return -EDOM;
}

static void an_error_from_encoding_fails_the_stream(void **state) {
    const loop_filter faulty = {
        .read = framing_filter.read, .write = write_wrongly, .end = end_wrongly};
    const struct link written = outbound(*state, PIPE), ended = outbound(*state, PIPE);
    assert_result(*state, loop_stream_push_filter(*state, written.stream, &faulty, NULL, NULL),
                  written.stream);
    assert_result(*state, loop_stream_push_filter(*state, ended.stream, &faulty, NULL, NULL),
                  ended.stream);
    assert_int_equal(loop_write(*state, written.stream, "x", 1), -EPROTO);
    assert_result(*state, loop_close_wait(*state, written.stream), -EPROTO);
    assert_result(*state, loop_close_wait(*state, ended.stream), -EDOM);
}

static void endless_input_that_decodes_to_nothing_lets_the_loop_turn(void **state) {
    enum { SIZE = 3 * MB };
    static char empty_frames[SIZE];
    for (size_t i = 0; i < SIZE; i += FRAME_HEADER_SIZE) empty_frames[i] = DATA_FRAME;
    const int file = open_file();
    assert_int_equal(pwrite(file, empty_frames, SIZE, 0), SIZE);
    const loop_id stream = assert_ok(loop_stream_borrow(*state, file));
    assert_result(*state, push(*state, stream, &near, false), stream);
    char byte = 0;
    const loop_future read = loop_read(*state, stream, &byte, 1);
    assert_ok(loop_run_once(*state, 0));
    assert_in_range(lseek(file, 0, SEEK_CUR), 1, SIZE / 2);
    assert_result(*state, read, -LOOP_ETRUNCATED);
    assert_ok(loop_cancel(*state, stream));
}

static int64_t push_and_exchange(loop_t *loop, void *arg) {
    enum { SIZE = 40 * KB };
    static char got[SIZE];
    const struct iovec pieces[] = {{(char *)pattern(0), 1}, {(char *)pattern(1), SIZE - 1}};
    loop_id ends[2];
    int64_t result = loop_socket_pair(loop, ends);
    if (result < 0) return result;
    result = loop_stream_batch_writes(loop, ends[0], true);
    if (result >= 0) result = loop_write(loop, ends[0], "D\0\0", FRAME_HEADER_SIZE);
    if (result >= 0) result = loop_await(loop, push(loop, ends[0], &near, false));
    if (result >= 0) result = loop_await(loop, push(loop, ends[1], &far, false));
    if (result >= 0) result = loop_writev(loop, ends[0], pieces, COUNT_OF(pieces));
    if (result >= 0) result = loop_shutdown(loop, ends[0]);
    if (result >= 0) result = loop_await(loop, loop_read_exact(loop, ends[1], got, SIZE));
    if (result >= 0) assert_pattern(got, SIZE, 0);
    loop_cancel(loop, ends[0]);
    loop_cancel(loop, ends[1]);
    return result;
}

static void keep_result(loop_t *loop, int64_t result, void *place) {
    *(int64_t *)place = result;
}

static int64_t run_exchange(loop_t *loop, void *arg) {
    int64_t result = loop_then(loop, loop_spawn(loop, push_and_exchange, NULL), keep_result, arg);
    if (result >= 0) result = loop_run(loop);
    return result < 0 ? result : *(int64_t *)arg;
}

static void running_out_of_memory_is_an_error_and_leaks_nothing(void **state) {
    int64_t result = 0;
    sweep_allocation_failures((loop_options){0}, run_exchange, &result);
}

/* ---- A filter with only the required functions ---- */

/* It takes the end of input for a pause, as a decoder that expects more would. */
static int64_t read_unchanged(loop_filter_link *link, void *state, void *buffer, size_t size) {
    const int64_t count = loop_filter_receive(link, buffer, size);
    return count == 0 ? -EAGAIN : count;
}

static int write_unchanged(loop_filter_link *link, void *state, const void *data, size_t size) {
    return loop_filter_send(link, data, size);
}

static const loop_filter unchanged = {.read = read_unchanged, .write = write_unchanged};

static loop_id with_filter(loop_t *loop, loop_id stream, const loop_filter *filter, void *state) {
    assert_result(loop, loop_stream_push_filter(loop, stream, filter, state, NULL), stream);
    return stream;
}

static void a_filter_needs_no_name_and_no_closing_message(void **state) {
    const struct link link = filtered(*state, outbound(*state, UNIX));
    with_filter(*state, link.stream, &unchanged, &far);
    assert_ptr_equal(loop_stream_filter(*state, link.stream, "framing"), &near);
    assert_null(loop_stream_filter(*state, link.stream, NULL));
    assert_ok(loop_write(*state, link.stream, "hi", 2));
    assert_ok(loop_close(*state, link.stream));
    assert_null(loop_stream_filter(*state, link.stream, "framing"));
    expect_bytes(link.peer, "D\0\2HI" END);
    close_now(link.peer);
}

static int wait_for_a_byte(loop_filter_link *link, void *state) {
    char byte = 0;
    return read_unchanged(link, state, &byte, 1) == 1 ? 0 : -EAGAIN;
}

static void a_filter_that_waits_for_input_which_has_ended_fails_with_the_cause(void **state) {
    const struct link reading = inbound(*state, UNIX);
    with_filter(*state, reading.stream, &unchanged, NULL);
    put_text(reading.peer, "last");
    close_now(reading.peer);
    expect_read(*state, reading.stream, "last");
    assert_int_equal(next_read(*state, reading.stream), -LOOP_ETRUNCATED);

    loop_filter waiting = unchanged;
    waiting.handshake = wait_for_a_byte;
    for (int resets = 0; resets < 2; resets++) {
        const struct link link = inbound(*state, TCP);
        const loop_future handshake =
            loop_stream_push_filter(*state, link.stream, &waiting, NULL, NULL);
        (resets ? reset_connection : close_now)(link.peer);
        assert_result(*state, handshake, resets ? -ECONNRESET : -LOOP_ETRUNCATED);
        assert_ok(loop_cancel(*state, link.stream));
    }
}

static int misuse_the_link(loop_filter_link *link, void *state) {
    char byte = 0;
    assert_int_equal(loop_filter_send(link, NULL, 1), -EINVAL);
    assert_int_equal(loop_filter_send(link, NULL, 0), 0);
    assert_int_equal(loop_filter_receive(link, NULL, 1), -EINVAL);
    assert_int_equal(loop_filter_receive(link, &byte, 0), -EINVAL);
    return loop_filter_send(link, "hello", 5);
}

static void a_filters_invalid_calls_change_nothing(void **state) {
    loop_filter careless = unchanged;
    careless.handshake = misuse_the_link;
    const struct link link = outbound(*state, UNIX);
    put_text(link.peer, "kept");
    expect_read(*state, with_filter(*state, link.stream, &careless, NULL), "kept");
    expect_text(link.peer, "hello");
    assert_ok(loop_cancel(*state, link.stream));
}

static int64_t read_wrongly(loop_filter_link *link, void *error, void *buffer, size_t size) {
    return *(const int64_t *)error;
}

static void an_error_that_a_stream_cannot_report_becomes_eproto(void **state) {
    static const loop_filter faulty = {.read = read_wrongly, .write = write_unchanged};
    int64_t errors[] = {-EINTR, INT16_MIN - 1, INT64_MIN};
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        const struct link link = inbound(*state, PIPE);
        put_byte(link.peer);
        assert_int_equal(next_read(*state, with_filter(*state, link.stream, &faulty, &errors[i])),
                         -EPROTO);
        assert_ok(loop_cancel(*state, link.stream));
    }
}

/* ---- Streams in other states ---- */

static void a_stream_that_cannot_be_written_discards_the_filters_answers(void **state) {
    const struct link link = filtered(*state, inbound(*state, PIPE));
    put_bytes(link.peer, PING "D\0\2OK");
    expect_read(*state, link.stream, "ok");
    assert_result(*state, loop_close_wait(*state, link.stream), 0);
    assert_int_equal(near.releases, 1);
}

static void input_that_ended_before_the_push_is_still_decoded(void **state) {
    const struct link link = inbound(*state, PIPE);
    char all[64];
    put_bytes(link.peer, "D\0\2OK" END);
    close_now(link.peer);
    assert_result(*state, loop_read_exact(*state, link.stream, all, sizeof all), -LOOP_ETRUNCATED);
    assert_result(*state, loop_read_all(*state, filtered(*state, link).stream, all, sizeof all), 2);
    assert_string_equal(all, "ok");
}

static void a_push_is_refused_by_a_stream_that_is_in_other_use_or_has_failed(void **state) {
    loop_t *loop = *state;
    const struct link fed = outbound(loop, UNIX), passing = outbound(loop, UNIX);
    const loop_future pump = loop_pump(loop, inbound(loop, PIPE).stream, fed.stream);
    assert_result(loop, push(loop, fed.stream, &near, false), -EBUSY);
    assert_result(loop, pump, -EBUSY);
    assert_ok(loop_expect_fds(loop, passing.stream));
    assert_result(loop, push(loop, passing.stream, &near, false), -ENOTSUP);

    const struct link shut = outbound(loop, UNIX), reset = inbound(loop, TCP);
    assert_ok(loop_shutdown(loop, shut.stream));
    assert_result(loop, push(loop, shut.stream, &near, false), -EPIPE);
    reset_connection(reset.peer);
    assert_int_equal(next_read(loop, reset.stream), -ECONNRESET);
    assert_result(loop, push(loop, reset.stream, &near, false), -ECONNRESET);
    assert_int_equal(near.releases, 1);
}

static void an_invalid_filter_or_option_is_refused_and_can_close_the_stream(void **state) {
    loop_filter unwritable = unchanged, newer = unchanged;
    unwritable.write = NULL;
    newer.reserved[3] = &newer;
    const loop_filter *const filters[] = {NULL, &unwritable, &newer, &unchanged};
    for (size_t i = 0; i < COUNT_OF(filters); i++) {
        const loop_filter_options options = {
            .close_on_failure = true, .reserved[0] = filters[i] == &unchanged ? &near : NULL};
        const loop_id stream = outbound(*state, PIPE).stream;
        assert_result(*state, loop_stream_push_filter(*state, stream, filters[i], NULL, &options),
                      -EINVAL);
        assert_true(has_ended(*state, stream));
    }
}

/* ---- A fork ---- */

static void a_child_can_take_over_only_a_stream_with_nothing_unsent(void **state) {
    const struct link quiet = filtered(*state, outbound(*state, UNIX));
    const struct link congested = outbound(*state, UNIX);
    assert_result(*state, push(*state, congested.stream, &far, false), congested.stream);
    congest(*state, congested.stream);
    const pid_t child = fork_child();
    if (child == 0) {
        assert_int_equal(loop_write(*state, congested.stream, "x", 1), -ECANCELED);
        assert_ok(loop_write(*state, quiet.stream, "hi", 2));
        assert_ok(loop_close(*state, quiet.stream));
        exit_child();
    }
    assert_int_equal(wait_for_child(child), 0);
    expect_bytes(quiet.peer, "D\0\2HI" END);
    assert_ok(loop_cancel(*state, congested.stream));
}

static void a_child_that_only_lets_go_sends_nothing(void **state) {
    const struct link link = filtered(*state, outbound(*state, UNIX));
    const pid_t child = fork_child();
    if (child == 0) {
        assert_ok(loop_close(*state, link.stream));
        assert_ok(loop_free(*state));
        exit_child();
    }
    assert_int_equal(wait_for_child(child), 0);
    assert_false(is_readable(link.peer));
}

static void a_child_can_begin_a_handshake_but_not_continue_its_parents(void **state) {
    const struct link begun = outbound(*state, UNIX), fresh = outbound(*state, UNIX);
    const loop_future handshake = push(*state, begun.stream, &far, true);
    run_ready(*state);
    const pid_t child = fork_child();
    if (child == 0) {
        assert_result(*state, handshake, -ECANCELED);
        assert_ok(loop_close(*state, filtered(*state, fresh).stream));
        exit_child();
    }
    assert_int_equal(wait_for_child(child), 0);
    expect_bytes(fresh.peer, END);
    put_bytes(begun.peer, HELLO);
    assert_result(*state, handshake, begun.stream);
}

/* ---- Servers ---- */

static int64_t echo_lines(loop_t *loop, loop_id client, void *arg) {
    char line[16];
    int64_t result =
        loop_await(loop, loop_stream_push_filter(loop, client, &framing_filter, arg, NULL));
    while (result > 0 && (result = loop_await(loop, loop_read_line(loop, client, line, 16))) > 0) {
        assert_ok(loop_printf(loop, client, "%s", line));
        if (*line == 'x') return -ECANCELED;
    }
    return 0;
}

static void run_until_readable(loop_t *loop, int fd) {
    while (!is_readable(fd)) assert_ok(loop_run_once(loop, 0));
}

/* Returns a client of a new server, whose listener is in *listener. */
static int connect_to_server(loop_t *loop, loop_id *listener) {
    char text[LOOP_ADDRESS_SIZE];
    loop_address address;
    *listener = assert_ok(loop_listen(loop, "127.0.0.1:0", NULL));
    assert_ok(loop_local_address(loop, *listener, text, sizeof text));
    assert_ok(loop_address_parse(&address, text));
    near = (struct framing){.greets = true};
    assert_ok(loop_detach(loop, loop_serve(loop, *listener, echo_lines, &near)));
    const int client = close_later(socket(AF_INET, SOCK_STREAM, 0));
    assert_ok(connect(client, &address.any, address.size));
    set_blocking(client, false);
    run_until_readable(loop, client);
    expect_bytes(client, HELLO);
    return client;
}

static void a_graceful_shutdown_waits_for_half_a_frame_and_then_closes_properly(void **state) {
    loop_id listener = 0;
    const int client = connect_to_server(*state, &listener);
    put_bytes(client, HELLO "D\0\2A*D\0");
    run_until_readable(*state, client);
    expect_bytes(client, "D\0\2A*");

    const loop_future shutdown = loop_listener_shutdown(*state, listener, 10 * LOOP_SEC);
    assert_result(*state, loop_sleep(*state, 5 * LOOP_SEC), 0);
    assert_false(is_readable(client));
    put_bytes(client, "\2B*");
    run_until_readable(*state, client);
    run_ready(*state);
    expect_bytes(client, "D\0\2B*" END);
    close_now(client);
    assert_result(*state, shutdown, 0);
}

static void a_graceful_shutdown_does_not_wait_for_a_silent_handshake(void **state) {
    loop_id listener = 0;
    connect_to_server(*state, &listener);
    assert_settles_at(*state, loop_listener_shutdown(*state, listener, 10 * LOOP_SEC), 0,
                      500 * LOOP_MS);
}

static void a_handler_that_fails_sends_no_closing_message(void **state) {
    loop_id listener = 0;
    const int client = connect_to_server(*state, &listener);
    put_bytes(client, HELLO "D\0\2X*");
    run_until_readable(*state, client);
    expect_bytes(client, "D\0\2X*");
    assert_ok(loop_close(*state, listener));
    run_to_end(*state);
    char byte = 0;
    await_readable(client);
    assert_int_equal(read(client, &byte, 1), -1);
    assert_int_equal(errno, ECONNRESET);
}

/* ---- At random ---- */

static struct {
    struct framing framing;
    char frame[FRAME_HEADER_SIZE + LOOP_FILTER_CHUNK];
    size_t size, sent;
} bare;

static void start_bare(loop_t *loop, loop_id stream, int peer) {
    memset(&bare, 0, sizeof bare);
    assert_result(loop, push(loop, stream, &near, false), stream);
}

static int64_t receive_bare(void *peer, void *buffer, size_t size) {
    const ssize_t count = read(*(int *)peer, buffer, size);
    return count < 0 ? -errno : count;
}

static ssize_t read_bare(int peer, void *buffer, size_t size) {
    const int64_t count = framing_decode(&bare.framing, receive_bare, &peer, buffer, size);
    if (count < 0) errno = (int)-count;
    return count < 0 ? -1 : (ssize_t)count;
}

/* It sends what it can of one frame, and returns how much of the payload that was. */
static ssize_t write_bare(int peer, const void *data, size_t size) {
    if (bare.sent == bare.size) {
        bare.size = framing_encode(bare.frame, DATA_FRAME, data,
                                   size < LOOP_FILTER_CHUNK ? size : LOOP_FILTER_CHUNK);
        bare.sent = 0;
    }
    const size_t before = bare.sent > FRAME_HEADER_SIZE ? bare.sent : FRAME_HEADER_SIZE;
    const ssize_t count = send(peer, bare.frame + bare.sent, bare.size - bare.sent, MSG_NOSIGNAL);
    if (count < 0) return -1;
    bare.sent += (size_t)count;
    return bare.sent > before ? (ssize_t)(bare.sent - before) : 0;
}

static void the_peer_gets_everything_or_one_side_learns_of_the_loss(void **state) {
    static const struct peer_protocol protocol = {
        .start = start_bare, .read = read_bare, .write = write_bare, .has_records = true};
    run_end_to_end(&protocol, scaled(200));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(the_writes_of_one_callback_are_encoded_together),
        ASYNC_TEST(closing_sends_the_closing_message_on_sockets_and_pipes),
        ASYNC_TEST(closing_a_borrowed_socket_ends_only_the_filter),
        ASYNC_TEST(reading_goes_on_after_a_shutdown),
        ASYNC_TEST(a_peer_that_has_left_does_not_need_the_closing_message),
        ASYNC_TEST(a_closing_message_that_a_waiting_peer_misses_is_an_error),
        ASYNC_TEST(a_cancelled_or_dropped_stream_sends_no_closing_message),
        ASYNC_TEST(a_flush_waits_until_the_encoded_bytes_have_left),
        ASYNC_TEST(a_filter_can_write_in_order_to_read_though_the_socket_is_full),
        ASYNC_TEST(a_peer_that_asks_and_never_reads_cannot_pile_up_answers),
        ASYNC_TEST(input_that_a_filter_still_holds_needs_no_event),
        ASYNC_TEST(an_error_comes_after_the_bytes_before_it),
        ASYNC_TEST(an_end_without_the_closing_message_and_a_reset_are_told_apart),
        ASYNC_TEST(part_of_a_frame_is_progress),
        ASYNC_TEST(the_loser_of_a_race_has_taken_nothing),
        ASYNC_TEST(references_are_encoded_and_peeking_sees_decoded_bytes),
        ASYNC_TEST(stacked_filters_carry_a_file_and_a_pump),
        ASYNC_TEST(a_pump_between_sockets_goes_through_both_filters),
        ASYNC_TEST(a_filtered_stream_keeps_its_descriptor_to_itself),
        ASYNC_TEST(earlier_output_bypasses_the_filter_and_earlier_input_does_not),
        ASYNC_TEST(what_a_data_callback_leaves_goes_through_the_filter),
        ASYNC_TEST(unfiltered_input_is_never_read_after_a_failed_handshake),
        ASYNC_TEST(what_a_data_callback_leaves_is_never_read_after_a_refused_push),
        ASYNC_TEST(a_stream_is_busy_during_its_handshake_which_times_out),
        ASYNC_TEST(a_failure_can_close_the_stream),
        ASYNC_TEST(closing_or_freeing_ends_a_handshake),
        ASYNC_TEST(a_refused_push_releases_the_state_and_fails_the_stream),
        ASYNC_TEST(a_filter_must_be_able_to_read_and_write),
        ASYNC_TEST(an_error_from_encoding_fails_the_stream),
        ASYNC_TEST(endless_input_that_decodes_to_nothing_lets_the_loop_turn),
        LOOPLESS_TEST(running_out_of_memory_is_an_error_and_leaks_nothing),
        ASYNC_TEST(a_filter_needs_no_name_and_no_closing_message),
        ASYNC_TEST(a_filter_that_waits_for_input_which_has_ended_fails_with_the_cause),
        ASYNC_TEST(a_filters_invalid_calls_change_nothing),
        ASYNC_TEST(an_error_that_a_stream_cannot_report_becomes_eproto),
        ASYNC_TEST(a_stream_that_cannot_be_written_discards_the_filters_answers),
        ASYNC_TEST(input_that_ended_before_the_push_is_still_decoded),
        ASYNC_TEST(a_push_is_refused_by_a_stream_that_is_in_other_use_or_has_failed),
        ASYNC_TEST(an_invalid_filter_or_option_is_refused_and_can_close_the_stream),
        ASYNC_TEST(a_child_can_take_over_only_a_stream_with_nothing_unsent),
        ASYNC_TEST(a_child_that_only_lets_go_sends_nothing),
        ASYNC_TEST(a_child_can_begin_a_handshake_but_not_continue_its_parents),
        ASYNC_TEST(a_graceful_shutdown_waits_for_half_a_frame_and_then_closes_properly),
        ASYNC_TEST(a_graceful_shutdown_does_not_wait_for_a_silent_handshake),
        ASYNC_TEST(a_handler_that_fails_sends_no_closing_message),
        cmocka_unit_test_setup_teardown(the_peer_gets_everything_or_one_side_learns_of_the_loss,
                                        set_up_loopless, tear_down_end_to_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
