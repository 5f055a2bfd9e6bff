/* Short connections to a server that spreads them over two threads. */
#include "connections.h"

#include "loopback.h"
#include <pthread.h>
#include <unistd.h>

enum { CONNECTIONS = 640, MOST_AT_ONCE = 32 };

static void *run_server(void *listener) {
    serve(*(int *)listener);
    return NULL;
}

static struct sockaddr_in start_server(void) {
    static int listener;
    listener = bound_socket(SOCK_STREAM);
    const struct sockaddr_in address = loopback(port_of(listener));
    pthread_t thread;
    BENCH_CHECK(pthread_create(&thread, NULL, run_server, &listener) == 0);
    return address;
}

BENCH_WORKLOAD(connection) {
    BENCH_CHECK(size <= MOST_AT_ONCE);
    const struct sockaddr_in address = start_server();
    while (bench_round()) {
        size_t on_second = 0, made = 0;
        bench_start();
        for (int fds[MOST_AT_ONCE]; made < CONNECTIONS; made += size) {
            for (size_t i = 0; i < size; i++) {
                fds[i] = socket(AF_INET, SOCK_STREAM, 0);
                BENCH_CHECK(fds[i] >= 0 && connect(fds[i], (const struct sockaddr *)&address,
                                                   sizeof address) == 0);
            }
            for (size_t i = 0; i < size; i++) {
                unsigned char index = 0;
                BENCH_CHECK(read(fds[i], &index, 1) == 1);
                on_second += index;
                reset_on_close(fds[i]);
                close(fds[i]);
            }
        }
        bench_stop(made);
        BENCH_CHECK(on_second > made * 2 / 5 && on_second < made * 3 / 5);
    }
}
