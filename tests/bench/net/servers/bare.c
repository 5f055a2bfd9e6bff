/* Running a server, as system calls alone. */
#include "workloads/servers.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

static int listener;
static struct pollfd sockets[MOST_CLIENTS];

void adopt_listener(int fd, size_t limit) {
    (void)limit;
    listener = fd;
    BENCH_CHECK(fcntl(fd, F_SETFL, O_NONBLOCK) == 0);
}

void close_listener(void) {
    BENCH_CHECK(close(listener) == 0);
}

static int accept_one(void) {
    return accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

void greet(size_t count) {
    for (size_t i = 0; i < count; i++) {
        sockets[i].fd = accept_one();
        BENCH_CHECK(write(sockets[i].fd, "!", 1) == 1);
    }
}

void begin_shutdown(size_t count) {
    close_listener();
    for (size_t i = 0; i < count; i++) BENCH_CHECK(close(sockets[i].fd) == 0);
}

void finish_shutdown(void) {}

void accept_and_abort(void) {
    for (size_t i = 0; i < BATCH; i++) {
        const int fd = accept_one();
        reset_on_close(fd);
        done += close(fd) == 0;
    }
}

void connect_from(const struct sockaddr_in *to) {
    const struct sockaddr_in source = loopback(0);
    for (size_t i = 0; i < BATCH; i++) {
        const int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        set_flag(fd, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT);
        set_flag(fd, IPPROTO_TCP, TCP_NODELAY);
        set_flag(fd, SOL_SOCKET, SO_KEEPALIVE);
        BENCH_CHECK(bind(fd, (const struct sockaddr *)&source, sizeof source) == 0);
        BENCH_CHECK(connect(fd, (const struct sockaddr *)to, sizeof *to) == 0 ||
                    errno == EINPROGRESS);
        sockets[i] = (struct pollfd){.fd = fd, .events = POLLOUT};
    }
    while (poll(sockets, BATCH, -1) < BATCH) continue;
    for (size_t i = 0; i < BATCH; i++) done += !(sockets[i].revents & POLLERR);
}

void disconnect(void) {
    for (size_t i = 0; i < BATCH; i++) close(sockets[i].fd);
}
