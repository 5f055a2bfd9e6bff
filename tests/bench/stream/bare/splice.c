/* A proxy on epoll alone, which splices unless the messages are small. The load always reads, so it
 * writes by blocking, and one pipe serves all the connections. */
#include "splice.h"

#include "loopback.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { MOST_EVENTS = 1024, PIPE_SIZE = 1 << 20, LEAST_SPLICED = 16 << 10 };

struct way {
    int from, to;
    bool splices;
};

static int set, pipe_ends[2];

static void watch(int fd, struct way *way) {
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = way};
    BENCH_CHECK(epoll_ctl(set, EPOLL_CTL_ADD, fd, &event) == 0);
}

static void connect_client(int listener, const struct server_settings *settings) {
    const struct sockaddr_in address = loopback(settings->target_port);
    const int client = accept(listener, NULL, NULL);
    const int target = socket(AF_INET, SOCK_STREAM, 0);
    BENCH_CHECK(client >= 0 && target >= 0);
    set_flag(target, IPPROTO_TCP, TCP_NODELAY);
    BENCH_CHECK(connect(target, (const struct sockaddr *)&address, sizeof address) == 0);
    struct way *ways = bench_allocate(2, sizeof *ways);
    ways[0] = (struct way){client, target, settings->message_size >= LEAST_SPLICED};
    ways[1] = (struct way){target, client, false};
    watch(client, &ways[0]);
    watch(target, &ways[1]);
}

static void move(const struct way *way) {
    static char buffer[LEAST_SPLICED];
    ssize_t left = way->splices ? splice(way->from, NULL, pipe_ends[1], NULL, PIPE_SIZE, 0)
                                : recv(way->from, buffer, sizeof buffer, 0);
    BENCH_CHECK(left > 0);
    if (!way->splices) left -= send(way->to, buffer, (size_t)left, 0);
    while (left > 0) {
        const ssize_t count = splice(pipe_ends[0], NULL, way->to, NULL, (size_t)left, 0);
        BENCH_CHECK(count > 0);
        left -= count;
    }
}

void serve_proxy(const struct server_settings *settings) {
    const int listener = listener_open(0);
    BENCH_CHECK(pipe(pipe_ends) == 0 && fcntl(pipe_ends[1], F_SETPIPE_SZ, PIPE_SIZE) >= 0);
    set = epoll_create1(EPOLL_CLOEXEC);
    watch(listener, NULL);
    listener_announce(listener);
    for (;;) {
        struct epoll_event events[MOST_EVENTS];
        const int count = epoll_wait(set, events, MOST_EVENTS, -1);
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr) {
                move(events[i].data.ptr);
            } else {
                connect_client(listener, settings);
            }
        }
    }
}
