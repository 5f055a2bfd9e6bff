/* Listeners and connections on Linux, and what they do when a system call fails. */
/* wrap: socket bind listen connect accept4 setsockopt getsockopt epoll_ctl */
/* wrap: getaddrinfo freeaddrinfo */
#include "support/resolver.h"

#include <sys/epoll.h>

static struct {
    const char *name; /* of the call that fails, or NULL for any */
    int after, times; /* how many succeed first, and how many then fail */
    int error;
    bool struck;
    bool no_ipv6;
    bool like_gvisor;
    int accepts, options_set;
} fault;

static bool strikes(const char *name) {
    if (strcmp(name, "accept4") == 0) fault.accepts++;
    if (strcmp(name, "setsockopt") == 0) fault.options_set++;
    if (fault.times == 0 || (fault.name && strcmp(name, fault.name) != 0)) return false;
    if (fault.after-- > 0) return false;
    fault.times--;
    fault.struck = true;
    errno = fault.error;
    return true;
}

static void fail_call(const char *name, int after, int times, int error) {
    fault.name = name;
    fault.after = after;
    fault.times = times;
    fault.error = error;
    fault.struck = false;
}

static bool lacks(int family) {
    if (!fault.no_ipv6 || family != AF_INET6) return false;
    errno = EAFNOSUPPORT;
    return true;
}

/* Under gVisor, a Unix stream socket refuses a datagram socket just as a stale file does. */
static bool refuses_datagrams(int fd) {
    int type = 0;
    if (fault.like_gvisor) getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    if (type == SOCK_DGRAM) errno = ECONNREFUSED;
    return type == SOCK_DGRAM;
}

#define FALLIBLE(name, parameters, arguments, fails)   \
    int __real_##name parameters;                      \
    int __wrap_##name parameters {                     \
        return (fails) ? -1 : __real_##name arguments; \
    }

FALLIBLE(socket, (int a, int b, int c), (a, b, c), strikes("socket") || lacks(a))
FALLIBLE(bind, (int a, void *b, socklen_t c), (a, b, c), strikes("bind"))
FALLIBLE(listen, (int a, int b), (a, b), strikes("listen"))
FALLIBLE(connect, (int a, void *b, socklen_t c), (a, b, c),
         strikes("connect") || refuses_datagrams(a))
FALLIBLE(accept4, (int a, void *b, void *c, int d), (a, b, c, d), strikes("accept4"))
FALLIBLE(setsockopt, (int a, int b, int c, void *d, socklen_t e), (a, b, c, d, e),
         strikes("setsockopt"))
FALLIBLE(getsockopt, (int a, int b, int c, void *d, void *e), (a, b, c, d, e),
         strikes("getsockopt"))
FALLIBLE(epoll_ctl, (int a, int b, int c, void *d), (a, b, c, d),
         b == EPOLL_CTL_ADD && strikes("epoll_ctl"))

static void an_abstract_name_makes_no_file(void **state) {
    loop_t *loop = *state;
    char address[64];
    snprintf(address, sizeof address, "unix:@%s", UNIX_PATH);
    assert_int_equal(loop_listen(loop, address, &(loop_listen_options){.permissions = 0600}),
                     -EINVAL);
    const loop_id listener = assert_ok(loop_listen(loop, address, NULL));
    assert_false(exists(UNIX_PATH));
    assert_int_equal(loop_listen(loop, address, NULL), -EADDRINUSE);
    assert_string_equal(local_of(loop, listener), address);
    assert_string_equal(peer_of(loop, wait_for(loop, loop_connect(loop, address))), address);
}

static void a_full_unix_backlog_is_waited_out(void **state) {
    loop_t *loop = *state;
    const loop_id listener = loop_listen(loop, unix_address, &(loop_listen_options){.backlog = 1});
    int64_t result = 0;
    for (int i = 0; i < 5 && result >= 0; i++) {
        result = wait_for(loop, loop_timeout(loop, loop_connect(loop, unix_address), LOOP_SEC));
    }
    assert_int_equal(result, -ETIMEDOUT);
    assert_int_equal(loop_listen(loop, unix_address, NULL), -EADDRINUSE);

    const loop_future waiting = loop_connect(loop, unix_address);
    assert_ok(wait_for(loop, loop_accept(loop, listener)));
    assert_ok(wait_for(loop, waiting));
}

static void any_host_and_localhost_work_without_ipv6(void **state) {
    loop_t *loop = *state;
    fault.no_ipv6 = true;
    const loop_id listener = loop_listen(loop, ":0", NULL), udp = loop_udp_bind(loop, ":0", NULL);
    assert_prefix(local_of(loop, udp), "0.0.0.0:");
    assert_prefix(local_of(loop, listener), "0.0.0.0:");
    const char *address = at_port_of(loop, "localhost", listener);
    assert_ok(wait_for(loop, loop_connect(loop, address)));
    assert_ok(loop_close(loop, listener));
    assert_settles_with(loop, loop_connect(loop, address), -ECONNREFUSED);
    fault.no_ipv6 = false;
}

static void localhost_is_listened_on_without_ipv6(void **state) {
    fault.no_ipv6 = true;
    const loop_id listener = loop_listen(*state, "localhost:0", NULL);
    const loop_id ipv6 = loop_listen(*state, ":0", &(loop_listen_options){.ipv6_only = true});
    fault.no_ipv6 = false;
    assert_prefix(local_of(*state, listener), "127.0.0.1:");
    assert_int_equal(ipv6, -EAFNOSUPPORT);
}

static void a_picked_port_that_is_taken_on_another_address_is_picked_again(void **state) {
    need_ipv6();
    fail_call("bind", 1, 1, EADDRINUSE);
    const loop_id listener = assert_ok(loop_listen(*state, "localhost:0", NULL));
    assert_true(fault.struck);
    meet(*state, listener, at_port_of(*state, "[::1]", listener));
    meet(*state, listener, at_port_of(*state, "127.0.0.1", listener));
}

static void a_live_file_stays_where_a_datagram_probe_is_refused(void **state) {
    const loop_id listener = assert_ok(loop_listen(*state, unix_address, NULL));
    fault.like_gvisor = true;
    const loop_id second = loop_listen(*state, unix_address, NULL);
    fault.like_gvisor = false;
    assert_int_equal(second, -EADDRINUSE);
    assert_ok(wait_for(*state, loop_connect(*state, unix_address)));
    assert_ok(loop_close(*state, listener));
}

static void nodelay_is_set_on_connections_only_if_they_do_not_inherit_it(void **state) {
    loop_t *loop = *state;
    for (int inherits = 0; inherits <= 1; inherits++) {
        const loop_id listener = listen_locally(loop);
        assert_ok(setsockopt(loop_socket_fd(loop, listener), IPPROTO_TCP, TCP_NODELAY, &inherits,
                             sizeof inherits));
        fault.options_set = 0;
        for (int i = 0; i < 3; i++) {
            client_of(loop, listener);
            const loop_id stream = wait_for(loop, loop_accept(loop, listener));
            assert_true(option_of(loop, stream, IPPROTO_TCP, TCP_NODELAY));
        }
        if (!inherits) continue;
        skip_under_gvisor();
        assert_int_equal(fault.options_set, 0);
    }
}

static void accept_seldom_finds_nothing(void **state) {
    enum { ROUNDS = 80 };
    const loop_id listener = listen_locally(*state);
    struct arrivals arrivals = {0};
    assert_ok(loop_accept_start(*state, listener, count_and_close, &arrivals));
    fault.accepts = 0;
    for (int round = 1; round <= ROUNDS; round++) {
        const int client = client_of(*state, listener);
        run_until(*state, arrivals.count == round);
        close_now(client);
    }
    assert_between(fault.accepts, ROUNDS, ROUNDS + ROUNDS / 8);
}

static void an_aborted_connection_is_passed_over(void **state) {
    const loop_id listener = listen_locally(*state);
    client_of(*state, listener);
    fail_call("accept4", 0, 3, ECONNABORTED);
    assert_ok(wait_for(*state, loop_accept(*state, listener)));
    assert_int_equal(loop_clock(*state), 0);
}

static void a_shortage_within_loop_accept_is_reported_from_the_loop(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    client_of(loop, listener);
    client_of(loop, listener);
    assert_ok(wait_for(loop, loop_accept(loop, listener)));
    fail_call("accept4", 0, 1, ENFILE);
    const loop_future next = loop_accept(loop, listener);
    assert_true(fault.struck);
    assert_int_equal(reports.count, 0);
    assert_ok(wait_for(loop, next));
    assert_reports(1, -ENFILE);
}

static void a_listener_that_is_shut_down_fails_whoever_accepts(void **state) {
    skip_under_gvisor();
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    assert_ok(shutdown(loop_socket_fd(loop, listener), SHUT_RDWR));
    assert_settles_with(loop, loop_accept(loop, listener), -EINVAL);
    assert_settles_with(loop, loop_serve(loop, listener, echo_lines, NULL), -EINVAL);
    struct arrivals arrivals = {0};
    assert_ok(loop_accept_start(loop, listener, count_and_close, &arrivals));
    assert_settles_with(loop, loop_sleep(loop, LOOP_SEC), 0);
    assert_int_equal(arrivals.errors, 1);
}

static void a_udp_callback_that_cannot_be_watched_gets_an_error_and_recovers(void **state) {
    if (!backend_is("epoll")) skip();
    const loop_id socket = bind_locally(*state);
    struct arrivals arrivals = {0};
    send_text(sender_to(*state, socket), "x");
    fail_call("epoll_ctl", 0, 1, ENOSPC);
    assert_ok(loop_udp_receive_start(*state, socket, note_and_echo, &arrivals));
    run_until(*state, arrivals.count == 1);
    assert_int_equal(arrivals.error, -ENOSPC);
}

/* ---- Sweeps: each scenario works, or returns the error that was injected ----
 *
 * They run in real time. Virtual time would jump to the next timeout while a packet is on its way,
 * on a system whose loopback does not deliver at once. */

static void keep_report(loop_t *loop, int64_t error, const char *source, void *reported) {
    *(int64_t *)reported = error;
}

/* As wait_for, though the future may be an error that no memory is left to deliver. */
static int64_t result_or_error(loop_t *loop, loop_future future) {
    return future.id < 0 ? future.id : wait_for(loop, future);
}

/* The server's failure shows at the client as a reset, or as an early end. */
static int64_t serve_a_line(loop_t *loop, void *address) {
    static int64_t reported;
    reported = 0;
    const loop_listen_options options = {.permissions = 0600, .limits.idle_timeout = 60 * LOOP_SEC};
    const int ready = loop_on_error(loop, keep_report, &reported);
    const loop_id listener = ready < 0 ? ready : loop_listen(loop, address, &options);
    const loop_future server = loop_serve(loop, listener, echo_lines, NULL);
    if (server.id < 0) return server.id;
    assert_ok(loop_detach(loop, server));

    answer_with("127.0.0.1 127.0.0.2");
    const char *target = address == unix_address ? address : at_port_of(loop, "a.test", listener);
    const loop_id client = result_or_error(loop, loop_connect(loop, target));
    char line[8];
    loop_write(loop, client, "hi\n", 3);
    const int64_t size = result_or_error(loop, loop_read_line(loop, client, line, sizeof line));
    if (size == 3) return 0;
    if (reported) return reported;
    return size < 0 ? size : -LOOP_ETRUNCATED;
}

static void echo_if_possible(loop_t *loop, loop_id socket, const loop_datagram *datagram, int error,
                             void *arg) {
    if (!error) error = loop_udp_send(loop, socket, datagram->data, 1, &datagram->peer);
    if (error) *(int *)arg = error;
    loop_stop(loop);
}

static int64_t echo_datagrams(loop_t *loop, void *arg) {
    const loop_udp_options options = {.broadcast = true, .reuse_port = true, .multicast_hops = 2};
    static int error;
    error = 0;
    const loop_id server = loop_udp_bind(loop, "127.0.0.1:0", &options);
    int64_t result = loop_udp_receive_start(loop, server, echo_if_possible, &error);
    if (result < 0) return result;

    answer_with("127.0.0.1");
    const loop_id client =
        result_or_error(loop, loop_udp_connect(loop, at_port_of(loop, "a.test", server), &options));
    for (int i = 0; i < 3 && result >= 0; i++) result = loop_udp_send(loop, client, "x", 1, NULL);
    for (int i = 0; i < 3 && result >= 0 && !error; i++) {
        static char byte;
        static struct outcome outcome;
        const loop_future echo = loop_udp_receive(loop, client, &byte, 1, NULL);
        if (echo.id < 0) return echo.id;
        observe(loop, echo, &outcome);
        run_until(loop, outcome.calls > 0 || error);
        result = outcome.result;
    }
    return error ? error : result;
}

static void any_allocation_may_fail(void **state) {
    const loop_options options = {0};
    sweep_allocation_failures(options, serve_a_line, "127.0.0.1:0");
    sweep_allocation_failures(options, serve_a_line, unix_address);
    assert_false(exists(UNIX_PATH));
    sweep_allocation_failures(options, echo_datagrams, NULL);
}

static void sweep_calls(sweep_scenario_fn *scenario, void *arg) {
    const struct holdings before = current_holdings();
    int nth = 0;
    do {
        loop_t *loop = new_test_loop((loop_options){0});
        fail_call(NULL, nth++, 1, ENOMEM);
        const int64_t result = scenario(loop, arg);
        fault.times = 0;
        assert_ok(loop_free(loop));
        assert_true(result >= 0 || (fault.struck && result == -ENOMEM));
        assert_no_leak_since(before);
        assert_false(exists(UNIX_PATH));
    } while (fault.struck);
    assert_at_least(nth, 6);
}

static void any_system_call_may_fail(void **state) {
    sweep_calls(serve_a_line, "127.0.0.1:0");
    sweep_calls(serve_a_line, unix_address);
    sweep_calls(echo_datagrams, NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(an_abstract_name_makes_no_file),
        ASYNC_TEST(a_full_unix_backlog_is_waited_out),
        ASYNC_TEST(any_host_and_localhost_work_without_ipv6),
        ASYNC_TEST(localhost_is_listened_on_without_ipv6),
        ASYNC_TEST(a_picked_port_that_is_taken_on_another_address_is_picked_again),
        ASYNC_TEST(a_live_file_stays_where_a_datagram_probe_is_refused),
        ASYNC_TEST(nodelay_is_set_on_connections_only_if_they_do_not_inherit_it),
        ASYNC_TEST(accept_seldom_finds_nothing),
        ASYNC_TEST(an_aborted_connection_is_passed_over),
        ASYNC_TEST(a_shortage_within_loop_accept_is_reported_from_the_loop),
        ASYNC_TEST(a_listener_that_is_shut_down_fails_whoever_accepts),
        ASYNC_TEST(a_udp_callback_that_cannot_be_watched_gets_an_error_and_recovers),
        ASYNC_TEST(any_allocation_may_fail),
        ASYNC_TEST(any_system_call_may_fail),
    };
    return cmocka_run_group_tests(tests, make_socket_directory, remove_socket_directory);
}
