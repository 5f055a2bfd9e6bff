/* A pipe whose flags are set afterwards, since macOS has no pipe2. */
#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int loop__open_pipe(int fds[2]) {
    if (pipe(fds) < 0) return -errno;
    for (int end = 0; end < 2; end++) {
        /* Neither call can fail on an open pipe. */
        fcntl(fds[end], F_SETFD, FD_CLOEXEC);
        fcntl(fds[end], F_SETFL, O_NONBLOCK);
    }
    return loop__own_pair(fds);
}
