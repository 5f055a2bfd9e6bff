/* A coroutine for each connection. */
#include "support/net.h"

static void assert_echoes(loop_t *loop, int client) {
    send_text(client, "line\n");
    run_until(loop, is_readable(client));
    assert_string_equal(receive_text(client), "line\n");
}

static void assert_ends(loop_t *loop, int client) {
    run_until(loop, is_readable(client));
    assert_string_equal(receive_text(client), "");
}

static void assert_is_reset(loop_t *loop, int client) {
    run_until(loop, is_readable(client));
    assert_int_equal(read(client, &(char){0}, 1), -1);
    assert_int_equal(errno, ECONNRESET);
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
    assert_settles_at(loop, interrupted(loop, server), -ECANCELED, LOOP_SEC);
    assert_order("cleaned cleaned");
    assert_is_reset(loop, first);
    assert_is_reset(loop, second);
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
        close_now(client);
    }
    assert_reports(1, -EIO);
}

static int64_t reply_at_length_and_fail(loop_t *loop, loop_id stream, void *closes) {
    static const char reply[4 << 20];
    assert_ok(loop_write(loop, stream, reply, sizeof reply));
    if (*(bool *)closes) assert_ok(loop_close(loop, stream));
    return -ETIMEDOUT;
}

static void a_failed_handlers_output_arrives_and_then_a_reset_unless_it_closed(void **state) {
    skip_under_gvisor();
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    bool closes = false;
    assert_ok(loop_detach(loop, loop_serve(loop, listener, reply_at_length_and_fail, &closes)));
    for (int way = 0; way < 3; way++) {
        closes = way == 2;
        const int client = client_of(loop, listener);
        if (way == 1) assert_ok(shutdown(client, SHUT_WR));
        size_t received = 0;
        ssize_t count = 0;
        do {
            static char data[1 << 20];
            received += (size_t)count;
            while (!is_readable(client)) assert_ok(loop_run_once(loop, LOOP_MS));
            count = read(client, data, sizeof data);
        } while (count > 0);
        assert_int_equal(count < 0 ? errno : 0, closes ? 0 : ECONNRESET);
        assert_int_equal(received, 4 << 20);
        close_now(client);
    }
}

static void a_listener_can_be_closed_with_a_future(void **state) {
    const loop_id sockets[] = {listen_locally(*state), bind_locally(*state)};
    for (size_t i = 0; i < COUNT_OF(sockets); i++) {
        assert_settles_with(*state, loop_close_wait(*state, sockets[i]), 0);
        assert_int_equal(loop_socket_fd(*state, sockets[i]), -LOOP_EBADID);
    }
}

static int64_t flood(loop_t *loop, loop_id stream, void *result) {
    static const char block[65536];
    while ((*(int *)result = loop_write(loop, stream, block, sizeof block)) == 0) {
        loop_await(loop, loop_sleep(loop, LOOP_MS));
    }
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
    assert_settles_with(*state, loop_serve(*state, listener, close_it_and_the_listener, &listener),
                        0);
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
    assert_ok(loop_detach(*state, server));
    while (reports.count == 0) assert_int_equal(loop_run_once(*state, LOOP_FOREVER), 1);
    assert_reports(1, -LOOP_EIGNORED);
    free_test_loop(state);
    assert_reports(1, -LOOP_EDROPPED);
    assert_int_equal(read(client, &(char){0}, 1), -1);
    assert_int_equal(errno, ECONNRESET);
}

static void an_error_in_place_of_the_listener_is_passed_on(void **state) {
    loop_t *loop = *state;
    assert_settles_with(loop,
                        loop_serve(loop, loop_listen(loop, "localhost", NULL), echo_lines, NULL),
                        -LOOP_ENOPORT);
    assert_settles_with(loop, loop_serve(loop, listen_locally(loop), NULL, NULL), -EINVAL);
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

static void a_great_many_connections_are_interrupted_at_once(void **state) {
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
    assert_int_equal(crowd.interrupted, CONNECTIONS);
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
        REAL_TIME_TEST(a_failed_handlers_output_arrives_and_then_a_reset_unless_it_closed),
        ASYNC_TEST(a_listener_can_be_closed_with_a_future),
        ASYNC_TEST(a_peer_that_never_reads_is_not_reported),
        ASYNC_TEST(a_coroutine_may_close_its_stream_and_the_listener),
        ASYNC_TEST(a_coroutine_that_is_dropped_leaves_no_connection_open),
        ASYNC_TEST(an_error_in_place_of_the_listener_is_passed_on),
        REAL_TIME_TEST(a_great_many_connections_are_interrupted_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
