/* What streams need that is particular to Linux. */
#include "base/descriptor.h"
#include "io/stream.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux 6.18 has it, but libc's headers may not. */
#ifndef RWF_NOSIGNAL
#define RWF_NOSIGNAL 0x100
#endif

const bool loop__send_can_decline = true;
const int loop__receive_close_on_exec = MSG_CMSG_CLOEXEC;
const int loop__send_more = MSG_MORE;

size_t loop__unacknowledged(int fd) {
    int count = 0;
    return ioctl(fd, TIOCOUTQ, &count) == 0 && count > 0 ? (size_t)count : 0;
}

int loop__reopen_pipe(int fd) {
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    const int again = loop__own_descriptor(open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC));
    return again < 0 ? -1 : again;
}

/* The two halves of the offset say that there is none. Not every libc has a wrapper. */
ssize_t loop__write_quietly(int fd, const struct iovec *pieces, int count) {
    return syscall(SYS_pwritev2, (long)fd, pieces, (long)count, -1L, -1L, (long)RWF_NOSIGNAL);
}

int loop__open_socket_pair(int fds[2]) {
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds) < 0) return -errno;
    return loop__own_pair(fds);
}
