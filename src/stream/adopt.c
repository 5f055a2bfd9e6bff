/* Makes streams from descriptors, and returns descriptors from streams. */
#include "base/descriptor.h"
#include "stream/stream.h"
#include "stream/system.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- Finding what a descriptor is ---- */

static int examine_socket(int fd, struct loop__stream_setup *setup) {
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
    *setup = loop__socket_setup(address.ss_family != AF_UNIX, setup->origin);
    setup->written = true;
    return 0;
}

static bool is_null_device(dev_t device) {
    struct stat null;
    return stat("/dev/null", &null) == 0 && null.st_rdev == device;
}

static const struct loop__transport *transport_for(int fd, const struct stat *file) {
    if (S_ISFIFO(file->st_mode)) return &loop__pipe_transport;
    if (!S_ISCHR(file->st_mode)) return &loop__file_transport;
    if (isatty(fd)) return &loop__terminal_transport;
    return is_null_device(file->st_rdev) ? &loop__file_transport : &loop__device_transport;
}

static int examine(int fd, int status, struct loop__stream_setup *setup) {
    struct stat file;
    if (fstat(fd, &file) < 0) return -errno;
    if (S_ISDIR(file.st_mode)) return -EISDIR;
    if (S_ISSOCK(file.st_mode)) return examine_socket(fd, setup);

    const int access = status & O_ACCMODE;
    setup->directions =
        (access == O_WRONLY ? 0 : LOOP_READ) | (access == O_RDONLY ? 0 : LOOP_WRITE);
    setup->transport = transport_for(fd, &file);
    /* Whoever shares the open file may clear O_NONBLOCK at any time, so that is not relied on. */
    setup->may_block = setup->transport != &loop__file_transport;
    return 0;
}

/* Returns a non-blocking descriptor for the same thing, with flags of its own, or -1. Opening a
 * pseudo-terminal's master again would make a new one, and a FIFO that is opened again for reading
 * never reports that its earlier writers have gone. */
static int reopen(int fd, int status, const struct loop__stream_setup *setup) {
    if (setup->transport == &loop__pipe_transport) {
        return setup->directions == LOOP_WRITE ? loop__reopen_pipe(fd) : -1;
    }
    char name[256] = "";
    if (setup->transport != &loop__terminal_transport || loop__is_terminal_master(fd) ||
        ttyname_r(fd, name, sizeof name) != 0) {
        return -1;
    }
    const int mode = (status & O_ACCMODE) | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    const int again = loop__own_descriptor(open(name, mode));
    return again < 0 ? -1 : again;
}

/* ---- Adopting and borrowing ---- */

/* Returns the descriptor that the stream will use, which may be fd itself, or an error. */
static int prepare(loop_t *loop, int fd, struct loop__stream_setup *setup) {
    int result = loop__admit(loop, true);
    if (result < 0) return result;
    const int status = fcntl(fd, F_GETFL);
    result = status < 0 ? -errno : examine(fd, status, setup);
    if (result < 0) return result;
    const int again = reopen(fd, status, setup);
    if (again >= 0) setup->may_block = false;
    return again >= 0 ? again : fd;
}

/* The program may go on using the number that it knows, so that stays open beside the other. */
static loop_id open_beside(loop_t *loop, int fd, int reopened, struct loop__stream_setup setup) {
    const loop_id id = loop__stream_open(loop, reopened, setup);
    if (id < 0) {
        close(reopened);
        return id;
    }
    struct loop__stream_extra *extra =
        loop__stream_extend(loop, (struct loop__stream *)loop__object_of(loop, id));
    if (!extra) {
        loop__cancel(loop, id);
        return -ENOMEM;
    }
    extra->adopted_fd = fd;
    return id;
}

loop_id loop_stream_adopt(loop_t *loop, int fd) {
    struct loop__stream_setup setup = {.origin = LOOP__OPENED};
    const int own = prepare(loop, fd, &setup);
    if (own < 0) return own;
    const loop_id stream =
        own == fd ? loop__stream_open(loop, fd, setup) : open_beside(loop, fd, own, setup);
    /* A copy in a program that the host starts would keep the peer from seeing the end. */
    if (stream > 0 && fd > STDERR_FILENO) fcntl(fd, F_SETFD, FD_CLOEXEC);
    return stream;
}

loop_id loop_stream_borrow(loop_t *loop, int fd) {
    struct loop__stream_setup setup = {.origin = LOOP__BORROWED};
    int own = prepare(loop, fd, &setup);
    if (own >= 0 && own == fd) own = loop__duplicate(fd);
    if (own < 0) return own;
    const loop_id stream = loop__stream_open(loop, own, setup);
    if (stream < 0) close(own);
    return stream;
}

/* ---- Pairs ---- */

static int make_pair(loop_t *loop, loop_id ends[2], int (*open_pair)(int fds[2]),
                     struct loop__stream_setup first, struct loop__stream_setup second) {
    int fds[2] = {-1, -1};
    int result = loop__admit(loop, ends != NULL);
    if (result == 0) result = open_pair(fds);
    if (result < 0) return result;

    const loop_id a = loop__stream_open(loop, fds[0], first);
    const loop_id b = a < 0 ? a : loop__stream_open(loop, fds[1], second);
    if (b < 0) {
        if (loop__cancel(loop, a) < 0) close(fds[0]);
        close(fds[1]);
        return (int)b;
    }
    ends[0] = a;
    ends[1] = b;
    return 0;
}

int loop_pipe(loop_t *loop, loop_id ends[2]) {
    return make_pair(loop, ends, loop__open_pipe, loop__pipe_setup(LOOP_READ),
                     loop__pipe_setup(LOOP_WRITE));
}

int loop_socket_pair(loop_t *loop, loop_id ends[2]) {
    const struct loop__stream_setup setup = loop__socket_setup(false, LOOP__OPENED);
    return make_pair(loop, ends, loop__open_socket_pair, setup, setup);
}

/* ---- The descriptor ---- */

int loop_stream_fd(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    const int result = loop__stream_find(loop, stream, &found);
    if (result < 0) return result;
    if (!found->watcher) return -EBADF;
    const bool is_reopened = found->extra && found->extra->adopted_fd >= 0;
    return is_reopened ? found->extra->adopted_fd : found->watcher->fd;
}

static bool is_in_use(const struct loop__stream *stream) {
    const struct loop__input *input = &stream->input;
    return input->reader || input->buffer || input->lent || loop__output_is_pending(stream) ||
           (stream->extra && stream->extra->feeder) ||
           (stream->transport->holds_input && stream->transport->holds_input(stream));
}

int loop_stream_disown(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    const int result = loop__stream_find(loop, stream, &found);
    if (result < 0) return result;
    if (found->input.error) return found->input.error;
    if (!found->watcher) return -EBADF;
    if (found->transport->is_filter) return -ENOTSUP;
    if (is_in_use(found)) return -EBUSY;
    const int fd = loop__stream_dismantle(loop, found);
    loop__object_free(loop, &found->object);
    loop__run_releases(loop);
    return fd;
}
