/* Copies one stream into another, pausing the first while the second is congested.
 *
 * A pump is only its future, which is the companion of `from` and has `to` as its data. `from` is
 * the feeder of `to`. */
#include "io/stream.h"

static struct loop__future *future_of(const struct loop__stream *from) {
    return (struct loop__future *)from->object.companion;
}

void loop__pump_end(loop_t *loop, struct loop__stream *from, int64_t result) {
    struct loop__future *future = future_of(from);
    ((struct loop__stream *)future->data)->extra->feeder = NULL;
    loop__stream_unset(from, LOOP__PUMPED_DRY);
    loop__reader_end(loop, from);
    loop__settle(loop, future, result);
}

void loop__pump_notify(loop_t *loop, const struct loop__stream *to) {
    struct loop__stream *from = to->extra->feeder;
    if (to->error) {
        loop__pump_end(loop, from, to->error);
    } else if (from->flags & LOOP__PUMPED_DRY) {
        if (!to->output) loop__pump_end(loop, from, to->extra->pumped);
    } else if (from->flags & LOOP__PAUSED && !loop__is_congested(to)) {
        loop__reader_begin(loop, from, LOOP__PUMP_READER);
    }
}

static void pause_source(loop_t *loop, struct loop__stream *from) {
    from->flags |= LOOP__PAUSED;
    loop__stream_update(loop, from);
}

/* Reading and writing can each end the pump, by failing the stream that it feeds. */
static int copy(loop_t *loop, struct loop__stream *from, struct loop__stream *to) {
    struct loop__streams *streams = loop__streams_of(loop);
    struct iovec piece = {streams->shared_buffer, 0};
    if (from->input) {
        piece = (struct iovec){loop__buffer_data(from->input), loop__buffer_size(from->input)};
    } else if (!(from->flags & LOOP__INPUT_ENDED)) {
        piece.iov_len = loop__receive(loop, from, piece.iov_base, LOOP__SHARED_BUFFER_SIZE);
    }
    if (!to->extra->feeder) return 0;

    to->extra->pumped += (int64_t)piece.iov_len;
    const int result = loop__stream_write(loop, to, &piece, 1);
    loop__buffer_clear(&streams->buffers, &from->input);
    loop__stream_unset(from, LOOP__UNSEEN);
    return result;
}

void loop__pump_serve(loop_t *loop, struct loop__stream *from) {
    struct loop__stream *to = future_of(from)->data;
    const int result = copy(loop, from, to);
    if (!to->extra->feeder) return;

    const bool ended = from->flags & LOOP__INPUT_ENDED;
    if (result < 0 || (ended && from->error)) {
        loop__pump_end(loop, from, result < 0 ? result : from->error);
    } else if (ended) {
        from->flags |= LOOP__PUMPED_DRY;
        pause_source(loop, from);
        /* Others may have more to say on a shared connection. */
        if (!(to->flags & LOOP__SHARED)) to->flags |= LOOP__SHUTTING;
        loop__send_output(loop, to, NULL, 0);
        loop__stream_update(loop, to);
    } else if (loop__is_congested(to)) {
        pause_source(loop, from);
    } else {
        loop__stream_update(loop, from);
    }
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    loop__pump_end(loop, ((struct loop__stream *)future->data)->extra->feeder, -ECANCELED);
    return NULL;
}

static int check(loop_t *loop, const struct loop__stream *from, struct loop__stream *to) {
    int result = loop__reader_refusal(from);
    if (result == 0) result = loop__writer_refusal(to);
    if (result == 0 && !loop__stream_extend(loop, to)) result = -ENOMEM;
    if (result == 0 && to->extra->feeder) result = -EBUSY;
    return result == 0 ? loop__prepare_shared_buffer(loop) : result;
}

loop_future loop_pump(loop_t *loop, loop_id from, loop_id to) {
    static const struct loop__operation operation = {.name = "a pump", .interrupt = interrupt};
    struct loop__stream *source = NULL;
    struct loop__stream *target = NULL;
    struct loop__future *future = NULL;
    int result = loop__stream_find(loop, from, &source);
    if (result == 0) result = loop__stream_find(loop, to, &target);
    if (result == 0) result = check(loop, source, target);
    if (result == 0) result = loop__future_new(loop, &operation, target, &future);
    if (result != 0) return loop__failed(result);

    target->extra->feeder = source;
    target->extra->pumped = 0;
    source->object.companion = &future->object;
    loop__reader_begin(loop, source, LOOP__PUMP_READER);
    if (loop__is_congested(target)) pause_source(loop, source);
    return loop__handle_of(future);
}
