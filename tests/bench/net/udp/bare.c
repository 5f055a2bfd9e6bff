/* UDP echo on system calls alone: a wait, a recvmmsg and a sendmmsg for each batch. It uses no
 * offload: bulk/bare.c has that. */
#include "workloads/echo.h"

#include <sys/epoll.h>

enum { BATCH = 64 };

static int epoll, server;
static struct mmsghdr messages[BATCH];
static struct iovec pieces[BATCH];

int open_server(const struct sockaddr_in *peer) {
    static struct sockaddr_in peers[BATCH];
    static char places[BATCH][LARGEST_DATAGRAM + 64];
    for (int i = 0; i < BATCH; i++) {
        pieces[i] = (struct iovec){places[i], LARGEST_DATAGRAM};
        messages[i].msg_hdr = (struct msghdr){.msg_name = peer ? NULL : &peers[i],
                                              .msg_namelen = sizeof *peers,
                                              .msg_iov = &pieces[i],
                                              .msg_iovlen = 1};
    }
    const struct sockaddr_in address = loopback(0);
    server = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    BENCH_CHECK(server >= 0 &&
                bind(server, (const struct sockaddr *)&address, sizeof address) == 0);
    BENCH_CHECK(!peer || connect(server, (const struct sockaddr *)peer, sizeof *peer) == 0);
    epoll = epoll_create1(0);
    BENCH_CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, server, &(struct epoll_event){.events = EPOLLIN}) ==
                0);
    return server;
}

void run_turn(void) {
    struct epoll_event events[8];
    BENCH_CHECK(epoll_wait(epoll, events, sizeof events / sizeof *events, -1) == 1);
    const int count = recvmmsg(server, messages, BATCH, 0, NULL);
    BENCH_CHECK(count > 0);
    for (int i = 0; i < count; i++) pieces[i].iov_len = messages[i].msg_len;
    BENCH_CHECK(sendmmsg(server, messages, (unsigned)count, 0) == count);
    for (int i = 0; i < count; i++) pieces[i].iov_len = LARGEST_DATAGRAM;
    echoes += (size_t)count;
}
