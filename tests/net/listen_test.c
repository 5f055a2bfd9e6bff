/* Listening, accepting and connecting over loopback and Unix sockets. */
#include "support/net.h"

#include <sys/resource.h>

/* ---- TCP ---- */

static void assert_ends_know_each_other(loop_t *loop, const char *address, const char *prefix) {
    const loop_id listener = assert_ok(loop_listen(loop, address, NULL));
    const struct ends ends = meet(loop, listener, local_of(loop, listener));
    assert_prefix(peer_of(loop, ends.server), prefix);
    assert_string_equal(peer_of(loop, ends.client), local_of(loop, listener));
    assert_string_equal(peer_of(loop, ends.server), local_of(loop, ends.client));
}

static void ipv4_ends_know_each_other(void **state) {
    assert_ends_know_each_other(*state, "127.0.0.1:0", "127.0.0.1:");
}

static void ipv6_ends_know_each_other(void **state) {
    need_ipv6();
    assert_ends_know_each_other(*state, "[::1]:0", "[::1]:");
}

static void any_host_takes_both_families_and_shows_ipv4_plainly(void **state) {
    need_ipv6();
    loop_t *loop = *state;
    static const char *const forms[] = {":0", "*:0", "[::]:0"};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const loop_id listener = assert_ok(loop_listen(loop, forms[i], NULL));
        struct ends ends = meet(loop, listener, at_port_of(loop, "", listener));
        assert_prefix(peer_of(loop, ends.server), "127.0.0.1:");
        assert_prefix(local_of(loop, ends.server), "127.0.0.1:");
        ends = meet(loop, listener, at_port_of(loop, "[::1]", listener));
        assert_prefix(peer_of(loop, ends.server), "[::1]:");
    }
}

static void localhost_reaches_either_family(void **state) {
    loop_t *loop = *state;
    loop_id listener = assert_ok(loop_listen(loop, "localhost:0", NULL));
    meet(loop, listener, at_port_of(loop, "localhost", listener));
    need_ipv6();

    /* The IPv4 port is held, without listening, so that nobody else can answer there. */
    loop_address held = parsed("127.0.0.1:0");
    const int fd = close_later(socket(AF_INET, SOCK_STREAM, 0));
    assert_ok(bind(fd, &held.any, held.size));
    assert_ok(getsockname(fd, &held.any, &held.size));
    char address[LOOP_ADDRESS_SIZE];
    snprintf(address, sizeof address, "[::1]:%d", ntohs(held.ipv4.sin_port));
    listener = assert_ok(loop_listen(loop, address, NULL));
    meet(loop, listener, at_port_of(loop, "localhost", listener));
}

static void a_closed_port_refuses(void **state) {
    const loop_id listener = listen_locally(*state);
    const char *address = local_of(*state, listener);
    assert_ok(loop_close(*state, listener));
    assert_settles_with(*state, loop_connect(*state, address), -ECONNREFUSED);
    assert_settles_with(*state, loop_connect(*state, unix_address), -ENOENT);
}

static void assert_safe_descriptors(void *arg) {
    loop_t *loop = new_test_loop((loop_options){0});
    close(STDIN_FILENO);
    const loop_id listener = listen_locally(loop);
    const struct ends ends = meet(loop, listener, local_of(loop, listener));
    const loop_id sockets[] = {listener, ends.client, ends.server, bind_locally(loop)};
    for (size_t i = 0; i < COUNT_OF(sockets); i++) {
        const int fd = (int)assert_at_least(loop_socket_fd(loop, sockets[i]), 3);
        assert_true(fcntl(fd, F_GETFD) & FD_CLOEXEC);
        assert_true(fcntl(fd, F_GETFL) & O_NONBLOCK);
    }
    assert_true(option_of(loop, ends.client, IPPROTO_TCP, TCP_NODELAY));
    assert_true(option_of(loop, ends.server, IPPROTO_TCP, TCP_NODELAY));
    assert_false(is_open(STDIN_FILENO));
    loop_free(loop);
}

static void descriptors_are_close_on_exec_above_2_and_without_delay(void **state) {
    assert_passes_in_child(assert_safe_descriptors, NULL);
}

static void a_port_is_shared_only_on_request(void **state) {
    loop_t *loop = *state;
    const loop_listen_options shared = {.reuse_port = true};
    assert_int_equal(loop_listen(loop, local_of(loop, listen_locally(loop)), NULL), -EADDRINUSE);
    const loop_id first = assert_ok(loop_listen(loop, "127.0.0.1:0", &shared));
    assert_ok(loop_listen(loop, local_of(loop, first), &shared));
    assert_int_equal(loop_listen(loop, unix_address, &shared), -ENOTSUP);
    assert_int_equal(loop_listen(loop, local_of(loop, first), NULL), -EADDRINUSE);
}

static void a_server_can_restart_while_its_connections_linger(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    client_of(loop, listener);
    assert_ok(loop_close(loop, wait_for(loop, loop_accept(loop, listener))));
    const char *address = local_of(loop, listener);
    assert_ok(loop_close(loop, listener));
    assert_ok(loop_listen(loop, address, NULL));
}

static void accepted_streams_get_the_limits(void **state) {
    loop_t *loop = *state;
    const loop_listen_options options = {.limits.idle_timeout = 5 * LOOP_SEC};
    const loop_id listener = assert_ok(loop_listen(loop, "127.0.0.1:0", &options));
    client_of(loop, listener);
    char byte = 0;
    const loop_id stream = wait_for(loop, loop_accept(loop, listener));
    assert_settles_at(loop, loop_read(loop, stream, &byte, 1), -ETIMEDOUT, 5 * LOOP_SEC);
}

static void without_limits_a_stream_has_no_memory_of_its_own(void **state) {
    enum { STREAMS = 24 };
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    const size_t before = live_blocks();
    for (int i = 0; i < STREAMS; i++) {
        client_of(loop, listener);
        assert_ok(wait_for(loop, loop_accept(loop, listener)));
    }
    assert_at_most(live_blocks() - before, STREAMS / 3);
}

/* ---- Who accepts ---- */

static void futures_are_served_in_order_and_an_interrupted_one_takes_nothing(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    struct outcome first, second, third;
    const loop_future withdrawn = observe(loop, loop_accept(loop, listener), &first);
    observe(loop, loop_accept(loop, listener), &second);
    const loop_future last = observe(loop, loop_accept(loop, listener), &third);
    client_of(loop, listener);
    interrupted(loop, withdrawn);
    run_until(loop, second.calls);
    assert_outcome(first, -ECANCELED);
    assert_ok(second.result);

    assert_ok(loop_keep_alive(loop, last.id, false));
    run_to_end(loop);
    assert_ok(loop_close(loop, listener));
    run_to_end(loop);
    assert_outcome(third, -ECANCELED);
}

static void a_connection_that_nobody_receives_is_closed(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    const int descriptors = count_open_descriptors();
    assert_ok(loop_detach(loop, loop_accept(loop, listener)));
    client_of(loop, listener);
    run_to_end(loop);
    assert_ok(loop_detach(loop, loop_connect(loop, local_of(loop, listener))));
    run_to_end(loop);
    assert_int_equal(count_open_descriptors(), descriptors + 1);
}

static void connections_wait_while_the_callback_is_stopped(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    struct arrivals arrivals = {0};
    assert_ok(loop_accept_start(loop, listener, count_and_close, &arrivals));
    assert_int_equal(loop_run_for(loop, LOOP_SEC), 1);
    assert_ok(loop_accept_stop(loop, listener));
    client_of(loop, listener);
    assert_settles_at(loop, loop_sleep(loop, LOOP_SEC), 0, LOOP_SEC);
    assert_int_equal(arrivals.count, 0);
    assert_ok(loop_accept_start(loop, listener, count_and_close, &arrivals));
    run_until(loop, arrivals.count == 1);
}

static void note_and_queue(loop_t *loop, loop_id stream, void *arrivals) {
    count_and_close(loop, stream, arrivals);
    assert_string_equal(take_order(), "microtask");
    assert_ok(loop_microtask(loop, note_arg, "microtask"));
}

static void a_flood_is_taken_in_bounded_batches_with_microtasks_between(void **state) {
    enum { CLIENTS = 200 };
    loop_t *loop = *state;
    const loop_id listener = assert_ok(loop_listen(loop, unix_address, NULL));
    for (int i = 0; i < CLIENTS; i++) close_now(client_of(loop, listener));
    struct arrivals arrivals = {0};
    note("microtask");
    assert_ok(loop_accept_start(loop, listener, note_and_queue, &arrivals));
    for (int turn = 0; arrivals.count < CLIENTS; turn++) {
        const int before = arrivals.count;
        assert_ok(loop_run_once(loop, LOOP_SEC));
        assert_between(arrivals.count - before, 1, 64);
        assert_at_most(turn, 10);
    }
}

static void stop_at_each(loop_t *loop, loop_id stream, void *arrivals) {
    count_and_close(loop, stream, arrivals);
    loop_stop(loop);
}

static void stopping_the_loop_loses_no_connection(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    struct arrivals arrivals = {0};
    for (int i = 0; i < 5; i++) client_of(loop, listener);
    assert_ok(loop_accept_start(loop, listener, stop_at_each, &arrivals));
    for (int i = 1; i <= 5; i++) {
        assert_int_equal(loop_run(loop), 1);
        assert_int_equal(arrivals.count, i);
    }
}

static void close_listener(loop_t *loop, loop_id stream, void *arg) {
    assert_ok(loop_close(loop, loop_self(loop)));
    note("closed");
}

static void a_callback_can_close_its_listener(void **state) {
    const loop_id listener = listen_locally(*state);
    client_of(*state, listener);
    client_of(*state, listener);
    assert_ok(loop_accept_start(*state, listener, close_listener, "released"));
    assert_ok(loop_on_end(*state, listener, note_release));
    run_to_end(*state);
    assert_order("closed released");
}

static void misuse_is_refused(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop), timer = loop_after(loop, 0, do_nothing, NULL);
    assert_int_equal(loop_listen(NULL, ":0", NULL), -EINVAL);
    assert_int_equal(loop_connect(NULL, ":1").id, -EINVAL);
    const loop_listen_options bad[] = {{.backlog = -1},
                                       {.reserved[3] = state},
                                       {.limits.reserved[0] = state},
                                       {.permissions = 01000}};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        assert_int_equal(loop_listen(loop, unix_address, &bad[i]), -EINVAL);
    }
    assert_int_equal(loop_accept(loop, -EADDRINUSE).id, -EADDRINUSE);
    assert_int_equal(loop_accept(loop, timer).id, -LOOP_EKIND);
    assert_int_equal(loop_accept_stop(loop, 0), -LOOP_EBADID);
    assert_int_equal(loop_accept_start(loop, listener, NULL, NULL), -EINVAL);
    assert_int_equal(loop_write(loop, listener, "x", 1), -LOOP_EKIND);

    char text[LOOP_ADDRESS_SIZE] = "x";
    assert_int_equal(loop_local_address(loop, timer, text, sizeof text), -LOOP_EKIND);
    assert_string_equal(text, "");
    assert_int_equal(loop_local_address(loop, listener, text, 4), -EMSGSIZE);
    assert_int_equal(loop_peer_address(loop, listener, text, sizeof text), -ENOTCONN);
}

static void ways_of_accepting_do_not_mix(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    loop_future future = loop_accept(loop, listener);
    assert_int_equal(loop_accept_start(loop, listener, count_and_close, NULL), -EBUSY);
    assert_int_equal(loop_serve(loop, listener, echo_lines, NULL).id, -EBUSY);
    assert_settles_with(loop, interrupted(loop, future), -ECANCELED);

    future = loop_serve(loop, listener, echo_lines, NULL);
    assert_int_equal(loop_accept(loop, listener).id, -EBUSY);
    assert_int_equal(loop_accept_start(loop, listener, count_and_close, NULL), -EBUSY);
    assert_settles_with(loop, interrupted(loop, future), -ECANCELED);

    assert_ok(loop_accept_start(loop, listener, count_and_close, NULL));
    assert_int_equal(loop_accept(loop, listener).id, -EBUSY);
    assert_int_equal(loop_serve(loop, listener, echo_lines, NULL).id, -EBUSY);
}

/* ---- Socket files ---- */

static void a_socket_file_lasts_as_long_as_its_listener(void **state) {
    loop_t *loop = *state;
    const loop_id listener = assert_ok(loop_listen(loop, unix_address, NULL));
    const struct ends ends = meet(loop, listener, unix_address);
    assert_string_equal(peer_of(loop, ends.client), unix_address);
    assert_string_equal(peer_of(loop, ends.server), "unix:");
    assert_ok(loop_expect_fds(loop, ends.client));
    assert_ok(loop_expect_fds(loop, ends.server));
    assert_ok(loop_close(loop, listener));
    assert_false(exists(UNIX_PATH));
    assert_ok(loop_listen(loop, unix_address, NULL));
    free_test_loop(state);
    assert_false(exists(UNIX_PATH));
}

static int bind_plainly(void) {
    const loop_address address = parsed(unix_address);
    const int fd = close_later(socket(AF_UNIX, SOCK_STREAM, 0));
    assert_ok(bind(fd, &address.any, address.size));
    return fd;
}

static void a_file_is_replaced_only_once_its_socket_has_gone(void **state) {
    skip_under_gvisor();
    const int fd = bind_plainly();
    assert_int_equal(loop_listen(*state, unix_address, NULL), -EADDRINUSE);
    assert_ok(listen(fd, 1));
    assert_int_equal(loop_listen(*state, unix_address, NULL), -EADDRINUSE);
    assert_false(is_readable(fd));
    close_now(fd);
    meet(*state, assert_ok(loop_listen(*state, unix_address, NULL)), unix_address);
}

static void another_kind_of_file_is_never_replaced(void **state) {
    close_later(open(UNIX_PATH, O_CREAT | O_WRONLY, 0600));
    assert_int_equal(loop_listen(*state, unix_address, NULL), -EADDRINUSE);
    assert_ok(unlink(UNIX_PATH));
}

static void a_successors_file_is_left_alone(void **state) {
    const loop_id old = assert_ok(loop_listen(*state, unix_address, NULL));
    assert_ok(unlink(UNIX_PATH));
    const loop_id successor = assert_ok(loop_listen(*state, unix_address, NULL));
    assert_ok(loop_close(*state, old));
    meet(*state, successor, unix_address);
}

static void a_relative_path_is_removed_from_any_directory(void **state) {
    const int home = close_later(open(".", O_RDONLY));
    assert_ok(chdir(socket_directory));
    const loop_id listener = loop_listen(*state, "unix:socket", NULL);
    assert_ok(fchdir(home));
    assert_true(exists(UNIX_PATH));
    assert_ok(loop_close(*state, listener));
    assert_false(exists(UNIX_PATH));
}

static void a_file_gets_the_mode_that_is_asked_for(void **state) {
    assert_ok(loop_listen(*state, unix_address, &(loop_listen_options){.permissions = 0620}));
    struct stat file;
    assert_ok(stat(UNIX_PATH, &file));
    assert_int_equal(file.st_mode & 0777, 0620);
}

static void a_long_path_makes_no_file(void **state) {
    char address[256];
    for (int last = 1; last <= 2; last++) {
        snprintf(address, sizeof address, "%s%0170d", unix_address, last);
        assert_int_equal(loop_listen(*state, address, NULL), -ENAMETOOLONG);
    }
    assert_ok(rmdir(socket_directory));
    assert_ok(mkdir(socket_directory, 0700));
}

/* ---- Fork, and the descriptor limit ---- */

static void free_loop(void *loop) {
    assert_ok(loop_free(loop));
}

static void a_child_that_frees_the_loop_leaves_the_listener_and_its_file(void **state) {
    const loop_id listener = assert_ok(loop_listen(*state, unix_address, NULL));
    meet(*state, listener, unix_address);
    assert_passes_in_child(free_loop, *state);
    meet(*state, listener, unix_address);
}

static void a_child_can_accept_but_does_not_take_its_parents_attempt(void **state) {
    loop_t *loop = *state;
    const loop_id listener = listen_locally(loop);
    const loop_future attempt = loop_connect(loop, local_of(loop, listener));
    const pid_t child = fork_child();
    if (child == 0) {
        assert_settles_with(loop, attempt, -ECANCELED);
        send_text(loop_socket_fd(loop, wait_for(loop, loop_accept(loop, listener))), "child");
        free_loop(loop);
        exit_child();
    }
    assert_int_equal(wait_for_child(child), 0);
    assert_string_equal(receive_text(loop_socket_fd(loop, wait_for(loop, attempt))), "child");
}

static void rest_at_the_limit(void *by_callback) {
    void *state = NULL;
    set_up_async(&state);
    loop_t *loop = state;
    const loop_id listener = listen_locally(loop);
    const int spare = open_pipe().reader;
    client_of(loop, listener);
    client_of(loop, listener);
    exhaust_descriptors(0);

    struct arrivals arrivals = {0};
    struct outcome accepted = {0};
    if (by_callback) assert_ok(loop_accept_start(loop, listener, count_and_close, &arrivals));
    if (!by_callback) observe(loop, loop_accept(loop, listener), &accepted);
    int turns = 0;
    assert_ok(loop_before_wait(loop, count_call, &turns));
    assert_int_equal(wait_for(loop, loop_sleep(loop, 1500 * LOOP_MS)), 0);
    assert_at_most(turns, 100);
    assert_int_equal(arrivals.errors + reports.count, 2);
    assert_int_equal(by_callback ? arrivals.error : reports.error, -EMFILE);
    assert_int_equal(arrivals.count + accepted.calls, 0);

    close_now(spare);
    run_until(loop, arrivals.count > 0 || accepted.result > 0);
    assert_at_most(loop_clock(loop), 2 * LOOP_SEC);
    loop_free(loop);
}

/* With a limit this low, fcntl reports the shortage as EINVAL, which from accept is fatal. */
static void outlast_a_limit_of_three(void *arg) {
    void *state = NULL;
    set_up_async(&state);
    loop_t *loop = state;
    const loop_id listener = listen_locally(loop);
    client_of(loop, listener);
    struct rlimit usual;
    assert_ok(getrlimit(RLIMIT_NOFILE, &usual));
    assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, usual.rlim_max}));

    struct outcome accepted = {0};
    observe(loop, loop_accept(loop, listener), &accepted);
    assert_int_equal(wait_for(loop, loop_sleep(loop, 1500 * LOOP_MS)), 0);
    assert_int_equal(accepted.calls, 0);
    assert_int_equal(reports.error, -EMFILE);

    assert_ok(setrlimit(RLIMIT_NOFILE, &usual));
    client_of(loop, listener);
    run_until(loop, accepted.calls > 0);
    assert_ok(accepted.result);
    loop_free(loop);
}

static void a_listener_outlasts_a_limit_that_allows_no_descriptor(void **state) {
    if (scaled(20) < 20) skip(); /* Valgrind has a limit of its own */
    assert_passes_in_child(outlast_a_limit_of_three, NULL);
}

static void at_the_descriptor_limit_a_listener_reports_rests_and_recovers(void **state) {
    /* Valgrind enforces the limit after the kernel has accepted, which loses the connection. */
    if (scaled(20) < 20) skip();
    assert_passes_in_child(rest_at_the_limit, "by callback");
    assert_passes_in_child(rest_at_the_limit, NULL);
}

static void a_listener_that_the_kernel_refused_once_recovers_fully(void **state) {
    loop_t *loop = *state;
    struct arrivals arrivals = {0};
    const loop_id listener = listen_locally(loop);
    assert_ok(loop_accept_start(loop, listener, count_and_close, &arrivals));
    fail_allocation(1, FAIL_FOR_GOOD);
    run_until(loop, arrivals.errors > 0);
    allow_allocations();

    for (int i = 0; i < 4; i++) {
        assert_ok(loop_after(loop, 2 * LOOP_SEC, stop_loop, NULL));
        assert_ok(loop_run(loop));
        for (int k = 0; k < 5; k++) client_of(loop, listener);
        run_until(loop, arrivals.count == 5 * (i + 1));
    }
    assert_int_equal(arrivals.errors, 1);
}

static int64_t race_for_connections(loop_t *loop, void *arg) {
    const loop_id *listeners = arg;
    for (int count = 0;; count++) {
        const loop_future either[] = {loop_accept(loop, listeners[0]),
                                      loop_accept(loop, listeners[1])};
        if (loop_await(loop, loop_timeout(loop, loop_race(loop, either, 2, NULL), LOOP_SEC)) < 0)
            return count;
    }
}

static void an_accept_that_loses_a_race_takes_nothing(void **state) {
    loop_t *loop = *state;
    loop_id listeners[] = {listen_locally(loop), listen_locally(loop)};
    for (int i = 0; i < 8; i++) client_of(loop, listeners[i % 2]);
    assert_settles_with(loop, loop_spawn(loop, race_for_connections, listeners), 8);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(ipv4_ends_know_each_other),
        ASYNC_TEST(ipv6_ends_know_each_other),
        REAL_TIME_TEST(any_host_takes_both_families_and_shows_ipv4_plainly),
        REAL_TIME_TEST(localhost_reaches_either_family),
        ASYNC_TEST(a_closed_port_refuses),
        ASYNC_TEST(descriptors_are_close_on_exec_above_2_and_without_delay),
        ASYNC_TEST(a_port_is_shared_only_on_request),
        ASYNC_TEST(a_server_can_restart_while_its_connections_linger),
        ASYNC_TEST(accepted_streams_get_the_limits),
        ASYNC_TEST(without_limits_a_stream_has_no_memory_of_its_own),
        ASYNC_TEST(futures_are_served_in_order_and_an_interrupted_one_takes_nothing),
        ASYNC_TEST(a_connection_that_nobody_receives_is_closed),
        ASYNC_TEST(connections_wait_while_the_callback_is_stopped),
        ASYNC_TEST(a_flood_is_taken_in_bounded_batches_with_microtasks_between),
        ASYNC_TEST(stopping_the_loop_loses_no_connection),
        ASYNC_TEST(a_callback_can_close_its_listener),
        ASYNC_TEST(misuse_is_refused),
        ASYNC_TEST(ways_of_accepting_do_not_mix),
        ASYNC_TEST(a_socket_file_lasts_as_long_as_its_listener),
        ASYNC_TEST(a_file_is_replaced_only_once_its_socket_has_gone),
        ASYNC_TEST(another_kind_of_file_is_never_replaced),
        ASYNC_TEST(a_successors_file_is_left_alone),
        ASYNC_TEST(a_relative_path_is_removed_from_any_directory),
        ASYNC_TEST(a_file_gets_the_mode_that_is_asked_for),
        ASYNC_TEST(a_long_path_makes_no_file),
        ASYNC_TEST(a_child_that_frees_the_loop_leaves_the_listener_and_its_file),
        ASYNC_TEST(a_child_can_accept_but_does_not_take_its_parents_attempt),
        ASYNC_TEST(at_the_descriptor_limit_a_listener_reports_rests_and_recovers),
        ASYNC_TEST(a_listener_outlasts_a_limit_that_allows_no_descriptor),
        ASYNC_TEST(a_listener_that_the_kernel_refused_once_recovers_fully),
        ASYNC_TEST(an_accept_that_loses_a_race_takes_nothing),
    };
    return cmocka_run_group_tests(tests, make_socket_directory, remove_socket_directory);
}
