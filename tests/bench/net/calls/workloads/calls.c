/* The small calls on sockets, streams and children. */
#include "calls.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

char piece[PIECE_SIZE];
const struct iovec pieces[PIECES] = {
    {piece, sizeof piece}, {piece, sizeof piece}, {piece, sizeof piece}};

static int connect_to(in_port_t port) {
    const struct sockaddr_in address = loopback(port);
    const int fd = socket(AF_INET, SOCK_STREAM, 0);
    BENCH_CHECK(connect(fd, (const struct sockaddr *)&address, sizeof address) == 0);
    reset_on_close(fd);
    return fd;
}

int take_stream_of_pair(void) {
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
