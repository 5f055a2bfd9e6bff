/* Runs the fragments of docs/network.md. */
#include "support/manual.h"

#include <loop/net.h>
#include <loop/process.h>
#include <signal.h>

static loop_id dial(loop_t *loop, const char *address) {
#include "network/connecting.inc"
    return stream;
}

static int64_t connecting_settles_with_a_stream_or_says_why_not(loop_t *loop, void *arg) {
    char address[LOOP_ADDRESS_SIZE];
    listen_here(loop, address);
    assert_ok(loop_stream_fd(loop, dial(loop, address)));

    const struct pair errors = open_pipe();
    const int saved = replace_standard(STDERR_FILENO, errors.writer);
    const loop_id failed = dial(loop, "localhost");
    restore_standard(STDERR_FILENO, saved);
    assert_int_equal(failed, -LOOP_ENOPORT);
    expect_written(errors.reader, "localhost: Address has no port\n");
    return 0;
}

#include "network/socket-options.inc"

static int64_t a_connection_has_its_source_and_its_option(loop_t *loop, void *arg) {
    char address[LOOP_ADDRESS_SIZE];
    listen_here(loop, address);
    const int fd = loop_socket_fd(loop, loop_await(loop, connect_from(loop, "127.0.0.1", address)));
    int is_on = 0;
    assert_ok(getsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &is_on, &(socklen_t){sizeof is_on}));
    assert_true(is_on);
    assert_awaits(loop, connect_from(loop, "::1", address), -EAFNOSUPPORT);
    return 0;
}

#include "network/listening.inc"

static int64_t a_server_greets_its_client(loop_t *loop, void *arg) {
    const loop_future server = loop_spawn(loop, start, "unix:greeter");
    assert_awaits(loop, loop_yield(loop), 0);
    expect_rest(loop, dial(loop, "unix:greeter"), "hello, unix:\n");
    return loop_detach(loop, server);
}

static int64_t converse(loop_t *loop, loop_id client, void *arg) {
    char line[32];
    int64_t size = 0;
    while ((size = loop_await(loop, loop_read_line(loop, client, line, sizeof line))) > 0) {
        loop_printf(loop, client, "%s", line);
    }
    return size;
}

#include "network/shutting-down.inc"

static int64_t a_signal_ends_the_idle_client_and_waits_for_the_busy_one(loop_t *loop, void *arg) {
    const loop_future server = loop_spawn(loop, serve_until_stopped, "unix:server");
    assert_awaits(loop, loop_yield(loop), 0);
    const loop_id idle = dial(loop, "unix:server"), busy = dial(loop, "unix:server");
    assert_ok(loop_printf(loop, idle, "one\n"));
    assert_ok(loop_printf(loop, busy, "one\ntw"));
    expect_next(loop, idle, "one\n");
    expect_next(loop, busy, "one\n");

    assert_ok(raise(SIGTERM));
    expect_rest(loop, idle, "");
    assert_ok(loop_printf(loop, busy, "o\n"));
    expect_rest(loop, busy, "two\n");
    assert_ok(loop_close(loop, idle));
    assert_ok(loop_close(loop, busy));
    return loop_await(loop, server);
}

#include "network/restarting-without-losing-a-connection.inc"

/* This program is also the successor. Each of the two answers a line with its own name. */
static const char *program;

static int64_t say_name(loop_t *loop, loop_id client, void *name) {
    char line[8];
    const int64_t size = loop_await(loop, loop_read_line(loop, client, line, sizeof line));
    return size <= 0 ? size : loop_printf(loop, client, "%s", (const char *)name);
}

/* It ends at a signal from the test, or by itself if the test has failed. */
static int64_t succeed(loop_t *loop, void *address) {
    const loop_id listener = loop_listen(loop, address, NULL);
    if (listener < 0) return listener;
    loop_detach(loop, loop_serve(loop, listener, say_name, "new"));
    kill(getppid(), SIGTERM);
    return loop_await(loop, loop_sleep(loop, 30 * LOOP_SEC));
}

struct clients {
    char address[LOOP_ADDRESS_SIZE];
    int old_answers, new_answers;
    bool old_has_gone;
};

/* Every connection must be answered, from before the restart until after it. */
static int64_t keep_asking(loop_t *loop, void *arg) {
    struct clients *clients = arg;
    for (int after = 0; after < 5; after += clients->old_has_gone) {
        char name[8];
        const loop_id stream = assert_ok(dial(loop, clients->address));
        assert_awaits(loop, loop_sleep(loop, LOOP_MS), 0);
        assert_ok(loop_printf(loop, stream, "who?\n"));
        assert_awaits(loop, loop_read_all(loop, stream, name, sizeof name), 3);
        assert_ok(loop_close(loop, stream));
        ++*(strcmp(name, "old") == 0 ? &clients->old_answers : &clients->new_answers);
    }
    return 0;
}

static void restart(loop_t *loop, const char *address) {
    struct clients clients = {0};
    const loop_id listener = assert_ok(loop_listen(loop, address, NULL));
    assert_ok(loop_local_address(loop, listener, clients.address, sizeof clients.address));
    const loop_future serving = loop_serve(loop, listener, say_name, "old");
    loop_future askers[4];
    for (size_t i = 0; i < COUNT_OF(askers); i++)
        askers[i] = loop_spawn(loop, keep_asking, &clients);
    while (clients.old_answers == 0) assert_awaits(loop, loop_sleep(loop, LOOP_MS), 0);

    assert_int_equal(start_successor(loop, listener, "./missing"), -ENOENT);
    const loop_future stopped = loop_wait_signal(loop, SIGTERM);
    const int pid = (int)assert_ok(start_successor(loop, listener, program));
    assert_ok(loop_await(loop, stopped));
    assert_awaits(loop, loop_listener_shutdown(loop, listener, 20 * LOOP_SEC), 0);
    assert_awaits(loop, serving, 0);
    clients.old_has_gone = true;

    assert_ok(loop_await(loop, loop_all(loop, askers, COUNT_OF(askers), NULL)));
    assert_at_least(clients.new_answers, 4 * COUNT_OF(askers));
    assert_ok(kill(pid, SIGKILL));
}

static int64_t every_client_is_answered_during_a_restart(loop_t *loop, void *arg) {
    restart(loop, "localhost:0");
    restart(loop, "unix:restarted");
    return 0;
}

int main(int argc, char **argv) {
    if (argc == 2) return loop_main(NULL, succeed, argv[1]) < 0;
    program = argv[0];
    const struct CMUnitTest tests[] = {
        REAL_TIME_SCENE(connecting_settles_with_a_stream_or_says_why_not),
        REAL_TIME_SCENE(a_connection_has_its_source_and_its_option),
        REAL_TIME_SCENE(a_server_greets_its_client),
        REAL_TIME_SCENE(a_signal_ends_the_idle_client_and_waits_for_the_busy_one),
        REAL_TIME_SCENE(every_client_is_answered_during_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
