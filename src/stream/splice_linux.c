/* Moves bytes from one stream to another with splice(2), by way of a pipe.
 *
 * The pipe is empty whenever loop__splice returns, so no byte can be left behind in it, and one
 * pipe serves all of a loop's pumps. It is closed when it has not been used for a moment. */
#include "stream/splice.h"

#include "base/descriptor.h"
#include "base/sigpipe.h"

#include <fcntl.h>
#include <unistd.h>

/* A pipe holds one fragment of a packet in each 4 KB of its size, however small the fragment. */
enum { PIPE_SIZE = 1 << 20 };

#define IDLE_TIME (20 * LOOP_MS)

struct loop__splice_pipe {
    struct loop__object object;
    int fds[2];
    bool used; /* since the timer was set */
    struct loop__timer *timer;
};

bool loop__can_splice(const struct loop__stream *stream) {
    return loop__is_plain(stream) &&
           (!stream->transport->is_socket || loop__stream_direct_descriptor(stream) >= 0);
}

/* ---- The pipe ---- */

void loop__splice_close_pipe(loop_t *loop, struct loop__streams *streams) {
    struct loop__splice_pipe *pipe = streams->splice_pipe;
    if (!pipe) return;
    streams->splice_pipe = NULL;
    loop__close_descriptor(&pipe->fds[0]);
    loop__close_descriptor(&pipe->fds[1]);
    loop__timer_free(loop, pipe->timer);
    loop__object_free(loop, &pipe->object);
}

static void close_if_idle(loop_t *loop, void *arg) {
    struct loop__splice_pipe *pipe = arg;
    if (pipe->used) {
        pipe->used = false;
        loop__real_timer_set(loop, pipe->timer, IDLE_TIME);
    } else {
        loop__splice_close_pipe(loop, loop__streams_of(loop));
    }
}

/* Returns NULL if there is no memory or descriptor to spare, or if the user's allowance for large
 * pipes is used up, since a small pipe is slower than copying. */
static struct loop__splice_pipe *open_pipe(loop_t *loop, struct loop__streams *streams) {
    struct loop__splice_pipe *pipe = loop__object_new(loop, sizeof *pipe);
    if (!pipe) return NULL;
    streams->splice_pipe = pipe;
    pipe->fds[0] = pipe->fds[1] = -1;
    pipe->timer = loop__real_timer_new(loop, close_if_idle, pipe);
    if (pipe->timer && loop__open_pipe(pipe->fds) == 0 &&
        fcntl(pipe->fds[1], F_SETPIPE_SZ, PIPE_SIZE) >= 0) {
        loop__real_timer_set(loop, pipe->timer, IDLE_TIME);
    } else {
        loop__splice_close_pipe(loop, streams);
    }
    return streams->splice_pipe;
}

/* ---- Moving ---- */

/* splice reports a connection's error only once, so such an error must be recorded. Any other is a
 * refusal of splice itself, and the usual calls will find out if anything is wrong. */
static bool is_connection_error(int error) {
    return error == EPIPE || error == ECONNRESET || error == ECONNABORTED || error == ETIMEDOUT ||
           error == ECONNREFUSED || error == EHOSTUNREACH || error == ENETUNREACH ||
           error == EHOSTDOWN || error == ENETDOWN || error == ENETRESET || error == EPROTO;
}

static size_t move(loop_t *loop, struct loop__stream *stream, int in, int out, size_t size) {
    const ssize_t count = splice(in, NULL, out, NULL, size, SPLICE_F_NONBLOCK);
    if (count < 0 && is_connection_error(errno)) loop__stream_fail(loop, stream, -errno);
    return count < 0 ? 0 : (size_t)count;
}

/* splice has no flag against SIGPIPE, and may raise it even when it has moved some bytes. */
static size_t move_out(loop_t *loop, struct loop__stream *to, int in, size_t size) {
    struct loop__sigpipe_guard guard;
    loop__sigpipe_block(&guard, to->watcher->fd);
    const size_t sent = move(loop, to, in, to->watcher->fd, size);
    loop__sigpipe_unblock(&guard, sent < size);
    if (sent > 0) {
        loop__output_mark_written(to);
        loop__output_record_sent(loop, to, sent);
    }
    return sent;
}

/* Empties the pipe into an ordinary write. Nobody else reads it, so the bytes are there. */
static void queue_rest(loop_t *loop, struct loop__streams *streams, struct loop__stream *to,
                       size_t size) {
    size_t filled = 0;
    while (filled < size) {
        const ssize_t count =
            read(streams->splice_pipe->fds[0], streams->shared_buffer + filled, size - filled);
        if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
        if (count <= 0) {
            const int error = count < 0 ? -errno : -EIO;
            loop__splice_close_pipe(loop, streams);
            loop__stream_lose_write(loop, to, error);
            return;
        }
        filled += (size_t)count;
    }
    if (size > 0) loop__stream_write(loop, to, streams->shared_buffer, size);
}

/* A count of 0 need not be the end of input, since splice also stops at TCP's urgent byte. So that
 * case too is left to the usual read. */
size_t loop__splice(loop_t *loop, struct loop__stream *from, struct loop__stream *to) {
    struct loop__streams *streams = loop__streams_of(loop);
    struct loop__splice_pipe *pipe =
        streams->splice_pipe ? streams->splice_pipe : open_pipe(loop, streams);
    if (!pipe) return 0;
    pipe->used = true;
    const size_t size = move(loop, from, from->watcher->fd, pipe->fds[1], LOOP__SHARED_BUFFER_SIZE);
    if (size == 0) return 0;
    loop__input_record_received(loop, from);
    queue_rest(loop, streams, to, size - move_out(loop, to, pipe->fds[0], size));
    return size;
}
