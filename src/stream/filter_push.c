/* Pushing a filter onto a stream. Its handshake is the stream's reader, and reserves the output. */
#include "base/clock.h"
#include "stream/filter.h"

#include <string.h>

#define DEFAULT_HANDSHAKE_TIMEOUT (30 * LOOP_SEC)

struct handshake {
    struct loop__future future;
    struct loop__stream *stream;
    struct loop__timer *timer;
    bool close_on_failure;
};

LOOP__ASSERT_FITS(struct handshake, LOOP__LARGE_SLOT);

/* Fails a stream that did not get its filter. The input that it holds, or that a running data
 * callback leaves, never went through that filter, so it must not be read. Returns false if the
 * stream has ended. */
static bool fail_stream(loop_t *loop, struct loop__stream *stream, int error, bool closes) {
    loop__stream_abort(loop, stream, error);
    loop__buffer_clear(loop__buffers_of(loop), &stream->input.buffer);
    stream->drops_input = true;
    if (!closes) return true;
    loop__stream_close(loop, stream, false);
    return false;
}

/* ---- As a reader ---- */

/* Returns false if the stream has ended. */
static bool conclude(loop_t *loop, const struct handshake *handshake, int result) {
    struct loop__stream *stream = handshake->stream;
    const bool closes = handshake->close_on_failure;
    loop__reader_end(loop, stream, result < 0 ? result : loop__id_of(&stream->object));
    if (result < 0) return fail_stream(loop, stream, result, closes);
    if (stream->output.state == LOOP__OUTPUT_RESERVED) stream->output.state = LOOP__OUTPUT_OPEN;
    return true;
}

static bool serve(loop_t *loop, struct loop__stream *stream) {
    int result = stream->input.error ? stream->input.error : -ECONNABORTED;
    stream->input.unseen = false;
    if (!loop__input_has_ended(stream)) result = loop__filter_shake_hands(loop, stream);
    return result == -EAGAIN || conclude(loop, (struct handshake *)stream->input.future, result);
}

static void end(loop_t *loop, struct loop__future *future, int64_t result) {
    loop__timer_free(loop, ((struct handshake *)future)->timer);
    loop__settle(loop, future, result);
}

static const struct loop__reader handshake_reader = {.serve = serve, .end = end};

static void give_up(loop_t *loop, const struct handshake *handshake, int error) {
    struct loop__stream *stream = handshake->stream;
    if (conclude(loop, handshake, error)) loop__stream_changed(loop, stream);
}

static void on_timeout(loop_t *loop, void *handshake) {
    give_up(loop, handshake, -ETIMEDOUT);
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    give_up(loop, (struct handshake *)future, -ECANCELED);
    return NULL;
}

static void describe(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description) {
    (void)loop;
    loop__describe_awaited(description, &((const struct handshake *)future)->stream->object);
}

/* ---- Pushing ---- */

static int refusal(const loop_t *loop, struct loop__stream *stream, const loop_filter *filter,
                   const loop_filter_options *options) {
    if (!filter || !filter->read || !filter->write || !loop__reserved_is_zero(filter->reserved) ||
        !loop__reserved_is_zero(options->reserved)) {
        return -EINVAL;
    }
    if (stream->input.error) return stream->input.error;
    if (stream->input.reader || (stream->extra && stream->extra->feeder)) return -EBUSY;
    if (stream->extra && stream->extra->rights) return -ENOTSUP;
    return stream->output.state == LOOP__OUTPUT_NONE ? 0 : loop__writer_refusal(loop, stream);
}

static int new_handshake(loop_t *loop, struct loop__stream *stream,
                         const loop_filter_options *options, struct handshake **made) {
    static const struct loop__operation operation = {
        .name = "a handshake", .interrupt = interrupt, .describe = describe};
    struct loop__future *future = NULL;
    const int result = loop__future_new(loop, &operation, &future);
    if (result != 0) return result;

    const loop_ns timeout =
        options->handshake_timeout ? options->handshake_timeout : DEFAULT_HANDSHAKE_TIMEOUT;
    struct handshake *handshake = (struct handshake *)future;
    handshake->stream = stream;
    handshake->close_on_failure = options->close_on_failure;
    handshake->timer =
        loop__timer_start(loop, loop__deadline(loop_clock(loop), timeout), on_timeout, handshake);
    if (!handshake->timer) {
        loop__future_free(loop, future);
        return -ENOMEM;
    }
    *made = handshake;
    return 0;
}

/* The handshake runs from the stream's watcher. So it has the thread's own stack, and any data
 * callback has returned its input by then. A stream that cannot be read has nothing to wait for. */
static loop_future begin(loop_t *loop, struct handshake *handshake) {
    struct loop__stream *stream = handshake->stream;
    if (stream->inheritance) stream->inheritance = LOOP__INHERITED_USED;
    if (stream->output.state == LOOP__OUTPUT_OPEN) stream->output.state = LOOP__OUTPUT_RESERVED;
    if (stream->input.state == LOOP__INPUT_ENDED) stream->input.state = LOOP__INPUT_OPEN;
    stream->input.future = &handshake->future;
    loop__reader_begin(stream, &handshake_reader);
    stream->transport_has_input = true;
    if (stream->input.state != LOOP__INPUT_NONE || serve(loop, stream)) {
        loop__stream_changed(loop, stream);
    }
    return loop__started(loop, &handshake->future);
}

loop_future loop_stream_push_filter(loop_t *loop, loop_id stream, const loop_filter *filter,
                                    void *state, const loop_filter_options *options) {
    static const loop_filter_options defaults;
    if (!options) options = &defaults;
    struct loop__stream *found = NULL;
    struct handshake *handshake = NULL;
    int result = loop__stream_find(loop, stream, &found);
    const bool is_open = result == 0;
    if (result == 0) result = refusal(loop, found, filter, options);
    if (result == 0) result = new_handshake(loop, found, options, &handshake);
    if (result == 0) result = loop__filter_install(loop, found, filter, state);
    if (result == 0) return begin(loop, handshake);

    if (handshake) {
        loop__timer_free(loop, handshake->timer);
        loop__future_free(loop, &handshake->future);
    }
    if (filter && filter->release) filter->release(state);
    if (is_open && fail_stream(loop, found, result, options->close_on_failure)) {
        loop__stream_changed(loop, found);
    }
    return loop__failed(result);
}

void *loop_stream_filter(loop_t *loop, loop_id stream, const char *name) {
    struct loop__stream *found = NULL;
    if (!name || loop__stream_find(loop, stream, &found) < 0) return NULL;
    for (const loop_filter_link *link = loop__top_filter(found); link; link = link->lower) {
        if (link->filter->name && strcmp(link->filter->name, name) == 0) return link->state;
    }
    return NULL;
}
