/* Gives a stream's output to the kernel, and tells those who wait for that. */
#include "async/waiter.h"
#include "base/sigpipe.h"
#include "io/stream.h"

#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* What goes into one system call. */
enum { MOST_PIECES = 64, MOST_BYTES = 1 << 30, TERMINAL_ROOM = 256 };

/* The output followed by the caller's pieces, as far as they have not been sent. */
struct outgoing {
    struct loop__buffer *const *queue;
    const struct iovec *pieces;
    size_t count;
    size_t skip;  /* of the first piece */
    size_t taken; /* of all the pieces */
    struct loop__sigpipe_guard *guard;
    bool guarded;
};

/* Gives the number of pieces. */
static int gather(const struct outgoing *out, struct iovec *list, size_t most, size_t *size) {
    int count = 0;
    *size = 0;
    for (size_t i = *out->queue ? 0 : 1; i <= out->count && count < MOST_PIECES && *size < most;
         i++) {
        struct iovec piece =
            i ? out->pieces[i - 1]
              : (struct iovec){loop__buffer_data(*out->queue), loop__buffer_size(*out->queue)};
        if (piece.iov_len == 0) continue;
        if (i == 1) {
            piece = (struct iovec){(char *)piece.iov_base + out->skip, piece.iov_len - out->skip};
        }
        if (piece.iov_len > most - *size) piece.iov_len = most - *size;
        *size += piece.iov_len;
        list[count++] = piece;
    }
    return count;
}

static void advance(loop_t *loop, struct loop__stream *stream, struct outgoing *out, size_t sent) {
    if (stream->extra) stream->extra->sent += sent;
    if (stream->output) {
        const size_t queued = loop__buffer_size(stream->output);
        loop__buffer_consume(loop__buffers_of(loop), &stream->output,
                             sent < queued ? sent : queued);
        sent -= sent < queued ? sent : queued;
    }
    out->taken += sent;
    for (out->skip += sent; out->count > 0 && out->skip >= out->pieces->iov_len; out->count--) {
        out->skip -= out->pieces++->iov_len;
    }
}

static ssize_t write_pipe(struct loop__stream *stream, struct outgoing *out,
                          const struct iovec *list, int count) {
    if (!(stream->flags & LOOP__NEEDS_GUARD)) {
        const ssize_t sent = loop__write_quietly(stream->watcher->fd, list, count);
        if (sent >= 0 || errno == EAGAIN || errno == EINTR || errno == EPIPE) return sent;
        stream->flags |= LOOP__NEEDS_GUARD;
    }
    if (!out->guarded) loop__sigpipe_block(out->guard);
    out->guarded = true;
    return writev(stream->watcher->fd, list, count);
}

/* Each return after a system call is mispredicted, so this is part of its caller's frame. */
static LOOP__FAST ssize_t write_once(loop_t *loop, struct loop__stream *stream,
                                     struct outgoing *out, size_t *offered) {
    const int fd = stream->watcher->fd;
    const bool careful = stream->flags & LOOP__MAY_BLOCK;
    if (careful && !loop__is_ready(fd, POLLOUT)) {
        errno = EAGAIN;
        return -1;
    }
    /* This much fits wherever poll says that there is room. */
    const size_t sure_to_fit = stream->flags & LOOP__TERMINAL ? TERMINAL_ROOM : PIPE_BUF;
    struct iovec list[MOST_PIECES];
    const int count = gather(out, list, careful ? sure_to_fit : MOST_BYTES, offered);
    if (count == 0) return 0;

    if (LOOP__UNLIKELY(stream->extra && stream->extra->fds_out)) {
        *offered = list[0].iov_len;
        return loop__send_with_fds(loop, stream, offered);
    }
    if (stream->flags & LOOP__PIPE) return write_pipe(stream, out, list, count);
    if (!(stream->flags & LOOP__SOCKET)) return writev(fd, list, count);

    /* The last bytes wait for the shutdown that follows them, and share its segment. */
    const int flags =
        MSG_DONTWAIT | MSG_NOSIGNAL | (stream->flags & LOOP__SHUTTING ? loop__send_more : 0);
    if (count == 1) return send(fd, list[0].iov_base, *offered, flags);
    struct msghdr message = {.msg_iov = list};
    message.msg_iovlen = (unsigned char)count; /* its type differs between systems */
    return sendmsg(fd, &message, flags);
}

/* Gives 0 if all was sent, -EAGAIN if the kernel is full, or the error. A short write is taken to
 * mean that it is full. */
static LOOP__FAST int write_all(loop_t *loop, struct loop__stream *stream, struct outgoing *out) {
    while (stream->output || out->count > 0) {
        size_t offered = 0;
        const ssize_t sent = write_once(loop, stream, out, &offered);
        if (sent < 0 && errno == EINTR) continue;
        /* macOS gives EPROTOTYPE for a socket that is being torn down. */
        if (sent < 0) return errno == EPROTOTYPE ? -ECONNRESET : -errno;
        advance(loop, stream, out, (size_t)sent);
        if (sent > 0) loop__stream_progress(loop, stream);
        if ((size_t)sent < offered) return -EAGAIN;
    }
    return 0;
}

/* An error from shutdown means that the connection has gone, which reading will find. */
static void shut(loop_t *loop, struct loop__stream *stream) {
    stream->flags |= LOOP__SHUT;
    const int fd = stream->watcher->fd;
    if (stream->flags & LOOP__SOCKET) {
        shutdown(fd, SHUT_WR);
    } else if (stream->flags & LOOP__PIPE && stream->flags & LOOP__NO_READING) {
        loop__watcher_free(loop, stream->watcher);
        stream->watcher = NULL;
        close(fd);
    }
}

static LOOP__SLOW void tell_waiters(loop_t *loop, const struct loop__stream *stream) {
    const struct loop__stream_extra *extra = stream->extra;
    for (struct loop__waiter *waiter = NULL; (waiter = loop__waiter_first(&extra->flushers));) {
        /* The counts wrap, so it is their difference that is compared. */
        if (extra->sent - waiter->size > SIZE_MAX / 2) break;
        loop__settle(loop, loop__waiter_leave(loop, waiter), 0);
    }
    if (extra->feeder) loop__pump_notify(loop, stream);
}

size_t loop__send_output(loop_t *loop, struct loop__stream *stream, const struct iovec *pieces,
                         size_t count) {
    struct loop__sigpipe_guard guard;
    struct outgoing out = {
        .queue = &stream->output, .pieces = pieces, .count = count, .guard = &guard};
    const int result = write_all(loop, stream, &out);
    if (out.guarded) loop__sigpipe_unblock(&guard, result < 0);

    loop__stream_unset(stream, LOOP__BLOCKED);
    if (result == -EAGAIN) stream->flags |= LOOP__BLOCKED;
    /* After a failure the output is gone without having been sent, which is no clean end. */
    if (result == 0 && (stream->flags & (LOOP__SHUTTING | LOOP__SHUT)) == LOOP__SHUTTING &&
        !stream->error) {
        shut(loop, stream);
    }
    if (stream->extra) tell_waiters(loop, stream);
    if (result < 0 && result != -EAGAIN) loop__stream_fail(loop, stream, result);
    return out.taken;
}

void loop__discard_output(loop_t *loop, struct loop__stream *stream, int error) {
    loop__buffer_clear(loop__buffers_of(loop), &stream->output);
    loop__stream_unset(stream, LOOP__BLOCKED);
    if (!stream->extra) return;
    loop__waiters_settle(loop, &stream->extra->flushers, error);
    loop__discard_fds(loop, &stream->extra->fds_out);
}

void loop__stream_shutdown(loop_t *loop, struct loop__stream *stream) {
    stream->flags |= LOOP__SHUTTING;
    if (!(stream->flags & LOOP__BLOCKED)) loop__send_output(loop, stream, NULL, 0);
    loop__stream_update(loop, stream);
}
