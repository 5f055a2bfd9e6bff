/* Reading in place. */
#include "support/streams.h"

static void assert_holds(loop_t *loop, loop_id stream, const char *text) {
    const char *data = NULL;
    assert_int_equal(loop_peek(loop, stream, &data), strlen(text));
    assert_memory_equal(data, text, strlen(text));
}

static void input_stays_until_it_is_consumed(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium < MEDIA; medium++) {
        const struct link link = inbound(loop, medium);
        assert_holds(loop, link.stream, "");
        put_text(link.peer, "one two");
        assert_settles_with(loop, loop_wait_input(loop, link.stream, 6), 7);
        assert_settles_with(loop, loop_wait_input(loop, link.stream, 0), 7);
        assert_int_equal(loop_consume(loop, link.stream, 8), -EINVAL);
        assert_ok(loop_consume(loop, link.stream, 4));
        assert_holds(loop, link.stream, "two");
        expect_read(loop, link.stream, "two");
        assert_holds(loop, link.stream, "");
    }
}

static void a_wait_for_the_rest_ends_only_when_more_comes(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, UNIX);
    put_text(link.peer, "par");
    assert_result(loop, loop_wait_input(loop, link.stream, 0), 3);
    assert_result(loop, loop_timeout(loop, loop_wait_input(loop, link.stream, 3), LOOP_SEC),
                  -ETIMEDOUT);
    const loop_future rest = loop_wait_input(loop, link.stream, 3);
    put_text(link.peer, "t");
    assert_result(loop, rest, 4);
    close_now(link.peer);
    assert_result(loop, loop_wait_input(loop, link.stream, 4), 0);
    assert_holds(loop, link.stream, "part");
}

static void a_message_over_most_unread_is_refused(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, UNIX);
    set_limits(loop, link.stream, .most_unread = 4);
    put_text(link.peer, "too long");
    assert_result(loop, loop_wait_input(loop, link.stream, 0), 8);
    assert_result(loop, loop_wait_input(loop, link.stream, 8), -EMSGSIZE);
    assert_holds(loop, link.stream, "too long");
}

static void a_stream_with_a_reader_is_busy(void **state) {
    loop_t *loop = *state;
    const loop_id stream = inbound(loop, PIPE).stream;
    const char *data = NULL;
    const loop_future wait = loop_wait_input(loop, stream, 0);
    assert_int_equal(loop_peek(loop, stream, &data), -EBUSY);
    assert_int_equal(loop_consume(loop, stream, 0), -EBUSY);
    assert_result(loop, loop_wait_input(loop, stream, 0), -EBUSY);
    assert_ok(loop_close(loop, stream));
    assert_result(loop, wait, -ECANCELED);
    assert_int_equal(loop_peek(loop, stream, &data), -LOOP_EBADID);
    need_one_way_pipes();
    assert_int_equal(loop_peek(loop, outbound(loop, PIPE).stream, &data), -EBADF);
    assert_int_equal(loop_peek(loop, stream, NULL), -EINVAL);
}

/* Takes the pattern in messages of 1,000 bytes, and returns how many bytes it took. */
static int64_t take_messages(loop_t *loop, void *arg) {
    enum { MESSAGE = 1000 };
    const loop_id stream = *(const loop_id *)arg;
    size_t total = 0;
    while (assert_ok(loop_await(loop, loop_wait_input(loop, stream, MESSAGE - 1))) > 0) {
        const char *data = NULL;
        assert_at_least(loop_peek(loop, stream, &data), MESSAGE);
        assert_pattern(data, MESSAGE, total);
        assert_ok(loop_consume(loop, stream, MESSAGE));
        total += MESSAGE;
    }
    return (int64_t)total;
}

static void a_coroutine_takes_messages_that_span_reads(void **state) {
    loop_t *loop = *state;
    loop_id ends[2];
    assert_ok(loop_socket_pair(loop, ends));
    assert_ok(loop_write(loop, ends[0], pattern(0), 2000500));
    assert_ok(loop_shutdown(loop, ends[0]));
    assert_settles_with(loop, loop_spawn(loop, take_messages, &ends[1]), 2000000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(input_stays_until_it_is_consumed),
        ASYNC_TEST(a_wait_for_the_rest_ends_only_when_more_comes),
        ASYNC_TEST(a_message_over_most_unread_is_refused),
        ASYNC_TEST(a_stream_with_a_reader_is_busy),
        ASYNC_TEST(a_coroutine_takes_messages_that_span_reads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
