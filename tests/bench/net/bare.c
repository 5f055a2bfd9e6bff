/* The workloads on system calls alone. Transfers block, and parse their input where it lies. */
#include "workloads/blocks.h"
#include "workloads/receive.h"
#include "workloads/sockets.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

/* ---- Sockets ---- */

static struct pollfd connections[MOST_AT_ONCE];

void connect_many(size_t count) {
    const bool is_tcp = target.any.sa_family == AF_INET;
    for (size_t i = 0; i < count; i++) {
        const int fd = socket(target.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        if (is_tcp) set_flag(fd, IPPROTO_TCP, TCP_NODELAY);
        BENCH_CHECK(connect(fd, &target.any, target.size) == 0 || errno == EINPROGRESS);
        connections[i] = (struct pollfd){.fd = fd, .events = POLLOUT};
    }
    while (is_tcp && poll(connections, count, -1) < (int)count) continue;
    for (size_t i = 0; i < count; i++) done += !(connections[i].revents & POLLERR);
}

void disconnect(size_t count) {
    for (size_t i = 0; i < count; i++) close(connections[i].fd);
}

void listen_and_close(size_t size) {
    const struct sockaddr_in address = loopback(0);
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    set_flag(fd, SOL_SOCKET, SO_REUSEADDR);
    set_flag(fd, IPPROTO_TCP, TCP_NODELAY);
    BENCH_CHECK(bind(fd, (const struct sockaddr *)&address, sizeof address) == 0);
    if (listen(fd, SOMAXCONN) == 0 && close(fd) == 0) done += size;
}

static int set, ends[2], passed;

void make_pair(size_t size) {
    BENCH_CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    if (close(ends[0]) == 0 && close(ends[1]) == 0) done += size;
}

void open_channel(bool is_pipe) {
    BENCH_CHECK((is_pipe ? pipe2(ends, O_NONBLOCK)
                         : socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends)) == 0);
    set = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    BENCH_CHECK(epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event) == 0);
}

static void await_input(void) {
    BENCH_CHECK(epoll_wait(set, &(struct epoll_event){0}, 1, -1) == 1);
}

void send_through(size_t size) {
    static char input[READ_SIZE];
    for (size_t sent = 0; sent < size;) {
        const ssize_t count = write(ends[1], message + sent, size - sent);
        await_input();
        BENCH_CHECK(count > 0 && read(ends[0], input, sizeof input) == count);
        sent += (size_t)count;
    }
    done += size;
}

void open_passage(void) {
    passed = socket(AF_UNIX, SOCK_STREAM, 0);
    open_channel(false);
}

void pass_descriptor(size_t size) {
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof passed)];
    } control = {.header = {CMSG_LEN(sizeof passed), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &passed, sizeof passed);
    struct msghdr header = {.msg_iov = &(struct iovec){message, 1},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    BENCH_CHECK(sendmsg(ends[1], &header, 0) == 1);
    await_input();
    BENCH_CHECK(recvmsg(ends[0], &header, MSG_CMSG_CLOEXEC) == 1);
    int copy = -1;
    memcpy(&copy, CMSG_DATA(&control.header), sizeof copy);
    if (copy != passed && close(copy) == 0) done += size;
}

/* ---- Transfers ---- */

/* Returns the length of the first message, or 0. The first `seen` bytes did not complete it. */
static size_t (*frame)(const struct transfer *transfer, const char *data, size_t size, size_t seen);

static size_t frame_line(const struct transfer *transfer, const char *data, size_t size,
                         size_t seen) {
    (void)transfer;
    const char *end = memchr(data + seen, '\n', size - seen);
    return end && end > data && end[-1] == '\r' ? (size_t)(end - data) + 1 : 0;
}

static size_t frame_record(const struct transfer *transfer, const char *data, size_t size,
                           size_t seen) {
    (void)data, (void)seen;
    return size >= transfer->size ? transfer->size : 0;
}

static void read_each(struct transfer *transfer) {
    char *buffer = transfer->buffer;
    size_t held = 0;
    for (ssize_t count = 0; (count = read(transfer->in, buffer + held, READ_SIZE)) > 0;) {
        const char *next = buffer;
        size_t seen = held;
        held += (size_t)count;
        for (size_t length = 0; (length = frame(transfer, next, held, seen)); seen = 0) {
            transfer_receive(transfer, next, length);
            next += length;
            held -= length;
        }
        if (next > buffer) memmove(buffer, next, held);
    }
    close(transfer->in);
}

BENCH_WORKLOAD(read_until) {
    frame = frame_line;
    measure_reading(read_each, size);
}

BENCH_WORKLOAD(read_exact) {
    frame = frame_record;
    measure_reading(read_each, size);
}

BENCH_WORKLOAD(read_all) {
    frame = frame_record;
    measure_reading_one(read_each, size);
}

void produce(struct transfer *transfer) {
    for (size_t left = transfer->count; left > 0;) {
        const struct iovec block = next_block(transfer, &left);
        BENCH_CHECK(write(transfer->out, block.iov_base, block.iov_len) == (ssize_t)block.iov_len);
    }
    close(transfer->out);
}

static void pump(struct transfer *transfer) {
    for (ssize_t count = 0; (count = read(transfer->in, transfer->buffer, READ_SIZE)) > 0;) {
        BENCH_CHECK(write(transfer->out, transfer->buffer, (size_t)count) == count);
    }
    close(transfer->in);
    close(transfer->out);
}

BENCH_WORKLOAD(pump) {
    measure_copying(pump, size);
}
