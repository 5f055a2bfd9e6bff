/* Descriptors that the library opens for itself: close-on-exec, and above 2. */
#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int loop__duplicate(int fd) {
    const int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (copy >= 0) return copy;
    return errno == EINVAL ? -EMFILE : -errno; /* EINVAL says that the limit is 3 or less */
}

int loop__own_descriptor(int fd) {
    if (fd < 0) return -errno;
    if (fd > STDERR_FILENO) return fd;

    const int moved = loop__duplicate(fd);
    close(fd);
    return moved;
}

int loop__own_pair(int fds[2]) {
    fds[0] = loop__own_descriptor(fds[0]);
    fds[1] = loop__own_descriptor(fds[1]);
    const int worst = fds[0] < fds[1] ? fds[0] : fds[1];
    if (worst >= 0) return 0;
    loop__close_descriptor(&fds[0]);
    loop__close_descriptor(&fds[1]);
    return worst;
}

int loop__flag_pair(int fds[2]) {
    for (int end = 0; end < 2; end++) {
        /* Neither call can fail on an open pipe or socket. */
        fcntl(fds[end], F_SETFD, FD_CLOEXEC);
        fcntl(fds[end], F_SETFL, O_NONBLOCK);
    }
    return loop__own_pair(fds);
}

void loop__close_descriptor(int *fd) {
    if (*fd >= 0) close(*fd);
    *fd = -1;
}
