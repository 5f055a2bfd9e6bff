/* Closing a stream, and how long that may take. advance.c takes a closing stream to its end. */
#include "stream/stream.h"

/* Time for the peer to read what its kernel has received, which some kernels drop at a reset. */
#define LINGER_AFTER_DELIVERY (500 * LOOP_MS)

/* A Unix socket's peer has whatever the kernel has taken. */
static bool is_delivered(const struct loop__stream *stream) {
    return !stream->transport->can_reset || stream->extra->progress.undelivered == 0;
}

/* Once the input has ended, the watcher no longer reports a reset. */
static void look_for_reset(loop_t *loop, struct loop__stream *stream) {
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(stream->watcher->fd, SOL_SOCKET, SO_ERROR, &error, &size);
    if (error) loop__stream_fail(loop, stream, -error);
}

/* The kernel has all of the output, so giving up here is a plain close and loses nothing. */
static void review_lingering(loop_t *loop, struct loop__stream *stream) {
    struct loop__stream_extra *extra = stream->extra;
    if (extra->delivered || loop__progress_has_stalled(loop, stream)) {
        stream->phase = LOOP__STREAM_DONE;
    } else if (is_delivered(stream)) {
        extra->delivered = true;
        loop__real_timer_set(loop, extra->progress.timer, LINGER_AFTER_DELIVERY);
    } else if (loop__input_has_ended(stream)) {
        look_for_reset(loop, stream);
    }
}

static void on_close_timer(loop_t *loop, void *arg) {
    struct loop__stream *stream = arg;
    if (stream->phase == LOOP__STREAM_LINGERING) {
        review_lingering(loop, stream);
    } else {
        loop__output_retry(loop, stream);
        if (loop__progress_has_stalled(loop, stream)) loop__stream_abort(loop, stream, -ETIMEDOUT);
    }
    loop__stream_advance(loop, stream);
}

/* Returns false if there is no memory. */
static bool start_close_timer(loop_t *loop, struct loop__stream *stream) {
    const loop_ns timeout = loop__stream_limit(stream, LOOP_LIMIT_CLOSE_TIMEOUT);
    if (timeout == LOOP_FOREVER && !stream->transport->is_socket) return true;
    struct loop__stream_extra *extra = loop__stream_extend(loop, stream);
    if (extra) extra->progress.timer = loop__real_timer_new(loop, on_close_timer, stream);
    if (!extra || !extra->progress.timer) return false;
    loop__progress_start(loop, stream, timeout);
    return true;
}

static void stop_idle_timer(loop_t *loop, const struct loop__stream *stream) {
    if (!stream->extra) return;
    loop__timer_free(loop, stream->extra->progress.timer);
    stream->extra->progress = (struct loop__progress){0};
}

/* Closing the descriptor alone would send the peer nothing while a forked child has a copy. */
static void end_connection(loop_t *loop, struct loop__stream *stream, bool reset) {
    struct loop__output *output = &stream->output;
    if (output->state == LOOP__OUTPUT_OPEN && reset && loop__can_reset(stream)) {
        stream->ends_with_reset = true;
        loop__reset_on_close(stream->watcher->fd);
    } else if (output->state == LOOP__OUTPUT_OPEN) {
        output->state = LOOP__OUTPUT_ENDING;
    }
    if (stream->input.state == LOOP__INPUT_ENDED) return;

    /* With nothing written there is no reply to protect, and with nothing unread no reset. */
    stream->input.state = LOOP__INPUT_DISCARDING;
    stream->input.error = 0;
    if (!output->written && !loop__input_discard(loop, stream)) {
        stream->input.state = LOOP__INPUT_ENDED;
    }
}

int loop__stream_close(loop_t *loop, struct loop__stream *stream, bool reset) {
    /* A file that is only partly sent must not look whole. */
    if (stream->output.state == LOOP__OUTPUT_RESERVED) loop__stream_abort(loop, stream, -ECANCELED);
    loop__stream_dismiss(loop, stream);
    stop_idle_timer(loop, stream);
    stream->phase = LOOP__STREAM_FLUSHING;
    stream->output.burst = LOOP__NO_BURST;
    loop__streams_of(loop)->open_count--;
    if (stream->transport->begin_close) stream->transport->begin_close(stream, reset);
    if (stream->transport->is_socket && !loop__is_shared(stream) && !stream->output.error) {
        end_connection(loop, stream, reset);
    }
    loop__output_retry(loop, stream);
    if (!loop__stream_advance(loop, stream) || start_close_timer(loop, stream)) return 0;

    /* There is no memory for the timer. The stream must still end, because few callers check the
     * result of a close, and most go on to free what the callback uses. */
    if (stream->phase == LOOP__STREAM_LINGERING) {
        stream->phase = LOOP__STREAM_DONE;
    } else {
        loop__stream_abort(loop, stream, -ENOMEM);
    }
    loop__stream_advance(loop, stream);
    return -ENOMEM;
}

/* ---- Closing any object that can be closed ---- */

static struct loop__object *find_closable(loop_t *loop, loop_id id) {
    struct loop__object *object = loop__find_any(loop, id);
    return object && loop__kind_of(loop, object)->close ? object : NULL;
}

int loop_close(loop_t *loop, loop_id stream) {
    struct loop__object *object = find_closable(loop, stream);
    if (!object) return loop__find_error(loop, stream);
    const int result = loop__kind_of(loop, object)->close(loop, object);
    loop__run_releases(loop);
    return result;
}

/* The close goes ahead even if it cannot be waited for. */
loop_future loop_close_wait(loop_t *loop, loop_id stream) {
    struct loop__object *object = find_closable(loop, stream);
    if (!object) return loop__failed(loop__find_error(loop, stream));
    const struct loop__kind *kind = loop__kind_of(loop, object);

    struct loop__future *future = NULL;
    const int result = loop__future_new(loop, &loop__closing_operation, &future);
    if (result < 0) {
        kind->close(loop, object);
    } else if (kind->close_wait) {
        kind->close_wait(loop, object, future);
    } else {
        loop__settle(loop, future, kind->close(loop, object));
    }
    const loop_future handle = result < 0 ? loop__failed(result) : loop__started(loop, future);
    loop__run_releases(loop);
    return handle;
}
