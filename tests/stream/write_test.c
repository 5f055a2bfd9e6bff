/* Writing to a stream, waiting for it to be sent, and ending the writing side. */
#include "support/streams.h"

#include <wchar.h>

static void queued_output_keeps_the_loop_alive_and_its_buffer_is_free_at_once(void **state) {
    const struct link link = outbound(*state, PIPE);
    fill_descriptor(loop_stream_fd(*state, link.stream));
    char text[] = "before";
    assert_int_equal(loop_write(*state, link.stream, text, 6), 0);
    strcpy(text, "after!");
    assert_int_equal(loop_unsent(*state, link.stream), 6);
    assert_int_equal(loop_run_once(*state, 0), 1);
    drain_descriptor(link.peer);
    run_to_end(*state);
    assert_int_equal(loop_unsent(*state, link.stream), 0);
    expect_text(link.peer, "before");
}

static void write_and_stop(loop_t *loop, void *stream) {
    assert_ok(loop_write(loop, *(loop_id *)stream, "bye", 3));
    loop_stop(loop);
}

static void a_stop_does_not_hold_output_back(void **state) {
    struct link link = outbound(*state, UNIX);
    assert_ok(loop_task(*state, write_and_stop, &link.stream));
    assert_ok(loop_run(*state));
    assert_true(is_readable(link.peer));
}

static void gathered_pieces_of_any_number_and_size_keep_their_order(void **state) {
    loop_t *loop = *state;
    struct rng rng = rng_for_test();
    for (enum medium medium = 0; medium <= PIPE; medium++) {
        const struct link link = outbound(loop, medium);
        struct sink sink;
        start_sink(loop, link.peer, &sink);
        size_t total = 0;
        for (int round = 0; round < scaled(40); round++) {
            static struct iovec pieces[1500];
            const size_t count = (size_t)rng_below(&rng, round % 2 ? 5 : COUNT_OF(pieces));
            for (size_t i = 0; i < count; total += pieces[i++].iov_len) {
                const size_t size =
                    rng_one_in(&rng, 3) ? 0 : (size_t)rng_below(&rng, 400 * KB / count);
                pieces[i] = (struct iovec){size ? (void *)pattern(total) : NULL, size};
            }
            assert_ok(loop_writev(loop, link.stream, pieces, count));
            if (rng_one_in(&rng, 2)) assert_result(loop, loop_flush(loop, link.stream), 0);
        }
        assert_ok(loop_shutdown(loop, link.stream));
        run_to_end(loop);
        assert_sunk(sink, total);
    }
}

static void formatted_text_of_any_length_is_whole(void **state) {
    loop_t *loop = *state;
    loop_id ends[2];
    assert_ok(loop_pipe(loop, ends));
    const int widths[] = {2, 1021, 1022, 1023, 1024, 100 * KB};
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        static char line[101 * KB];
        assert_int_equal(loop_printf(loop, ends[1], "%*d%s", widths[i], 42, "\n"), 0);
        assert_result(loop, loop_read_line(loop, ends[0], line, sizeof line), widths[i] + 1);
        assert_string_equal(line + widths[i] - 2, "42\n");
    }
}

static void text_that_cannot_be_formatted_fails_the_stream(void **state) {
    const loop_id stream = outbound(*state, UNIX).stream;
    const wchar_t surrogate[] = {0xD800, 0};
    assert_int_equal(loop_printf(*state, stream, "%ls", surrogate), -EILSEQ);
    assert_int_equal(loop_printf(*state, stream, "more"), -EILSEQ);
}

static void an_invalid_or_empty_write_changes_nothing(void **state) {
    loop_t *loop = *state;
    const struct link link = outbound(loop, UNIX);
    const struct iovec huge[] = {{"a", SIZE_MAX / 2}, {"b", SIZE_MAX / 2}, {"c", 3}};
    int (*const print)(loop_t *, loop_id, const char *, ...) = loop_printf;
    assert_int_equal(loop_write(loop, link.stream, NULL, 1), -EINVAL);
    assert_int_equal(loop_write(loop, link.stream, "a", (size_t)-EPIPE), -EINVAL);
    assert_int_equal(loop_writev(loop, link.stream, NULL, 1), -EINVAL);
    assert_int_equal(loop_writev(loop, link.stream, huge, COUNT_OF(huge)), -EINVAL);
    assert_int_equal(print(loop, link.stream, NULL, 0), -EINVAL);
    assert_int_equal(loop_write(loop, link.stream, NULL, 0), 0);
    assert_int_equal(loop_writev(loop, link.stream, NULL, 0), 0);
    assert_ok(loop_write(loop, link.stream, "only", 4));
    run_to_end(loop);
    expect_text(link.peer, "only");
}

static void a_flush_waits_only_for_what_came_before_it(void **state) {
    loop_t *loop = *state;
    const struct link link = outbound(loop, UNIX);
    assert_result(loop, loop_flush(loop, link.stream), 0);
    struct outcome first, second;
    congest(loop, link.stream);
    observe(loop, loop_flush(loop, link.stream), &first);
    congest(loop, link.stream);
    const loop_future dropped = loop_flush(loop, link.stream);
    observe(loop, loop_flush(loop, link.stream), &second);
    assert_result(loop, interrupted(loop, dropped), -ECANCELED);

    for (int64_t unsent = MB; unsent > 0;) {
        drain_descriptor(link.peer);
        run_ready(loop);
        unsent = loop_unsent(loop, link.stream);
        assert_int_equal(first.calls, unsent <= MB);
        assert_int_equal(second.calls, unsent == 0);
    }
    assert_outcome(first, 0);
    assert_outcome(second, 0);
}

static void a_callback_that_keeps_writing_learns_that_its_reader_has_left(void **state) {
    for (enum medium medium = UNIX; medium <= PIPE; medium++) {
        const struct link link = outbound(*state, medium);
        congest(*state, link.stream);
        close_now(link.peer);
        int result = 0;
        for (size_t size = 0; result == 0 && size < 8 * MB; size += KB) {
            result = loop_write(*state, link.stream, pattern(0), KB);
        }
        assert_true(result == -EPIPE || result == -ECONNRESET);
        assert_ok(loop_cancel(*state, link.stream));
    }
}

static void a_callback_that_keeps_writing_goes_on_sending_to_a_reader_that_caught_up(void **state) {
    const struct link link = outbound(*state, UNIX);
    congest(*state, link.stream);
    drain_descriptor(link.peer);
    for (size_t size = 0; size < 8 * MB; size += KB) {
        assert_ok(loop_write(*state, link.stream, pattern(0), KB));
    }
    assert_true(is_readable(link.peer));
    assert_ok(loop_cancel(*state, link.stream));
}

static void a_failure_reaches_those_who_wait_and_sticks(void **state) {
    loop_t *loop = *state;
    const struct link link = outbound(loop, PIPE);
    congest(loop, link.stream);
    const loop_future waiting[] = {loop_flush(loop, link.stream), loop_drain(loop, link.stream)};
    close_now(link.peer);
    for (int i = 0; i < 2; i++) assert_result(loop, waiting[i], -EPIPE);
    assert_int_equal(loop_unsent(loop, link.stream), 0);
    assert_int_equal(loop_write(loop, link.stream, "x", 1), -EPIPE);
    assert_int_equal(loop_shutdown(loop, link.stream), -EPIPE);
    assert_result(loop, loop_flush(loop, link.stream), -EPIPE);
    assert_result(loop, loop_drain(loop, link.stream), -EPIPE);
    assert_result(loop, loop_close_wait(loop, link.stream), -EPIPE);
}

static void shutting_down_sends_the_output_and_then_the_end(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium <= FIFO; medium++) {
        const struct link link = outbound(loop, medium);
        congest(loop, link.stream);
        for (int i = 0; i < 2; i++) assert_int_equal(loop_shutdown(loop, link.stream), 0);
        assert_int_equal(loop_write(loop, link.stream, "x", 1), -EPIPE);
        assert_int_equal(loop_printf(loop, link.stream, "x"), -EPIPE);
        struct sink sink;
        start_sink(loop, link.peer, &sink);
        run_to_end(loop);
        assert_sunk(sink, MB);
        if (medium >= PIPE) {
            assert_int_equal(loop_stream_fd(loop, link.stream), -EBADF);
            assert_int_equal(loop_stream_disown(loop, link.stream), -EBADF);
        }
        assert_result(loop, loop_close_wait(loop, link.stream), 0);
    }
}

static void reading_goes_on_after_a_shutdown(void **state) {
    const struct link link = outbound(*state, TCP);
    assert_ok(loop_write(*state, link.stream, "ask", 3));
    assert_ok(loop_shutdown(*state, link.stream));
    assert_int_equal(loop_write(*state, link.stream, "x", 1), -EPIPE);
    expect_text(link.peer, "ask");
    assert_int_equal(ending_of(link.peer), 0);
    put_text(link.peer, "answer");
    expect_read(*state, link.stream, "answer");
}

static void a_write_that_finds_no_memory_fails_the_stream_and_leaves_no_hole(void **state) {
    loop_t *loop = *state;
    enum { JOINED, GATHERED, SMALL_REFERENCE, LARGE_REFERENCE, WAYS };
    static struct iovec pieces[400];
    for (size_t i = 0; i < COUNT_OF(pieces); i++) pieces[i] = (struct iovec){"x", 1};
    for (int way = 0; way < WAYS; way++) {
        const struct link link = outbound(loop, PIPE);
        const size_t filled = fill_descriptor(loop_stream_fd(loop, link.stream));
        int releases = 0;
        fail_allocation(1, FAIL_FOR_GOOD);
        const int result =
            way < SMALL_REFERENCE
                ? loop_writev(loop, link.stream, pieces, way == JOINED ? COUNT_OF(pieces) : 2)
                : loop_write_ref(loop, link.stream, pattern(0), way == SMALL_REFERENCE ? 1 : MB,
                                 count_release, &releases);
        allow_allocations();
        assert_int_equal(result, -ENOMEM);
        assert_int_equal(releases, way >= SMALL_REFERENCE);
        assert_int_equal(loop_write(loop, link.stream, "later", 5), -ENOMEM);
        assert_int_equal(drain_descriptor(link.peer), filled);
        assert_result(loop, loop_close_wait(loop, link.stream), -ENOMEM);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(queued_output_keeps_the_loop_alive_and_its_buffer_is_free_at_once),
        ASYNC_TEST(a_stop_does_not_hold_output_back),
        ASYNC_TEST(gathered_pieces_of_any_number_and_size_keep_their_order),
        ASYNC_TEST(formatted_text_of_any_length_is_whole),
        LOSSY_TEST(text_that_cannot_be_formatted_fails_the_stream),
        ASYNC_TEST(an_invalid_or_empty_write_changes_nothing),
        ASYNC_TEST(a_flush_waits_only_for_what_came_before_it),
        ASYNC_TEST(a_callback_that_keeps_writing_learns_that_its_reader_has_left),
        ASYNC_TEST(a_callback_that_keeps_writing_goes_on_sending_to_a_reader_that_caught_up),
        ASYNC_TEST(a_failure_reaches_those_who_wait_and_sticks),
        ASYNC_TEST(shutting_down_sends_the_output_and_then_the_end),
        ASYNC_TEST(reading_goes_on_after_a_shutdown),
        LOSSY_TEST(a_write_that_finds_no_memory_fails_the_stream_and_leaves_no_hole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
