/* Runs the fragments of docs/udp.md. */
#include "support/manual.h"

#include <loop/udp.h>

#include "udp/udp.inc"

static loop_id start_echo(loop_t *loop, const char *address) {
#include "udp/udp-2.inc"
    assert_int_equal(result, 0);
    return socket;
}

static int64_t ping(loop_t *loop, const char *address) {
    char buffer[16] = "";
#include "udp/udp-3.inc"
    assert_string_equal(buffer, "ping");
    return size;
}

static int64_t a_datagram_is_echoed(loop_t *loop, void *arg) {
    char address[LOOP_ADDRESS_SIZE];
    assert_ok(loop_local_address(loop, start_echo(loop, "localhost:0"), address, sizeof address));
    assert_int_equal(ping(loop, address), 4);
    return 0;
}

static int64_t send_chunks(loop_t *loop, loop_id connected, const char *data, size_t size) {
#include "udp/offload.inc"
    return accepted;
}

static int64_t chunks_arrive_with_their_ecn_mark(loop_t *loop, void *arg) {
    const char *address = "127.0.0.1:0";
#include "udp/quic-and-media.inc"
    char text[LOOP_ADDRESS_SIZE];
    assert_ok(loop_local_address(loop, socket, text, sizeof text));
    static char data[2500];
    const loop_id client = loop_await(loop, loop_udp_connect(loop, text, &options));
    assert_int_equal(send_chunks(loop, client, data, sizeof data), 3);
    for (int i = 0; i < 3; i++) {
        loop_datagram datagram;
        assert_awaits(loop, loop_udp_receive(loop, socket, data, sizeof data, &datagram),
                      i < 2 ? 1200 : 100);
        assert_int_equal(datagram.tos, 2);
    }
    return 0;
}

static int64_t a_group_member_receives_a_datagram(loop_t *loop, void *arg) {
    const char *address = "239.255.77.2:0", *group = "239.255.77.2", *interface = "lo";
#include "udp/broadcast-and-multicast.inc"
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
        REAL_TIME_SCENE(a_datagram_is_echoed),
        REAL_TIME_SCENE(chunks_arrive_with_their_ecn_mark),
        REAL_TIME_SCENE(a_group_member_receives_a_datagram),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
