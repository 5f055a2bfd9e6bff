/* A coroutine for each connection. */
#include "net.h"

static void assert_echoes(loop_t *loop, int client) {
    send_text(client, "line\n");
    run_until(loop, is_readable(client));
    assert_string_equal(receive_text(client), "line\n");
}

static void assert_ends(loop_t *loop, int client) {
    run_until(loop, is_readable(client));
    assert_string_equal(receive_text(client), "");
}

static void connections_are_served_side_by_side_and_closed_at_the_end(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    assert_ok(loop_detach(loop, loop_serve(loop, listener, echo_lines, NULL)));
    const int first = client_of(loop, listener), second = client_of(loop, listener);
    assert_echoes(loop, second);
    assert_echoes(loop, first);
    assert_ok(shutdown(first, SHUT_WR));
    assert_ends(loop, first);
    assert_echoes(loop, second);
}

static void closing_the_listener_lets_connections_finish(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    struct outcome served;
    observe(loop, loop_serve(loop, listener, echo_lines, NULL), &served);
    const int client = client_of(loop, listener);
    assert_echoes(loop, client);
    assert_ok(loop_close(loop, listener));
    assert_echoes(loop, client);
    assert_int_equal(served.calls, 0);
    close_now(client);
    run_to_end(loop);
    assert_outcome(served, 0);
}

static int64_t serve_slowly(loop_t *loop, loop_id stream, void *started) {
    ++*(int *)started;
    return sleep_and_clean_up(loop, "cleaned");
}

static void an_interrupt_stops_accepting_and_waits_for_each_coroutine(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    int started = 0;
    const loop_future server = loop_serve(loop, listener, serve_slowly, &started);
    const int first = client_of(loop, listener), second = client_of(loop, listener);
    run_until(loop, started == 2);
    client_of(loop, listener);
    assert_gives_at(loop, interrupted(loop, server), -ECANCELED, LOOP_SEC);
    assert_order("cleaned cleaned");
    assert_ends(loop, first);
    assert_ends(loop, second);
    assert_ok(wait_for(loop, loop_accept(loop, listener)));
}

static void freeing_the_loop_ends_each_coroutine(void **state) {
    const loop_id listener = listen_locally(*state);
    int started = 0;
    struct outcome served;
    observe(*state, loop_serve(*state, listener, serve_slowly, &started), &served);
    client_of(*state, listener);
    run_until(*state, started == 1);
    free_test_loop(state);
    assert_order("cleaned");
    assert_outcome(served, -ECANCELED);
}

static int64_t reply_and_fail(loop_t *loop, loop_id stream, void *error) {
    assert_ok(loop_write(loop, stream, "sorry", 5));
    return *(int *)error;
}

static void only_errors_that_no_peer_can_cause_are_reported(void **state) {
    static const int errors[] = {-ECONNRESET,      -EPIPE,    -ETIMEDOUT,
                                 -LOOP_ETRUNCATED, -EMSGSIZE, -EIO};
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    int error = 0;
    assert_ok(loop_detach(loop, loop_serve(loop, listener, reply_and_fail, &error)));
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        error = errors[i];
        const int client = client_of(loop, listener);
        run_until(loop, is_readable(client));
        assert_string_equal(receive_text(client), "sorry");
        assert_ends(loop, client);
    }
    assert_reports(1, -EIO);
}

static int64_t flood(loop_t *loop, loop_id stream, void *result) {
    static const char block[65536];
    while ((*(int *)result = loop_write(loop, stream, block, sizeof block)) == 0) continue;
    return *(int *)result;
}

static void a_peer_that_never_reads_is_not_reported(void **state) {
    loop_t *loop = *state;
    const loop_listen_options options = {.limits.most_unsent = 1};
    const loop_id listener = assert_ok(loop_listen(loop, "127.0.0.1:0", &options));
    int result = 0;
    assert_ok(loop_detach(loop, loop_serve(loop, listener, flood, &result)));
    client_of(loop, listener);
    run_until(loop, result != 0);
    assert_int_equal(result, -ENOBUFS);
}

static int64_t close_it_and_the_listener(loop_t *loop, loop_id stream, void *listener) {
    assert_ok(loop_close(loop, *(loop_id *)listener));
    return loop_close(loop, stream);
}

static void a_coroutine_may_close_its_stream_and_the_listener(void **state) {
    loop_id listener = listen_locally(*state);
    const int client = client_of(*state, listener);
    assert_gives(*state, loop_serve(*state, listener, close_it_and_the_listener, &listener), 0);
    assert_ends(*state, client);
}

static int64_t ignore_interrupts(loop_t *loop, loop_id stream, void *server) {
    interrupt_target(loop, server);
    while (sleep_seconds(loop, as_arg(1)) == -ECANCELED) continue;
    return 0;
}

static void a_coroutine_that_is_dropped_leaves_no_connection_open(void **state) {
    const loop_id listener = listen_locally(*state);
    const int client = client_of(*state, listener);
    loop_future server;
    server = loop_serve(*state, listener, ignore_interrupts, &server);
    assert_gives(*state, server, -ECANCELED);
    assert_reports(1, -LOOP_EDROPPED);
    assert_ends(*state, client);
}

static void an_error_in_place_of_the_listener_is_passed_on(void **state) {
    loop_t *loop = *state;
    assert_gives(loop, loop_serve(loop, loop_listen(loop, "localhost", NULL), echo_lines, NULL),
                 -LOOP_ENOPORT);
    assert_gives(loop, loop_serve(loop, listen_locally(loop), NULL, NULL), -EINVAL);
}

struct crowd {
    int served, interrupted;
};

static int64_t close_and_stay(loop_t *loop, loop_id stream, void *arg) {
    struct crowd *crowd = arg;
    crowd->served++;
    assert_ok(loop_cancel(loop, stream));
    crowd->interrupted += loop_await(loop, loop_sleep(loop, LOOP_FOREVER)) == -ECANCELED;
    return 0;
}

static void a_great_many_connections_are_interrupted_over_several_turns(void **state) {
    enum { CONNECTIONS = 2100 };
    if (number_from_environment("LOOP_TEST_SLOW", 0)) skip();
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    struct crowd crowd = {0};
    const loop_future serving = loop_serve(loop, listener, close_and_stay, &crowd);
    for (int i = 1; i <= CONNECTIONS; i++) {
        const int client = client_of(loop, listener);
        run_until(loop, crowd.served == i);
        close_now(client);
    }
    assert_ok(loop_interrupt(loop, serving));
    assert_ok(loop_run_once(loop, 0));
    assert_between(crowd.interrupted, 1, CONNECTIONS - 1);
    assert_int_equal(wait_for(loop, serving), -ECANCELED);
    assert_int_equal(crowd.interrupted, CONNECTIONS);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(connections_are_served_side_by_side_and_closed_at_the_end),
        ASYNC_TEST(closing_the_listener_lets_connections_finish),
        ASYNC_TEST(an_interrupt_stops_accepting_and_waits_for_each_coroutine),
        ASYNC_TEST(freeing_the_loop_ends_each_coroutine),
        ASYNC_TEST(only_errors_that_no_peer_can_cause_are_reported),
        ASYNC_TEST(a_peer_that_never_reads_is_not_reported),
        ASYNC_TEST(a_coroutine_may_close_its_stream_and_the_listener),
        ASYNC_TEST(a_coroutine_that_is_dropped_leaves_no_connection_open),
        ASYNC_TEST(an_error_in_place_of_the_listener_is_passed_on),
        REAL_TIME_TEST(a_great_many_connections_are_interrupted_over_several_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
