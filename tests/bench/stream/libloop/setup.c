/* What libloop's servers share, whether they use callbacks or coroutines. */
#include "setup.h"

loop_options server_options;
loop_t *server_loop;

void open_loop(void) {
    if (!server_loop) server_loop = loop_new(&server_options);
    BENCH_CHECK(server_loop);
}

loop_id open_listener(const loop_listen_options *options) {
    open_loop();
    loop_id listener = loop_listen(server_loop, "127.0.0.1:0", options);
    BENCH_CHECK(listener > 0);
    listener_announce(loop_socket_fd(server_loop, listener));
    return listener;
}

void put(connection client, const char *data, size_t size) {
    loop_write(server_loop, client, data, size);
}

void finish(connection client) {
    loop_close(server_loop, client);
}
