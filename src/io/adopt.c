/* Streams from descriptors, and descriptors from streams. */
#include "base/descriptor.h"
#include "io/stream.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each of these gives a stream's flags, or -errno. */

static int socket_flags(int fd, bool blocking) {
    int type = 0;
    socklen_t size = sizeof type;
    if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) < 0) return -errno;
    int listening = 0;
    size = sizeof listening;
    getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &size); /* macOS does not tell */
    if (type != SOCK_STREAM || listening) return -EPROTOTYPE;

    struct sockaddr_storage address = {0};
    size = sizeof address;
    if (getsockname(fd, (struct sockaddr *)&address, &size) < 0) return -errno;
    /* Its earlier owner may have written what is not yet delivered. */
    return LOOP__SOCKET | LOOP__WROTE | (address.ss_family == AF_UNIX ? LOOP__LOCAL : 0) |
           (blocking && !loop__send_can_decline ? LOOP__MAY_BLOCK : 0);
}

static int device_flags(int fd, dev_t device) {
    char name[PATH_MAX];
    if (isatty(fd)) {
        const bool is_master = ptsname_r(fd, name, sizeof name) == 0;
        return LOOP__MAY_BLOCK | LOOP__TERMINAL | (is_master ? LOOP__MASTER : 0);
    }
    struct stat null;
    return stat("/dev/null", &null) == 0 && null.st_rdev == device ? 0 : LOOP__MAY_BLOCK;
}

static int flags_of(int fd, int status) {
    struct stat file;
    if (fstat(fd, &file) < 0) return -errno;
    if (S_ISDIR(file.st_mode)) return -EISDIR;
    if (S_ISSOCK(file.st_mode)) return socket_flags(fd, !(status & O_NONBLOCK));

    const int access = status & O_ACCMODE;
    /* Whoever shares the open file may clear O_NONBLOCK at any time, so it is not relied on. */
    return (S_ISFIFO(file.st_mode) ? LOOP__PIPE | LOOP__MAY_BLOCK : 0) |
           (S_ISCHR(file.st_mode) ? device_flags(fd, file.st_rdev) : 0) |
           (access == O_WRONLY ? LOOP__NO_READING : 0) |
           (access == O_RDONLY ? LOOP__NO_WRITING : 0);
}

/* Gives a non-blocking descriptor for the same thing, with flags of its own, or -1. Opening a
 * pseudo-terminal's master again would make a new one, and a FIFO that is opened again for reading
 * never reports that its earlier writers have gone. */
static int reopen(int fd, int status, int flags) {
    if (flags & LOOP__PIPE) return flags & LOOP__NO_READING ? loop__reopen_pipe(fd) : -1;
    char name[PATH_MAX] = "";
    if (!(flags & LOOP__TERMINAL) || flags & LOOP__MASTER ||
        ttyname_r(fd, name, sizeof name) != 0) {
        return -1;
    }
    const int mode = (status & O_ACCMODE) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    const int again = loop__own_descriptor(open(name, mode));
    return again < 0 ? -1 : again;
}

static loop_id make(loop_t *loop, int fd, bool borrowed) {
    const int result = loop__admit(loop, true);
    if (result < 0) return result;
    const int status = fcntl(fd, F_GETFL);
    int flags = status < 0 ? -errno : flags_of(fd, status);
    if (flags < 0) return flags;

    int own = reopen(fd, status, flags);
    if (own >= 0) {
        flags &= ~LOOP__MAY_BLOCK;
    } else {
        own = borrowed ? loop__own_descriptor(fcntl(fd, F_DUPFD_CLOEXEC, 0)) : fd;
    }
    if (own < 0) return own;

    const loop_id stream =
        loop__stream_open(loop, own, (uint32_t)flags | (borrowed ? LOOP__SHARED : 0U));
    if (own != fd && stream < 0) close(own);
    if (own != fd && stream > 0 && !borrowed) close(fd);
    /* A copy in a program that the host starts would keep the peer from seeing the end. */
    if (own == fd && stream > 0 && fd > STDERR_FILENO) fcntl(fd, F_SETFD, FD_CLOEXEC);
    return stream;
}

loop_id loop_stream_adopt(loop_t *loop, int fd) {
    return make(loop, fd, false);
}

loop_id loop_stream_borrow(loop_t *loop, int fd) {
    return make(loop, fd, true);
}

static int make_pair(loop_t *loop, loop_id ends[2], int (*open_pair)(int fds[2]), uint32_t first,
                     uint32_t second) {
    int fds[2];
    int result = loop__admit(loop, ends != NULL);
    if (result == 0) result = open_pair(fds);
    if (result < 0) return result;

    const loop_id a = loop__stream_open(loop, fds[0], first);
    const loop_id b = a < 0 ? a : loop__stream_open(loop, fds[1], second);
    if (b < 0) {
        if (loop_cancel(loop, a) < 0) close(fds[0]);
        close(fds[1]);
        return (int)b;
    }
    ends[0] = a;
    ends[1] = b;
    return 0;
}

int loop_pipe(loop_t *loop, loop_id ends[2]) {
    return make_pair(loop, ends, loop__open_pipe, LOOP__PIPE | LOOP__NO_WRITING,
                     LOOP__PIPE | LOOP__NO_READING);
}

int loop_socket_pair(loop_t *loop, loop_id ends[2]) {
    return make_pair(loop, ends, loop__open_socket_pair, LOOP__SOCKET | LOOP__LOCAL,
                     LOOP__SOCKET | LOOP__LOCAL);
}

int loop_stream_fd(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    const int result = loop__stream_find(loop, stream, &found);
    if (result < 0) return result;
    return found->watcher ? found->watcher->fd : -EBADF;
}

int loop_stream_disown(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    const int result = loop__stream_find(loop, stream, &found);
    if (result < 0) return result;
    if (found->error) return found->error;
    if (!found->watcher) return -EBADF;
    if (found->object.state != LOOP__NO_READER || found->flags & (LOOP__DELIVERING | LOOP__LENT) ||
        found->input || found->output ||
        (found->extra && (found->extra->feeder || found->extra->fds_in))) {
        return -EBUSY;
    }
    const int fd = loop__stream_dismantle(loop, found);
    loop__object_free(loop, &found->object);
    return fd;
}
