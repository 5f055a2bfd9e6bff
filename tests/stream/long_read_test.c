/* Reads whose input takes many system calls to gather. */
#include "support/streams.h"

#include <sys/mman.h>

enum { LONG = 700 * KB };

static char buffer[2 * LONG], text[LONG];

/* Gives a stream with LONG bytes of `text` on their way, and the stream that writes them. */
static loop_id with_text(loop_t *loop, loop_id *writer) {
    for (size_t i = 0; i < LONG; i++) text[i] = (char)('a' + i % 23);
    text[LONG - 100] = '\n';
    loop_id ends[2];
    assert_ok(loop_socket_pair(loop, ends));
    assert_ok(loop_write(loop, ends[1], text, LONG));
    *writer = ends[1];
    return ends[0];
}

static void expect_rest(loop_t *loop, loop_id stream, size_t offset) {
    memset(buffer, 0, sizeof buffer);
    assert_result(loop, loop_read_exact(loop, stream, buffer, LONG - offset), LONG - offset);
    assert_memory_equal(buffer, text + offset, LONG - offset);
}

static void a_long_line_leaves_what_follows_it(void **state) {
    loop_id writer = 0;
    const loop_id stream = with_text(*state, &writer);
    assert_result(*state, loop_read_line(*state, stream, buffer, sizeof buffer), LONG - 99);
    assert_memory_equal(buffer, text, LONG - 99);
    assert_int_equal(buffer[LONG - 99], '\0');
    expect_rest(*state, stream, LONG - 99);
}

static void a_long_read_that_times_out_has_consumed_nothing(void **state) {
    loop_id writer = 0;
    const loop_id stream = with_text(*state, &writer);
    const loop_future read = loop_read_exact(*state, stream, buffer, sizeof buffer);
    assert_result(*state, loop_timeout(*state, read, LOOP_SEC), -ETIMEDOUT);
    expect_rest(*state, stream, 0);
}

static void a_long_read_that_is_cut_short_has_consumed_nothing(void **state) {
    for (int fails = 0; fails < 2; fails++) {
        loop_id writer = 0;
        const loop_id stream = with_text(*state, &writer);
        if (fails) set_limits(*state, stream, .idle_timeout = LOOP_SEC);
        if (!fails) assert_ok(loop_shutdown(*state, writer));
        assert_result(*state, loop_read_until(*state, stream, "\r\n", buffer, sizeof buffer),
                      fails ? -ETIMEDOUT : -LOOP_ETRUNCATED);
        expect_rest(*state, stream, 0);
    }
}

static void a_long_input_fits_exactly_or_is_left_whole(void **state) {
    for (size_t size = LONG - 1; size <= LONG + 2; size++) {
        loop_id writer = 0;
        const loop_id stream = with_text(*state, &writer);
        assert_ok(loop_shutdown(*state, writer));
        assert_result(*state, loop_read_all(*state, stream, buffer, size),
                      size > LONG ? LONG : -EMSGSIZE);
        if (size <= LONG) expect_rest(*state, stream, 0);
        assert_memory_equal(buffer, text, LONG);
    }
}

static void a_long_read_without_memory_has_consumed_nothing(void **state) {
    int failures = 0;
    for (size_t nth = 1; nth <= 8; nth++) {
        loop_id writer = 0;
        const loop_id stream = with_text(*state, &writer);
        const loop_future read = loop_read_exact(*state, stream, buffer, LONG);
        struct outcome outcome;
        observe(*state, read, &outcome);
        assert_ok(loop_run_once(*state, 0));
        fail_allocation(nth, FAIL_ONCE);
        while (!outcome.calls) assert_ok(loop_run_once(*state, LOOP_FOREVER));
        allow_allocations();
        failures += outcome.result == -ENOMEM;
        if (outcome.result == -ENOMEM) expect_rest(*state, stream, 0);
        assert_memory_equal(buffer, text, LONG);
    }
    assert_at_least(failures, 1);
}

/* As when a coroutine has returned, and its stack has gone, with a read still pending. */
static void an_ending_stream_or_loop_does_not_look_at_the_buffer(void **state) {
    int (*const endings[])(loop_t *, loop_id) = {loop_close, loop_cancel, NULL};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        /* cppcheck-suppress invalidFunctionArg */
        char *gone = mmap(NULL, MB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_ptr_not_equal(gone, MAP_FAILED);
        loop_id writer = 0;
        const loop_id stream = with_text(*state, &writer);
        struct outcome outcome;
        observe(*state, loop_read_exact(*state, stream, gone, MB), &outcome);
        assert_result(*state, loop_flush(*state, writer), 0);
        assert_ok(munmap(gone, MB));
        if (endings[i]) {
            assert_ok(endings[i](*state, stream));
            assert_ok(loop_run_once(*state, 0));
        } else {
            free_test_loop(state);
        }
        assert_outcome(outcome, -ECANCELED);
    }
}

struct inheritance {
    loop_t *loop;
    loop_id stream;
    loop_future reading;
};

static void interrupt_and_read_again(void *arg) {
    const struct inheritance *self = arg;
    assert_result(self->loop, interrupted(self->loop, self->reading), -ECANCELED);
    expect_rest(self->loop, self->stream, 0);
}

static void each_side_of_a_fork_keeps_what_had_gathered(void **state) {
    loop_id writer = 0;
    struct inheritance both = {.loop = *state, .stream = with_text(*state, &writer)};
    both.reading = loop_read_exact(*state, both.stream, buffer, sizeof buffer);
    assert_result(*state, loop_sleep(*state, LOOP_SEC), 0);
    assert_passes_in_child(interrupt_and_read_again, &both);
    interrupt_and_read_again(&both);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_long_line_leaves_what_follows_it),
        ASYNC_TEST(a_long_read_that_times_out_has_consumed_nothing),
        ASYNC_TEST(a_long_read_that_is_cut_short_has_consumed_nothing),
        ASYNC_TEST(a_long_input_fits_exactly_or_is_left_whole),
        ASYNC_TEST(a_long_read_without_memory_has_consumed_nothing),
        ASYNC_TEST(an_ending_stream_or_loop_does_not_look_at_the_buffer),
        ASYNC_TEST(each_side_of_a_fork_keeps_what_had_gathered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
