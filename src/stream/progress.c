/* Measures how long a stream has gone without progress, for its idle timeout or its close timeout.
 *
 * Progress is a byte that is read, a byte that the kernel takes, or a byte that the peer takes from
 * the kernel. No event announces the last of these, and the kernel may hold megabytes. So while it
 * holds any, the timer fires early and often to ask how much is left. */
#include "base/clock.h"
#include "stream/stream.h"

#define LONGEST_GAP_WHILE_CLOSING (100 * LOOP_MS)
enum { PROBES_IN_A_TIMEOUT = 8 };

/* The value of `undelivered` when output has been sent since the kernel was last asked. */
#define NOT_ASKED SIZE_MAX

/* A real peer needs real time to take the last output, whatever the loop's clock does. */
static bool is_closing(const struct loop__stream *stream) {
    return stream->phase != LOOP__STREAM_OPEN;
}

static loop_ns read_clock(loop_t *loop, const struct loop__stream *stream) {
    return is_closing(stream) ? loop__monotonic() : loop_clock(loop);
}

static void set_timer(loop_t *loop, const struct loop__stream *stream, loop_ns now) {
    const struct loop__progress *progress = &stream->extra->progress;
    loop_ns when = loop__deadline(progress->latest, progress->timeout);
    if (progress->undelivered > 0) {
        when = loop__earlier(when, loop__deadline(now, progress->timeout / PROBES_IN_A_TIMEOUT));
    }
    if (is_closing(stream)) {
        loop__real_timer_set(loop, progress->timer,
                             loop__earlier(when - now, LONGEST_GAP_WHILE_CLOSING));
    } else {
        loop__timer_set(loop, progress->timer, when);
    }
}

void loop__progress_start(loop_t *loop, struct loop__stream *stream, loop_ns timeout) {
    struct loop__progress *progress = &stream->extra->progress;
    progress->timeout = timeout;
    progress->latest = read_clock(loop, stream);
    progress->undelivered = stream->output.written ? NOT_ASKED : 0;
    set_timer(loop, stream, progress->latest);
}

void loop__progress_set_timeout(loop_t *loop, struct loop__stream *stream, loop_ns timeout) {
    struct loop__progress *progress = &stream->extra->progress;
    progress->timeout = timeout;
    if (timeout) {
        set_timer(loop, stream, read_clock(loop, stream));
    } else {
        loop__timer_set(loop, progress->timer, LOOP_FOREVER);
    }
}

/* The timer is left where it is if it can be. When it fires early, it is set again. */
void loop__progress_record(loop_t *loop, struct loop__stream *stream, bool sent) {
    struct loop__progress *progress = &stream->extra->progress;
    if (!sent && is_closing(stream)) return; /* a peer cannot hold up a close by talking */
    progress->latest = read_clock(loop, stream);
    if (!sent) return;
    const bool is_probing = progress->undelivered > 0;
    progress->undelivered = NOT_ASKED;
    if (!is_probing) set_timer(loop, stream, progress->latest);
}

bool loop__progress_has_stalled(loop_t *loop, struct loop__stream *stream) {
    struct loop__progress *progress = &stream->extra->progress;
    const loop_ns now = read_clock(loop, stream);
    if (progress->undelivered > 0) {
        const size_t before = progress->undelivered;
        progress->undelivered = loop__stream_undelivered(stream);
        if (before != NOT_ASKED && progress->undelivered < before) progress->latest = now;
    }
    const bool stalled = now - progress->latest >= progress->timeout;
    if (stalled) progress->latest = now;
    set_timer(loop, stream, now);
    return stalled;
}
