/* Starting, limiting and stopping a server. */
#include "servers.h"

#include <sys/socket.h>
#include <unistd.h>

static struct sockaddr_in address;
static int clients[MOST_CLIENTS];

static int open_listening_socket(void) {
    const int fd = bound_socket(SOCK_STREAM);
    address = loopback(port_of(fd));
    return fd;
}

/* The clients close with a reset, which leaves no port waiting. */
static void connect_clients(size_t count) {
    for (size_t i = 0; i < count; i++) {
        clients[i] = socket(AF_INET, SOCK_STREAM, 0);
        BENCH_CHECK(connect(clients[i], (const struct sockaddr *)&address, sizeof address) == 0);
        reset_on_close(clients[i]);
    }
}

BENCH_WORKLOAD(shut_down) {
    while (bench_round()) {
        char byte = 0;
        adopt_listener(open_listening_socket(), 0);
        connect_clients(size);
        greet(size);
        for (size_t i = 0; i < size; i++) BENCH_CHECK(read(clients[i], &byte, 1) == 1);
        bench_start();
        begin_shutdown(size);
        for (size_t i = 0; i < size; i++) {
            BENCH_CHECK(read(clients[i], &byte, 1) == 0 && close(clients[i]) == 0);
        }
        finish_shutdown();
        bench_stop(size);
    }
}

BENCH_WORKLOAD(limited) {
    adopt_listener(open_listening_socket(), size);
    while (bench_round()) {
        connect_clients(BATCH);
        done = 0;
        bench_start();
        accept_and_abort();
        bench_stop(BATCH);
        BENCH_CHECK(done == BATCH);
        for (size_t i = 0; i < BATCH; i++) close(clients[i]);
    }
}

BENCH_WORKLOAD(connect_from) {
    const int listener = open_listening_socket();
    while (bench_round()) {
        done = 0;
        bench_start();
        connect_from(&address);
        bench_stop(BATCH);
        BENCH_CHECK(done == BATCH);
        for (size_t i = 0; i < BATCH; i++) {
            const int fd = accept(listener, NULL, NULL);
            reset_on_close(fd);
            close(fd);
        }
        disconnect();
    }
}

static int inherited;

static void adopt_and_close(size_t size) {
    adopt_listener(dup(inherited), 0);
    close_listener();
    done += size;
}

BENCH_WORKLOAD(adopt) {
    inherited = open_listening_socket();
    repeat(adopt_and_close, 1, BATCH);
}
