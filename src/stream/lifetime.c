/* Makes streams, and does for all of a loop's streams what the core asks: at the end of a callback
 * or a turn, after a fork, and when the loop is freed. */
#include "stream/splice.h"
#include "stream/stream.h"

static struct loop__stream *stream_of(struct loop__object *object) {
    return (struct loop__stream *)object;
}

static bool has_callback(const struct loop__stream *stream) {
    return stream->input.reader && !stream->input.reader->end;
}

/* ---- The end of a callback, and of a turn ---- */

static void end_callback(loop_t *loop, struct loop__deferred *deferred) {
    loop__streams_end_callback(loop,
                               LOOP__CONTAINER_OF(deferred, struct loop__streams, callback_ended));
}

static void end_turn(loop_t *loop, struct loop__layer *layer) {
    struct loop__streams *streams = (struct loop__streams *)layer;
    if (!loop__list_empty(&streams->after_turn)) loop__streams_end_turn(loop, streams);
}

/* ---- A fork ---- */

/* Whatever the parent began is the parent's to finish: output, a shutdown, a pump, a close. */
static void inherit(loop_t *loop, struct loop__object *object) {
    struct loop__stream *stream = stream_of(object);
    struct loop__stream_extra *extra = stream->extra;
    stream->inheritance = LOOP__INHERITED_UNUSED;
    if (stream->transport->after_fork) stream->transport->after_fork(loop, stream);
    if (extra && extra->feeder) extra->feeder->cancel(loop, extra->feeder);
    if (extra) loop__waiters_settle(loop, &extra->flushes, -ECANCELED);

    loop__output_discard(loop, stream);
    stream->output.burst = LOOP__NO_BURST;
    stream->output.loss = LOOP__NO_LOSS;
    if (stream->output.state == LOOP__OUTPUT_ENDING) stream->output.state = LOOP__OUTPUT_OPEN;
    if (stream->input.state == LOOP__INPUT_DISCARDING) stream->input.state = LOOP__INPUT_ENDED;
    stream->ends_with_reset = false;
    if (stream->phase == LOOP__STREAM_LINGERING) {
        loop__linger_remove(loop, stream);
        stream->phase = LOOP__STREAM_FLUSHING;
    }
    loop__stream_schedule(loop, stream, false);
}

static void after_fork(loop_t *loop, struct loop__layer *layer) {
    loop__splice_close_pipe(loop, (struct loop__streams *)layer);
    loop__each_object(loop, LOOP__STREAM_TAG, inherit);
}

/* ---- loop_free ---- */

static void wind_down(loop_t *loop, struct loop__object *object) {
    struct loop__stream *stream = stream_of(object);
    if (has_callback(stream)) loop__reader_end(loop, stream, 0);
    loop__stream_changed(loop, stream);
}

/* A stream that others share is closed, which waits for its output. Any other is dropped. */
static void abandon(loop_t *loop, struct loop__object *object) {
    struct loop__stream *stream = stream_of(object);
    if (stream->phase != LOOP__STREAM_OPEN) return;
    if (loop__is_shared(stream) || stream->output.state == LOOP__OUTPUT_RESERVED) {
        loop__stream_close(loop, stream, false);
        return;
    }
    loop__output_flush(loop, stream);
    loop__output_retry(loop, stream);
    if (stream->output.queue.size > 0) loop__stream_abort(loop, stream, -ECONNABORTED);
    loop__stream_end(loop, stream);
    loop__object_free(loop, object);
}

/* Open streams last while interrupted coroutines may want them. Then they must go, since a closing
 * stream may be waiting for one of them to read. */
static void when_idle(loop_t *loop, struct loop__layer *layer) {
    const struct loop__streams *streams = (struct loop__streams *)layer;
    if (streams->open_count > 0) loop__each_object(loop, LOOP__STREAM_TAG, abandon);
}

static void destroy(loop_t *loop, struct loop__layer *layer) {
    struct loop__streams *streams = (struct loop__streams *)layer;
    loop__list_remove(&streams->callback_ended.link);
    loop__splice_close_pipe(loop, streams);
    loop__buffers_free(&streams->buffers);
    loop__memory_free(loop, streams->shared_buffer);
    loop__memory_free(loop, streams->groups.groups);
}

static const struct loop__layer_ops stream_layer = {.key = LOOP__STREAM_LAYER,
                                                    .size = sizeof(struct loop__streams),
                                                    .flush = end_turn,
                                                    .after_fork = after_fork,
                                                    .when_idle = when_idle,
                                                    .destroy = destroy};

/* ---- A stream as an object ---- */

/* The program has asked for the loss, so it is not reported. */
static void cancel(loop_t *loop, struct loop__object *object) {
    struct loop__stream *stream = stream_of(object);
    loop__stream_abort(loop, stream, -ECANCELED);
    stream->output.loss = LOOP__NO_LOSS;
    loop__stream_end(loop, stream);
}

static int close_object(loop_t *loop, struct loop__object *object) {
    struct loop__stream *stream = stream_of(object);
    return stream->phase == LOOP__STREAM_OPEN ? loop__stream_close(loop, stream, false) : -EBADF;
}

static void close_wait(loop_t *loop, struct loop__object *object, struct loop__future *waiter) {
    struct loop__stream_extra *extra = loop__stream_extend(loop, stream_of(object));
    if (extra) {
        loop__waiter_add(&extra->closers, waiter, object);
    } else {
        loop__settle(loop, waiter, -ENOMEM);
    }
    close_object(loop, object);
}

static void *callback_arg(const struct loop__object *object) {
    return ((const struct loop__stream *)object)->callback_arg;
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    const struct loop__stream *stream = (const struct loop__stream *)object;
    if (has_callback(stream)) description->fn = (loop__any_fn *)stream->input.callback;
    loop__watcher_describe(stream->watcher, description);
    description->unsent = stream->output.queue.size;
    description->unread = loop__buffer_size(stream->input.buffer);
}

/* Between two turns every stream has been advanced, so nothing is left that it could do at once. */
static void check(const loop_t *loop, const struct loop__object *object) {
    (void)loop;
    const struct loop__stream *stream = (const struct loop__stream *)object;
    const struct loop__input *input = &stream->input;
    const struct loop__output *output = &stream->output;
    const unsigned events = stream->watcher ? stream->watcher->events : 0;

    LOOP__ASSERT(!input->lent && (!input->buffer || loop__buffer_size(input->buffer) > 0));
    LOOP__ASSERT(!input->error || input->state == LOOP__INPUT_NONE ||
                 input->state >= LOOP__INPUT_BROKEN);
    LOOP__ASSERT(input->state != LOOP__INPUT_THROTTLED || loop__is_congested(stream));
    LOOP__ASSERT(!loop__wants_input(stream) || events & LOOP_READ);

    loop__output_queue_check(&output->queue);
    LOOP__ASSERT(output->burst == LOOP__NO_BURST && output->backlog <= output->queue.size);
    LOOP__ASSERT(loop__output_is_pending(stream) == (output->flow != LOOP__FLOWING));
    LOOP__ASSERT((output->flow == LOOP__FULL) == !!(events & LOOP_WRITE));
    LOOP__ASSERT(output->state < LOOP__OUTPUT_ENDED || output->queue.size == 0);
    LOOP__ASSERT(output->state != LOOP__OUTPUT_FAILED || output->error < 0);
    LOOP__ASSERT(!stream->extra || loop__list_empty(&stream->extra->flushes) ||
                 output->queue.size > 0);

    LOOP__ASSERT(loop__list_empty(&stream->link) != (stream->phase == LOOP__STREAM_LINGERING));
    LOOP__ASSERT(stream->phase == LOOP__STREAM_OPEN ||
                 (!input->reader && !input->buffer && !output->error));
    LOOP__ASSERT(stream->phase != LOOP__STREAM_FLUSHING || loop__output_is_pending(stream));
}

static const struct loop__kind stream_kind = {.tag = LOOP__STREAM_TAG,
                                              .name = "stream",
                                              .wind_down = wind_down,
                                              .end = cancel,
                                              .close = close_object,
                                              .close_wait = close_wait,
                                              .callback_arg = callback_arg,
                                              .describe = describe,
                                              .check = LOOP__IF_CHECKING(check)};

/* ---- Making a stream ---- */

/* Reporting lost output needs the futures' reserve, so that is made first. */
struct loop__streams *loop__streams_prepare(loop_t *loop) {
    struct loop__streams *streams = loop__streams_of(loop);
    if (streams) return streams;
    streams = loop__futures_prepare(loop) ? loop__layer_add(loop, &stream_layer) : NULL;
    if (!streams) return NULL;
    streams->buffers.allocator = loop__allocator_of(loop);
    streams->callback_ended.run = end_callback;
    loop__list_init(&streams->callback_ended.link);
    loop__list_init(&streams->after_callback);
    loop__list_init(&streams->after_turn);
    loop__list_init(&streams->lingering);
    return streams;
}

loop_id loop__stream_open(loop_t *loop, int fd, struct loop__stream_setup setup) {
    int result = loop__admit(loop, true);
    if (result < 0) return result;
    struct loop__streams *streams = loop__streams_prepare(loop);
    struct loop__stream *stream = streams ? loop__object_new(loop, sizeof *stream) : NULL;
    if (!stream) return -ENOMEM;

    *stream = (struct loop__stream){
        .object = stream->object,
        .transport = setup.transport,
        .input.state = setup.directions & LOOP_READ ? LOOP__INPUT_OPEN : LOOP__INPUT_NONE,
        .output.state = setup.directions & LOOP_WRITE ? LOOP__OUTPUT_OPEN : LOOP__OUTPUT_NONE,
        .output.written = setup.written,
        .origin = setup.origin,
        .may_block = setup.may_block,
        .throttles = setup.origin == LOOP__ACCEPTED,
    };
    stream->output.timing = loop__usual_timing(stream);
    loop__list_init(&stream->link);
    result = loop__watcher_new(loop, fd, loop__stream_on_ready, stream, &stream->watcher);
    if (result < 0) {
        loop__object_free(loop, &stream->object);
        return result;
    }
    streams->open_count++;
    return loop__object_publish(loop, &stream->object, &stream_kind);
}
