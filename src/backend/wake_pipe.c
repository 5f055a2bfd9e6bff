/* The portable way to end a wait: a pipe whose reading end is in the backend's set. */
#include "backend/wake_pipe.h"

#include "base/descriptor.h"

#include <errno.h>
#include <stdint.h>
#include <unistd.h>

int loop__write_wake(int fd) {
    const uint64_t one = 1; /* the size that an eventfd takes */
    while (write(fd, &one, sizeof one) < 0) {
        if (errno != EINTR) return errno == EAGAIN ? 0 : -errno;
    }
    return 0;
}

int loop__wake_pipe_fill(const struct loop__wake_pipe *wake) {
    return loop__write_wake(wake->fds[1]);
}

void loop__wake_pipe_drain(const struct loop__wake_pipe *wake) {
    char bytes[256];
    while (read(wake->fds[0], bytes, sizeof bytes) == sizeof bytes) continue;
}

void loop__wake_pipe_close(struct loop__wake_pipe *wake) {
    loop__close_descriptor(&wake->fds[0]);
    loop__close_descriptor(&wake->fds[1]);
}
