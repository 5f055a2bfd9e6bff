/* The echo server on libloop, with a `then` for each read. */
#include "libloop/setup.h"

#include <stdlib.h>

struct client {
    loop_id stream;
    char buffer[READ_SIZE];
};

static void on_read(loop_t *loop, int64_t size, void *arg);

static void read_next(loop_t *loop, struct client *client) {
    loop_then(loop, loop_read(loop, client->stream, client->buffer, READ_SIZE), on_read, client);
}

static void on_read(loop_t *loop, int64_t size, void *arg) {
    struct client *client = arg;
    if (size > 0) {
        service(client->stream, client->buffer, (size_t)size);
        read_next(loop, client);
    } else {
        finish(client->stream);
        free(client);
    }
}

static void on_connection(loop_t *loop, loop_id stream, void *arg) {
    struct client *client = bench_allocate(1, sizeof *client);
    (void)arg;
    client->stream = stream;
    read_next(loop, client);
}

void serve(const struct server_settings *settings) {
    (void)settings;
    loop_id listener = open_listener(NULL);
    BENCH_CHECK(loop_accept_start(server_loop, listener, on_connection, NULL) == 0);
    loop_run(server_loop);
}
