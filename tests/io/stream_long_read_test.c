/* Reads that are long enough to gather in the caller's buffer. */
#include "streams.h"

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

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_long_line_leaves_what_follows_it),
        ASYNC_TEST(a_long_read_that_times_out_has_consumed_nothing),
        ASYNC_TEST(a_long_read_that_is_cut_short_has_consumed_nothing),
        ASYNC_TEST(a_long_input_fits_exactly_or_is_left_whole),
        ASYNC_TEST(a_long_read_without_memory_has_consumed_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
