/* What streams need, on macOS and the BSDs. */
#include "base/descriptor.h"
#include "io/stream.h"

#include <sys/ioctl.h>
#include <sys/socket.h>

#ifdef __APPLE__
const bool loop__send_can_decline = false;
const int loop__receive_close_on_exec = 0;
#else
const bool loop__send_can_decline = true;
const int loop__receive_close_on_exec = MSG_CMSG_CLOEXEC;
#endif
const int loop__send_more = 0;

size_t loop__unacknowledged(int fd) {
    int count = 0;
#if defined SO_NWRITE
    socklen_t size = sizeof count;
    const int result = getsockopt(fd, SOL_SOCKET, SO_NWRITE, &count, &size);
#elif defined FIONWRITE
    const int result = ioctl(fd, FIONWRITE, &count);
#else
    const int result = ioctl(fd, TIOCOUTQ, &count);
#endif
    return result == 0 && count > 0 ? (size_t)count : 0;
}

/* Here /dev/fd gives a duplicate, which shares its flags. */
int loop__reopen_pipe(int fd) {
    (void)fd;
    return -1;
}

ssize_t loop__write_quietly(int fd, const struct iovec *pieces, int count) {
    (void)fd;
    (void)pieces;
    (void)count;
    errno = ENOTSUP;
    return -1;
}

int loop__open_socket_pair(int fds[2]) {
    return socketpair(AF_UNIX, SOCK_STREAM, 0, fds) < 0 ? -errno : loop__flag_pair(fds);
}
