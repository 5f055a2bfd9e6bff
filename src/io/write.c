/* Writing to a stream, and waiting for it to be sent. */
#include "async/waiter.h"
#include "io/stream.h"

#include <stdio.h>
#include <string.h>

/* From this size on, a copy costs more than sharing a system call saves. */
enum { LARGE = 8192 };

int loop__writer_refusal(struct loop__stream *stream) {
    if (stream->flags & LOOP__NO_WRITING) return -EBADF;
    if (LOOP__UNLIKELY(stream->error)) {
        stream->flags |= LOOP__LOST_OUTPUT;
        return stream->error;
    }
    if (stream->flags & LOOP__LENT) return -EBUSY;
    return stream->flags & LOOP__SHUTTING ? -EPIPE : 0;
}

static LOOP__FAST bool is_full(const struct loop__stream *stream) {
    return loop__buffer_size(stream->output) >=
           (stream->extra ? stream->extra->most_unsent : LOOP__MOST_UNSENT);
}

/* Copies all but the first `skip` of the `size` bytes. */
static LOOP__FAST bool copy(loop_t *loop, struct loop__stream *stream, const struct iovec *pieces,
                            size_t count, size_t size, size_t skip) {
    char *end = loop__buffer_room(stream->output, size - skip);
    if (!end) end = loop__buffer_reserve(loop__buffers_of(loop), &stream->output, size - skip);
    if (!end) return false;
    stream->output->end += size - skip;
    for (; count > 0; count--, pieces++) {
        const size_t skipped = skip < pieces->iov_len ? skip : pieces->iov_len;
        const size_t rest = pieces->iov_len - skipped;
        if (rest > 0) memcpy(end, (const char *)pieces->iov_base + skipped, rest);
        end += rest;
        skip -= skipped;
    }
    return true;
}

/* loop_write has its own copy of this, in which the loops over one piece fall away. */
static LOOP__FAST int write_pieces(loop_t *loop, struct loop__stream *stream,
                                   const struct iovec *pieces, size_t count) {
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if (pieces[i].iov_len > SIZE_MAX / 2 - size) return -EINVAL;
        if (pieces[i].iov_len > 0 && !pieces[i].iov_base) return -EINVAL;
        size += pieces[i].iov_len;
    }
    /* The peer may have read since the kernel was last asked. */
    if (LOOP__UNLIKELY(is_full(stream))) loop__send_output(loop, stream, NULL, 0);
    const int result = loop__writer_refusal(stream);
    if (result < 0 || size == 0) return result;
    if (LOOP__UNLIKELY(is_full(stream))) return loop__stream_break(loop, stream, -ENOBUFS);

    stream->flags |= LOOP__WROTE;
    size_t sent = 0;
    if (!(stream->flags & LOOP__BLOCKED) && !(stream->extra && stream->extra->fds_out) &&
        (size >= LARGE || loop__buffer_size(stream->output) + size > loop__high_mark(stream))) {
        sent = loop__send_output(loop, stream, pieces, count);
        if (stream->error) return loop__writer_refusal(stream);
    }
    if (sent < size && !copy(loop, stream, pieces, count, size, sent)) {
        return loop__lose_write(loop, stream, -ENOMEM);
    }

    /* The flush, which comes before anybody asks whether there is work, updates the stream. */
    if (!(stream->flags & LOOP__DIRTY)) loop__stream_mark(loop, stream);
    return 0;
}

int loop__stream_write(loop_t *loop, struct loop__stream *stream, const struct iovec *pieces,
                       size_t count) {
    return write_pieces(loop, stream, pieces, count);
}

int loop_writev(loop_t *loop, loop_id stream, const struct iovec *pieces, size_t count) {
    struct loop__stream *found = NULL;
    const int result = loop__stream_find(loop, stream, &found);
    if (result < 0) return result;
    return pieces || count == 0 ? loop__stream_write(loop, found, pieces, count) : -EINVAL;
}

int loop_write(loop_t *loop, loop_id stream, const void *data, size_t size) {
    struct loop__stream *found = NULL;
    const int result = loop__stream_find(loop, stream, &found);
    return result < 0 ? result : write_pieces(loop, found, &(struct iovec){(void *)data, size}, 1);
}

int loop_vprintf(loop_t *loop, loop_id stream, const char *format, va_list arguments) {
    struct loop__stream *found = NULL;
    int result = loop__stream_find(loop, stream, &found);
    if (result == 0) result = format ? loop__writer_refusal(found) : -EINVAL;
    if (result < 0) return result;

    char small[1024];
    va_list first;
    va_copy(first, arguments);
    const int length = vsnprintf(small, sizeof small, format, first);
    va_end(first);
    if (length < 0) return loop__lose_write(loop, found, errno > 0 ? -errno : -EINVAL);
    const size_t size = (size_t)length;
    if (size < sizeof small) return loop_write(loop, stream, small, size);

    char *large = loop__allocate(&loop->allocator, size + 1);
    if (!large) return loop__lose_write(loop, found, -ENOMEM);
    (void)vsnprintf(large, size + 1, format, arguments);
    result = loop_write(loop, stream, large, size);
    loop__deallocate(&loop->allocator, large);
    return result;
}

int loop_printf(loop_t *loop, loop_id stream, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int result = loop_vprintf(loop, stream, format, arguments);
    va_end(arguments);
    return result;
}

int loop_shutdown(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    const int result = loop__stream_find(loop, stream, &found);
    if (result < 0) return result;
    if (found->flags & LOOP__NO_WRITING) return -EBADF;
    if (found->error) return found->error;
    if (found->flags & LOOP__LENT) return -EBUSY;
    if (!(found->flags & LOOP__SHUTTING)) loop__stream_shutdown(loop, found);
    return found->error;
}

/* ---- Waiting ---- */

int64_t loop_unsent(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    const int result = loop__stream_find(loop, stream, &found);
    return result < 0 ? result : (int64_t)loop__buffer_size(found->output);
}

static loop_future await_sent(loop_t *loop, loop_id id, bool only_if_congested) {
    static const struct loop__operation operation = {.name = "writing",
                                                     .interrupt = loop__waiter_interrupt};
    struct loop__stream *stream = NULL;
    struct loop__future *future = NULL;
    int result = loop__stream_find(loop, id, &stream);
    if (result == 0) result = loop__future_begin(loop, &operation, NULL, &future);
    if (result < 0) return loop__failed(result);

    if (only_if_congested ? !loop__is_congested(stream) : !stream->output) {
        return loop__stream_completed(loop, stream, future, stream->error);
    }
    if (!loop__stream_extend(loop, stream)) {
        loop__settle(loop, future, -ENOMEM);
    } else {
        struct loop__waiter *waiter = loop__waiter_add(loop, &stream->extra->flushers, future);
        if (waiter) waiter->size = stream->extra->sent + loop__buffer_size(stream->output);
    }
    return loop__started(loop, future);
}

loop_future loop_flush(loop_t *loop, loop_id stream) {
    return await_sent(loop, stream, false);
}

loop_future loop_drain(loop_t *loop, loop_id stream) {
    return await_sent(loop, stream, true);
}
