/* Datagrams in bulk on system calls alone: sendmmsg with UDP_SEGMENT, and recvmmsg with UDP_GRO. */
#include "workloads/bursts.h"
#include "workloads/transfer.h"

#include <netinet/udp.h>
#include <string.h>
#include <sys/epoll.h>

enum { BATCH = 64, MOST_SEGMENTS = 64, LARGEST_RUN = 65000 };

union control {
    size_t alignment;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static int epoll, sockets[2], timeout = -1;

int open_end(enum end end) {
    const struct sockaddr_in address = loopback(0);
    const int fd = sockets[end] = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    if (!epoll) epoll = epoll_create1(0);
    BENCH_CHECK(fd >= 0 && bind(fd, (const struct sockaddr *)&address, sizeof address) == 0);
    BENCH_CHECK(setsockopt(fd, IPPROTO_UDP, UDP_GRO, &(int){1}, sizeof(int)) == 0);
    BENCH_CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.fd = fd}}) ==
                0);
    return fd;
}

static size_t run_length(const struct packet *packets, size_t count) {
    const size_t size = packets->size;
    size_t length = 1;
    while (length < count && length < MOST_SEGMENTS && (length + 1) * size <= LARGEST_RUN &&
           packets[length - 1].size == size && packets[length].size <= size &&
           packets[length].to == packets->to) {
        length++;
    }
    return length;
}

void send_packets(enum end from, const struct packet *packets, size_t count) {
    static struct mmsghdr messages[LONGEST_BURST];
    static struct iovec pieces[LONGEST_BURST];
    static union control controls[LONGEST_BURST];
    for (size_t i = 0; i < count; i++)
        pieces[i] = (struct iovec){(void *)packets[i].data, packets[i].size};
    unsigned runs = 0;
    for (size_t i = 0, length = 0; i < count; i += length, runs++) {
        length = run_length(packets + i, count - i);
        struct msghdr *header = &messages[runs].msg_hdr;
        *header = (struct msghdr){.msg_name = (void *)packets[i].to,
                                  .msg_namelen = sizeof *packets->to,
                                  .msg_iov = &pieces[i],
                                  .msg_iovlen = length};
        if (length == 1) continue;
        header->msg_control = &controls[runs];
        header->msg_controllen = sizeof *controls;
        struct cmsghdr *control = header->msg_control;
        *control = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(uint16_t)),
                                    .cmsg_level = IPPROTO_UDP,
                                    .cmsg_type = UDP_SEGMENT};
        memcpy(CMSG_DATA(control), &(uint16_t){(uint16_t)packets[i].size}, sizeof(uint16_t));
    }
    BENCH_CHECK(sendmmsg(sockets[from], messages, runs, 0) == (int)runs);
}

void set_timer(int milliseconds) {
    timeout = milliseconds;
}

static void receive(int fd) {
    static char buffers[BATCH][LARGEST_MESSAGE + 64];
    static struct mmsghdr messages[BATCH];
    static struct iovec pieces[BATCH];
    static union control controls[BATCH];
    static struct sockaddr_in peers[BATCH];
    static int count = BATCH;
    for (int i = 0; i < count; i++) {
        pieces[i] = (struct iovec){buffers[i], LARGEST_MESSAGE};
        messages[i].msg_hdr = (struct msghdr){.msg_name = &peers[i],
                                              .msg_namelen = sizeof *peers,
                                              .msg_iov = &pieces[i],
                                              .msg_iovlen = 1,
                                              .msg_control = &controls[i],
                                              .msg_controllen = sizeof *controls};
    }
    count = recvmmsg(fd, messages, BATCH, 0, NULL);
    for (int i = 0; i < count; i++) {
        const int total = (int)messages[i].msg_len;
        const struct cmsghdr *control = CMSG_FIRSTHDR(&messages[i].msg_hdr);
        int size = total;
        if (control) memcpy(&size, CMSG_DATA(control), sizeof size);
        for (int offset = 0; offset < total; offset += size) {
            on_packet(buffers[i] + offset, (size_t)(total - offset < size ? total - offset : size));
        }
    }
}

void run_turn(void) {
    struct epoll_event events[2];
    const int count = epoll_wait(epoll, events, 2, timeout);
    if (count == 0) on_timer();
    for (int i = 0; i < count; i++) receive(events[i].data.fd);
}
