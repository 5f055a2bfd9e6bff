/* Making sockets, and sending from one end of a pair to the other within one loop. */
#include "sockets.h"

#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

struct target target;

char message[LARGEST_MESSAGE];

static int open_target(void) {
    const int listener = socket(target.any.sa_family, SOCK_STREAM, 0);
    BENCH_CHECK(bind(listener, &target.any, target.size) == 0 && listen(listener, SOMAXCONN) == 0);
    BENCH_CHECK(getsockname(listener, &target.any, &target.size) == 0);
    return listener;
}

/* Only connecting is timed. The listener resets each connection, which leaves no port waiting. */
static void time_connections(int listener, size_t count) {
    while (bench_round()) {
        done = 0;
        bench_start();
        connect_many(count);
        bench_stop(count);
        BENCH_CHECK(done == count);
        for (size_t i = 0; i < count; i++) {
            const int fd = accept(listener, NULL, NULL);
            reset_on_close(fd);
            close(fd);
        }
        disconnect(count);
    }
}

BENCH_WORKLOAD(connect) {
    target.ipv4 = loopback(0);
    target.size = sizeof target.ipv4;
    const int listener = open_target();
    snprintf(target.text, sizeof target.text, "127.0.0.1:%d", ntohs(target.ipv4.sin_port));
    time_connections(listener, size);
}

BENCH_WORKLOAD(connect_unix) {
    target.local.sun_family = AF_UNIX;
    const int length = snprintf(target.local.sun_path + 1, 32, "bench-%d", getpid());
    target.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    snprintf(target.text, sizeof target.text, "unix:@%s", target.local.sun_path + 1);
    time_connections(open_target(), size);
}

BENCH_WORKLOAD(listen) {
    repeat(listen_and_close, 1, 100);
}

BENCH_WORKLOAD(make_pair) {
    repeat(make_pair, 1, 100);
}

static size_t message_size;

static void send_message(size_t size) {
    const size_t before = done;
    send_through(message_size);
    BENCH_CHECK(done == before + message_size);
    done = before + size;
}

static void time_channel(bool is_pipe, size_t size) {
    open_channel(is_pipe);
    message_size = size;
    repeat(send_message, 1, size < LARGEST_MESSAGE ? 200 : 4);
}

BENCH_WORKLOAD(pipe) {
    time_channel(true, size);
}

BENCH_WORKLOAD(socket_pair) {
    time_channel(false, size);
}

BENCH_WORKLOAD(pass) {
    open_passage();
    repeat(pass_descriptor, 1, 200);
}
