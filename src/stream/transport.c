/* What the transports share, and the transports for pipes, terminals, files and devices.
 *
 * The flags of an open file belong to every process that has it, so a stream never makes one
 * non-blocking. Where it has no open file of its own, it asks poll before each call. */
#include "base/pipe_end.h"
#include "base/sigpipe.h"
#include "stream/stream.h"
#include "stream/system.h"

#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

void loop__offer_limit(struct loop__offer *offer, size_t size) {
    if (offer->size <= size) return;
    offer->size = size;
    offer->is_last = false;
    for (offer->count = 0; size > 0; offer->count++) {
        struct iovec *piece = &offer->pieces[offer->count];
        piece->iov_len = loop__smaller(piece->iov_len, size);
        size -= piece->iov_len;
    }
}

bool loop__await_descriptor(int fd, short events, loop_ns timeout) {
    const loop_ns milliseconds = (timeout + LOOP_MS - 1) / LOOP_MS;
    struct pollfd polled = {.fd = fd, .events = events};
    return poll(&polled, 1, milliseconds < INT_MAX ? (int)milliseconds : INT_MAX) > 0;
}

static size_t ask_count(const struct loop__stream *stream, bool of_input) {
    int count = 0;
    const int result =
        ioctl(loop__stream_descriptor(stream), of_input ? FIONREAD : TIOCOUTQ, &count);
    return result == 0 && count > 0 ? (size_t)count : 0;
}

/* ---- Files and devices ---- */

static ssize_t read_file(loop_t *loop, struct loop__stream *stream, void *buffer, size_t size) {
    (void)loop;
    const int fd = stream->watcher->fd;
    if (stream->may_block && !loop__await_descriptor(fd, POLLIN, 0) &&
        !loop__pipe_has_ended(fd, POLLIN)) {
        return -EAGAIN;
    }
    const ssize_t count = read(fd, buffer, size);
    return count < 0 ? -errno : count;
}

/* Returns 0 if there is room, -EAGAIN if there is none yet, or -EPIPE if there never will be.
 *
 * On Linux, writing to a pseudo-terminal's master does not fail after the slave has closed. The
 * buffer just fills. poll keeps reporting the hangup, so a wait for room would spin. */
static int check_room(int fd) {
    struct pollfd polled = {.fd = fd, .events = POLLOUT};
    if (poll(&polled, 1, 0) <= 0) return -EAGAIN;
    return (polled.revents & (POLLOUT | POLLHUP)) == POLLHUP ? -EPIPE : 0;
}

/* `sure_to_fit` is the least room for which poll says that the descriptor is writable. */
static int write_plainly(const struct loop__stream *stream, struct loop__offer *offer,
                         size_t sure_to_fit) {
    const int fd = stream->watcher->fd;
    if (stream->may_block) {
        const int result = check_room(fd);
        if (result < 0) return result;
        loop__offer_limit(offer, sure_to_fit);
    }
    return loop__offer_result(offer, writev(fd, offer->pieces, offer->count));
}

static int write_device(loop_t *loop, struct loop__stream *stream, struct loop__offer *offer) {
    (void)loop;
    return write_plainly(stream, offer, PIPE_BUF);
}

/* A file is never full for a while. After a short write, the next one returns the cause. */
static int write_file(loop_t *loop, struct loop__stream *stream, struct loop__offer *offer) {
    const int result = write_device(loop, stream, offer);
    return offer->taken > 0 ? 0 : result;
}

static void unread_file(const struct loop__stream *stream, size_t size) {
    lseek(stream->watcher->fd, -(off_t)size, SEEK_CUR);
}

const struct loop__transport loop__file_transport = {
    .read = read_file, .write = write_file, .unread = unread_file};

const struct loop__transport loop__device_transport = {.read = read_file, .write = write_device};

/* ---- Pipes ---- */

static int write_pipe(loop_t *loop, struct loop__stream *stream, struct loop__offer *offer) {
    (void)loop;
    const int fd = stream->watcher->fd;
    if (stream->may_block) {
        const ssize_t room = loop__pipe_room(fd, offer->size);
        if (room < 0) return (int)room;
        loop__offer_limit(offer, (size_t)room);
    }
    int result = loop__offer_result(offer, loop__write_quietly(fd, offer->pieces, offer->count));
    if (result != -ENOTSUP) return result;

    struct loop__sigpipe_guard guard;
    loop__sigpipe_block(&guard, fd);
    result = loop__offer_result(offer, writev(fd, offer->pieces, offer->count));
    loop__sigpipe_unblock(&guard, result < 0);
    return result;
}

/* A pipe's reader sees the end only when the descriptor is closed. Where pipes work in both
 * directions, one that is not being read is taken for a writing end. */
static int shut_pipe(loop_t *loop, struct loop__stream *stream) {
    struct loop__input *input = &stream->input;
    if (input->state != LOOP__INPUT_NONE && !input->reader && !input->buffer && !input->lent &&
        loop__is_idle_two_way_pipe(stream->watcher->fd)) {
        input->state = LOOP__INPUT_NONE;
    }
    if (input->state == LOOP__INPUT_NONE) close(loop__stream_take_descriptor(loop, stream));
    return 0;
}

static size_t undelivered_in_pipe(const struct loop__stream *stream) {
    return ask_count(stream, true);
}

const struct loop__transport loop__pipe_transport = {.read = read_file,
                                                     .write = write_pipe,
                                                     .shutdown = shut_pipe,
                                                     .undelivered = undelivered_in_pipe,
                                                     .atomic_size = PIPE_BUF};

/* ---- Terminals ---- */

bool loop__is_terminal_master(int fd) {
    char name[128];
    return ptsname_r(fd, name, sizeof name) == 0;
}

static ssize_t read_terminal(loop_t *loop, struct loop__stream *stream, void *buffer, size_t size) {
    (void)loop;
    /* With VMIN 0, read returns 0 when there is no input, which would look like the end. */
    const int fd = stream->watcher->fd;
    if (!loop__await_descriptor(fd, POLLIN, 0)) return -EAGAIN;
    const ssize_t count = read(fd, buffer, size);
    if (count >= 0) return count;

    /* Once a pseudo-terminal's slave has closed, Linux fails where the BSDs report the end. */
    const int error = errno;
    return error == EIO && loop__is_terminal_master(fd) ? 0 : -error;
}

static int write_terminal(loop_t *loop, struct loop__stream *stream, struct loop__offer *offer) {
    (void)loop;
    enum { SURE_TO_FIT = 256 };
    return write_plainly(stream, offer, SURE_TO_FIT);
}

static size_t undelivered_in_terminal(const struct loop__stream *stream) {
    return ask_count(stream, false);
}

const struct loop__transport loop__terminal_transport = {
    .read = read_terminal, .write = write_terminal, .undelivered = undelivered_in_terminal};
