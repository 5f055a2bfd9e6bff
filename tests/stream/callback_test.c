/* Reading a stream by callback, and all that a callback may do to its stream. */
#include "support/streams.h"

/* Notes and consumes one word that ends in a comma. */
static size_t take_word(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                        void *arg) {
    const char *comma = status > 0 ? memchr(data, ',', size) : NULL;
    if (!comma) return status > 0 ? 0 : note_data(loop, stream, data, size, status, NULL);
    return note_and_consume(loop, stream, data, (size_t)(comma - data), status, NULL) + 1;
}

static struct link listen_with(loop_t *loop, loop_data_fn *fn, void *arg) {
    const struct link link = inbound(loop, UNIX);
    assert_ok(loop_read_start(loop, link.stream, fn, arg));
    return link;
}

static void send_and_run(loop_t *loop, int peer, const char *text) {
    put_text(peer, text);
    run_ready(loop);
}

static void what_is_not_consumed_is_shown_again_with_more(void **state) {
    const struct link link = listen_with(*state, note_data, NULL);
    send_and_run(*state, link.peer, "a");
    send_and_run(*state, link.peer, "b");
    close_now(link.peer);
    run_to_end(*state);
    assert_order("a ab ab|end");
    expect_read(*state, link.stream, "ab");
}

static void a_callback_that_consumes_some_is_called_again_in_the_same_turn(void **state) {
    const struct link link = listen_with(*state, take_word, NULL);
    put_text(link.peer, "a,b,c");
    assert_int_equal(loop_run_once(*state, 0), 1);
    assert_order("a b");
    put_text(link.peer, "d,");
    close_now(link.peer);
    run_to_end(*state);
    assert_order("cd |end");
}

static size_t overstate(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                        void *arg) {
    assert_int_equal(loop_self(loop), stream);
    note_data(loop, stream, data, size, status, arg);
    return SIZE_MAX;
}

static void consuming_more_than_was_shown_consumes_it_all(void **state) {
    const struct link link = listen_with(*state, overstate, NULL);
    send_and_run(*state, link.peer, "a");
    send_and_run(*state, link.peer, "b");
    assert_order("a b");
}

static void a_late_callback_hears_held_input_and_the_end_from_the_loop(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, UNIX);
    put_text(link.peer, "ab");
    expect_read(loop, link.stream, "a");
    assert_ok(loop_read_start(loop, link.stream, note_and_consume, NULL));
    assert_order("");
    run_ready(loop);
    assert_order("b");

    close_now(link.peer);
    run_to_end(loop);
    assert_int_equal(loop_read_pause(loop, link.stream), -EINVAL);
    assert_ok(loop_read_start(loop, link.stream, note_and_consume, NULL));
    run_to_end(loop);
    assert_order("|end |end");
}

static void a_paused_stream_is_not_work_and_keeps_its_error_for_later(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, TCP);
    int status = 1;
    assert_ok(loop_read_start(loop, link.stream, note_data, &status));
    run_ready(loop);
    for (int i = 0; i < 2; i++) assert_ok(loop_read_pause(loop, link.stream));
    reset_connection(link.peer);
    assert_settles_at(loop, loop_sleep(loop, LOOP_SEC), 0, LOOP_SEC);
    assert_order("");
    for (int i = 0; i < 2; i++) assert_ok(loop_read_resume(loop, link.stream));
    run_to_end(loop);
    assert_int_equal(status, -ECONNRESET);
}

static void calls_without_a_callback_say_so(void **state) {
    const loop_id stream = inbound(*state, UNIX).stream;
    assert_int_equal(loop_read_start(*state, stream, NULL, NULL), -EINVAL);
    assert_int_equal(loop_read_pause(*state, stream), -EINVAL);
    assert_int_equal(loop_read_resume(*state, stream), -EINVAL);
    assert_int_equal(loop_read_stop(*state, stream), 0);
}

/* ---- Acting from within ---- */

static struct script {
    loop_fn *act;
    bool by_microtask;
    struct link link;
    struct outcome outcome;
    char line[64];
} script;

/* Acts on the word "act", and only then looks at it, since the data has to last. */
static size_t follow_script(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                            void *arg) {
    if (size >= 4 && memcmp(data, "act,", 4) == 0) {
        if (script.by_microtask)
            assert_ok(loop_microtask(loop, script.act, NULL));
        else
            script.act(loop, NULL);
    }
    return take_word(loop, stream, data, size, status, arg);
}

/* In the four ways, the act is the callback's or its microtask's, on fresh input or on held. */
enum { WAYS = 4 };
static void stage(loop_t *loop, loop_fn *act, int way) {
    script = (struct script){.act = act, .by_microtask = way & 1};
    script.link = listen_with(loop, follow_script, "release");
    if (way & 2) send_and_run(loop, script.link.peer, "a");
    put_text(script.link.peer, way & 2 ? ",act,b,c\n" : "a,act,b,c\n");
}

static void close_it(loop_t *loop, void *arg) {
    assert_ok(loop_close(loop, script.link.stream));
}

static void cancel_and_replace_it(loop_t *loop, void *arg) {
    assert_ok(loop_cancel(loop, script.link.stream));
    const struct link next = listen_with(loop, never_data, NULL);
    assert_ok(loop_write(loop, next.stream, "overwrites a freed buffer", 25));
    assert_ok(loop_keep_alive(loop, next.stream, false));
}

static void ending_the_stream_from_within_is_final(void **state) {
    for (int way = 0; way < 2 * WAYS; way++) {
        stage(*state, way < WAYS ? close_it : cancel_and_replace_it, way);
        assert_ok(loop_on_end(*state, script.link.stream, note_release));
        run_to_end(*state);
        assert_order("a act release");
        assert_true(has_ended(*state, script.link.stream));
    }
}

static void pause_it(loop_t *loop, void *arg) {
    assert_ok(loop_read_pause(loop, script.link.stream));
    assert_int_equal(loop_stream_disown(loop, script.link.stream), -EBUSY);
}

static void stopping_or_pausing_from_within_keeps_the_rest(void **state) {
    loop_t *loop = *state;
    for (int way = 0; way < 2 * WAYS; way++) {
        stage(loop, way < WAYS ? pause_it : stop_loop, way);
        assert_int_equal(loop_run(loop), way >= WAYS);
        assert_order("a act");
        assert_ok(loop_read_resume(loop, script.link.stream));
        run_ready(loop);
        assert_order("b");
        close_now(script.link.peer);
        run_to_end(loop);
        assert_order("c\n|end");
    }
}

static void switch_to_a_future(loop_t *loop, void *arg) {
    assert_ok(loop_read_stop(loop, script.link.stream));
    assert_int_equal(loop_stream_disown(loop, script.link.stream), -EBUSY);
    observe(loop, loop_read_line(loop, script.link.stream, script.line, sizeof script.line),
            &script.outcome);
}

static void a_future_started_from_within_gets_the_rest(void **state) {
    for (int way = 0; way < WAYS; way++) {
        stage(*state, switch_to_a_future, way);
        run_to_end(*state);
        assert_order("a act");
        assert_outcome(script.outcome, 4);
        assert_string_equal(script.line, "b,c\n");
    }
}

static void switch_to_a_pump(loop_t *loop, void *arg) {
    assert_ok(loop_read_stop(loop, script.link.stream));
    assert_ok(loop_detach(loop, loop_pump(loop, script.link.stream, script.link.stream)));
}

static void a_pump_started_from_within_gets_the_rest(void **state) {
    for (int way = 0; way < WAYS; way++) {
        stage(*state, switch_to_a_pump, way);
        run_ready(*state);
        assert_order("a act");
        expect_text(script.link.peer, "b,c\n");
    }
}

static void switch_callback(loop_t *loop, void *arg) {
    assert_ok(loop_read_start(loop, script.link.stream, note_and_consume, NULL));
}

static void a_callback_started_from_within_gets_the_rest(void **state) {
    for (int way = 0; way < WAYS; way++) {
        stage(*state, switch_callback, way);
        run_ready(*state);
        assert_order("a act b,c\n");
    }
}

static void note_microtask(loop_t *loop, void *arg) {
    assert_ok(loop_microtask(loop, note_arg, "microtask"));
}

static void microtasks_run_between_two_calls(void **state) {
    stage(*state, note_microtask, 0);
    run_ready(*state);
    assert_order("a act microtask b");
}

static size_t hand_on(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                      void *arg) {
    assert_ok(loop_read_start(loop, stream, take_word, NULL));
    return 0;
}

static void a_callback_that_takes_over_sees_the_data_before_the_end(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, UNIX);
    put_text(link.peer, "a,b,");
    close_now(link.peer);
    assert_result(loop, loop_read_exact(loop, link.stream, script.line, 5), -LOOP_ETRUNCATED);
    assert_ok(loop_read_start(loop, link.stream, hand_on, NULL));
    run_to_end(loop);
    assert_order("a b |end");
}

static size_t renew(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                    void *arg) {
    assert_ok(loop_read_start(loop, stream, renew, arg));
    return note_data(loop, stream, data, size, status, arg);
}

static void a_callback_that_renews_itself_still_waits_for_more(void **state) {
    const struct link link = listen_with(*state, renew, NULL);
    for (int i = 0; i < 2; i++) {
        put_byte(link.peer);
        for (int turn = 0; turn < 3; turn++) assert_int_equal(loop_run_once(*state, 0), 1);
    }
    assert_order("x xx");
}

static size_t cancel_other(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                           void *other) {
    note("once");
    cancel_target(loop, other);
    assert_ok(loop_cancel(loop, stream));
    return 0;
}

static void a_ready_stream_that_another_callback_ends_is_not_called(void **state) {
    struct link links[2];
    for (int i = 0; i < 2; i++) {
        links[i] = listen_with(*state, cancel_other, &links[1 - i].stream);
        put_byte(links[i].peer);
    }
    run_to_end(*state);
    assert_order("once");
}

/* ---- The bound on what is left ---- */

static void waiting_for_more_than_the_limit_fails_the_input(void **state) {
    int status = 1;
    const struct link link = listen_with(*state, note_data, &status);
    set_limits(*state, link.stream, .most_unread = 3);
    send_and_run(*state, link.peer, "abc");
    send_and_run(*state, link.peer, "d");
    assert_order("abc abcd abcd|error");
    assert_int_equal(status, -EMSGSIZE);
    expect_read(*state, link.stream, "abcd");
    assert_int_equal(next_read(*state, link.stream), -EMSGSIZE);
}

static size_t hoard(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                    void *arg) {
    *(struct sink *)arg = (struct sink){size, status};
    return 0;
}

static void a_flood_that_is_never_consumed_is_bounded_by_default(void **state) {
    struct sink seen = {0};
    const loop_id zero = loop_stream_adopt(*state, open("/dev/zero", O_RDONLY));
    assert_ok(loop_read_start(*state, zero, hoard, &seen));
    run_to_end(*state);
    assert_int_equal(seen.status, -EMSGSIZE);
    assert_between(seen.size, MB + 1, 3 * MB);
}

static size_t decline(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                      void *pausing) {
    assert_ok((pausing ? loop_read_pause : loop_read_stop)(loop, stream));
    return 0;
}

static void pausing_or_stopping_on_more_than_the_limit_is_no_failure(void **state) {
    for (int pausing = 0; pausing < 2; pausing++) {
        const struct link link = listen_with(*state, decline, as_arg(pausing));
        set_limits(*state, link.stream, .most_unread = 3);
        send_and_run(*state, link.peer, "a,b,");
        assert_ok(loop_read_start(*state, link.stream, take_word, NULL));
        send_and_run(*state, link.peer, "c,");
        assert_order("a b c");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(what_is_not_consumed_is_shown_again_with_more),
        ASYNC_TEST(a_callback_that_consumes_some_is_called_again_in_the_same_turn),
        ASYNC_TEST(consuming_more_than_was_shown_consumes_it_all),
        ASYNC_TEST(a_late_callback_hears_held_input_and_the_end_from_the_loop),
        ASYNC_TEST(a_paused_stream_is_not_work_and_keeps_its_error_for_later),
        ASYNC_TEST(calls_without_a_callback_say_so),
        ASYNC_TEST(ending_the_stream_from_within_is_final),
        ASYNC_TEST(stopping_or_pausing_from_within_keeps_the_rest),
        ASYNC_TEST(a_future_started_from_within_gets_the_rest),
        ASYNC_TEST(a_pump_started_from_within_gets_the_rest),
        ASYNC_TEST(a_callback_started_from_within_gets_the_rest),
        ASYNC_TEST(microtasks_run_between_two_calls),
        ASYNC_TEST(a_callback_that_takes_over_sees_the_data_before_the_end),
        ASYNC_TEST(a_callback_that_renews_itself_still_waits_for_more),
        ASYNC_TEST(a_ready_stream_that_another_callback_ends_is_not_called),
        ASYNC_TEST(waiting_for_more_than_the_limit_fails_the_input),
        ASYNC_TEST(a_flood_that_is_never_consumed_is_bounded_by_default),
        ASYNC_TEST(pausing_or_stopping_on_more_than_the_limit_is_no_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
