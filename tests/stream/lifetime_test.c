/* Streams when their loop is freed, forked or hosted. */
#include "support/streams.h"

static char buffer[64];

/* ---- loop_free ---- */

static void freeing_the_loop_ends_every_kind_of_reader_and_waiter(void **state) {
    loop_t *loop = *state;
    struct link links[6];
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        links[i] = outbound(loop, UNIX);
        put_text(links[i].peer, "held");
        expect_read(loop, links[i].stream, "h");
        set_limits(loop, links[i].stream, .idle_timeout = LOOP_SEC);
    }
    for (int i = 0; i < 2; i++) {
        assert_ok(loop_read_start(loop, links[i].stream, never_data, "release"));
        assert_ok(loop_on_end(loop, links[i].stream, note_release));
    }
    assert_ok(loop_read_pause(loop, links[1].stream));
    congest(loop, links[4].stream);
    assert_ok(loop_write_fd(loop, links[4].stream, "x", 1, STDERR_FILENO));
    assert_ok(loop_shutdown(loop, links[4].stream));
    const loop_future futures[] = {loop_read_line(loop, links[2].stream, buffer, sizeof buffer),
                                   loop_pump(loop, links[3].stream, links[2].stream),
                                   loop_flush(loop, links[4].stream),
                                   loop_close_wait(loop, links[5].stream)};
    struct outcome outcomes[COUNT_OF(futures)];
    for (size_t i = 0; i < COUNT_OF(futures); i++) observe(loop, futures[i], &outcomes[i]);

    free_test_loop(state);
    assert_order("release release");
    assert_reports(1, -ECONNABORTED);
    for (size_t i = 0; i < COUNT_OF(futures); i++) assert_outcome(outcomes[i], -ECANCELED);
}

static void freeing_the_loop_sends_what_the_kernel_will_take(void **state) {
    const struct link link = outbound(*state, TCP);
    assert_ok(loop_write(*state, link.stream, "last", 4));
    free_test_loop(state);
    expect_text(link.peer, "last");
    assert_int_equal(ending_of(link.peer), 0);
}

static void freeing_the_loop_does_not_hide_output_that_it_drops(void **state) {
    const struct link socket = outbound(*state, TCP);
    congest(*state, socket.stream);
    congest(*state, outbound(*state, PIPE).stream);
    congest(*state, outbound(*state, TO_MASTER).stream);
    free_test_loop(state);
    assert_int_equal(ending_of(socket.peer), -ECONNRESET);
    assert_reports(3, -ECONNABORTED);
}

/* Has a child read a megabyte of the pattern. */
static pid_t read_in_child(struct pair pair) {
    const pid_t child = fork_child();
    if (child > 0) return child;
    static char data[MB];
    for (size_t size = 0; size < MB;) {
        await_readable(pair.reader);
        size += (size_t)assert_at_least(read(pair.reader, data + size, MB - size), 1);
    }
    assert_pattern(data, MB, 0);
    exit_child();
}

static void freeing_the_loop_waits_for_closing_and_borrowed_streams(void **state) {
    for (int way = 0; way < 4; way++) {
        const struct pair pair = open_medium(way & 1 ? TCP : PIPE);
        const pid_t child = read_in_child(pair);
        close_now(pair.reader);
        loop_t *loop = new_test_loop((loop_options){0});
        const loop_id stream =
            way & 2 ? loop_stream_borrow(loop, pair.writer) : adopt(loop, pair.writer);
        assert_ok(loop_write(loop, stream, pattern(0), MB));
        assert_ok(loop_keep_alive(loop, stream, false));
        if (!(way & 2)) assert_ok(loop_close(loop, stream));
        assert_int_equal(loop_free(loop), 0);
        assert_int_equal(wait_for_child(child), 0);
    }
}

static void freeing_the_loop_does_not_wait_for_a_reader_of_its_own(void **state) {
    loop_id ends[2];
    assert_ok(loop_pipe(*state, ends));
    assert_ok(loop_read_start(*state, ends[0], never_data, NULL));
    congest(*state, ends[1]);
    assert_ok(loop_close(*state, ends[1]));
    free_test_loop(state);
}

static int64_t say_goodbye(loop_t *loop, void *arg) {
    const loop_id stream = *(loop_id *)arg;
    loop_id ends[2];
    assert_int_equal(loop_await(loop, loop_read(loop, stream, buffer, 1)), -ECANCELED);
    assert_int_equal(loop_await(loop, loop_read(loop, stream, buffer, 1)), -ECANCELED);
    assert_int_equal(loop_read_start(loop, stream, never_data, NULL), -ECANCELED);
    assert_int_equal(loop_pipe(loop, ends), -ECANCELED);
    assert_int_equal(loop_stream_borrow(loop, STDERR_FILENO), -ECANCELED);
    assert_ok(loop_write(loop, stream, "bye", 3));
    return loop_await(loop, loop_close_wait(loop, stream));
}

static void a_coroutine_can_say_goodbye_while_its_loop_is_freed(void **state) {
    struct link link = outbound(*state, UNIX);
    assert_ok(loop_detach(*state, loop_spawn(*state, say_goodbye, &link.stream)));
    run_ready(*state);
    free_test_loop(state);
    expect_text(link.peer, "bye");
    assert_int_equal(ending_of(link.peer), 0);
}

/* ---- fork ---- */

static void a_child_neither_repeats_output_nor_harms_the_connection(void **state) {
    loop_t *loop = *state;
    for (int way = 0; way < 4; way++) {
        const struct link link = outbound(loop, TCP);
        congest(loop, link.stream);
        size_t received = drain_descriptor(link.peer); /* so that a child could send more */
        const pid_t child = fork_child();
        if (child == 0) {
            if (way == 0) assert_ok(loop_cancel(loop, link.stream));
            if (way == 1) assert_ok(loop_close(loop, link.stream));
            if (way == 2) run_to_end(loop);
            assert_int_equal(loop_free(loop), 0);
            exit_child();
        }
        assert_int_equal(wait_for_child(child), 0);
        put_text(link.peer, "in");
        expect_read(loop, link.stream, "in");
        while (received < MB) {
            static char data[MB];
            run_ready(loop);
            await_readable(link.peer);
            const size_t count = (size_t)assert_at_least(read(link.peer, data, MB), 1);
            assert_pattern(data, count, received);
            received += count;
        }
        assert_int_equal(received, MB);
        assert_ok(close(loop_stream_disown(loop, link.stream)));
        assert_int_equal(ending_of(link.peer), 0);
    }
}

static void a_child_leaves_what_is_under_way_to_its_parent(void **state) {
    loop_t *loop = *state;
    struct link links[3];
    for (int i = 0; i < 3; i++) {
        links[i] = outbound(loop, UNIX);
        congest(loop, links[i].stream);
    }
    const struct link from = inbound(loop, PIPE);
    close_now(from.peer);
    assert_ok(loop_close(loop, links[0].stream));
    const loop_future flush = loop_flush(loop, links[1].stream);
    assert_ok(loop_shutdown(loop, links[1].stream));
    const loop_future pump = loop_pump(loop, from.stream, links[2].stream);

    const pid_t child = fork_child();
    if (child == 0) {
        assert_int_equal(loop_unsent(loop, links[1].stream), 0);
        assert_settles_with(loop, flush, -ECANCELED);
        assert_settles_with(loop, pump, -ECANCELED);
        assert_true(has_ended(loop, links[0].stream));
        assert_int_equal(loop_free(loop), 0);
        exit_child();
    }
    assert_int_equal(wait_for_child(child), 0);
    struct sink sinks[3];
    for (int i = 0; i < 3; i++) start_sink(loop, links[i].peer, &sinks[i]);
    assert_settles_with(loop, flush, 0);
    assert_settles_with(loop, pump, 0);
    for (int i = 0; i < 3; i++) assert_sunk(sinks[i], MB);
}

static void a_child_can_serve_a_stream_that_its_parent_hands_over(void **state) {
    loop_t *loop = *state;
    loop_id ends[2];
    assert_ok(loop_socket_pair(loop, ends));
    const pid_t child = fork_child();
    if (child == 0) {
        assert_ok(loop_close(loop, ends[0]));
        assert_ok(loop_read_start(loop, ends[1], echo_data, NULL));
        run_to_end(loop);
        exit_child();
    }
    assert_ok(close(loop_stream_disown(loop, ends[1])));
    assert_ok(loop_write(loop, ends[0], "hello", 5));
    expect_read(loop, ends[0], "hello");
    assert_ok(loop_shutdown(loop, ends[0]));
    assert_int_equal(next_read(loop, ends[0]), 0);
    assert_int_equal(wait_for_child(child), 0);
}

static void a_close_reaches_the_peer_while_a_child_has_a_copy(void **state) {
    const struct link link = outbound(*state, TCP);
    const int copy = close_later(dup(loop_stream_fd(*state, link.stream)));
    assert_ok(loop_close(*state, link.stream));
    assert_int_equal(ending_of(link.peer), 0);
    close_now(copy);
}

/* ---- A host ---- */

static int host_of(loop_t *loop) {
    if (backend_is("poll")) skip();
    return (int)assert_ok(loop_fd(loop));
}

/* Runs turns for as long as the host is asked to, which must not be for ever. */
static void serve_host(loop_t *loop, int host) {
    for (int turns = 0; is_readable(host); turns++) {
        assert_at_most(turns, 10);
        assert_ok(loop_run_once(loop, 0));
    }
}

static void a_host_is_woken_for_whatever_is_done_outside_a_run(void **state) {
    loop_t *loop = *state;
    const int host = host_of(loop);
    const struct link link = inbound(loop, UNIX);
    assert_ok(loop_write(loop, link.stream, "out", 3));
    serve_host(loop, host);
    assert_true(is_readable(link.peer));

    struct outcome outcome;
    observe(loop, loop_read(loop, link.stream, buffer, 1), &outcome);
    serve_host(loop, host);
    put_text(link.peer, "ab");
    serve_host(loop, host);
    assert_outcome(outcome, 1);

    assert_ok(loop_read_start(loop, link.stream, note_and_consume, NULL));
    serve_host(loop, host);
    assert_order("b");
    assert_ok(loop_read_pause(loop, link.stream));
    put_text(link.peer, "c");
    serve_host(loop, host);
    assert_order("");
    assert_ok(loop_read_resume(loop, link.stream));
    serve_host(loop, host);
    assert_order("c");
}

static void a_host_sees_a_congested_close_through(void **state) {
    loop_t *loop = *state;
    const int host = host_of(loop);
    const struct link link = outbound(loop, UNIX);
    congest(loop, link.stream);
    assert_ok(loop_close(loop, link.stream));
    serve_host(loop, host);
    struct sink sink;
    start_sink(loop, link.peer, &sink);
    do await_readable(host);
    while (assert_ok(loop_run_once(loop, 0)) == 1);
    assert_sunk(sink, MB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(freeing_the_loop_ends_every_kind_of_reader_and_waiter),
        ASYNC_TEST(freeing_the_loop_sends_what_the_kernel_will_take),
        ASYNC_TEST(freeing_the_loop_does_not_hide_output_that_it_drops),
        LOOPLESS_TEST(freeing_the_loop_waits_for_closing_and_borrowed_streams),
        ASYNC_TEST(freeing_the_loop_does_not_wait_for_a_reader_of_its_own),
        ASYNC_TEST(a_coroutine_can_say_goodbye_while_its_loop_is_freed),
        ASYNC_TEST(a_child_neither_repeats_output_nor_harms_the_connection),
        ASYNC_TEST(a_child_leaves_what_is_under_way_to_its_parent),
        ASYNC_TEST(a_child_can_serve_a_stream_that_its_parent_hands_over),
        ASYNC_TEST(a_close_reaches_the_peer_while_a_child_has_a_copy),
        REAL_TIME_TEST(a_host_is_woken_for_whatever_is_done_outside_a_run),
        REAL_TIME_TEST(a_host_sees_a_congested_close_through),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
