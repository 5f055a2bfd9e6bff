/* A stream's limits, and its idle timeout. */
#include "base/clock.h"
#include "io/stream.h"

static void expire(loop_t *loop, void *arg) {
    struct loop__stream *stream = arg;
    loop__check_fork(loop);
    loop__stream_break(loop, stream, -ETIMEDOUT);
    if (stream->flags & LOOP__CLOSING) loop__close_step(loop, stream, 0);
}

int loop_stream_set_limits(loop_t *loop, loop_id stream, const loop_stream_limits *limits) {
    struct loop__stream *found = NULL;
    static const loop_stream_limits defaults;
    if (!limits) limits = &defaults;
    if (!loop__is_zeroed(limits->reserved, sizeof limits->reserved)) return -EINVAL;
    const int result = loop__stream_find(loop, stream, &found);
    if (result < 0) return result;
    struct loop__stream_extra *extra = loop__stream_extend(loop, found);
    if (!extra) return -ENOMEM;

    const loop_ns idle =
        limits->idle_timeout < LOOP_FOREVER ? loop__duration(limits->idle_timeout) : 0;
    if (idle && !extra->timer) extra->timer = loop__timer_new(loop, expire, found);
    if (idle && !extra->timer) return -ENOMEM;
    if (!idle && extra->timer) loop__timer_set(loop, extra->timer, LOOP_FOREVER);

    extra->idle_timeout = idle;
    extra->high_mark = limits->high_mark ? limits->high_mark : LOOP__HIGH_MARK;
    extra->most_unsent = limits->most_unsent ? limits->most_unsent : LOOP__MOST_UNSENT;
    extra->most_unread = limits->most_unread ? limits->most_unread : LOOP__MOST_UNREAD;
    /* Otherwise a writer that heeds loop_drain could still be refused. */
    if (extra->high_mark >= extra->most_unsent) extra->high_mark = extra->most_unsent - 1;
    loop__stream_progress(loop, found);
    loop__stream_update(loop, found);
    return 0;
}
