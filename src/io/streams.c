/* What a loop does for all of its streams together: the flush before each wait, and a fork. */
#include "io/stream.h"

enum { MOST_FLUSHES_SKIPPED = 15 };

struct loop__streams *loop__streams_prepare(loop_t *loop) {
    struct loop__streams *streams = loop__streams_of(loop);
    if (!streams && loop__futures_prepare(loop)) {
        streams = loop__layer_add(loop, &loop__streams_layer);
    }
    if (!streams) return NULL;
    streams->buffers.allocator = &loop->allocator;

    loop_id *dirty = loop__grow(&loop->allocator, streams->dirty, &streams->dirty_capacity,
                                streams->dirty_count + streams->count + 1, sizeof *dirty);
    if (!dirty) return NULL;
    streams->dirty = dirty;
    return streams;
}

static void each_stream(loop_t *loop, void (*visit)(loop_t *loop, struct loop__stream *stream)) {
    size_t number = 0;
    for (struct loop__object *object = NULL; (object = loop__slots_next(&loop->slots, &number));) {
        if (loop->kinds[object->tag] == &loop__stream_kind) {
            visit(loop, (struct loop__stream *)object);
        }
    }
}

/* ---- The flush ---- */

void loop__stream_mark(loop_t *loop, struct loop__stream *stream) {
    if (stream->flags & LOOP__DIRTY) return;
    struct loop__streams *streams = loop__streams_of(loop);
    streams->dirty[streams->dirty_count++] = loop__id_of(&stream->object);
    stream->flags |= LOOP__DIRTY;
    loop__due_now(loop);
}

/* A task is queued, so the loop will not wait, and the rest of the input will soon add to the
 * output. A callback would have been shown all of that input before any flush. */
static bool may_skip(const loop_t *loop, const struct loop__stream *stream) {
    return stream->input && stream->flushes_skipped < MOST_FLUSHES_SKIPPED && !loop->leaving &&
           !loop->closing && !loop__queue_empty(&loop->tasks);
}

/* Gives whether it stays listed. */
static bool flush_stream(loop_t *loop, struct loop__stream *stream) {
    const bool skips = LOOP__UNLIKELY(stream->flags & LOOP__YIELDING) && may_skip(loop, stream);
    stream->flushes_skipped = skips ? (uint8_t)(stream->flushes_skipped + 1) : 0;
    loop__stream_unset(stream, LOOP__YIELDING | (skips ? 0 : LOOP__DIRTY));
    if (LOOP__UNLIKELY(stream->flags & LOOP__CLOSING)) {
        loop__close_step(loop, stream, 0);
        return false;
    }
    if (stream->output && !skips && !(stream->flags & LOOP__BLOCKED)) {
        loop__send_output(loop, stream, NULL, 0);
    }
    loop__stream_update(loop, stream);
    return skips;
}

static void flush(loop_t *loop, struct loop__layer *layer) {
    struct loop__streams *streams = (struct loop__streams *)layer;
    size_t skipped = 0;
    streams->flushing = true;
    for (size_t i = 0; i < streams->dirty_count; i++) {
        struct loop__object *object = loop__slots_find(&loop->slots, streams->dirty[i]);
        if (object && flush_stream(loop, (struct loop__stream *)object)) {
            streams->dirty[skipped++] = streams->dirty[i];
        }
    }
    streams->dirty_count = skipped;
    streams->flushing = false;

    /* Open streams last while interrupted coroutines may want them, and then go, since a closing
     * stream may be waiting for one of them. */
    if (LOOP__UNLIKELY(loop->closing) && streams->count > streams->closing_count &&
        loop->outside == 0 && loop__queue_empty(&loop->tasks) &&
        loop__queue_empty(&loop->microtasks)) {
        each_stream(loop, loop__stream_abandon);
    }
}

/* ---- A fork, and the end ---- */

/* It must not end the stream, which a caller may be holding. The flush ends a closing one. */
static void inherit(loop_t *loop, struct loop__stream *stream) {
    stream->flags |= LOOP__SHARED;
    loop__stream_unset(stream, stream->flags & LOOP__SHUT ? 0 : LOOP__SHUTTING);
    loop__discard_output(loop, stream, -ECANCELED);
    if (stream->extra && stream->extra->feeder) {
        loop__pump_end(loop, stream->extra->feeder, -ECANCELED);
    }
    loop__stream_mark(loop, stream);
}

static void after_fork(loop_t *loop, struct loop__layer *layer) {
    (void)layer;
    each_stream(loop, inherit);
}

static void destroy(loop_t *loop, struct loop__layer *layer) {
    struct loop__streams *streams = (struct loop__streams *)layer;
    loop__buffers_free(&streams->buffers);
    loop__deallocate(&loop->allocator, streams->shared_buffer);
    loop__deallocate(&loop->allocator, streams->dirty);
}

const struct loop__layer_ops loop__streams_layer = {.size = sizeof(struct loop__streams),
                                                    .flush = flush,
                                                    .after_fork = after_fork,
                                                    .destroy = destroy};
