/* A listener's limit on open connections, and its graceful shutdown. */
#include "support/net.h"

#include <poll.h>
#include <time.h>

#define TIMEOUT (10 * LOOP_SEC)
#define GRACE (500 * LOOP_MS)

/* ---- Two servers of one protocol ----
 *
 * Each answers a line with "ok\n". "slow" takes 2 s, "never" gets no answer, and "flood" gets more
 * than the kernel holds. */

enum { FLOOD_SIZE = 12 << 20 };

static int connections, requests;
static loop_id newest; /* connection */

static void answer(loop_t *loop, loop_id stream, const char *line) {
    static const char flood[FLOOD_SIZE];
    const bool floods = line[0] == 'f';
    loop_write(loop, stream, floods ? flood : "ok\n", floods ? sizeof flood : 3);
}

static int64_t by_coroutine(loop_t *loop, loop_id stream, void *arg) {
    char line[32];
    int64_t result = 0;
    connections++;
    newest = stream;
    while ((result = loop_await(loop, loop_read_line(loop, stream, line, sizeof line))) > 0) {
        requests++;
        const loop_ns delay = line[0] == 's' ? 2 * LOOP_SEC : line[0] == 'n' ? LOOP_FOREVER : 0;
        if (delay && (result = loop_await(loop, loop_sleep(loop, delay))) < 0) break;
        answer(loop, stream, line);
    }
    return result;
}

static loop_id slow_stream;

static void answer_slow_stream(loop_t *loop, void *arg) {
    answer(loop, slow_stream, "");
}

static size_t on_lines(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                       void *arg) {
    if (status <= 0) assert_ok(loop_close(loop, stream));
    const char *end = status > 0 ? memchr(data, '\n', size) : NULL;
    if (!end) return 0;
    requests++;
    if (data[0] == 's') {
        slow_stream = stream;
        assert_ok(loop_after(loop, 2 * LOOP_SEC, answer_slow_stream, NULL));
    } else if (data[0] != 'n') {
        answer(loop, stream, data);
    }
    return (size_t)(end - data) + 1;
}

static void by_callback(loop_t *loop, loop_id stream, void *arg) {
    connections++;
    newest = stream;
    assert_ok(loop_read_start(loop, stream, on_lines, NULL));
}

struct server {
    loop_t *loop;
    loop_id listener;
    struct outcome served, shut_down;
    loop_ns start; /* of the shutdown */
};

typedef void scenario_fn(struct server *server);

/* Runs the scenario with both servers, over TCP and over a Unix socket. */
static void run_every_way(scenario_fn *scenario, size_t most_connections) {
    for (int way = 0; way < 4; way++) {
        loop_t *loop = new_test_loop((loop_options){.virtual_time = true});
        const loop_listen_options options = {.most_connections = most_connections};
        const char *address = way < 2 ? "127.0.0.1:0" : unix_address;
        struct server server = {.loop = loop,
                                .listener = assert_ok(loop_listen(loop, address, &options))};
        if (way % 2) {
            observe(loop, loop_serve(loop, server.listener, by_coroutine, NULL), &server.served);
        } else {
            assert_ok(loop_accept_start(loop, server.listener, by_callback, NULL));
        }
        requests = 0;
        scenario(&server);
        if (way % 2 && server.shut_down.calls) {
            run_until(loop, server.served.calls);
            assert_outcome(server.served, 0);
        }
        assert_ok(loop_free(loop));
    }
}

/* Runs the loop without letting its clock move. */
static void settle_down(const struct server *server) {
    for (int i = 0; i < 8; i++) assert_ok(loop_run_once(server->loop, 0));
}

/* Some systems take a moment to deliver on loopback, in which virtual time must not jump. */
static bool keep_settling(const struct server *server, time_t since) {
    assert_at_most(time(NULL) - since, 30);
    settle_down(server);
    return true;
}

#define settle_until(server, condition) \
    for (const time_t since = time(NULL); !(condition) && keep_settling(server, since);) continue

static void run_for(const struct server *server, loop_ns delay) {
    assert_int_equal(wait_for(server->loop, loop_sleep(server->loop, delay)), 0);
    settle_down(server);
}

/* Returns once the server's kernel has the text, and the server has not seen it yet. */
static void say(const struct server *server, int client, const char *text) {
    send_text(client, text);
    await_readable(loop_socket_fd(server->loop, newest));
}

static int client_saying(const struct server *server, const char *text) {
    const int client = client_of(server->loop, server->listener), before = connections;
    settle_until(server, connections > before);
    if (*text) say(server, client, text);
    settle_down(server);
    return client;
}

static void assert_receives(const struct server *server, int client, const char *text) {
    settle_until(server, is_readable(client));
    assert_string_equal(receive_text(client), text);
}

static void shut_down(struct server *server) {
    server->start = loop_clock(server->loop);
    observe(server->loop, loop_listener_shutdown(server->loop, server->listener, TIMEOUT),
            &server->shut_down);
}

static void assert_shut_down(struct server *server, int64_t aborted, loop_ns delay) {
    const bool is_due = loop_clock(server->loop) - server->start == delay;
    settle_until(server, !is_due || server->shut_down.calls);
    run_until(server->loop, server->shut_down.calls);
    assert_outcome(server->shut_down, aborted);
    assert_int_equal(server->shut_down.time - server->start, delay);
}

/* Reads up to the end, and returns how many bytes that was, or the error. */
static int64_t read_to_end(const struct server *server, int client) {
    static char buffer[1 << 18];
    for (int64_t total = 0;;) {
        settle_until(server, is_readable(client));
        const ssize_t size = read(client, buffer, sizeof buffer);
        if (size <= 0) return size < 0 ? -errno : total;
        total += size;
    }
}

#define EVERY_WAY(name, most_connections)                 \
    static scenario_fn name##_scenario;                   \
    static void name(void **state) {                      \
        run_every_way(name##_scenario, most_connections); \
    }                                                     \
    static void name##_scenario(struct server *server)

/* ---- The limit ---- */

EVERY_WAY(connections_over_the_limit_wait_in_the_backlog, 2) {
    int clients[4];
    for (int i = 0; i < 4; i++) {
        clients[i] = client_of(server->loop, server->listener);
        send_text(clients[i], "hi\n");
    }
    for (int open = 2; open <= 4; open++) {
        int turns = 0;
        settle_until(server, requests >= open);
        const loop_id hook = assert_ok(loop_before_wait(server->loop, count_call, &turns));
        run_for(server, LOOP_SEC);
        assert_ok(loop_cancel(server->loop, hook));
        assert_at_most(turns, 60);
        assert_int_equal(requests, open);
        assert_receives(server, clients[open - 2], "ok\n");
        close_now(clients[open - 2]);
    }
}

static void the_limit_holds_for_futures_and_a_disowned_stream_makes_room(void **state) {
    loop_t *loop = *state;
    const loop_listen_options options = {.most_connections = 1};
    const loop_id listener = assert_ok(loop_listen(loop, "127.0.0.1:0", &options));
    for (int i = 0; i < 3; i++) client_of(loop, listener);
    const loop_id first = assert_ok(wait_for(loop, loop_accept(loop, listener)));
    assert_settles_with(loop, loop_timeout(loop, loop_accept(loop, listener), LOOP_SEC),
                        -ETIMEDOUT);

    /* This one does not count, since it came from another listener. */
    const loop_id other = listen_locally(loop);
    assert_ok(loop_cancel(loop, meet(loop, other, local_of(loop, other)).server));
    struct outcome second = {0};
    observe(loop, loop_accept(loop, listener), &second);
    assert_int_equal(wait_for(loop, loop_sleep(loop, LOOP_SEC)), 0);
    assert_int_equal(second.calls, 0);

    close_later((int)assert_ok(loop_stream_disown(loop, first)));
    run_until(loop, second.calls);
    assert_ok(loop_cancel(loop, second.result));
    assert_ok(wait_for(loop, loop_accept(loop, listener)));
}

static void many_listeners_count_their_own_connections(void **state) {
    enum { LISTENERS = 10 };
    loop_t *loop = *state;
    loop_id listeners[LISTENERS], streams[LISTENERS];
    for (int round = 0; round < 2; round++) {
        for (int i = round; i < LISTENERS; i += 1 + round) {
            listeners[i] = listen_locally(loop);
            client_of(loop, listeners[i]);
            streams[i] = assert_ok(wait_for(loop, loop_accept(loop, listeners[i])));
        }
        for (int i = 1; i < LISTENERS; i += 2) {
            assert_settles_with(loop, loop_listener_shutdown(loop, listeners[i], 0), 1);
            assert_int_equal(loop_write(loop, streams[i], "x", 1), -ECONNABORTED);
            assert_ok(loop_close(loop, streams[i]));
            assert_ok(loop_write(loop, streams[i - 1], "x", 1));
        }
    }
}

/* ---- Graceful shutdown ---- */

EVERY_WAY(with_no_connections_it_is_over_at_once, 0) {
    const loop_address address = parsed(local_of(server->loop, server->listener));
    shut_down(server);
    assert_int_equal(loop_close(server->loop, server->listener), -LOOP_EBADID);
    assert_shut_down(server, 0, 0);
    const int fd = close_later(socket(address.any.sa_family, SOCK_STREAM, 0));
    assert_int_equal(connect(fd, &address.any, address.size), -1);
}

EVERY_WAY(an_idle_connection_ends_cleanly_at_once, 0) {
    const int client = client_saying(server, "hi\n");
    assert_receives(server, client, "ok\n");
    shut_down(server);
    assert_receives(server, client, "");
    close_now(client);
    assert_shut_down(server, 0, 0);
}

EVERY_WAY(a_request_in_progress_gets_its_reply_and_then_the_end, 0) {
    const int client = client_saying(server, "slow\n");
    shut_down(server);
    run_for(server, LOOP_SEC);
    assert_false(is_readable(client));
    run_for(server, LOOP_SEC);
    assert_int_equal(read_to_end(server, client), 3);
    close_now(client);
    assert_shut_down(server, 0, 2 * LOOP_SEC);
}

EVERY_WAY(half_a_request_is_waited_for_even_behind_a_whole_one, 0) {
    const int client = client_saying(server, "hi\nh");
    assert_receives(server, client, "ok\n");
    shut_down(server);
    run_for(server, 3 * LOOP_SEC);
    send_text(client, "i\n");
    assert_int_equal(read_to_end(server, client), 3);
    close_now(client);
    assert_shut_down(server, 0, 3 * LOOP_SEC);
}

EVERY_WAY(a_request_that_only_the_kernel_has_seen_is_answered, 0) {
    const int client = client_saying(server, "hi\n");
    assert_receives(server, client, "ok\n");
    say(server, client, "hi\nhi\n");
    shut_down(server);
    assert_int_equal(read_to_end(server, client), 6);
    close_now(client);
    assert_shut_down(server, 0, 0);
}

EVERY_WAY(a_new_connection_has_a_moment_to_send_its_first_request, 0) {
    const int prompt = client_saying(server, ""), silent = client_saying(server, "");
    shut_down(server);
    run_for(server, GRACE - 1);
    assert_false(is_readable(silent));
    send_text(prompt, "hi\n");
    assert_receives(server, prompt, "ok\n");
    run_for(server, 1);
    assert_receives(server, prompt, "");
    assert_receives(server, silent, "");
    close_now(prompt);
    close_now(silent);
    assert_shut_down(server, 0, GRACE);
}

EVERY_WAY(a_long_reply_is_delivered_whole, 0) {
    const int client = client_saying(server, "flood\n");
    shut_down(server);
    assert_int_equal(read_to_end(server, client), FLOOD_SIZE);
    close_now(client);
    assert_shut_down(server, 0, 0);
}

static void assert_aborted(const struct server *server, int client) {
    loop_address own = {.size = sizeof own.local};
    /* On the BSDs, a TCP socket that has been reset has no address. */
    const bool is_tcp =
        getsockname(client, &own.any, &own.size) < 0 || own.any.sa_family == AF_INET;
    const int64_t result = read_to_end(server, client);
    assert_true(is_tcp ? result == -ECONNRESET : result < FLOOD_SIZE);
}

static void ignore_lost_output(loop_t *loop, int64_t error, const char *source, void *arg) {
    assert_int_equal(error, -ECONNABORTED);
}

EVERY_WAY(what_is_left_at_the_deadline_is_aborted, 0) {
    assert_ok(loop_on_error(server->loop, ignore_lost_output, NULL));
    const int clients[] = {client_saying(server, "never\n"), client_saying(server, "h"),
                           client_saying(server, "flood\n"), client_saying(server, "flood\n")};
    assert_ok(shutdown(clients[3], SHUT_WR));
    shut_down(server);
    assert_shut_down(server, COUNT_OF(clients), TIMEOUT);
    for (size_t i = 0; i < COUNT_OF(clients); i++) assert_aborted(server, clients[i]);
}

EVERY_WAY(a_reply_that_the_kernel_has_survives_the_deadline, 0) {
    const int client = client_saying(server, "hi\n");
    observe(server->loop, loop_listener_shutdown(server->loop, server->listener, LOOP_MS),
            &server->shut_down);
    settle_down(server);
    run_for(server, LOOP_MS);
    assert_outcome(server->shut_down, 0);
    assert_int_equal(read_to_end(server, client), 3);
}

static void interrupting_it_aborts_at_once(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    const struct ends ends = meet(loop, listener, local_of(loop, listener));
    const loop_future future = loop_listener_shutdown(loop, listener, LOOP_FOREVER);
    assert_settles_at(loop, interrupted(loop, future), -ECANCELED, 0);
    assert_settles_with(loop, loop_read(loop, ends.server, &(char){0}, 1), -ECONNABORTED);
    assert_ok(loop_close(loop, ends.server));
    assert_settles_with(loop, loop_read(loop, ends.client, &(char){0}, 1), -ECONNRESET);
}

static bool can_reset_without_closing(loop_t *loop) {
    const struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    return connect(client_of(loop, listen_locally(loop)), &nowhere, sizeof nowhere) == 0;
}

static void the_peer_of_a_stream_that_stays_open_is_disconnected(void **state) {
    const char *addresses[] = {unix_address, "127.0.0.1:0"};
    const size_t count = can_reset_without_closing(*state) ? 2 : 1;
    for (size_t i = 0; i < count; i++) {
        const loop_id listener = loop_listen(*state, addresses[i], NULL);
        const int client = client_of(*state, listener);
        assert_ok(wait_for(*state, loop_accept(*state, listener)));
        assert_settles_with(*state, loop_listener_shutdown(*state, listener, LOOP_SEC), 1);
        await_readable(client);
        assert_int_equal(read(client, &(char){0}, 1), i == 0 ? 0 : -1);
    }
}

/* With no close timeout, only the shutdown keeps loop_free from waiting for ever. */
static void after_the_deadline_loop_free_waits_for_nobody(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    client_of(loop, listener);
    const loop_id stream = wait_for(loop, loop_accept(loop, listener));
    assert_ok(loop_stream_set_limit(loop, stream, LOOP_LIMIT_CLOSE_TIMEOUT, LOOP_FOREVER));
    answer(loop, stream, "flood");
    assert_ok(loop_close(loop, stream));
    assert_int_equal(wait_for(loop, loop_listener_shutdown(loop, listener, LOOP_SEC)), 1);
    assert_int_equal(loop_cancel(loop, stream), -LOOP_EBADID);
    free_test_loop(state);
}

static int64_t close_and_work(loop_t *loop, loop_id stream, void *seconds) {
    assert_ok(loop_cancel(loop, stream));
    connections++;
    return sleep_seconds(loop, seconds);
}

static void it_waits_for_coroutines_that_have_closed_their_streams(void **state) {
    loop_t *loop = *state;
    for (int seconds = 3; seconds <= 30; seconds *= 10) {
        struct server server = {.loop = loop, .listener = listen_locally(loop)};
        observe(loop, loop_serve(loop, server.listener, close_and_work, as_arg(seconds)),
                &server.served);
        client_saying(&server, "");
        shut_down(&server);
        assert_shut_down(&server, 0, seconds == 3 ? 3 * LOOP_SEC : TIMEOUT);
        settle_down(&server);
        assert_outcome(server.served, 0);
    }
}

static char long_reply[512 << 10];

static int64_t reply_and_fail(loop_t *loop, loop_id stream, void *arg) {
    assert_int_equal(loop_await(loop, loop_read(loop, stream, &(char){0}, 1)), 0);
    assert_ok(loop_write(loop, stream, long_reply, sizeof long_reply));
    return -ETIMEDOUT;
}

/* The stream closes once its output is delivered. No event reports that, so the shutdown is the
 * first to notice. It is aborted instead if this kernel cannot hold the whole reply. */
static void the_last_stream_may_finish_closing_as_the_grace_period_ends(void **state) {
    loop_t *loop = *state;
    struct server server = {.loop = loop, .listener = listen_locally(loop)};
    assert_ok(loop_detach(loop, loop_serve(loop, server.listener, reply_and_fail, NULL)));
    struct pollfd client = {.fd = client_of(loop, server.listener), .events = POLLIN};
    assert_ok(shutdown(client.fd, SHUT_WR));
    settle_until(&server, is_readable(client.fd));

    const loop_future future = loop_listener_shutdown(loop, server.listener, 0);
    size_t received = 0;
    for (ssize_t size = 1; size > 0 && poll(&client, 1, 200) > 0;) {
        size = read(client.fd, long_reply, sizeof long_reply);
        if (size > 0) received += (size_t)size;
    }
    assert_at_most(assert_ok(wait_for(loop, future)), received < sizeof long_reply);
}

static int64_t shut_down_when_interrupted(loop_t *loop, void *arg) {
    const loop_id listener = listen_locally(loop);
    assert_int_equal(loop_await(loop, loop_accept(loop, listener)), -ECANCELED);
    return loop_await(loop, loop_listener_shutdown(loop, listener, TIMEOUT));
}

static void an_interrupted_coroutine_can_start_it(void **state) {
    const loop_future coroutine = loop_spawn(*state, shut_down_when_interrupted, NULL);
    assert_ok(loop_run_once(*state, 0));
    assert_settles_with(*state, interrupted(*state, coroutine), 0);
}

static void it_is_only_for_a_listener(void **state) {
    assert_int_equal(loop_listener_shutdown(*state, bind_locally(*state), 0).id, -LOOP_EKIND);
    assert_int_equal(loop_listener_shutdown(*state, -EADDRINUSE, 0).id, -EADDRINUSE);
}

static void without_memory_a_shutdown_is_refused_and_the_listener_goes_on(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    exhaust_objects(loop, 0);
    assert_int_equal(loop_listener_shutdown(loop, listener, LOOP_SEC).id, -ENOMEM);
    assert_int_equal(loop_serve(loop, listener, echo_lines, NULL).id, -ENOMEM);
    allow_allocations();
    client_of(loop, listener);
    assert_ok(loop_cancel(loop, wait_for(loop, loop_accept(loop, listener))));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(connections_over_the_limit_wait_in_the_backlog),
        ASYNC_TEST(the_limit_holds_for_futures_and_a_disowned_stream_makes_room),
        ASYNC_TEST(many_listeners_count_their_own_connections),
        ASYNC_TEST(with_no_connections_it_is_over_at_once),
        ASYNC_TEST(an_idle_connection_ends_cleanly_at_once),
        ASYNC_TEST(a_request_in_progress_gets_its_reply_and_then_the_end),
        ASYNC_TEST(half_a_request_is_waited_for_even_behind_a_whole_one),
        ASYNC_TEST(a_request_that_only_the_kernel_has_seen_is_answered),
        ASYNC_TEST(a_new_connection_has_a_moment_to_send_its_first_request),
        ASYNC_TEST(a_long_reply_is_delivered_whole),
        ASYNC_TEST(what_is_left_at_the_deadline_is_aborted),
        ASYNC_TEST(a_reply_that_the_kernel_has_survives_the_deadline),
        ASYNC_TEST(interrupting_it_aborts_at_once),
        ASYNC_TEST(the_peer_of_a_stream_that_stays_open_is_disconnected),
        ASYNC_TEST(after_the_deadline_loop_free_waits_for_nobody),
        ASYNC_TEST(it_waits_for_coroutines_that_have_closed_their_streams),
        ASYNC_TEST(the_last_stream_may_finish_closing_as_the_grace_period_ends),
        ASYNC_TEST(an_interrupted_coroutine_can_start_it),
        ASYNC_TEST(it_is_only_for_a_listener),
        ASYNC_TEST(without_memory_a_shutdown_is_refused_and_the_listener_goes_on),
    };
    return cmocka_run_group_tests(tests, make_socket_directory, remove_socket_directory);
}
