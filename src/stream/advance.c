/* Acts on a stream's state after anything has changed it. Nothing else sets the stream's watcher,
 * settles those who wait for its output, or decides that a close is over. */
#include "stream/group.h"
#include "stream/stream.h"

#include <unistd.h>

const struct loop__operation loop__closing_operation = {.name = "closing a stream",
                                                        .interrupt = loop__waiter_interrupt,
                                                        .describe = loop__waiter_describe};

/* ---- Those who wait for the output ---- */

static void settle_flushes(loop_t *loop, struct loop__stream *stream) {
    const struct loop__stream_extra *extra = stream->extra;
    for (struct loop__flush *flush = NULL; (flush = loop__waiter_first(&extra->flushes));) {
        const bool is_sent = flush->position <= extra->sent;
        if (!is_sent && !stream->output.error) return;
        loop__settle(loop, loop__waiter_leave(&flush->waiter),
                     is_sent ? 0 : loop__stream_tell(stream, stream->output.error));
    }
}

static void notify_writers(loop_t *loop, struct loop__stream *stream) {
    settle_flushes(loop, stream);
    struct loop__feeder *feeder = stream->extra->feeder;
    if (feeder && feeder->notify) feeder->notify(loop, feeder);
}

/* ---- Ending ---- */

void loop__stream_dismiss(loop_t *loop, struct loop__stream *stream) {
    loop__reader_end(loop, stream, -ECANCELED);
    struct loop__feeder *feeder = stream->extra ? stream->extra->feeder : NULL;
    if (feeder) feeder->cancel(loop, feeder);
    loop__input_rewind(stream, loop__buffer_size(stream->input.buffer));
    loop__buffer_clear(loop__buffers_of(loop), &stream->input.buffer);
}

int loop__stream_dismantle(loop_t *loop, struct loop__stream *stream) {
    struct loop__stream_extra *extra = stream->extra;
    loop__stream_dismiss(loop, stream);
    if (extra) {
        settle_flushes(loop, stream);
        if (extra->terminal) extra->terminal->end(loop, extra->terminal);
        loop__timer_free(loop, extra->progress.timer);
        loop__timer_free(loop, extra->retry_timer);
    }
    if (stream->transport->release) stream->transport->release(loop, stream);
    if (stream->phase == LOOP__STREAM_OPEN) loop__streams_of(loop)->open_count--;
    if (stream->phase >= LOOP__STREAM_LINGERING) loop__linger_remove(loop, stream);
    if (stream->group) loop__stream_group_leave(loop, stream);
    loop__list_cut(&stream->link);

    const int fd = loop__stream_take_descriptor(loop, stream);
    loop__memory_free(loop, extra);
    return fd;
}

/* Whether the error handler must be told if output is lost for this reason. A server's clients must
 * not be able to fill its log, and the reader of a pipe may leave when it has seen enough. */
static bool is_worth_reporting(const struct loop__stream *stream, int error) {
    if (loop__is_peer_gone(error)) {
        return stream->transport->is_socket && stream->origin == LOOP__OPENED;
    }
    return !(stream->origin == LOOP__ACCEPTED && loop__can_reset(stream));
}

/* A timeout can also fail a stream whose output is all in the kernel, and that no call is waiting
 * on. The reset then discards what the peer does not have yet. */
static bool loses_output(const struct loop__stream *stream) {
    return stream->output.loss || (stream->output.error == -ETIMEDOUT && loop__can_reset(stream) &&
                                   loop__stream_undelivered(stream) > 0);
}

void loop__stream_end(loop_t *loop, struct loop__stream *stream) {
    int outcome = stream->output.error;
    bool reports = loses_output(stream) && is_worth_reporting(stream, outcome);
    if (outcome < 0 && loop__can_reset(stream)) loop__reset_on_close(stream->watcher->fd);

    struct loop__link closers;
    loop__list_init(&closers);
    if (stream->extra) loop__list_splice(&closers, &stream->extra->closers);

    /* A file system may report a failed write only now. */
    const int fd = loop__stream_dismantle(loop, stream);
    if (fd >= 0 && close(fd) < 0 && errno != EINTR && outcome == 0) {
        outcome = -errno;
        reports = stream->output.written && !loop__is_peer_gone(outcome);
    }
    if (!loop__list_empty(&closers)) {
        loop__waiters_settle(loop, &closers, outcome);
    } else if (reports && outcome != -ECANCELED) {
        loop__report_later(loop, outcome, &loop__closing_operation);
    }
}

/* ---- Closing ---- */

/* Closing a socket resets it if input is unread or arrives later, and a reset destroys the output
 * that the peer does not have yet. */
static bool must_linger(const struct loop__stream *stream) {
    if (stream->phase == LOOP__STREAM_DONE) return false;
    return stream->input.state == LOOP__INPUT_DISCARDING ||
           (stream->ends_with_reset && loop__stream_undelivered(stream) > 0);
}

static bool has_finished_closing(const struct loop__stream *stream) {
    if (stream->input.lent && loop__input_rewinds(stream)) return false; /* how far is not known */
    return stream->output.error || !(loop__output_is_pending(stream) || must_linger(stream));
}

static void finish_closing(loop_t *loop, struct loop__stream *stream) {
    if (stream->input.state == LOOP__INPUT_DISCARDING) loop__input_discard(loop, stream);
    loop__stream_end(loop, stream);
    loop__object_free(loop, &stream->object);
}

/* Returns false if the stream has ended. */
static LOOP__NOINLINE bool advance_closing(loop_t *loop, struct loop__stream *stream) {
    if (has_finished_closing(stream)) {
        finish_closing(loop, stream);
        return false;
    }
    if (stream->phase == LOOP__STREAM_FLUSHING && !loop__output_is_pending(stream) &&
        must_linger(stream)) {
        stream->phase = LOOP__STREAM_LINGERING;
        loop__linger_add(loop, stream);
        for (struct loop__stream *oldest = NULL; (oldest = loop__linger_excess(loop));) {
            finish_closing(loop, oldest);
        }
    }
    return true;
}

/* ---- The watcher ---- */

/* A reader may have input or an end to look at that no event will announce. Its watcher then runs
 * in the next turn, and not in this one, so that a reader that keeps restarting starves nobody. */
static void wake_reader(loop_t *loop, struct loop__stream *stream) {
    if (loop__streams_of(loop)->turn_is_ending) {
        loop__watcher_trigger(loop, stream->watcher);
    } else if (loop__list_empty(&stream->link)) {
        loop__stream_schedule(loop, stream, true);
    }
}

static LOOP__ALWAYS_INLINE void update_watcher(loop_t *loop, struct loop__stream *stream) {
    const struct loop__input *input = &stream->input;
    const bool has_reader = loop__wants_input(stream);
    const bool is_busy = (has_reader || loop__output_is_pending(stream)) && !loop__is_closing(loop);
    loop__set_active(loop, &stream->object, is_busy || stream->phase != LOOP__STREAM_OPEN);
    if (LOOP__UNLIKELY(!stream->watcher)) return;

    /* Interest in input outlasts a reader, since another usually follows. It is dropped only when
     * an event has found nobody to serve. */
    const bool reads = has_reader || input->state == LOOP__INPUT_DISCARDING ||
                       (stream->watcher->events & LOOP_READ && input->readiness != LOOP__READABLE);
    const unsigned events =
        (reads ? LOOP_READ : 0) | (stream->output.flow == LOOP__FULL ? LOOP_WRITE : 0);
    if (events != stream->watcher->events) loop__watcher_set(loop, stream->watcher, events);
    if (has_reader && LOOP__UNLIKELY(input->unseen || input->state >= LOOP__INPUT_BROKEN ||
                                     stream->transport_has_input)) {
        wake_reader(loop, stream);
    }
}

/* ---- Advancing ---- */

/* It is inlined because the processor mispredicts each return that follows a system call. */
static LOOP__ALWAYS_INLINE bool advance(loop_t *loop, struct loop__stream *stream) {
    if (stream->output.burst == LOOP__NO_BURST) loop__output_flush(loop, stream);
    loop__input_follow_output(stream);
    if (LOOP__UNLIKELY(stream->ends_when_idle)) loop__input_end_if_idle(stream);
    if (stream->extra) notify_writers(loop, stream);
    if (stream->phase != LOOP__STREAM_OPEN && !advance_closing(loop, stream)) return false;
    update_watcher(loop, stream);
    return true;
}

bool loop__stream_advance(loop_t *loop, struct loop__stream *stream) {
    return advance(loop, stream);
}

static void end_bursts(loop_t *loop, struct loop__link *list) {
    while (!loop__list_empty(list)) {
        struct loop__stream *stream =
            LOOP__CONTAINER_OF(loop__list_shift(list), struct loop__stream, link);
        stream->output.burst = LOOP__NO_BURST;
        advance(loop, stream);
    }
}

void loop__streams_end_callback(loop_t *loop, struct loop__streams *streams) {
    streams->held_since = 0;
    end_bursts(loop, &streams->after_callback);
}

void loop__streams_end_turn(loop_t *loop, struct loop__streams *streams) {
    streams->turn_is_ending = true;
    end_bursts(loop, &streams->after_turn);
    streams->turn_is_ending = false;
}

/* Returns false if the program has ended the stream. */
static bool serve_input(loop_t *loop, struct loop__stream *stream) {
    stream->input.readiness = LOOP__READABLE;
    if (LOOP__LIKELY(loop__wants_input(stream))) {
        loop__input_take_turn(stream);
        return stream->input.reader->serve(loop, stream);
    }
    if (stream->input.state == LOOP__INPUT_DISCARDING) loop__input_discard(loop, stream);
    return true;
}

void loop__stream_on_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)fd;
    struct loop__stream *stream = arg;
    if (LOOP__UNLIKELY(events & LOOP_ERROR) && loop__watcher_refusal(loop, stream->watcher)) {
        loop__stream_abort(loop, stream, loop__watcher_refusal(loop, stream->watcher));
    }
    if (events & LOOP_WRITE) loop__output_retry(loop, stream);

    struct loop__streams *streams = loop__streams_of(loop);
    streams->is_serving = true;
    const bool lives = !(events & LOOP_READ) || serve_input(loop, stream);
    streams->is_serving = false;
    if (lives) loop__stream_changed(loop, stream);
    if (!loop__list_empty(&streams->after_callback)) loop__streams_end_callback(loop, streams);
}
