/* The small calls, as system calls alone. */
#include "workloads/calls.h"

#include <arpa/inet.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

static int the_fd;

void take_stream(int fd) {
    the_fd = fd;
}

void write_pieces(size_t size) {
    BENCH_CHECK(writev(the_fd, pieces, PIECES) > 0);
    done += size;
}

void name_peer(size_t size) {
    struct sockaddr_in address = {0};
    socklen_t length = sizeof address;
    char host[INET_ADDRSTRLEN], text[ADDRESS_SIZE];
    BENCH_CHECK(getpeername(the_fd, (struct sockaddr *)&address, &length) == 0);
    BENCH_CHECK(inet_ntop(AF_INET, &address.sin_addr, host, sizeof host));
    if (snprintf(text, sizeof text, "%s:%d", host, ntohs(address.sin_port)) > 0) done += size;
}

void shut_down_and_close(size_t size) {
    if (shutdown(the_fd, SHUT_WR) == 0 && close(the_fd) == 0) done += size;
}

in_port_t open_listener(void) {
    the_fd = bound_socket(SOCK_STREAM);
    return port_of(the_fd);
}

void accept_some(void) {
    const int fd = accept4(the_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    reset_on_close(fd);
    BENCH_CHECK(close(fd) == 0);
    done++;
}

void open_udp(void) {
    the_fd = bound_socket(SOCK_DGRAM);
}

void close_udp(void) {
    BENCH_CHECK(close(the_fd) == 0);
}

void send_datagram(const struct sockaddr_in *to) {
    BENCH_CHECK(sendto(the_fd, piece, sizeof piece, 0, (const struct sockaddr *)to, sizeof *to) >
                0);
}

void join_and_leave(size_t size) {
    const struct ip_mreq request = {{inet_addr(GROUP)}, loopback(0).sin_addr};
    BENCH_CHECK(setsockopt(the_fd, IPPROTO_IP, IP_ADD_MEMBERSHIP, &request, sizeof request) == 0);
    BENCH_CHECK(setsockopt(the_fd, IPPROTO_IP, IP_DROP_MEMBERSHIP, &request, sizeof request) == 0);
    done += size;
}

static pid_t child;

void start_child(void) {
    char *argv[] = {"sleep", "60", NULL};
    BENCH_CHECK(posix_spawnp(&child, argv[0], NULL, NULL, argv, environ) == 0);
}

void continue_child(size_t size) {
    if (kill(child, SIGCONT) == 0) done += size;
}

void end_child(void) {
    BENCH_CHECK(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
}
