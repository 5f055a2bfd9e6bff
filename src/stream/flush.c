/* Waiting for a stream's output to be sent. */
#include "base/clock.h"
#include "stream/stream.h"

#define LONGEST_HOLD LOOP_MS

LOOP__ASSERT_FITS(struct loop__flush, LOOP__LARGE_SLOT);

/* A coroutine that computes, writes and drains may go on for long without suspending, and its peers
 * should not have to wait for that. */
static void send_overdue_output(loop_t *loop) {
    struct loop__streams *streams = loop__streams_of(loop);
    const loop_ns now = loop__monotonic();
    if (!streams->held_since) streams->held_since = now;
    if (now - streams->held_since < LONGEST_HOLD) return;
    streams->held_since = now;
    const struct loop__link *list = &streams->after_callback;
    for (struct loop__link *link = list->next; link != list; link = link->next) {
        loop__output_flush(loop, LOOP__CONTAINER_OF(link, struct loop__stream, link));
    }
}

/* Returns whether the caller has to wait. */
static bool begin_flush(loop_t *loop, struct loop__stream *stream) {
    if (stream->output.timing != LOOP__AFTER_TURN) loop__output_flush(loop, stream);
    return stream->output.queue.size > 0;
}

static bool begin_drain(loop_t *loop, struct loop__stream *stream) {
    const struct loop__output *output = &stream->output;
    if (output->queue.size > 0 && output->timing == LOOP__AFTER_CALLBACK) send_overdue_output(loop);
    return loop__is_congested(stream);
}

static LOOP__ALWAYS_INLINE loop_future await_sent(loop_t *loop, loop_id id, bool is_drain) {
    static const struct loop__operation operation = {
        .name = "writing", .interrupt = loop__waiter_interrupt, .describe = loop__waiter_describe};
    struct loop__stream *stream = NULL;
    struct loop__future *future = NULL;
    int result = loop__stream_find(loop, id, &stream);
    if (result == 0) result = loop__future_begin(loop, &operation, &future);
    if (result != 0) return loop__failed(result);

    if (!(is_drain ? begin_drain(loop, stream) : begin_flush(loop, stream))) {
        return loop__completed(loop, future, loop__stream_tell(stream, stream->output.error));
    }
    struct loop__stream_extra *extra = loop__stream_extend(loop, stream);
    if (!extra) return loop__completed(loop, future, -ENOMEM);
    ((struct loop__flush *)future)->position = extra->sent + stream->output.queue.size;
    loop__waiter_add(&extra->flushes, future, &stream->object);
    return loop__handle_of(future);
}

loop_future loop_flush(loop_t *loop, loop_id stream) {
    return await_sent(loop, stream, false);
}

loop_future loop_drain(loop_t *loop, loop_id stream) {
    return await_sent(loop, stream, true);
}

int64_t loop_unsent(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    const int result = loop__stream_find(loop, stream, &found);
    return result < 0 ? result : (int64_t)found->output.queue.size;
}
