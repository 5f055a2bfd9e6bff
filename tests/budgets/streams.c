/* Echoes and pipelined lines over a stream. The counts include the client's waits, reads and
 * writes. */
#include "meter.h"

#include <loop/coroutine.h>
#include <loop/stream.h>

#include <sys/socket.h>
#include <unistd.h>

enum { MESSAGE_SIZE = 64 };

static int client;
static loop_id server;

static void connect_client(loop_t *loop) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    client = ends[0];
    server = loop_stream_adopt(loop, ends[1]);
    CHECK(server > 0);
}

static size_t echo_data(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                        void *arg) {
    (void)arg;
    if (status > 0) loop_write(loop, stream, data, size);
    return size;
}

static void serve_by_callback(loop_t *loop) {
    connect_client(loop);
    CHECK(loop_read_start(loop, server, echo_data, NULL) == 0);
}

static int64_t echo_reads(loop_t *loop, void *arg) {
    (void)arg;
    for (char buffer[4096];;) {
        const int64_t size = loop_await(loop, loop_read(loop, server, buffer, sizeof buffer));
        if (size <= 0) return size;
        loop_write(loop, server, buffer, (size_t)size);
    }
}

static void serve_by_coroutine(loop_t *loop) {
    connect_client(loop);
    CHECK(loop_detach(loop, loop_spawn(loop, echo_reads, NULL)) == 0);
}

static void on_reply(loop_t *loop, int fd, unsigned events, void *message) {
    (void)events;
    CHECK(read(fd, message, MESSAGE_SIZE) == MESSAGE_SIZE);
    if (++done < OPERATIONS) {
        CHECK(write(fd, message, MESSAGE_SIZE) == MESSAGE_SIZE);
    } else {
        loop_cancel(loop, loop_self(loop));
        loop_stop(loop);
    }
}

static void echoes(loop_t *loop) {
    char message[MESSAGE_SIZE] = {0};
    CHECK(loop_watch(loop, client, LOOP_READ, on_reply, message) > 0);
    CHECK(write(client, message, MESSAGE_SIZE) == MESSAGE_SIZE);
    loop_run(loop);
}

enum { DEPTH = 250 };

static int64_t answer_lines(loop_t *loop, void *arg) {
    (void)arg;
    for (char line[MESSAGE_SIZE];;) {
        const int64_t size = loop_await(loop, loop_read_line(loop, server, line, sizeof line));
        if (size <= 0) return size;
        loop_write(loop, server, "+", 1);
        if (++done % DEPTH == 0) loop_stop(loop);
    }
}

static void serve_lines(loop_t *loop) {
    connect_client(loop);
    CHECK(loop_detach(loop, loop_spawn(loop, answer_lines, NULL)) == 0);
}

static void pipelines(loop_t *loop) {
    static char lines[DEPTH][16], replies[DEPTH];
    for (size_t i = 0; i < DEPTH; i++) lines[i][sizeof *lines - 1] = '\n';
    while (done < OPERATIONS) {
        CHECK(write(client, lines, sizeof lines) == sizeof lines);
        loop_run(loop);
        CHECK(read(client, replies, sizeof replies) == sizeof replies);
    }
}

void meter_streams(void) {
    meter("echo_by_callback", serve_by_callback, echoes);
    meter("echo_by_coroutine", serve_by_coroutine, echoes);
    meter("pipelined_line", serve_lines, pipelines);
}
