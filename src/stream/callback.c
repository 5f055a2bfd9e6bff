/* Reading a stream by callback. */
#include "stream/stream.h"

static const struct loop__reader callback_reader;

/* Input on its way through the callback. The stream does not hold it meanwhile, so the callback can
 * end the stream and still use its data. */
struct delivery {
    struct loop__buffer *held; /* or NULL, if the data is in the shared buffer */
    const char *data;
    size_t size;
    bool is_new; /* the callback has a reason to look at the data */
};

static struct delivery fetch(loop_t *loop, struct loop__stream *stream) {
    struct loop__input *input = &stream->input;
    const bool may_read = !loop__input_has_ended(stream);
    if (LOOP__LIKELY(!input->buffer)) {
        char *shared = loop__streams_of(loop)->shared_buffer;
        const size_t size =
            may_read ? loop__input_receive(loop, stream, shared, LOOP__SHARED_BUFFER_SIZE) : 0;
        return (struct delivery){.data = shared, .size = size, .is_new = size > 0};
    }

    const size_t before = loop__buffer_size(input->buffer);
    if (may_read && !input->unseen && loop__input_receive_more(loop, stream) < 0) {
        loop__stream_abort(loop, stream, -ENOMEM);
    }
    struct loop__buffer *held = input->buffer;
    input->buffer = NULL;
    const size_t size = loop__buffer_size(held);
    return (struct delivery){held, loop__buffer_data(held), size, input->unseen || size > before};
}

/* A callback that has just taken over sees the data in the next turn, and only then the end. */
static bool has_call(const struct loop__stream *stream, const struct delivery *delivery) {
    const bool sees_end =
        loop__input_has_ended(stream) && !(stream->input.unseen && delivery->size);
    return (delivery->is_new || sees_end) && stream->input.reader == &callback_reader &&
           loop__wants_input(stream);
}

/* Returns false if the callback has ended the stream. */
static bool call(loop_t *loop, struct loop__stream *stream, loop_id id, struct delivery *delivery) {
    struct loop__input *input = &stream->input;
    const int status = delivery->is_new ? 1 : (int)loop__stream_tell(stream, input->error);
    input->unseen = false;
    if (status <= 0) input->reader = NULL;

    loop__enter(loop, &stream->object);
    size_t consumed =
        input->callback(loop, id, delivery->data, delivery->size, status, stream->callback_arg);
    if (!loop__leave(loop)) return false;

    if (consumed > delivery->size || stream->drops_input) consumed = delivery->size;
    delivery->data += consumed;
    delivery->size -= consumed;
    delivery->is_new = consumed > 0 && delivery->size > 0;
    return true;
}

/* The calls for one batch of input follow one another directly, so that their replies leave
 * together. If a microtask or a stop must come between two, the watcher runs again after it.
 * Returns false if the stream has ended. */
static bool deliver(loop_t *loop, struct loop__stream *stream, struct delivery *delivery) {
    const loop_id id = loop__id_of(&stream->object);
    while (has_call(stream, delivery)) {
        const bool is_last = !delivery->is_new;
        if (!call(loop, stream, id, delivery)) return false;
        if (is_last || !has_call(stream, delivery)) break;

        const bool goes_on = loop__may_call_again(loop);
        if (!loop__object_of(loop, id)) return false; /* a stall's handler may have ended it */
        if (!goes_on) {
            loop__watcher_trigger(loop, stream->watcher);
            break;
        }
    }
    return true;
}

/* Returns to the stream what the callback has not consumed. */
static LOOP__NOINLINE void keep_rest(loop_t *loop, struct loop__stream *stream,
                                     struct delivery *delivery) {
    struct loop__input *input = &stream->input;
    if (stream->phase != LOOP__STREAM_OPEN) {
        loop__input_rewind(stream, delivery->size);
        return;
    }
    if (delivery->is_new) input->unseen = true;
    if (delivery->held) {
        input->buffer = delivery->held;
        input->buffer->start = input->buffer->end - delivery->size;
        delivery->held = NULL;
    } else if (!loop__buffer_append(loop__buffers_of(loop), &input->buffer, delivery->data,
                                    delivery->size)) {
        loop__stream_abort(loop, stream, -ENOMEM);
    }

    /* The buffer grows only for a callback that has seen all of it and is waiting for more. */
    const bool waits_for_more =
        input->reader == &callback_reader && !input->unseen && !input->paused;
    const uint64_t most_unread = (uint64_t)loop__stream_limit(stream, LOOP_LIMIT_MOST_UNREAD);
    if (waits_for_more && delivery->size > most_unread)
        loop__stream_exceed(loop, stream, -EMSGSIZE);
}

static bool serve(loop_t *loop, struct loop__stream *stream) {
    struct delivery delivery = fetch(loop, stream);
    stream->input.lent = true;
    const bool lives = deliver(loop, stream, &delivery);
    if (lives) {
        stream->input.lent = false;
        if (delivery.size > 0) keep_rest(loop, stream, &delivery);
        if (!stream->input.buffer) stream->input.unseen = false;
    }
    if (delivery.held) loop__buffer_clear(loop__buffers_of(loop), &delivery.held);
    return lives;
}

static const struct loop__reader callback_reader = {.serve = serve};

/* ---- Starting and stopping ---- */

int loop_read_start(loop_t *loop, loop_id stream, loop_data_fn *fn, void *arg) {
    struct loop__stream *found = NULL;
    int result = loop__admit(loop, fn != NULL);
    if (result == 0) result = loop__stream_find(loop, stream, &found);
    if (result != 0) return result;
    struct loop__input *input = &found->input;
    const bool replaces = input->reader == &callback_reader;
    result = replaces ? 0 : loop__reader_refusal(found);
    if (result == 0) result = loop__prepare_shared_buffer(loop);
    if (result < 0) return result;

    /* A callback that renews itself in each call would otherwise see the same input for ever. */
    if (replaces && !input->paused && input->callback == fn && found->callback_arg == arg) return 0;
    input->callback = fn;
    found->callback_arg = arg;
    loop__reader_begin(found, &callback_reader);
    loop__stream_changed(loop, found);
    return 0;
}

static int set_paused(loop_t *loop, loop_id id, bool paused) {
    struct loop__stream *stream = NULL;
    const int result = loop__stream_find(loop, id, &stream);
    if (result < 0) return result;
    if (stream->input.reader != &callback_reader) return -EINVAL;
    if (stream->input.paused && !paused) loop__reader_begin(stream, &callback_reader);
    stream->input.paused = paused;
    loop__stream_changed(loop, stream);
    return 0;
}

int loop_read_pause(loop_t *loop, loop_id stream) {
    return set_paused(loop, stream, true);
}

int loop_read_resume(loop_t *loop, loop_id stream) {
    return set_paused(loop, stream, false);
}

int loop_read_stop(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    const int result = loop__stream_find(loop, stream, &found);
    if (result < 0 || found->input.reader != &callback_reader) return result;
    loop__reader_end(loop, found, 0);
    loop__stream_changed(loop, found);
    return 0;
}
