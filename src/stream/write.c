/* Writing to a stream: which writes are accepted, and when they leave. */
#include "base/clock.h"
#include "stream/stream.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

/* From this size on, a copy costs more than sharing a system call saves. */
enum { LARGE_WRITE = 8192 };

/* Below this size, a copy costs less than a reference. */
enum { LEAST_REFERENCE = 1024 };

/* A full descriptor is tried again whenever the queue grows past a multiple of this size. */
enum { RETRY_STEP = 4 << 20 };

/* A buffer that the program has lent. `release` becomes NULL if the queue takes the buffer over. */
struct loan {
    loop__release_fn *release;
    void *arg;
};

/* ---- Accepting ---- */

/* Few programs check each write, so a write that a failed stream refuses counts as lost output. */
static int refuse_for_state(struct loop__output *output) {
    if (output->state == LOOP__OUTPUT_NONE) return -EBADF;
    if (output->state == LOOP__OUTPUT_RESERVED) return -EBUSY;
    if (output->state != LOOP__OUTPUT_FAILED) return -EPIPE;
    if (!output->loss && !loop__is_peer_gone(output->error)) output->loss = LOOP__WRITE_REFUSED;
    return output->error;
}

/* The coroutines that a forked child's loop_free interrupts must not talk to its parent's peers. */
static bool is_parents(const loop_t *loop, const struct loop__stream *stream) {
    return loop__is_closing(loop) && stream->inheritance == LOOP__INHERITED_UNUSED;
}

int loop__writer_refusal(const loop_t *loop, struct loop__stream *stream) {
    if (stream->output.state != LOOP__OUTPUT_OPEN) return refuse_for_state(&stream->output);
    return is_parents(loop, stream) ? -ECANCELED : 0;
}

int loop__stream_lose_write(loop_t *loop, struct loop__stream *stream, int error) {
    loop__stream_abort(loop, stream, error);
    loop__stream_changed(loop, stream);
    return loop__writer_refusal(loop, stream);
}

static bool exceeds_most_unsent(const struct loop__stream *stream, size_t size) {
    return (uint64_t)size >= (uint64_t)loop__stream_limit(stream, LOOP_LIMIT_MOST_UNSENT);
}

/* Decides whether a burst may join output that is still waiting. */
static LOOP__NOINLINE int admit_later_burst(loop_t *loop, struct loop__stream *stream) {
    const struct loop__output *output = &stream->output;
    if (stream->origin == LOOP__BORROWED || !exceeds_most_unsent(stream, output->backlog)) return 0;
    loop__output_retry(loop, stream); /* the peer may have read since the kernel was last asked */
    const bool is_refused = output->error || exceeds_most_unsent(stream, output->backlog);
    return is_refused ? loop__stream_lose_write(loop, stream, -ENOBUFS) : 0;
}

static LOOP__ALWAYS_INLINE int begin_burst(loop_t *loop, struct loop__stream *stream) {
    struct loop__output *output = &stream->output;
    if (is_parents(loop, stream)) return -ECANCELED;
    const int result = output->queue.size > 0 ? admit_later_burst(loop, stream) : 0;
    if (result < 0) return result;

    loop__output_mark_written(stream);
    output->burst = output->queue.size > 0 ? LOOP__LATER_BURST : LOOP__FIRST_BURST;
    loop__stream_schedule(loop, stream, output->timing == LOOP__AFTER_TURN);
    return 0;
}

/* A borrowed stream never discards output. Like stdio, it blocks until its reader makes room. */
static void wait_for_reader(loop_t *loop, struct loop__stream *stream) {
    const struct loop__output *output = &stream->output;
    const loop_ns timeout = loop__stream_limit(stream, LOOP_LIMIT_IDLE_TIMEOUT);
    loop_ns deadline = loop__deadline(loop__monotonic(), timeout);
    while (output->flow == LOOP__FULL && exceeds_most_unsent(stream, output->queue.size)) {
        const size_t unsent = output->queue.size;
        const size_t undelivered = loop__stream_undelivered(stream);
        loop__await_descriptor(stream->watcher->fd, POLLOUT,
                               loop__duration(deadline - loop__monotonic()));
        loop__output_retry(loop, stream);
        if (output->queue.size < unsent || loop__stream_undelivered(stream) < undelivered) {
            deadline = loop__deadline(loop__monotonic(), timeout);
        } else if (loop__monotonic() >= deadline) {
            loop__stream_abort(loop, stream, -ETIMEDOUT);
        }
    }
}

/* `size` bytes are about to join the queue of a full descriptor. No event can arrive while one
 * callback keeps writing, so only a retry finds that the reader has caught up or has left. */
static void make_room(loop_t *loop, struct loop__stream *stream, size_t size) {
    if (stream->output.queue.size % RETRY_STEP + size >= RETRY_STEP)
        loop__output_retry(loop, stream);
    if (stream->origin == LOOP__BORROWED) wait_for_reader(loop, stream);
    loop__input_follow_output(stream);
}

/* ---- Queueing and sending ---- */

/* Copies all but the first `skip` bytes of the pieces. */
static LOOP__ALWAYS_INLINE void copy_pieces(char *to, const struct iovec *pieces, size_t count,
                                            size_t skip) {
    for (; count > 0; count--, pieces++) {
        const size_t skipped = loop__smaller(skip, pieces->iov_len);
        const size_t rest = pieces->iov_len - skipped;
        if (rest > 0) memcpy(to, (const char *)pieces->iov_base + skipped, rest);
        to += rest;
        skip -= skipped;
    }
}

static int enqueue_reference(loop_t *loop, struct loop__stream *stream, struct iovec bytes,
                             struct loan *loan) {
    struct loop__output *output = &stream->output;
    if (!loop__output_queue_refer(loop, &output->queue, bytes, loan->release, loan->arg))
        return loop__stream_lose_write(loop, stream, -ENOMEM);
    loan->release = NULL;
    if (output->burst == LOOP__LATER_BURST) output->backlog += bytes.iov_len;
    return 0;
}

/* Queues the `size` bytes that follow the first `skip` bytes of the pieces. With a loan, there is
 * one piece. */
static LOOP__ALWAYS_INLINE int enqueue(loop_t *loop, struct loop__stream *stream,
                                       const struct iovec *pieces, size_t count, size_t skip,
                                       size_t size, struct loan *loan) {
    struct loop__output *output = &stream->output;
    if (loan && size >= LEAST_REFERENCE)
        return enqueue_reference(loop, stream,
                                 (struct iovec){(char *)pieces->iov_base + skip, size}, loan);
    const size_t atomic_size = stream->transport->atomic_size;
    char *end = loop__output_queue_extend(loop__buffers_of(loop), &output->queue, size,
                                          atomic_size ? atomic_size : SIZE_MAX);
    if (LOOP__UNLIKELY(!end)) return loop__stream_lose_write(loop, stream, -ENOMEM);
    if (output->burst == LOOP__LATER_BURST) output->backlog += size;
    copy_pieces(end, pieces, count, skip);
    return 0;
}

/* Sends what the transport takes, behind what is queued, and queues the rest. */
static LOOP__NOINLINE int write_now(loop_t *loop, struct loop__stream *stream,
                                    const struct iovec *pieces, size_t count, size_t size,
                                    struct loan *loan) {
    const struct loop__output *output = &stream->output;
    if (output->flow == LOOP__FULL) make_room(loop, stream, size);
    const bool flows = output->flow == LOOP__FLOWING && !output->error;
    const size_t sent = flows ? loop__output_send(loop, stream, pieces, count) : 0;
    if (output->error) return loop__writer_refusal(loop, stream);

    const int result =
        sent < size ? enqueue(loop, stream, pieces, count, sent, size - sent, loan) : 0;
    loop__input_follow_output(stream);
    loop__stream_changed(loop, stream);
    return result;
}

static bool may_hold(const loop_t *loop, const struct loop__stream *stream, size_t size) {
    return stream->output.timing != LOOP__AT_ONCE && size < LARGE_WRITE &&
           stream->output.queue.size + size <= loop__high_mark(stream) && loop__is_running(loop);
}

/* It is inline so that the loops over a single piece fall away. */
static LOOP__ALWAYS_INLINE int write_pieces(loop_t *loop, struct loop__stream *stream,
                                            const struct iovec *pieces, size_t count, size_t size,
                                            struct loan *loan) {
    const struct loop__output *output = &stream->output;
    if (size == 0 && output->state == LOOP__OUTPUT_FAILED) return output->error;
    if (size == 0 || output->state != LOOP__OUTPUT_OPEN) return loop__writer_refusal(loop, stream);
    const int result = output->burst == LOOP__NO_BURST ? begin_burst(loop, stream) : 0;
    if (result < 0) return result;
    return may_hold(loop, stream, size) ? enqueue(loop, stream, pieces, count, 0, size, loan)
                                        : write_now(loop, stream, pieces, count, size, loan);
}

static bool is_valid(const void *data, size_t size, size_t total_before) {
    return (data || size == 0) && size <= SIZE_MAX / 2 - total_before;
}

int loop__stream_write(loop_t *loop, struct loop__stream *stream, const void *data, size_t size) {
    return write_pieces(loop, stream, &(struct iovec){(void *)data, size}, 1, size, NULL);
}

int loop_write(loop_t *loop, loop_id stream, const void *data, size_t size) {
    struct loop__stream *found = NULL;
    const int result = loop__stream_find(loop, stream, &found);
    if (result < 0) return result;
    return is_valid(data, size, 0) ? loop__stream_write(loop, found, data, size) : -EINVAL;
}

int loop_write_ref(loop_t *loop, loop_id stream, const void *data, size_t size,
                   void (*release)(void *arg), void *arg) {
    if (!release) return -EINVAL;
    struct loan loan = {release, arg};
    struct loop__stream *found = NULL;
    int result = loop__stream_find(loop, stream, &found);
    if (result == 0 && !is_valid(data, size, 0)) result = -EINVAL;
    if (result == 0)
        result = write_pieces(loop, found, &(struct iovec){(void *)data, size}, 1, size, &loan);
    if (loan.release) release(arg);
    return result;
}

/* A short write in more pieces than one system call takes must still reach a pipe whole. */
static LOOP__NOINLINE int write_joined(loop_t *loop, struct loop__stream *stream,
                                       const struct iovec *pieces, size_t count, size_t size) {
    char *joined = loop__memory_new(loop, size);
    if (!joined) return loop__stream_lose_write(loop, stream, -ENOMEM);
    copy_pieces(joined, pieces, count, 0);
    const int result = loop__stream_write(loop, stream, joined, size);
    loop__memory_free(loop, joined);
    return result;
}

int loop_writev(loop_t *loop, loop_id stream, const struct iovec *pieces, size_t count) {
    struct loop__stream *found = NULL;
    const int result = loop__stream_find(loop, stream, &found);
    if (result < 0) return result;
    if (!pieces && count > 0) return -EINVAL;
    size_t size = 0;
    for (size_t i = 0; i < count; size += pieces[i++].iov_len) {
        if (!is_valid(pieces[i].iov_base, pieces[i].iov_len, size)) return -EINVAL;
    }
    const bool is_atomic = size > 0 && size <= found->transport->atomic_size;
    if (is_atomic && count > LOOP__MOST_PIECES && found->output.state == LOOP__OUTPUT_OPEN) {
        return write_joined(loop, found, pieces, count, size);
    }
    return write_pieces(loop, found, pieces, count, size, NULL);
}

/* ---- Formatted text ---- */

int loop_vprintf(loop_t *loop, loop_id stream, const char *format, va_list arguments) {
    struct loop__stream *found = NULL;
    int result = loop__stream_find(loop, stream, &found);
    if (result == 0) result = format ? loop__writer_refusal(loop, found) : -EINVAL;
    if (result < 0) return result;

    char small[1024];
    va_list first;
    va_copy(first, arguments);
    const int length = vsnprintf(small, sizeof small, format, first);
    va_end(first);
    if (length < 0) return loop__stream_lose_write(loop, found, errno > 0 ? -errno : -EINVAL);
    const size_t size = (size_t)length;
    if (size < sizeof small) return loop__stream_write(loop, found, small, size);

    char *large = loop__memory_new(loop, size + 1);
    if (!large) return loop__stream_lose_write(loop, found, -ENOMEM);
    (void)vsnprintf(large, size + 1, format, arguments);
    result = loop__stream_write(loop, found, large, size);
    loop__memory_free(loop, large);
    return result;
}

int loop_printf(loop_t *loop, loop_id stream, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int result = loop_vprintf(loop, stream, format, arguments);
    va_end(arguments);
    return result;
}

/* ---- The end of the output, and batching ---- */

int loop_shutdown(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    int result = loop__stream_find(loop, stream, &found);
    if (result < 0) return result;
    struct loop__output *output = &found->output;
    if (output->state == LOOP__OUTPUT_ENDING || output->state == LOOP__OUTPUT_ENDED) return 0;
    if (output->state == LOOP__OUTPUT_FAILED) return output->error;
    result = loop__writer_refusal(loop, found);
    if (result < 0) return result;

    output->state = LOOP__OUTPUT_ENDING;
    output->burst = LOOP__NO_BURST;
    loop__stream_advance(loop, found);
    return output->error;
}

int loop_stream_batch_writes(loop_t *loop, loop_id stream, bool batch) {
    struct loop__stream *found = NULL;
    const int result = loop__stream_find(loop, stream, &found);
    if (result < 0) return result;
    found->output.timing = batch ? LOOP__AFTER_TURN : loop__usual_timing(found);
    if (found->output.timing == LOOP__AT_ONCE) loop__output_flush(loop, found);
    loop__stream_schedule(loop, found, batch);
    return 0;
}
