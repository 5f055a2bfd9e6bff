/* Reading a stream by callback. */
#include "io/stream.h"

/* Input on its way through the callback. The stream does not hold it meanwhile, so the callback can
 * close the stream and still use its data. */
struct delivery {
    struct loop__buffer *held; /* or NULL, if the data is in the shared buffer */
    const char *data;
    size_t size;
    bool unseen;
};

static struct delivery fetch(loop_t *loop, struct loop__stream *stream) {
    const bool ended = stream->flags & LOOP__INPUT_ENDED;
    if (LOOP__LIKELY(!stream->input)) {
        char *shared = loop__streams_of(loop)->shared_buffer;
        const size_t size =
            ended ? 0 : loop__receive(loop, stream, shared, LOOP__SHARED_BUFFER_SIZE);
        return (struct delivery){.data = shared, .size = size, .unseen = size > 0};
    }

    const size_t before = loop__buffer_size(stream->input);
    const bool unseen = stream->flags & LOOP__UNSEEN;
    if (!unseen && !ended && loop__receive_more(loop, stream) < 0) {
        loop__stream_break(loop, stream, -ENOMEM);
    }
    struct loop__buffer *held = stream->input;
    stream->input = NULL;
    const size_t size = loop__buffer_size(held);
    return (struct delivery){held, loop__buffer_data(held), size, unseen || size > before};
}

static bool is_listening(const struct loop__stream *stream) {
    return stream->object.state == LOOP__CALLBACK_READER && loop__wants_input(stream);
}

/* Gives false if the stream has ended. */
static bool deliver(loop_t *loop, struct loop__stream *stream, struct delivery *delivery) {
    const loop_id id = loop__id_of(&stream->object);
    for (bool first = true; delivery->unseen || stream->flags & LOOP__INPUT_ENDED; first = false) {
        const bool go_on = first || loop__checkpoint(loop);
        if (!first && !loop__slots_find(&loop->slots, id)) return false;
        if (!go_on || !is_listening(stream)) break;

        /* A callback that has just taken over is shown the data, in the next turn, before the end.
         */
        const bool last = !delivery->unseen;
        if (last && delivery->size > 0 && stream->flags & LOOP__UNSEEN) break;

        loop_data_fn *fn = (loop_data_fn *)stream->object.layer_fn;
        if (last) stream->object.state = LOOP__NO_READER;
        loop__stream_unset(stream, LOOP__UNSEEN);
        loop__enter(loop, &stream->object);
        size_t used = fn(loop, id, delivery->data, delivery->size, last ? stream->error : 1,
                         stream->object.arg);
        if (!loop__leave(loop)) return false;

        if (used > delivery->size) used = delivery->size;
        delivery->data += used;
        delivery->size -= used;
        delivery->unseen = used > 0 && delivery->size > 0;
        if (last) break;
    }
    return true;
}

static LOOP__SLOW void keep_rest(loop_t *loop, struct loop__stream *stream,
                                 struct delivery *delivery) {
    if (delivery->unseen) stream->flags |= LOOP__UNSEEN;
    if (delivery->held) {
        stream->input = delivery->held;
        stream->input->start = stream->input->end - delivery->size;
        delivery->held = NULL;
    } else if (!loop__buffer_append(loop__buffers_of(loop), &stream->input, delivery->data,
                                    delivery->size)) {
        loop__stream_break(loop, stream, -ENOMEM);
    }

    /* The input grows only for a callback that has seen it all and is waiting for more. */
    const bool waits_for_more = stream->object.state == LOOP__CALLBACK_READER &&
                                !(stream->flags & (LOOP__UNSEEN | LOOP__PAUSED));
    const size_t most = stream->extra ? stream->extra->most_unread : LOOP__MOST_UNREAD;
    if (waits_for_more && delivery->size > most) loop__stream_break(loop, stream, -EMSGSIZE);
}

void loop__callback_serve(loop_t *loop, struct loop__stream *stream) {
    struct delivery delivery = fetch(loop, stream);
    stream->flags |= LOOP__DELIVERING;
    if (deliver(loop, stream, &delivery)) {
        loop__stream_unset(stream, LOOP__DELIVERING | (delivery.size ? 0 : LOOP__UNSEEN));
        if (delivery.size && !(stream->flags & LOOP__CLOSING)) keep_rest(loop, stream, &delivery);
        loop__stream_update(loop, stream);
    }
    if (delivery.held) loop__buffer_clear(loop__buffers_of(loop), &delivery.held);
}

/* ---- Starting and stopping ---- */

int loop_read_start(loop_t *loop, loop_id stream, loop_data_fn *fn, void *arg) {
    struct loop__stream *found = NULL;
    int result = loop__admit(loop, fn != NULL);
    if (result == 0) result = loop__stream_find(loop, stream, &found);
    if (result == 0 && found->object.state != LOOP__CALLBACK_READER) {
        result = loop__reader_refusal(found);
    }
    if (result == 0) result = loop__prepare_shared_buffer(loop);
    if (result < 0) return result;

    /* Showing a callback the same input each time that it renews itself would never end. */
    if (found->object.state == LOOP__CALLBACK_READER && !(found->flags & LOOP__PAUSED) &&
        found->object.layer_fn == (void (*)(void))fn && found->object.arg == arg) {
        return 0;
    }
    found->object.layer_fn = (void (*)(void))fn;
    found->object.arg = arg;
    loop__reader_begin(loop, found, LOOP__CALLBACK_READER);
    return 0;
}

static int find_with_callback(loop_t *loop, loop_id id, struct loop__stream **stream) {
    const int result = loop__stream_find(loop, id, stream);
    return result == 0 && (*stream)->object.state != LOOP__CALLBACK_READER ? -EINVAL : result;
}

int loop_read_pause(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    const int result = find_with_callback(loop, stream, &found);
    if (result < 0) return result;
    found->flags |= LOOP__PAUSED;
    loop__stream_update(loop, found);
    return 0;
}

int loop_read_resume(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    const int result = find_with_callback(loop, stream, &found);
    if (result == 0 && found->flags & LOOP__PAUSED) {
        loop__reader_begin(loop, found, LOOP__CALLBACK_READER);
    }
    return result;
}

int loop_read_stop(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    const int result = loop__stream_find(loop, stream, &found);
    if (result == 0 && found->object.state == LOOP__CALLBACK_READER) loop__reader_end(loop, found);
    return result;
}
