/* What streams need that is particular to Linux. */
#include "stream/system.h"

#include "base/compiler.h"
#include "base/descriptor.h"
#include "base/sigpipe.h"
#include "stream/transport.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux 6.18 has it, but libc's headers may not. */
#ifndef RWF_NOSIGNAL
#define RWF_NOSIGNAL 0x100
#endif

const int loop__send_without_waiting = MSG_DONTWAIT;
const int loop__receive_close_on_exec = MSG_CMSG_CLOEXEC;
const int loop__send_more = MSG_MORE;

size_t loop__socket_undelivered(int fd) {
    int count = 0;
    return ioctl(fd, TIOCOUTQ, &count) == 0 && count > 0 ? (size_t)count : 0;
}

int loop__reopen_pipe(int fd) {
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    const int again = loop__own_descriptor(open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC));
    return again < 0 ? -1 : again;
}

ssize_t loop__pipe_room(int fd, size_t wanted) {
    (void)wanted;
    return loop__await_descriptor(fd, POLLOUT, 0) ? PIPE_BUF : -EAGAIN;
}

bool loop__is_idle_two_way_pipe(int fd) {
    (void)fd;
    return false;
}

/* The two halves of the offset say that there is none. Not every libc has a wrapper. */
static ssize_t write_with_flags(int fd, const struct iovec *pieces, int count, long flags) {
    return syscall(SYS_pwritev2, (long)fd, pieces, (long)count, -1L, -1L, flags);
}

enum quiet_writes { UNTRIED, TRUSTED, UNAVAILABLE };
static _Atomic enum quiet_writes quiet_writes;

/* gVisor accepts any flag and ignores it. So the first write has a flag that means nothing, and
 * only a kernel that refuses it is trusted with RWF_NOSIGNAL. */
static LOOP__COLD ssize_t write_first(int fd, const struct iovec *pieces, int count) {
    enum { UNDEFINED_FLAG = 1 << 30 };
    struct loop__sigpipe_guard guard;
    loop__sigpipe_block(&guard, fd);
    const ssize_t sent = write_with_flags(fd, pieces, count, UNDEFINED_FLAG);
    loop__sigpipe_unblock(&guard, true);
    const bool is_refused = sent < 0 && errno == EOPNOTSUPP;
    quiet_writes = is_refused ? TRUSTED : UNAVAILABLE;
    return is_refused ? write_with_flags(fd, pieces, count, RWF_NOSIGNAL) : sent;
}

/* An old kernel or a sandbox refuses the call with one error or another. Any error that writing to
 * a pipe does not explain is taken for such a refusal, and the call is not tried again. */
ssize_t loop__write_quietly(int fd, const struct iovec *pieces, int count) {
    const enum quiet_writes state = atomic_load_explicit(&quiet_writes, memory_order_relaxed);
    if (state != UNAVAILABLE) {
        const ssize_t sent = state == TRUSTED ? write_with_flags(fd, pieces, count, RWF_NOSIGNAL)
                                              : write_first(fd, pieces, count);
        if (sent >= 0 || errno == EAGAIN || errno == EINTR || errno == EPIPE) return sent;
        quiet_writes = UNAVAILABLE;
    }
    errno = ENOTSUP;
    return -1;
}

int loop__open_socket_pair(int fds[2]) {
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds) < 0) return -errno;
    return loop__own_pair(fds);
}
