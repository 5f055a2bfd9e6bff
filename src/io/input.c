/* Takes a stream's input from the kernel, for any kind of reader. */
#include "io/stream.h"

#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

bool loop__is_ready(int fd, short events) {
    struct pollfd polled = {.fd = fd, .events = events};
    return poll(&polled, 1, 0) > 0;
}

static ssize_t read_once(loop_t *loop, struct loop__stream *stream, void *buffer, size_t size) {
    const int fd = stream->watcher->fd;
    if (LOOP__UNLIKELY(stream->flags & LOOP__EXPECTS_FDS)) {
        return loop__receive_with_fds(loop, stream, buffer, size);
    }
    if (stream->flags & LOOP__SOCKET) return recv(fd, buffer, size, MSG_DONTWAIT);
    /* A terminal with VMIN 0 gives 0 when it has nothing, which would look like the end. */
    if (stream->flags & (LOOP__MAY_BLOCK | LOOP__TERMINAL) && !loop__is_ready(fd, POLLIN)) {
        errno = EAGAIN;
        return -1;
    }
    /* Linux gives EIO where the BSDs give the end of input: once the other side has closed. */
    const ssize_t count = read(fd, buffer, size);
    return count < 0 && errno == EIO && stream->flags & LOOP__MASTER ? 0 : count;
}

size_t loop__receive(loop_t *loop, struct loop__stream *stream, void *buffer, size_t size) {
    if (size > INT_MAX) size = INT_MAX; /* the most that macOS takes */
    ssize_t count = 0;
    do count = read_once(loop, stream, buffer, size);
    while (count < 0 && errno == EINTR);

    /* A short read has emptied the kernel's buffer, so another would only find EAGAIN. */
    loop__stream_unset(stream, LOOP__MAY_HAVE_INPUT);
    if (LOOP__LIKELY(count > 0)) {
        if ((size_t)count == size) stream->flags |= LOOP__MAY_HAVE_INPUT;
        loop__stream_progress(loop, stream);
        return (size_t)count;
    }

    /* A stream that has failed gives what had arrived, and does not wait for more. */
    const int error = count < 0 ? errno : 0;
    if (error != EAGAIN || stream->error) stream->flags |= LOOP__INPUT_ENDED;
    if (error && error != EAGAIN) loop__stream_fail(loop, stream, -error);
    return 0;
}

/* The room follows what the peer sends, so a busy stream makes few calls and a quiet one holds
 * little. */
int loop__receive_more(loop_t *loop, struct loop__stream *stream) {
    enum { MOST_DOUBLINGS = 3 };
    struct loop__buffers *pool = loop__buffers_of(loop);
    const size_t room = (size_t)LOOP__LEAST_READ_AHEAD << stream->read_ahead;
    char *end = loop__buffer_reserve(pool, &stream->input, room);
    if (!end) return -ENOMEM;
    struct loop__buffer *input = stream->input;
    const size_t count = loop__receive(loop, stream, end, input->capacity - input->end);
    input->end += count;
    loop__buffer_consume(pool, &stream->input, 0);

    if (count >= room && stream->read_ahead < MOST_DOUBLINGS) stream->read_ahead++;
    if (count > 0 && count < room / 4 && stream->read_ahead > 0) stream->read_ahead--;
    return 0;
}

int loop__reader_refusal(const struct loop__stream *stream) {
    if (stream->flags & LOOP__NO_READING) return -EBADF;
    return stream->object.state == LOOP__NO_READER ? 0 : -EBUSY;
}

int loop__prepare_shared_buffer(loop_t *loop) {
    struct loop__streams *streams = loop__streams_of(loop);
    if (!streams->shared_buffer) {
        streams->shared_buffer = loop__allocate(&loop->allocator, LOOP__SHARED_BUFFER_SIZE);
    }
    return streams->shared_buffer ? 0 : -ENOMEM;
}

void loop__reader_begin(loop_t *loop, struct loop__stream *stream, uint8_t reader) {
    stream->object.state = reader;
    loop__stream_unset(stream, LOOP__PAUSED);
    if (stream->input || stream->flags & LOOP__DELIVERING) stream->flags |= LOOP__UNSEEN;
    loop__stream_update(loop, stream);
}

void loop__reader_end(loop_t *loop, struct loop__stream *stream) {
    stream->object.state = LOOP__NO_READER;
    loop__stream_unset(stream, LOOP__PAUSED | LOOP__UNSEEN);
    loop__stream_update(loop, stream);
}
