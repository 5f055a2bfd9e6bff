/* Runs the fragments of docs/network.md. */
#include "manual.h"

#include <loop/udp.h>

static loop_id dial(loop_t *loop, const char *address) {
#include "network/connecting.inc"
    return stream;
}

static int64_t connecting_gives_a_stream_or_says_why_not(loop_t *loop, void *arg) {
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

#include "network/listening.inc"

static int64_t a_server_greets_its_client(loop_t *loop, void *arg) {
    const loop_future server = loop_spawn(loop, start, "unix:greeter");
    assert_awaits(loop, loop_yield(loop), 0);
    expect_rest(loop, dial(loop, "unix:greeter"), "hello, unix:\n");
    return loop_detach(loop, server);
}

/* Writes more than the kernel will hold, and waits. */
static int64_t converse(loop_t *loop, loop_id client) {
    static char flood[8 << 20];
    assert_ok(loop_write(loop, client, flood, sizeof flood));
    return loop_await(loop, loop_flush(loop, client));
}

static int64_t converse_or_leave(loop_t *loop, loop_id client, void *seen) {
    *(loop_id *)seen = client;
#include "network/shutting-down.inc"
}

static int64_t a_stalled_peer_does_not_hold_up_the_exit(loop_t *loop, void *arg) {
    loop_id client = 0;
    const loop_id listener = loop_listen(loop, "unix:flooder", NULL);
    const loop_future server = loop_serve(loop, listener, converse_or_leave, &client);
    assert_awaits(loop, loop_read(loop, dial(loop, "unix:flooder"), &(char){0}, 1), 1);
    assert_ok(loop_interrupt(loop, server));
    assert_awaits(loop, server, -ECANCELED);
    assert_int_equal(loop_cancel(loop, client), -ENOENT); /* one that is closing would be found */
    return 0;
}

#include "network/udp.inc"

static loop_id start_echo(loop_t *loop, const char *address) {
#include "network/udp-2.inc"
    assert_int_equal(result, 0);
    return socket;
}

static int64_t ping(loop_t *loop, const char *address) {
    char buffer[16] = "";
#include "network/udp-3.inc"
    assert_string_equal(buffer, "ping");
    return size;
}

static int64_t a_datagram_is_echoed(loop_t *loop, void *arg) {
    char address[LOOP_ADDRESS_SIZE];
    assert_ok(loop_local_address(loop, start_echo(loop, "localhost:0"), address, sizeof address));
    assert_int_equal(ping(loop, address), 4);
    return 0;
}

static int64_t a_group_is_heard(loop_t *loop, void *arg) {
    const char *address = "239.255.77.2:0", *group = "239.255.77.2", *interface = "lo";
#include "network/broadcast-and-multicast.inc"
    assert_int_equal(result, 0);

    char text[LOOP_ADDRESS_SIZE];
    loop_address to;
    assert_ok(loop_local_address(loop, socket, text, sizeof text));
    assert_ok(loop_address_parse(&to, text));
    assert_ok(loop_udp_send(loop, loop_udp_bind(loop, "localhost:0", &options), "all", 3, &to));
    assert_awaits(loop, loop_udp_receive(loop, socket, text, sizeof text, NULL), 3);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_SCENE(connecting_gives_a_stream_or_says_why_not),
        REAL_TIME_SCENE(a_server_greets_its_client),
        REAL_TIME_SCENE(a_stalled_peer_does_not_hold_up_the_exit),
        REAL_TIME_SCENE(a_datagram_is_echoed),
        REAL_TIME_SCENE(a_group_is_heard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
