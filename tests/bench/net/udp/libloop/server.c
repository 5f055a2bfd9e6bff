/* What libloop's two contenders share. */
#include "server.h"

loop_t *the_loop;
loop_id server;

static void on_connected(loop_t *loop, loop_id socket, void *arg) {
    (void)loop, (void)arg;
    server = socket;
}

int open_server(const struct sockaddr_in *peer) {
    the_loop = loop_new(NULL);
    if (peer) {
        char text[LOOP_ADDRESS_SIZE];
        loop_address_format(&(loop_address){.size = sizeof *peer, .ipv4 = *peer}, text,
                            sizeof text);
        loop_then(the_loop, loop_udp_connect(the_loop, text, NULL), on_connected, NULL);
        loop_run(the_loop);
    } else {
        server = loop_udp_bind(the_loop, "127.0.0.1:0", NULL);
    }
    start_echoing();
    return loop_socket_fd(the_loop, server);
}

void run_turn(void) {
    loop_run_once(the_loop, LOOP_FOREVER);
}

void send_back(loop_t *loop, const loop_datagram *datagram) {
    BENCH_CHECK(loop_udp_reply(loop, server, datagram->data, datagram->size, datagram) == 0);
    echoes++;
}
