/* Copies one stream into another. A pump is the reader of the first and the feeder of the second,
 * and it pauses while the second is congested. */
#include "stream/splice.h"

/* After a read of this size, more is likely to follow, and splicing is faster than copying. */
enum { BULK = 16 << 10 };

enum LOOP__ONE_BYTE method { COPYING, SPLICING, ONLY_COPYING };

struct pump {
    struct loop__future future;
    struct loop__feeder feeder;
    struct loop__stream *from, *to;
    int64_t count;
    enum method method;
    bool is_finishing; /* the input has ended, and it waits only for the output to leave */
};

LOOP__ASSERT_FITS(struct pump, LOOP__LARGE_SLOT);

static void finish(loop_t *loop, const struct pump *pump, int64_t result) {
    loop__stream_advance_soon(loop, pump->from);
    loop__reader_end(loop, pump->from, result);
}

/* ---- As a reader ---- */

static void choose_method(struct pump *pump, size_t last_size) {
    if (pump->method == ONLY_COPYING) return;
    if (last_size < BULK) {
        pump->method = COPYING;
    } else if (pump->method == COPYING) {
        pump->method =
            loop__can_splice(pump->from) && loop__can_splice(pump->to) ? SPLICING : ONLY_COPYING;
    }
}

/* Only an empty queue can be bypassed, so a pump that splices waits for that. */
static bool must_pause(const struct pump *pump) {
    return pump->method == SPLICING ? pump->to->output.queue.size > 0
                                    : loop__is_congested(pump->to);
}

static bool may_splice(const struct pump *pump) {
    const struct loop__output *output = &pump->to->output;
    return pump->method == SPLICING && !pump->from->input.buffer &&
           pump->from->input.state < LOOP__INPUT_BROKEN && output->state == LOOP__OUTPUT_OPEN &&
           output->queue.size == 0 && loop__is_plain(pump->from) && loop__is_plain(pump->to);
}

/* Returns 0, or why the target refused the input. */
static int copy(loop_t *loop, struct pump *pump) {
    const size_t spliced = may_splice(pump) ? loop__splice(loop, pump->from, pump->to) : 0;
    if (spliced > 0) {
        pump->count += (int64_t)spliced;
        choose_method(pump, spliced);
        if (pump->to->output.error) loop__stream_advance_soon(loop, pump->to);
        return pump->to->output.error;
    }

    struct loop__streams *streams = loop__streams_of(loop);
    struct loop__input *input = &pump->from->input;
    char *data = input->buffer ? loop__buffer_data(input->buffer) : streams->shared_buffer;
    size_t size = loop__buffer_size(input->buffer);
    if (size == 0 && !loop__input_has_ended(pump->from)) {
        size = loop__input_receive(loop, pump->from, data, LOOP__SHARED_BUFFER_SIZE);
    }
    pump->count += (int64_t)size;
    choose_method(pump, size);
    const int result = loop__stream_write(loop, pump->to, data, size);
    if (input->buffer) loop__buffer_clear(&streams->buffers, &input->buffer);
    input->unseen = false;
    return result;
}

/* Others may have more to say on a shared connection, so that is not shut down. */
static void pass_on_end(loop_t *loop, struct pump *pump) {
    pump->is_finishing = true;
    if (!loop__is_shared(pump->to)) pump->to->output.state = LOOP__OUTPUT_ENDING;
    loop__stream_advance_soon(loop, pump->to);
}

static bool serve(loop_t *loop, struct loop__stream *from) {
    struct pump *pump = (struct pump *)from->input.future;
    const int result = copy(loop, pump);
    const bool has_ended = loop__input_has_ended(from);
    if (result < 0) {
        loop__reader_end(loop, from, loop__stream_tell(pump->to, result));
    } else if (has_ended && from->input.error) {
        loop__reader_end(loop, from, from->input.error);
    } else {
        from->input.paused = has_ended || must_pause(pump);
        if (has_ended) pass_on_end(loop, pump);
    }
    return true;
}

static void end(loop_t *loop, struct loop__future *future, int64_t result) {
    const struct pump *pump = (struct pump *)future;
    pump->to->extra->feeder = NULL;
    struct loop__streams *streams = loop__streams_of(loop);
    if (--streams->pump_count == 0) loop__splice_close_pipe(loop, streams);
    loop__settle(loop, future, result);
}

static const struct loop__reader pump_reader = {.serve = serve, .end = end};

/* ---- As a feeder ---- */

static void notify(loop_t *loop, struct loop__feeder *feeder) {
    const struct pump *pump = LOOP__CONTAINER_OF(feeder, struct pump, feeder);
    struct loop__stream *to = pump->to;
    if (to->output.error) {
        finish(loop, pump, loop__stream_tell(to, to->output.error));
    } else if (pump->is_finishing) {
        if (!loop__output_is_pending(to)) finish(loop, pump, pump->count);
    } else if (pump->from->input.paused && !must_pause(pump)) {
        loop__reader_begin(pump->from, &pump_reader);
        loop__stream_advance_soon(loop, pump->from);
    }
}

static void cancel(loop_t *loop, struct loop__feeder *feeder) {
    finish(loop, LOOP__CONTAINER_OF(feeder, struct pump, feeder), -ECANCELED);
}

/* ---- As a future ---- */

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    finish(loop, (struct pump *)future, -ECANCELED);
    return NULL;
}

static int prepare(loop_t *loop, const struct loop__stream *from, struct loop__stream *to) {
    int result = loop__reader_refusal(from);
    if (result == 0) result = loop__writer_refusal(loop, to);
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
    if (result == 0) result = prepare(loop, source, target);
    if (result == 0) result = loop__future_new(loop, &operation, &future);
    if (result != 0) return loop__failed(result);

    struct pump *pump = (struct pump *)future;
    pump->feeder = (struct loop__feeder){.notify = notify, .cancel = cancel};
    pump->from = source;
    pump->to = target;
    pump->count = 0;
    pump->method = COPYING;
    pump->is_finishing = false;
    loop__streams_of(loop)->pump_count++;
    target->extra->feeder = &pump->feeder;
    source->input.future = future;
    loop__reader_begin(source, &pump_reader);
    source->input.paused = loop__is_congested(target);
    loop__stream_changed(loop, source);
    return loop__handle_of(future);
}
