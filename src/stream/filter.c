/* Moves a stream's bytes through its filters. */
#include "stream/filter.h"

#include <poll.h>
#include <string.h>

enum {
    READ_AHEAD = 64 << 10,

    /* A peer that sends only what decodes to nothing must not keep the loop to itself. */
    MOST_READS_IN_A_CALL = 4,

    /* This much output is encoded for one system call. A slow peer makes a stream hold it twice. */
    MOST_ENCODED = 8 * LOOP_FILTER_CHUNK,
};

/* Records a filter's failure. A stream keeps its error in 16 bits, and gives some errors a meaning
 * of their own. */
static int fail(loop_filter_link *link, int64_t error) {
    const bool is_usable =
        error >= INT16_MIN && error != -EAGAIN && error != -EINTR && error != LOOP__TRY_LATER;
    if (!link->error) link->error = is_usable ? (int)error : -EPROTO;
    return link->error;
}

/* ---- Output ---- */

int loop_filter_send(loop_filter_link *link, const void *data, size_t size) {
    if (!link || (!data && size > 0)) return -EINVAL;
    const enum loop__output_state state = link->stream->output.state;
    const bool is_open = state != LOOP__OUTPUT_NONE && state < LOOP__OUTPUT_ENDED;
    if (size == 0 || !is_open || link->output_has_ended) return 0;
    char *end =
        loop__output_queue_extend(loop__buffers_of(link->loop), &link->output, size, SIZE_MAX);
    if (!end) return fail(link, -ENOMEM);
    memcpy(end, data, size);
    return 0;
}

/* Passes the filter one chunk from the offer, starting `*skip` bytes into `**piece`. Short pieces
 * are joined in `*joined`, so that they share a record. Returns its size, or -ENOMEM. */
static ssize_t encode_chunk(loop_filter_link *link, const struct iovec **piece, size_t *skip,
                            size_t left, struct loop__buffer **joined) {
    const size_t size = loop__smaller(left, LOOP_FILTER_CHUNK);
    const char *data = (const char *)(*piece)->iov_base + *skip;
    char *copy = NULL;
    if ((*piece)->iov_len - *skip < size) {
        data = copy = loop__buffer_reserve(loop__buffers_of(link->loop), joined, LOOP_FILTER_CHUNK);
        if (!copy) return -ENOMEM;
    }
    for (size_t done = 0; done < size;) {
        const size_t part = loop__smaller((*piece)->iov_len - *skip, size - done);
        if (copy) memcpy(copy + done, (const char *)(*piece)->iov_base + *skip, part);
        done += part;
        *skip += part;
        if (*skip < (*piece)->iov_len) break;
        ++*piece;
        *skip = 0;
    }
    const int result = link->filter->write(link, link->state, data, size);
    return result < 0 ? result : (ssize_t)size;
}

static int encode_end(loop_filter_link *link) {
    if (!link->output_has_ended && !link->error && link->filter->end &&
        link->ending != LOOP__END_ABRUPTLY) {
        const int result = link->filter->end(link, link->state);
        if (result < 0) fail(link, result);
    }
    link->output_has_ended = true;
    return link->error;
}

/* The closing message follows the last output at once, so that they share a system call. */
static int encode(loop_filter_link *link, const struct loop__offer *offer) {
    const size_t size = loop__smaller(offer->size, MOST_ENCODED);
    const struct iovec *piece = offer->pieces;
    struct loop__buffer *joined = NULL;
    for (size_t skip = 0; link->encoded < size && !link->error;) {
        const ssize_t count = encode_chunk(link, &piece, &skip, size - link->encoded, &joined);
        if (count < 0) {
            fail(link, count);
        } else {
            link->encoded += (size_t)count;
        }
    }
    if (joined) loop__buffer_clear(loop__buffers_of(link->loop), &joined);
    return offer->is_last && size == offer->size ? encode_end(link) : link->error;
}

static int write_link(loop_filter_link *link, struct loop__offer *offer);

/* It is not inlined, so that its offer is not on the stack while the filter encodes. */
static LOOP__NOINLINE int offer_below(loop_filter_link *link) {
    struct loop__offer offer;
    offer.count =
        loop__output_queue_peek(&link->output, offer.pieces, LOOP__MOST_PIECES, &offer.size);
    offer.taken = 0;
    offer.is_last = link->output_has_ended && offer.size == link->output.size &&
                    (link->lower || link->ending != LOOP__END_FILTER_ONLY);
    const int result = link->lower ? write_link(link->lower, &offer)
                                   : link->base->write(link->loop, link->stream, &offer);
    if (offer.taken > 0) {
        loop__output_queue_consume(link->loop, loop__buffers_of(link->loop), &link->output,
                                   offer.taken);
        loop__stream_moved(link->loop, link->stream, true);
    }
    return result == -EINTR ? 0 : result;
}

/* Sends what this filter and those below it hold. Returns what a transport's `write` does. */
static int send_link(loop_filter_link *link) {
    for (; link; link = link->lower) {
        while (link->output.size > 0) {
            const int result = offer_below(link);
            if (result < 0) return result;
        }
        link->unsolicited = 0;
    }
    return 0;
}

/* An offer that was not taken comes again, so the bytes that were encoded are still its first. */
static int write_link(loop_filter_link *link, struct loop__offer *offer) {
    int result = send_link(link);
    if (result == 0 && link->encoded == 0) {
        result = encode(link, offer);
        if (result == 0) result = send_link(link);
    }
    if (result < 0) return result;
    offer->taken = loop__smaller(link->encoded, offer->size);
    link->encoded -= offer->taken;
    return 0;
}

static int write_filtered(loop_t *loop, struct loop__stream *stream, struct loop__offer *offer) {
    (void)loop;
    return write_link(loop__top_filter(stream), offer);
}

static int send_held(loop_t *loop, struct loop__stream *stream) {
    (void)loop;
    return send_link(loop__top_filter(stream));
}

static void discard_output(loop_t *loop, struct loop__stream *stream) {
    for (loop_filter_link *link = loop__top_filter(stream); link; link = link->lower) {
        loop__output_queue_consume(loop, loop__buffers_of(loop), &link->output, link->output.size);
        link->encoded = link->unsolicited = 0;
    }
}

/* EPIPE alone does not prove this. Another user of a socket may have shut down its writing side. */
static bool has_peer_left(const struct loop__stream *stream) {
    struct pollfd polled = {.fd = stream->watcher->fd, .events = POLLOUT};
    return poll(&polled, 1, 0) > 0 && polled.revents & (POLLHUP | POLLERR);
}

/* All of the program's output has left by now. A peer that has closed its end does not need the
 * closing message, so that is no failure, just as it is none for a stream without a filter. */
static int shut_down(loop_t *loop, struct loop__stream *stream) {
    loop_filter_link *top = loop__top_filter(stream);
    for (loop_filter_link *link = top; link; link = link->lower) {
        if (encode_end(link) < 0) return link->error;
        const int result = send_link(link);
        if (result == -EPIPE && has_peer_left(stream)) {
            discard_output(loop, stream);
        } else if (result < 0) {
            return result;
        }
    }
    const bool shuts_base = top->base->shutdown && top->ending != LOOP__END_FILTER_ONLY;
    return shuts_base ? top->base->shutdown(loop, stream) : 0;
}

/* ---- Input ---- */

static ssize_t read_link(loop_filter_link *link, char *buffer, size_t size);

static ssize_t read_base(const loop_filter_link *link, char *buffer, size_t size) {
    ssize_t count = 0;
    do count = link->base->read(link->loop, link->stream, buffer, size);
    while (count == -EINTR);
    if (count > 0) loop__stream_moved(link->loop, link->stream, false);
    return count;
}

static void read_ahead(loop_filter_link *link) {
    struct loop__buffers *pool = loop__buffers_of(link->loop);
    char *room = loop__buffer_reserve(pool, &link->input, READ_AHEAD);
    ssize_t count = -ENOMEM;
    if (room) {
        count = link->lower ? read_link(link->lower, room, READ_AHEAD)
                            : read_base(link, room, READ_AHEAD);
        if (count > 0) link->input->end += (size_t)count;
        loop__buffer_consume(pool, &link->input, 0);
    }
    link->reads_left = count == READ_AHEAD ? (uint8_t)(link->reads_left - 1) : 0;
    if (count == 0) link->below_has_ended = true;
    if (count < 0 && count != -EAGAIN) link->input_error = (int)count;
}

int64_t loop_filter_receive(loop_filter_link *link, void *buffer, size_t size) {
    if (!link || !buffer || size == 0) return -EINVAL;
    if (!link->input && link->reads_left > 0) read_ahead(link);
    if (!link->input) return link->below_has_ended ? 0 : -EAGAIN;
    size = loop__smaller(size, loop__buffer_size(link->input));
    memcpy(buffer, loop__buffer_data(link->input), size);
    loop__buffer_consume(loop__buffers_of(link->loop), &link->input, size);
    return (int64_t)size;
}

static bool filter_holds_input(const loop_filter_link *link) {
    return link->filter->holds_input && link->filter->holds_input(link->state);
}

/* These two go before and after the calls in which a filter may receive. The first returns the size
 * of the filter's output, which the caller passes to the second. */
static size_t begin_reading(loop_filter_link *link) {
    link->reads_left = link->below_has_ended || link->input_error ? 0 : MOST_READS_IN_A_CALL;
    return link->output.size;
}

static void end_reading(loop_filter_link *link, size_t output_before) {
    link->reads_left = 0;
    link->has_more = link->input || (link->lower && link->lower->has_more);
    if (LOOP__LIKELY(link->output.size == output_before)) return;

    /* A peer must not be able to make answers pile up by asking and never reading. */
    link->unsolicited += link->output.size - output_before;
    const int64_t most_unsent = loop__stream_limit(link->stream, LOOP_LIMIT_MOST_UNSENT);
    if (output_before > 0 && (uint64_t)link->unsolicited > (uint64_t)most_unsent) {
        fail(link, -ENOBUFS);
    }
}

static bool has_stopped(const loop_filter_link *link) {
    return link->error || link->input_has_ended;
}

/* Like a transport's `read`. An end or an error that follows some bytes waits for the next call. */
static ssize_t read_link(loop_filter_link *link, char *buffer, size_t size) {
    const size_t mark = begin_reading(link);
    size_t total = 0;
    while (total < size && !has_stopped(link)) {
        const int64_t count = link->filter->read(link, link->state, buffer + total, size - total);
        if (count == -EAGAIN) {
            if (link->input_error) fail(link, link->input_error);
            if (link->below_has_ended) fail(link, -LOOP_ETRUNCATED);
            break;
        }
        if (count == 0) link->input_has_ended = true;
        if (count < 0) fail(link, count);
        if (count > 0) total += loop__smaller((size_t)count, size - total);
        if (!link->input && link->reads_left == 0 && !filter_holds_input(link)) break;
    }
    end_reading(link, mark);
    if (total == 0 && has_stopped(link)) {
        link->has_more = false;
        return link->error;
    }
    if (has_stopped(link) || link->below_has_ended || link->input_error ||
        (total == size && filter_holds_input(link))) {
        link->has_more = true;
    }
    return total > 0 ? (ssize_t)total : -EAGAIN;
}

/* Sends the output that the filters made while reading, such as a reply. A filter that has failed
 * gets one try to send its alert. An error from that try is ignored: it would hide the cause. */
static void finish_reading(loop_t *loop, struct loop__stream *stream) {
    loop_filter_link *link = loop__top_filter(stream);
    stream->transport_has_input = link->has_more;
    if (LOOP__UNLIKELY(link->error)) {
        send_link(link);
        return;
    }
    while (link && link->output.size == 0) link = link->lower;
    if (link && stream->output.flow == LOOP__FLOWING) loop__output_send(loop, stream, NULL, 0);
}

/* A closing stream only discards its input, which need not be decoded for that. */
static ssize_t read_filtered(loop_t *loop, struct loop__stream *stream, void *buffer, size_t size) {
    loop_filter_link *link = loop__top_filter(stream);
    if (stream->phase != LOOP__STREAM_OPEN) return link->base->read(loop, stream, buffer, size);
    const ssize_t count = read_link(link, buffer, size);
    finish_reading(loop, stream);
    return count;
}

static bool holds_input(const struct loop__stream *stream) {
    for (const loop_filter_link *link = loop__top_filter(stream); link; link = link->lower) {
        if (link->has_more || filter_holds_input(link)) return true;
    }
    return false;
}

int loop__filter_shake_hands(loop_t *loop, struct loop__stream *stream) {
    loop_filter_link *link = loop__top_filter(stream);
    if (stream->input.buffer) {
        LOOP__ASSERT(!link->input);
        link->input = stream->input.buffer;
        stream->input.buffer = NULL;
    }
    const size_t mark = begin_reading(link);
    int result = link->filter->handshake ? link->filter->handshake(link, link->state) : 0;
    if (result == -EAGAIN && link->below_has_ended) result = -LOOP_ETRUNCATED;
    if (result == -EAGAIN && link->input_error) result = link->input_error;
    if (result < 0 && result != -EAGAIN) fail(link, result);
    end_reading(link, mark);
    if (result >= 0 && filter_holds_input(link)) link->has_more = true;
    stream->input.readiness = LOOP__NOT_READABLE;
    finish_reading(loop, stream);

    /* A peer may have completed its part, spoken and gone. What it said can still be read. */
    if (link->error || result >= 0) return link->error;
    return stream->output.error ? stream->output.error : -EAGAIN;
}

/* ---- The transport ---- */

/* Without a filter, closing ends the output of only an unshared socket. A closing message is needed
 * on any descriptor, and like a reply it is worth lingering for. */
static void begin_close(struct loop__stream *stream, bool reset) {
    if (stream->output.state == LOOP__OUTPUT_NONE) return;
    if (stream->inheritance == LOOP__INHERITED_UNUSED) return;
    stream->output.written = true;
    if (stream->output.state != LOOP__OUTPUT_OPEN) return;

    const bool ends_connection = stream->transport->is_socket && !loop__is_shared(stream);
    if (!ends_connection && !reset) stream->output.state = LOOP__OUTPUT_ENDING;
    for (loop_filter_link *link = loop__top_filter(stream); link; link = link->lower) {
        if (reset || !ends_connection) {
            link->ending = reset ? LOOP__END_ABRUPTLY : LOOP__END_FILTER_ONLY;
        }
    }
}

/* The parent goes on to encode what was unsent, so the child's copy of the filter is out of date.
 * Using it would corrupt the connection, and with a cipher would use a nonce twice. */
static void after_fork(loop_t *loop, struct loop__stream *stream) {
    if (loop__output_is_pending(stream) || stream->output.state == LOOP__OUTPUT_RESERVED) {
        loop__stream_abort(loop, stream, -ECANCELED);
    }
}

static void release(loop_t *loop, struct loop__stream *stream) {
    discard_output(loop, stream);
    for (loop_filter_link *link = NULL; (link = loop__top_filter(stream));) {
        stream->transport = link->lower ? &link->lower->transport : link->base;
        if (link->filter->release) link->filter->release(link->state);
        loop__buffer_clear(loop__buffers_of(loop), &link->input);
        loop__memory_free(loop, link);
    }
}

/* Output from before the push must bypass the filter, so it counts as encoded already. */
static int take_earlier_output(loop_filter_link *link) {
    const struct loop__output_queue *queue = &link->stream->output.queue;
    if (queue->size == 0) return 0;
    char *end = loop__output_queue_extend(loop__buffers_of(link->loop), &link->output, queue->size,
                                          SIZE_MAX);
    if (!end) return -ENOMEM;
    loop__output_queue_copy(queue, end);
    link->encoded = queue->size;
    return 0;
}

int loop__filter_install(loop_t *loop, struct loop__stream *stream, const loop_filter *filter,
                         void *state) {
    loop_filter_link *link = loop__memory_new(loop, sizeof *link);
    if (!link) return -ENOMEM;
    loop_filter_link *lower = loop__top_filter(stream);
    const struct loop__transport *base = lower ? lower->base : stream->transport;
    *link = (loop_filter_link){.transport = {.read = read_filtered,
                                             .write = write_filtered,
                                             .send_held = send_held,
                                             .shutdown = shut_down,
                                             .undelivered = base->undelivered,
                                             .holds_input = holds_input,
                                             .discard_output = discard_output,
                                             .begin_close = begin_close,
                                             .after_fork = after_fork,
                                             .release = release,
                                             .is_socket = base->is_socket,
                                             .can_reset = base->can_reset,
                                             .is_filter = true},
                               .base = base,
                               .lower = lower,
                               .filter = filter,
                               .state = state,
                               .loop = loop,
                               .stream = stream,
                               .below_has_ended = stream->input.state == LOOP__INPUT_NONE};
    if (take_earlier_output(link) < 0) {
        loop__memory_free(loop, link);
        return -ENOMEM;
    }
    stream->transport = &link->transport;
    return 0;
}
