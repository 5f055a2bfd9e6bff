/* The loops of loop_main_threads share a listener. Each answers a connection with its index. */
/* wrap: getaddrinfo freeaddrinfo */
#include "support/resolver.h"

#include <loop/thread.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

/* More than are on duty at once. */
enum { COUNT = 6 };

enum role { CALLBACK, SERVE, FUTURES, NOT_ACCEPTING, ABSENT };

/* What a client may ask of the loop that has its connection. */
enum {
    CLOSE = 'c',
    STOP_ACCEPTING = 's',
    SHUT_DOWN = 'g', /* and then quit */
    ABORT = 'a',     /* the same, with an interrupt */
    BLOCK = 'b',
    FORK = 'f',
    DISOWN = 'd',
    QUIT = 'q',
};

static struct server {
    const char *address;
    loop_listen_options options;
    enum role roles[COUNT];
    loop_id listeners[COUNT];
    char names[COUNT][LOOP_ADDRESS_SIZE];
    bool forks_for_each; /* connection */
    atomic_int ready;
    atomic_bool blocked[COUNT];
    pthread_t thread;
    int64_t result;
} server;

static void close_in_child(void *loop) {
    assert_ok(loop_close(loop, server.listeners[loop_thread_index(loop)]));
}

static void quit(loop_t *loop, int64_t result, void *arg) {
    loop_stop(loop);
}

static void obey_one(loop_t *loop, loop_id stream, char order) {
    const int index = loop_thread_index(loop);
    const loop_id listener = server.listeners[index];
    int fd = -1;
    if (order == CLOSE) loop_close(loop, listener);
    if (order == STOP_ACCEPTING) loop_accept_stop(loop, listener);
    if (order == SHUT_DOWN || order == ABORT) {
        const loop_future future = loop_listener_shutdown(loop, listener, 60 * LOOP_SEC);
        if (order == ABORT) loop_interrupt(loop, future);
        loop_then(loop, future, quit, NULL);
    }
    if (order == DISOWN && loop_listener_disown(loop, listener, &fd, 1) == 1) close(fd);
    if (order == FORK && run_in_child(close_in_child, loop) != 0) loop_write(loop, stream, "!", 1);
    if (order == QUIT) loop_stop(loop);
    if (order == BLOCK) {
        for (server.blocked[index] = true; server.blocked[index];) stall(LOOP_MS);
    }
}

static size_t obey(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                   void *arg) {
    for (size_t i = 0; status > 0 && i < size; i++) obey_one(loop, stream, data[i]);
    loop_close(loop, stream);
    return size;
}

static void end_child(loop_t *loop, void *arg) {
    exit_child();
}

static void greet(loop_t *loop, loop_id stream, void *arg) {
    const pid_t child = server.forks_for_each ? fork_child() : -1;
    if (child == 0) {
        assert_ok(loop_task(loop, end_child, NULL));
        return;
    }
    if (child > 0 && wait_for_child(child) != 0) loop_write(loop, stream, "!", 1);
    loop_printf(loop, stream, "%d", loop_thread_index(loop));
    loop_read_start(loop, stream, obey, NULL);
}

static int64_t greet_and_wait(loop_t *loop, loop_id stream, void *arg) {
    char orders[2];
    loop_printf(loop, stream, "%d", loop_thread_index(loop));
    const int64_t size = loop_await(loop, loop_read(loop, stream, orders, sizeof orders));
    if (size > 0) obey(loop, stream, orders, (size_t)size, 1, NULL);
    return 0;
}

static int64_t accept_each(loop_t *loop, void *listener) {
    for (;;) {
        const loop_id stream = loop_await(loop, loop_accept(loop, *(loop_id *)listener));
        if (stream < 0) return stream == -LOOP_EBADID ? 0 : stream; /* it was closed meanwhile */
        greet(loop, stream, NULL);
    }
}

static int64_t serve(loop_t *loop, void *arg) {
    const int index = loop_thread_index(loop);
    const enum role role = server.roles[index];
    loop_id *listener = &server.listeners[index];
    int64_t result = 0;
    if (role != ABSENT) {
        stall(index * LOOP_MS);
        *listener = loop_await(loop, loop_listen_shared(loop, server.address, &server.options));
        result = loop_local_address(loop, *listener, server.names[index], LOOP_ADDRESS_SIZE);
    }
    if (result >= 0 && role == CALLBACK) result = loop_accept_start(loop, *listener, greet, NULL);
    if (result >= 0 && role == SERVE) {
        result = loop_detach(loop, loop_serve(loop, *listener, greet_and_wait, NULL));
    }
    if (result >= 0 && role == FUTURES) {
        result = loop_detach(loop, loop_spawn(loop, accept_each, listener));
        loop_await(loop, loop_yield(loop));
    }
    server.ready++;
    return result < 0 ? result : loop_await(loop, loop_wait_stop(loop));
}

static void *run_server(void *arg) {
    const loop_options options = test_options((loop_options){0});
    server.result = loop_main_threads(&options, COUNT, serve, NULL);
    return NULL;
}

static void start_server(void) {
    assert_int_equal(pthread_create(&server.thread, NULL, run_server, NULL), 0);
    while (server.ready < COUNT) stall(LOOP_MS);
}

static int connect_client(void) {
    return plain_socket_to(server.names[0], SOCK_STREAM);
}

static int index_of(int client) {
    return (int)assert_between(receive_text(client)[0] - '0', 0, COUNT - 1);
}

/* Returns once the loop has obeyed. */
static void tell(int client, char order) {
    send_text(client, (char[]){order, '\0'});
    assert_string_equal(receive_text(client), "");
}

/* One of the two orders is BLOCK. Returns once the loop with this index has blocked. */
static void block(const int *clients, int index, char first, char second) {
    send_text(clients[index], (char[]){first, second, '\0'});
    while (!server.blocked[index]) stall(LOOP_MS);
}

/* Opens `count` connections, and returns once `answered` of them have been greeted. */
static void connect_many(int *fds, int count, int answered) {
    struct pollfd all[2 * COUNT];
    for (int i = 0; i < count; i++) {
        fds[i] = connect_client();
        all[i] = (struct pollfd){.fd = fds[i], .events = POLLIN};
    }
    while (poll(all, (nfds_t)count, 0) < answered) stall(100 * LOOP_US);
}

static void join_server(void) {
    close_test_descriptors(); /* or the loops would linger for their clients */
    pthread_join(server.thread, NULL);
    assert_int_equal(server.result, 0);
}

static void stop_server_through(int client) {
    tell(client, QUIT);
    join_server();
}

/* Opens a connection for each loop in `mask`, asserts that each got one, and stores them by loop.
 */
static void connect_to_each(int *clients, unsigned mask) {
    int fds[COUNT];
    const int count = __builtin_popcount(mask);
    for (int i = 0; i < count; i++) fds[i] = connect_client();
    for (int i = 0; i < count; i++) {
        const int index = index_of(fds[i]);
        assert_true(mask & 1U << index);
        mask &= ~(1U << index);
        clients[index] = fds[i];
    }
}

enum { EVERY_LOOP = (1 << COUNT) - 1 };

static void assert_even_spread(const char *address) {
    server = (struct server){.address = address, .roles = {CALLBACK, SERVE, CALLBACK, SERVE}};
    start_server();
    for (int i = 1; i < COUNT; i++) assert_string_equal(server.names[i], server.names[0]);
    int clients[COUNT];
    for (int round = 0; round < 3; round++) connect_to_each(clients, EVERY_LOOP);

    int served[COUNT] = {0};
    for (int i = 0; i < 2 * COUNT; i++) {
        const int client = connect_client();
        served[index_of(client)]++;
        tell(client, '.');
    }
    for (int i = 0; i < COUNT; i++) assert_int_equal(served[i], 2);
    stop_server_through(clients[0]);
}

static void tcp_connections_are_spread_evenly(void **state) {
    assert_even_spread("127.0.0.1:0");
    assert_even_spread("localhost:0");
}

static void a_host_name_is_shared(void **state) {
    answer_with("127.0.0.1");
    assert_even_spread("server.test:0");
}

static void unix_connections_are_spread_evenly(void **state) {
    assert_even_spread(unix_address);
    assert_false(exists(UNIX_PATH));
}

/* Connections are waiting in it before the first loop starts. */
static void an_inherited_backlog_is_spread_too(void **state) {
    int fd = -1;
    char address[16];
    const loop_id listener = listen_locally(*state);
    int served[COUNT] = {0}, clients[COUNT];
    for (int i = 0; i < COUNT; i++) clients[i] = client_of(*state, listener);
    assert_int_equal(loop_listener_disown(*state, listener, &fd, 1), 1);
    snprintf(address, sizeof address, "fd:%d", fd);
    server = (struct server){.address = address};
    const loop_ns start = monotonic_time();
    start_server();
    const bool all_came_in_time = monotonic_time() - start < 100 * LOOP_MS;
    for (int i = 0; i < COUNT; i++) served[index_of(clients[i])]++;
    for (int i = 0; i < COUNT && all_came_in_time; i++) assert_int_equal(served[i], 1);
    stop_server_through(clients[0]);
}

static void loops_that_do_not_accept_get_nothing(void **state) {
    server = (struct server){.address = "127.0.0.1:0",
                             .roles = {NOT_ACCEPTING, FUTURES, ABSENT, CALLBACK, ABSENT, ABSENT}};
    start_server();
    int clients[COUNT];
    for (int round = 0; round < 3; round++) connect_to_each(clients, 1 << 1 | 1 << 3);
    stop_server_through(clients[1]);
}

static void the_rest_take_over_as_loops_close_or_stop_accepting(void **state) {
    server = (struct server){.address = unix_address};
    start_server();
    int clients[COUNT];
    connect_to_each(clients, EVERY_LOOP);
    for (int gone = 0; gone < COUNT - 1; gone++) {
        tell(clients[gone], gone % 2 ? STOP_ACCEPTING : CLOSE);
        for (int i = 0; i < COUNT; i++) assert_at_least(index_of(connect_client()), gone + 1);
    }
    stop_server_through(clients[COUNT - 1]);
    assert_false(exists(UNIX_PATH));
}

static void connections_that_were_dealt_to_a_closing_loop_are_not_lost(void **state) {
    server = (struct server){.address = "127.0.0.1:0"};
    start_server();
    int clients[COUNT], late[2 * COUNT];
    connect_to_each(clients, EVERY_LOOP);
    block(clients, 1, BLOCK, CLOSE);
    connect_many(late, 2 * COUNT, 2 * (COUNT - 1)); /* the others go on serving meanwhile */
    server.blocked[1] = false;
    for (int i = 0; i < 2 * COUNT; i++) assert_int_not_equal(index_of(late[i]), 1);
    stop_server_through(clients[0]);
}

static void a_loop_that_has_stopped_accepting_holds_up_nobody(void **state) {
    server = (struct server){.address = "127.0.0.1:0"};
    start_server();
    int clients[COUNT];
    connect_to_each(clients, EVERY_LOOP);
    block(clients, 1, STOP_ACCEPTING, BLOCK);
    for (int round = 0; round < 2; round++) connect_to_each(clients, EVERY_LOOP & ~(1U << 1));
    server.blocked[1] = false;
    stop_server_through(clients[0]);
}

/* Two loops take turns, and one of them is blocked. When the other has greeted half of these
 * connections, all but the last have certainly left the kernel's backlog. */
enum { LATE = 12 };

static void end_the_last_loop(enum role role, char order, int *late) {
    server = (struct server){.address = "127.0.0.1:0",
                             .roles = {CALLBACK, role, ABSENT, ABSENT, ABSENT, ABSENT}};
    start_server();
    int clients[COUNT];
    connect_to_each(clients, 1 << 0 | 1 << 1);
    block(clients, 1, BLOCK, order);
    connect_many(late, LATE, LATE / 2);
    tell(clients[0], CLOSE);
    server.blocked[1] = false;
}

static void the_last_loop_to_shut_down_serves_what_it_was_dealt(void **state) {
    for (enum role role = CALLBACK; role <= FUTURES; role++) {
        int late[LATE];
        end_the_last_loop(role, SHUT_DOWN, late);
        for (int i = 0; i < LATE - 1; i++) index_of(late[i]);
        join_server();
    }
}

static void interrupting_its_shutdown_resets_them(void **state) {
    int late[LATE], greeted = 0;
    end_the_last_loop(CALLBACK, ABORT, late);
    for (int i = 0; i < LATE; i++) {
        await_readable(late[i]);
        char index = 0;
        greeted += read(late[i], &index, 1) == 1 && index == '1';
    }
    assert_int_equal(greeted, 0);
    join_server();
}

static void a_stopped_loops_connections_move_on_once_another_has_caught_up(void **state) {
    enum { MOST_PENDING = 256 };
    struct rlimit limit;
    assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
    if (limit.rlim_cur < 2 * MOST_PENDING) skip();
    server = (struct server){.address = "127.0.0.1:0",
                             .roles = {CALLBACK, CALLBACK, CALLBACK, ABSENT, ABSENT, ABSENT}};
    start_server();
    int clients[COUNT], late[LATE];
    connect_to_each(clients, 1 << 0 | 1 << 1 | 1 << 2);
    block(clients, 1, BLOCK, '.');
    for (int round = 0; round < MOST_PENDING + 2; round++) {
        connect_many(late, 3, 2);
        for (int i = 0; i < 3; i++) close_now(late[i]);
    }
    index_of(connect_client()); /* the backlog is now empty */
    block(clients, 2, BLOCK, STOP_ACCEPTING);
    connect_many(late, LATE, LATE / 2);
    tell(clients[0], CLOSE);
    server.blocked[2] = false;
    assert_string_equal(receive_text(clients[2]), "");
    server.blocked[1] = false;
    for (int i = 0; i < LATE; i++) assert_int_not_equal(index_of(late[i]), 2);
    stop_server_through(late[0]);
}

static void a_connection_waits_for_whichever_loop_has_room_first(void **state) {
    server = (struct server){.address = "127.0.0.1:0", .options.most_connections = 1};
    start_server();
    int first[COUNT + 3];
    for (int i = 0; i < COUNT + 3; i++) first[i] = connect_client();
    struct pollfd all[COUNT + 3];
    for (int i = 0; i < COUNT + 3; i++) all[i] = (struct pollfd){.fd = first[i], .events = POLLIN};

    /* One loop keeps ending its connection, and so gets each of the three that are waiting. */
    int client = -1;
    while (poll(all, COUNT + 3, 0) < COUNT) stall(LOOP_MS);
    stall(10 * LOOP_MS);
    assert_int_equal(poll(all, COUNT + 3, 0), COUNT);
    for (int i = 0; i < COUNT + 3; i++) {
        if (!all[i].revents) continue;
        if (index_of(all[i].fd) == 2) client = all[i].fd;
        all[i].fd = -1;
    }
    for (int waiting = 3; waiting > 0; waiting--) {
        tell(client, '.');
        assert_int_equal(poll(all, COUNT + 3, 10000), 1);
        for (int i = 0; i < COUNT + 3; i++) {
            if (!all[i].revents) continue;
            client = all[i].fd;
            all[i].fd = -1;
        }
        assert_int_equal(index_of(client), 2);
    }
    stop_server_through(client);
}

static void a_forked_child_leaves_the_sharing_alone(void **state) {
    server = (struct server){.address = unix_address};
    start_server();
    int clients[COUNT];
    connect_to_each(clients, EVERY_LOOP);
    tell(clients[3], FORK);
    connect_to_each(clients, EVERY_LOOP);
    stop_server_through(clients[0]);
}

static void a_child_can_return_from_the_accept_callback(void **state) {
    server = (struct server){.address = unix_address, .forks_for_each = true};
    start_server();
    int client = -1;
    for (int i = 0; i < COUNT; i++) index_of(client = connect_client());
    stop_server_through(client);
}

static void the_file_stays_once_any_loop_has_handed_the_socket_over(void **state) {
    server = (struct server){.address = unix_address};
    start_server();
    int clients[COUNT];
    connect_to_each(clients, EVERY_LOOP);
    tell(clients[4], DISOWN);
    stop_server_through(clients[0]);
    assert_int_equal(unlink(UNIX_PATH), 0);
}

static void a_port_that_is_in_use_fails_the_call(void **state) {
    server = (struct server){.address = local_of(*state, listen_locally(*state))};
    run_server(NULL);
    assert_int_equal(server.result, -EADDRINUSE);
}

static void another_loop_gets_an_ordinary_listener(void **state) {
    loop_t *loop = *state;
    const loop_id listener = result_of(loop, loop_listen_shared(loop, "127.0.0.1:0", NULL));
    client_of(loop, listener);
    assert_ok(result_of(loop, loop_accept(loop, listener)));
    assert_int_equal(loop_listen_shared(loop, NULL, NULL).id, -EINVAL);
    assert_int_equal(loop_listen_shared(NULL, ":0", NULL).id, -EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOOPLESS_TEST(tcp_connections_are_spread_evenly),
        LOOPLESS_TEST(a_host_name_is_shared),
        LOOPLESS_TEST(unix_connections_are_spread_evenly),
        REAL_TIME_TEST(an_inherited_backlog_is_spread_too),
        LOOPLESS_TEST(loops_that_do_not_accept_get_nothing),
        LOOPLESS_TEST(the_rest_take_over_as_loops_close_or_stop_accepting),
        LOOPLESS_TEST(connections_that_were_dealt_to_a_closing_loop_are_not_lost),
        LOOPLESS_TEST(a_loop_that_has_stopped_accepting_holds_up_nobody),
        LOOPLESS_TEST(the_last_loop_to_shut_down_serves_what_it_was_dealt),
        LOOPLESS_TEST(interrupting_its_shutdown_resets_them),
        LOOPLESS_TEST(a_stopped_loops_connections_move_on_once_another_has_caught_up),
        LOOPLESS_TEST(a_connection_waits_for_whichever_loop_has_room_first),
        LOOPLESS_TEST(a_forked_child_leaves_the_sharing_alone),
        LOOPLESS_TEST(a_child_can_return_from_the_accept_callback),
        LOOPLESS_TEST(the_file_stays_once_any_loop_has_handed_the_socket_over),
        REAL_TIME_TEST(a_port_that_is_in_use_fails_the_call),
        REAL_TIME_TEST(another_loop_gets_an_ordinary_listener),
    };
    return cmocka_run_group_tests(tests, make_socket_directory, remove_socket_directory);
}
