/* A stream's life in the loop: its watcher, failure and its end. */
#include "io/stream.h"

_Static_assert(sizeof(struct loop__stream) <= LOOP__SLOT_SIZE, "a stream fits a slot");

/* ---- The watcher ---- */

/* Whether the reader has something to hear that no event will announce. */
static bool has_news(const struct loop__stream *stream) {
    return (stream->flags & (LOOP__UNSEEN | LOOP__INPUT_ENDED) || stream->error) &&
           loop__wants_input(stream);
}

/* Interest in input outlasts a reader, since another usually follows. It goes only when an event
 * finds nobody to serve. */
void loop__stream_update(loop_t *loop, struct loop__stream *stream) {
    const uint32_t flags = stream->flags;
    const bool lingers = flags & LOOP__CLOSING && loop__must_linger(stream);
    const bool reads = loop__wants_input(stream) || lingers;
    loop__set_active(loop, &stream->object,
                     flags & LOOP__CLOSING || ((reads || stream->output) && !loop->closing));
    if (!stream->watcher) return;

    loop__watcher_set(loop, stream->watcher,
                      (reads ? LOOP_READ : stream->watcher->events & LOOP_READ) |
                          (flags & LOOP__BLOCKED ? LOOP_WRITE : 0));
    if (LOOP__LIKELY(!has_news(stream))) return;
    if (loop__streams_of(loop)->flushing) {
        loop__watcher_prompt(loop, stream->watcher);
    } else {
        loop__stream_mark(loop, stream);
    }
}

static void on_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)fd;
    struct loop__stream *stream = arg;
    loop__check_fork(loop);
    if (LOOP__UNLIKELY(events & LOOP_ERROR) && loop__watcher_refusal(loop, stream->watcher)) {
        loop__stream_break(loop, stream, loop__watcher_refusal(loop, stream->watcher));
    }
    if (LOOP__UNLIKELY(stream->flags & LOOP__CLOSING)) {
        loop__close_step(loop, stream, events);
        return;
    }
    if (LOOP__UNLIKELY(events & LOOP_WRITE)) {
        loop__send_output(loop, stream, NULL, 0);
        loop__stream_update(loop, stream);
    }
    if (!(events & LOOP_READ) || !stream->watcher) return;

    if (LOOP__UNLIKELY(!loop__wants_input(stream))) {
        stream->flags |= LOOP__MAY_HAVE_INPUT;
        loop__watcher_set(loop, stream->watcher, stream->watcher->events & LOOP_WRITE);
    } else if (stream->object.state == LOOP__CALLBACK_READER) {
        loop__callback_serve(loop, stream);
    } else if (stream->object.state == LOOP__FUTURE_READER) {
        loop__read_serve(loop, stream);
    } else {
        loop__pump_serve(loop, stream);
    }
}

/* ---- Making ---- */

loop_id loop__stream_open(loop_t *loop, int fd, uint32_t flags) {
    int result = loop__admit(loop, true);
    if (result < 0) return result;
    loop__check_fork(loop);
    struct loop__streams *streams = loop__streams_prepare(loop);
    struct loop__stream *stream = streams ? loop__object_new(loop, 0, NULL) : NULL;
    if (!stream) return -ENOMEM;

    result = loop__watcher_new(loop, fd, on_ready, stream, &stream->watcher);
    if (result < 0) {
        loop__object_free(loop, &stream->object);
        return result;
    }
    stream->object.tag = loop__tag_of(loop, &loop__stream_kind);
    stream->input = stream->output = NULL;
    stream->extra = NULL;
    stream->flags = flags;
    stream->error = 0;
    stream->read_ahead = stream->flushes_skipped = 0;
    streams->count++;
    return loop__id_of(&stream->object);
}

struct loop__stream_extra *loop__stream_extend(loop_t *loop, struct loop__stream *stream) {
    if (stream->extra) return stream->extra;
    struct loop__stream_extra *extra = loop__allocate(&loop->allocator, sizeof *extra);
    if (!extra) return NULL;
    *extra = (struct loop__stream_extra){.high_mark = LOOP__HIGH_MARK,
                                         .most_unsent = LOOP__MOST_UNSENT,
                                         .most_unread = LOOP__MOST_UNREAD};
    loop__list_init(&extra->flushers);
    loop__list_init(&extra->closers);
    stream->extra = extra;
    return extra;
}

/* ---- Failing and ending ---- */

void loop__stream_fail(loop_t *loop, struct loop__stream *stream, int error) {
    if (!stream->error) stream->error = (int16_t)error;
    if (stream->output) stream->flags |= LOOP__LOST_OUTPUT;
    loop__discard_output(loop, stream, stream->error);
    if (stream->extra && stream->extra->feeder) loop__pump_notify(loop, stream);
    loop__stream_update(loop, stream);
}

void loop__stream_dismiss(loop_t *loop, struct loop__stream *stream) {
    loop__stream_unset(stream, LOOP__IN_PLACE); /* nobody will want it back */
    if (stream->object.state == LOOP__FUTURE_READER) loop__read_end(loop, stream, -ECANCELED);
    if (stream->object.state == LOOP__PUMP_READER) loop__pump_end(loop, stream, -ECANCELED);
    stream->object.state = LOOP__NO_READER;
    loop__buffer_clear(loop__buffers_of(loop), &stream->input);
    if (!stream->extra) return;
    if (stream->extra->feeder) loop__pump_end(loop, stream->extra->feeder, -ECANCELED);
    loop__discard_fds(loop, &stream->extra->fds_in);
}

int loop__stream_dismantle(loop_t *loop, struct loop__stream *stream) {
    struct loop__streams *streams = loop__streams_of(loop);
    loop__stream_dismiss(loop, stream);
    loop__discard_output(loop, stream, -ECANCELED);
    if (stream->extra) {
        if (stream->extra->terminal) stream->extra->terminal->end(loop, stream->extra->terminal);
        loop__timer_free(loop, stream->extra->timer);
    }
    loop__deallocate(&loop->allocator, stream->extra);
    streams->count--;
    if (stream->flags & LOOP__CLOSING) streams->closing_count--;

    const int fd = stream->watcher ? stream->watcher->fd : -1;
    loop__watcher_free(loop, stream->watcher);
    return fd;
}

static void wind_down(loop_t *loop, struct loop__object *object) {
    if (object->state == LOOP__CALLBACK_READER) object->state = LOOP__NO_READER;
    loop__stream_update(loop, (struct loop__stream *)object);
}

/* In a forked child the stream is adopted first, so that it knows to spare the connection. */
static void end(loop_t *loop, struct loop__object *object) {
    loop__check_fork(loop);
    loop__stream_abort(loop, (struct loop__stream *)object);
}

static int close_object(loop_t *loop, struct loop__object *object) {
    return loop__stream_close(loop, (struct loop__stream *)object);
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    if (object->state == LOOP__CALLBACK_READER) description->fn = object->layer_fn;
    loop__watcher_describe(((const struct loop__stream *)object)->watcher, description);
}

const struct loop__kind loop__stream_kind = {.name = "stream",
                                             .wind_down = wind_down,
                                             .end = end,
                                             .close = close_object,
                                             .describe = describe};
