/* Gives a stream's output to its transport, and records what happened. */
#include "stream/stream.h"

/* Some systems refuse a write of more than INT_MAX bytes. */
enum { MOST_BYTES_IN_A_CALL = 1 << 30 };

/* The caller's pieces, as far as they have not been sent. */
struct remainder {
    const struct iovec *pieces;
    size_t count;
    size_t skip; /* how much of the first piece has been sent */
};

static void skip(struct remainder *rest, size_t size) {
    for (rest->skip += size; rest->count > 0 && rest->skip >= rest->pieces->iov_len;
         rest->count--) {
        rest->skip -= rest->pieces++->iov_len;
    }
}

static void add_remainder(struct loop__offer *offer, const struct remainder *rest) {
    for (size_t i = 0; i < rest->count && offer->count < LOOP__MOST_PIECES; i++) {
        const size_t skipped = i == 0 ? rest->skip : 0;
        const size_t size = rest->pieces[i].iov_len - skipped;
        if (size == 0) continue;
        char *data = rest->pieces[i].iov_base;
        offer->pieces[offer->count++] = (struct iovec){data + skipped, size};
        offer->size += size;
    }
}

/* An offer that is larger than the atomic size may be split anywhere. So where that matters, a
 * segment is offered alone: it is either within that size, or a single write that never was. */
static void make_offer(const struct loop__stream *stream, const struct remainder *rest,
                       struct loop__offer *offer) {
    const struct loop__output_queue *queue = &stream->output.queue;
    const bool alone = stream->transport->atomic_size > 0;
    offer->count =
        loop__output_queue_peek(queue, offer->pieces, alone ? 1 : LOOP__MOST_PIECES, &offer->size);
    offer->taken = 0;
    offer->is_last = stream->output.state == LOOP__OUTPUT_ENDING && offer->size == queue->size;
    if (rest->count > 0 && !(alone && queue->size > 0)) add_remainder(offer, rest);
    if (offer->size > MOST_BYTES_IN_A_CALL) loop__offer_limit(offer, MOST_BYTES_IN_A_CALL);
}

/* Removes sent bytes from the queue, and returns how many more than that were sent. */
static size_t account(loop_t *loop, struct loop__stream *stream, size_t sent) {
    struct loop__output *output = &stream->output;
    const size_t queued = loop__smaller(sent, output->queue.size);
    loop__output_queue_consume(loop, loop__buffers_of(loop), &output->queue, queued);
    output->backlog = loop__smaller(output->backlog, output->queue.size);
    loop__output_record_sent(loop, stream, sent);
    return sent - queued;
}

static int shut_down(loop_t *loop, struct loop__stream *stream) {
    const int result = stream->transport->shutdown ? stream->transport->shutdown(loop, stream) : 0;
    if (result == 0) stream->output.state = LOOP__OUTPUT_ENDED;
    return result;
}

size_t loop__output_send(loop_t *loop, struct loop__stream *stream, const struct iovec *pieces,
                         size_t count) {
    struct loop__output *output = &stream->output;
    struct remainder rest = {pieces, count, 0};
    size_t taken = 0;
    int result = 0;
    while (result == 0 && (output->queue.size > 0 || rest.count > 0)) {
        struct loop__offer offer;
        make_offer(stream, &rest, &offer);
        result = stream->transport->write(loop, stream, &offer);
        if (result == -EINTR) result = 0;
        if (offer.taken == 0) continue;
        const size_t of_pieces = account(loop, stream, offer.taken);
        skip(&rest, of_pieces);
        taken += of_pieces;
    }
    if (LOOP__UNLIKELY(stream->transport->send_held) && result == 0) {
        result = stream->transport->send_held(loop, stream);
    }
    if (result == 0 && output->state == LOOP__OUTPUT_ENDING) result = shut_down(loop, stream);

    if (result == 0) {
        output->flow = LOOP__FLOWING;
    } else if (result == -EAGAIN) {
        output->flow = LOOP__FULL;
    } else if (result == LOOP__TRY_LATER) {
        output->flow = LOOP__SUSPENDED;
    } else {
        loop__stream_fail(loop, stream, result);
    }
    return taken;
}

/* ---- Failing ---- */

void loop__output_discard(loop_t *loop, struct loop__stream *stream) {
    struct loop__output *output = &stream->output;
    loop__output_queue_consume(loop, loop__buffers_of(loop), &output->queue, output->queue.size);
    output->backlog = 0;
    output->flow = LOOP__FLOWING;
    if (stream->transport->discard_output) stream->transport->discard_output(loop, stream);
}

void loop__stream_fail(loop_t *loop, struct loop__stream *stream, int error) {
    struct loop__output *output = &stream->output;
    if (output->error) return;
    output->error = (int16_t)error;
    if (output->state != LOOP__OUTPUT_NONE) output->state = LOOP__OUTPUT_FAILED;
    if (output->queue.size > 0) output->loss = LOOP__OUTPUT_DISCARDED;
    loop__output_discard(loop, stream);

    struct loop__input *input = &stream->input;
    if (!input->error) input->error = (int16_t)error;
    if (input->state != LOOP__INPUT_NONE && !loop__input_has_ended(stream)) {
        input->state = LOOP__INPUT_BROKEN;
    }
}

void loop__stream_abort(loop_t *loop, struct loop__stream *stream, int error) {
    loop__stream_fail(loop, stream, error);
    if (stream->input.state == LOOP__INPUT_BROKEN) stream->input.state = LOOP__INPUT_ENDED;
}
