/* The small calls on sockets, streams and children. Each contender has one loop. */
#ifndef CALLS_H
#define CALLS_H

#include "../net/rounds.h"
#include "loopback.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

enum { STEPS = 100, PIECES = 3, PIECE_SIZE = 20, ADDRESS_SIZE = 64 };

#define GROUP "239.255.77.1"

static char piece[PIECE_SIZE];
static const struct iovec pieces[PIECES] = {
    {piece, sizeof piece}, {piece, sizeof piece}, {piece, sizeof piece}};

/* The contender takes a connected socket for the next three, which each count their operation. */
static void take_stream(int fd);
static void write_pieces(size_t size); /* until the kernel has them */
static void name_peer(size_t size);    /* as text */
static void shut_down_and_close(size_t size);

/* It listens on a port of loopback, which it gives, and then accepts some and resets them. */
static in_port_t open_listener(void);
static void accept_some(void);

/* It makes a UDP socket on a port of loopback, and does these with it. */
static void open_udp(void);
static void close_udp(void);
static void send_datagram(const struct sockaddr_in *to);
static void join_and_leave(size_t size); /* GROUP, on the loopback interface */

/* It starts `sleep 60`, sends it signals that change nothing, and kills it. */
static void start_child(void);
static void continue_child(size_t size);
static void end_child(void);

static inline in_port_t port_of(int fd) {
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;
    BENCH_CHECK(getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    return ntohs(address.sin_port);
}

static int bound_socket(int type) {
    const struct sockaddr_in address = loopback(0);
    const int fd = socket(AF_INET, type, 0);
    BENCH_CHECK(bind(fd, (const struct sockaddr *)&address, sizeof address) == 0);
    BENCH_CHECK(type != SOCK_STREAM || listen(fd, SOMAXCONN) == 0);
    return fd;
}

static int connect_to(in_port_t port) {
    const struct sockaddr_in address = loopback(port);
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    BENCH_CHECK(connect(fd, (const struct sockaddr *)&address, sizeof address) == 0);
    reset_on_close(fd);
    return fd;
}

/* Gives the other end of a pair of Unix sockets. */
static int take_stream_of_pair(void) {
    int fds[2];
    BENCH_CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
    take_stream(fds[0]);
    return fds[1];
}

BENCH_WORKLOAD(write_pieces) {
    static char received[STEPS * PIECES * PIECE_SIZE];
    const int peer = take_stream_of_pair();
    while (bench_round()) {
        bench_start();
        for (size_t i = 0; i < STEPS; i++) write_pieces(1);
        bench_stop(STEPS);
        BENCH_CHECK(read(peer, received, sizeof received) == sizeof received);
    }
}

BENCH_WORKLOAD(name_peer) {
    take_stream(connect_to(port_of(bound_socket(SOCK_STREAM))));
    repeat(name_peer, 1, STEPS);
}

/* The peer has ended its own side, so there is nothing to wait for. */
BENCH_WORKLOAD(shut_down) {
    while (bench_round()) {
        const int peer = take_stream_of_pair();
        BENCH_CHECK(shutdown(peer, SHUT_WR) == 0);
        done = 0;
        bench_start();
        shut_down_and_close(1);
        bench_stop(1);
        BENCH_CHECK(done == 1 && read(peer, piece, 1) == 0 && close(peer) == 0);
    }
}

BENCH_WORKLOAD(accept) {
    const in_port_t port = open_listener();
    int clients[STEPS];
    while (bench_round()) {
        for (size_t i = 0; i < STEPS; i++) clients[i] = connect_to(port);
        done = 0;
        bench_start();
        while (done < STEPS) accept_some();
        bench_stop(STEPS);
        for (size_t i = 0; i < STEPS; i++) close(clients[i]);
    }
}

static void open_and_close_udp(size_t size) {
    open_udp();
    close_udp();
    done += size;
}

BENCH_WORKLOAD(udp_bind) {
    repeat(open_and_close_udp, 1, STEPS);
}

BENCH_WORKLOAD(udp_send) {
    const int sink = bound_socket(SOCK_DGRAM);
    const struct sockaddr_in to = loopback(port_of(sink));
    open_udp();
    while (bench_round()) {
        bench_start();
        for (size_t i = 0; i < STEPS; i++) send_datagram(&to);
        bench_stop(STEPS);
        for (size_t i = 0; i < STEPS; i++) {
            BENCH_CHECK(recv(sink, piece, sizeof piece, 0) == sizeof piece);
        }
    }
}

BENCH_WORKLOAD(udp_join) {
    open_udp();
    repeat(join_and_leave, 1, STEPS);
}

BENCH_WORKLOAD(signal_child) {
    start_child();
    repeat(continue_child, 1, STEPS);
    end_child();
}

#endif
