/* Takes a stream's input from its transport for any kind of reader, and records what happened. */
#include "stream/stream.h"

#include <limits.h>
#include <poll.h>

static LOOP__NOINLINE void record_no_input(loop_t *loop, struct loop__stream *stream, int error) {
    /* A connection that has failed has what had arrived, and is not waited for. */
    if (error == -EAGAIN && stream->input.state != LOOP__INPUT_BROKEN) return;
    if (error < 0) loop__stream_fail(loop, stream, error);
    stream->input.state = LOOP__INPUT_ENDED;
}

size_t loop__input_receive(loop_t *loop, struct loop__stream *stream, void *buffer, size_t size) {
    size = loop__smaller(size, INT_MAX); /* the most that macOS takes */
    ssize_t count = 0;
    do count = stream->transport->read(loop, stream, buffer, size);
    while (count == -EINTR);

    stream->input.readiness = (size_t)count == size ? LOOP__MAYBE_READABLE : LOOP__NOT_READABLE;
    if (LOOP__UNLIKELY(count <= 0)) {
        record_no_input(loop, stream, (int)count);
        return 0;
    }
    loop__input_record_received(loop, stream);
    return (size_t)count;
}

/* The room follows what the peer sends, so that a busy stream makes few calls and a quiet one holds
 * little memory. */
int loop__input_receive_more(loop_t *loop, struct loop__stream *stream) {
    enum { MOST_DOUBLINGS = 3 };
    struct loop__buffers *pool = loop__buffers_of(loop);
    struct loop__input *input = &stream->input;
    const size_t room = (size_t)LOOP__LEAST_READ_AHEAD << input->read_ahead;
    char *end = loop__buffer_reserve(pool, &input->buffer, room);
    if (!end) return -ENOMEM;
    struct loop__buffer *buffer = input->buffer;
    const size_t count = loop__input_receive(loop, stream, end, buffer->capacity - buffer->end);
    buffer->end += count;
    loop__buffer_consume(pool, &input->buffer, 0);

    if (count >= room && input->read_ahead < MOST_DOUBLINGS) input->read_ahead++;
    if (count > 0 && count < room / 4 && input->read_ahead > 0) input->read_ahead--;
    return 0;
}

/* The buffer is small because this may run on a coroutine's stack. */
bool loop__input_discard(loop_t *loop, struct loop__stream *stream) {
    enum { MOST_READS = 256 };
    char scrap[1024];
    int reads = 0;
    while (reads < MOST_READS && loop__input_receive(loop, stream, scrap, sizeof scrap) > 0)
        reads++;
    return reads > 0;
}

/* A forked child shares the offset with its parent, which still holds the same input. */
bool loop__input_rewinds(const struct loop__stream *stream) {
    return stream->transport->unread && stream->origin == LOOP__BORROWED &&
           stream->inheritance != LOOP__INHERITED_UNUSED;
}

void loop__input_rewind(const struct loop__stream *stream, size_t size) {
    if (size > 0 && loop__input_rewinds(stream)) stream->transport->unread(stream, size);
}

void loop__stream_exceed(loop_t *loop, struct loop__stream *stream, int error) {
    const bool is_waiting = loop__wants_input(stream) && stream->input.state < LOOP__INPUT_BROKEN;
    if (is_waiting && stream->output.flow == LOOP__FLOWING) {
        stream->input.state = LOOP__INPUT_REFUSED;
        stream->input.error = (int16_t)error;
    } else {
        loop__stream_abort(loop, stream, error);
    }
}

void loop__input_end_if_idle(struct loop__stream *stream) {
    struct loop__input *input = &stream->input;
    const struct loop__transport *transport = stream->transport;
    if (stream->owes_reply || !loop__wants_input(stream) || input->state >= LOOP__INPUT_BROKEN)
        return;
    const bool is_fed = stream->extra && stream->extra->feeder; /* a handshake is not */
    if (stream->output.queue.size > 0 || (stream->output.state == LOOP__OUTPUT_RESERVED && is_fed))
        return;
    if (input->buffer || input->lent || (transport->holds_input && transport->holds_input(stream)))
        return;
    if (!loop__await_descriptor(stream->watcher->fd, POLLIN, 0)) input->state = LOOP__INPUT_REFUSED;
}

/* ---- Readers ---- */

void loop__reader_end(loop_t *loop, struct loop__stream *stream, int64_t result) {
    struct loop__input *input = &stream->input;
    const struct loop__reader *reader = input->reader;
    input->reader = NULL;
    input->paused = input->unseen = false;
    if (reader && reader->end) reader->end(loop, input->future, loop__stream_tell(stream, result));
}

int loop__prepare_shared_buffer(loop_t *loop) {
    struct loop__streams *streams = loop__streams_of(loop);
    if (!streams->shared_buffer) {
        streams->shared_buffer = loop__memory_new(loop, LOOP__SHARED_BUFFER_SIZE);
    }
    return streams->shared_buffer ? 0 : -ENOMEM;
}
