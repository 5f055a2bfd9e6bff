/* Makes, uses and keeps track of the tests' descriptors. */
#include "descriptors.h"

#include "base/pipe_end.h"

#include "check.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PATIENCE_MS = 30000, LOWERED_LIMIT = 64 };

static bool owned[1 << 15];

int close_later(int fd) {
    assert_between(fd, 0, COUNT_OF(owned) - 1);
    owned[fd] = true;
    return fd;
}

void close_now(int fd) {
    assert_true(owned[fd]);
    owned[fd] = false;
    assert_ok(close(fd));
}

void close_test_descriptors(void) {
    for (int fd = 0; fd < (int)COUNT_OF(owned); fd++)
        if (owned[fd]) close_now(fd);
}

static struct pair adopt(const int fds[2]) {
    for (int i = 0; i < 2; i++) assert_ok(fcntl(close_later(fds[i]), F_SETFL, O_NONBLOCK));
    return (struct pair){.reader = fds[0], .writer = fds[1]};
}

struct pair open_pipe(void) {
    int fds[2];
    assert_ok(pipe(fds));
    return adopt(fds);
}

struct pair open_readable_pipe(void) {
    struct pair pair = open_pipe();
    put_byte(pair.writer);
    return pair;
}

struct pair open_socket_pair(void) {
    int fds[2];
    assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
    return adopt(fds);
}

struct pair open_tcp_pair(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = close_later(socket(AF_INET, SOCK_STREAM, 0));
    assert_ok(bind(listener, (struct sockaddr *)&address, size));
    assert_ok(listen(listener, 1));
    assert_ok(getsockname(listener, (struct sockaddr *)&address, &size));

    int fds[2];
    fds[1] = close_later(socket(AF_INET, SOCK_STREAM, 0));
    assert_ok(connect(fds[1], (struct sockaddr *)&address, size));
    fds[0] = accept(listener, NULL, NULL);
    close_now(listener);
    return adopt(fds);
}

void reset_connection(int fd) {
    const struct linger at_once = {.l_onoff = 1, .l_linger = 0};
    assert_ok(setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once));
    close_now(fd);
}

void put_byte(int fd) {
    assert_int_equal(write(fd, "x", 1), 1);
}

void take_byte(int fd) {
    char byte;
    assert_int_equal(read(fd, &byte, 1), 1);
}

size_t fill_descriptor(int fd) {
    static const char zeros[4096];
    size_t total = 0;
    for (ssize_t n; (n = write(fd, zeros, sizeof zeros)) > 0;) total += (size_t)n;
    assert_int_equal(errno, EAGAIN);
    return total;
}

size_t drain_descriptor(int fd) {
    char buffer[4096];
    size_t total = 0;
    for (ssize_t n; (n = read(fd, buffer, sizeof buffer)) > 0;) total += (size_t)n;
    return total;
}

static bool readable_within(int fd, int milliseconds) {
    struct pollfd entry = {.fd = fd, .events = POLLIN};
    int ready;
    do ready = poll(&entry, 1, milliseconds);
    while (ready < 0 && errno == EINTR);
    assert_false(entry.revents & POLLNVAL);
    return assert_ok(ready) > 0 || loop__pipe_has_ended(fd, POLLIN);
}

bool is_readable(int fd) {
    return readable_within(fd, 0);
}

void await_readable(int fd) {
    /* The end of a FIFO does not wake poll on macOS. */
    enum { STEP_MS = 100 };
    for (int waited = 0; !is_readable(fd) && !readable_within(fd, STEP_MS); waited += STEP_MS)
        assert_at_most(waited, PATIENCE_MS);
}

bool is_open(int fd) {
    return fcntl(fd, F_GETFD) >= 0;
}

int count_open_descriptors(void) {
    int count = 0;
    for (int fd = 0; fd < DESCRIPTORS_SCANNED; fd++) count += is_open(fd);
    return count;
}

void exhaust_descriptors(int spare) {
    struct rlimit limit;
    assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = LOWERED_LIMIT;
    assert_ok(setrlimit(RLIMIT_NOFILE, &limit));

    int taken[LOWERED_LIMIT] = {0};
    int count = 0;
    for (int fd; count < LOWERED_LIMIT && (fd = open("/dev/null", O_RDONLY)) >= 0;)
        taken[count++] = close_later(fd);
    assert_int_equal(errno, EMFILE);
    assert_at_least(count, spare);
    for (; spare > 0 && count > 0; spare--) close_now(taken[--count]);
}
