/* Setting a stream's limits, and its idle timeout. */
#include "stream/stream.h"

static void on_idle_timer(loop_t *loop, void *arg) {
    struct loop__stream *stream = arg;
    loop__output_retry(loop, stream);
    if (loop__progress_has_stalled(loop, stream)) loop__stream_exceed(loop, stream, -ETIMEDOUT);
    if (stream->output.error) loop__progress_set_timeout(loop, stream, 0);
    loop__stream_advance(loop, stream);
}

static bool is_timeout(loop_stream_limit limit) {
    return limit == LOOP_LIMIT_IDLE_TIMEOUT || limit == LOOP_LIMIT_CLOSE_TIMEOUT;
}

static bool is_finite(loop_ns timeout) {
    return timeout > 0 && timeout < LOOP_FOREVER;
}

/* Gets all the memory that the limits will need, so that a failure changes nothing. */
static int prepare(loop_t *loop, struct loop__stream *stream, loop_ns idle_timeout) {
    struct loop__stream_extra *extra = loop__stream_extend(loop, stream);
    if (!extra) return -ENOMEM;
    if (!is_finite(idle_timeout) || extra->progress.timer) return 0;
    extra->progress.timer = loop__timer_new(loop, on_idle_timer, stream);
    return extra->progress.timer ? 0 : -ENOMEM;
}

static void store(const struct loop__stream *stream, loop_stream_limit limit, int64_t value) {
    if (is_timeout(limit) && value > LOOP_FOREVER) value = LOOP_FOREVER;
    stream->extra->limits[limit] = value > 0 ? value : 0;
}

static void store_size(const struct loop__stream *stream, loop_stream_limit limit, uint64_t size) {
    store(stream, limit, size < INT64_MAX ? (int64_t)size : INT64_MAX);
}

/* Puts the stored limits into effect. */
static void apply(loop_t *loop, struct loop__stream *stream, bool restarts_idle_clock) {
    struct loop__stream_extra *extra = stream->extra;

    /* The mark stays below most_unsent, so a writer that awaits loop_drain is never refused. */
    const int64_t most_unsent = loop__stream_limit(stream, LOOP_LIMIT_MOST_UNSENT);
    int64_t high_mark = loop__stream_limit(stream, LOOP_LIMIT_HIGH_MARK);
    if (high_mark >= most_unsent) high_mark = most_unsent - 1;
    extra->high_mark = (uint64_t)high_mark < SIZE_MAX ? (size_t)high_mark : SIZE_MAX;

    const loop_ns idle_timeout = loop__stream_limit(stream, LOOP_LIMIT_IDLE_TIMEOUT);
    if (is_finite(idle_timeout) && (restarts_idle_clock || !extra->progress.timeout)) {
        loop__progress_start(loop, stream, idle_timeout);
    } else if (extra->progress.timeout && idle_timeout != extra->progress.timeout) {
        loop__progress_set_timeout(loop, stream, is_finite(idle_timeout) ? idle_timeout : 0);
    }
    loop__stream_changed(loop, stream);
}

int loop_stream_set_limits(loop_t *loop, loop_id stream, const loop_stream_limits *limits) {
    static const loop_stream_limits defaults;
    if (!limits) limits = &defaults;
    if (!loop__reserved_is_zero(limits->reserved)) return -EINVAL;
    struct loop__stream *found = NULL;
    int result = loop__stream_find(loop, stream, &found);
    if (result == 0) result = prepare(loop, found, limits->idle_timeout);
    if (result < 0) return result;

    store_size(found, LOOP_LIMIT_HIGH_MARK, limits->high_mark);
    store_size(found, LOOP_LIMIT_MOST_UNSENT, limits->most_unsent);
    store_size(found, LOOP_LIMIT_MOST_UNREAD, limits->most_unread);
    store(found, LOOP_LIMIT_IDLE_TIMEOUT, limits->idle_timeout);
    store(found, LOOP_LIMIT_CLOSE_TIMEOUT, limits->close_timeout);
    apply(loop, found, true);
    return 0;
}

int loop_stream_set_limit(loop_t *loop, loop_id stream, loop_stream_limit limit, int64_t value) {
    struct loop__stream *found = NULL;
    int result = loop__stream_find(loop, stream, &found);
    if (result == 0 && ((unsigned)limit >= LOOP__LIMIT_COUNT || value < 0)) result = -EINVAL;
    if (result == 0) result = prepare(loop, found, limit == LOOP_LIMIT_IDLE_TIMEOUT ? value : 0);
    if (result < 0) return result;
    store(found, limit, value);
    apply(loop, found, false);
    return 0;
}

int64_t loop_stream_get_limit(loop_t *loop, loop_id stream, loop_stream_limit limit) {
    struct loop__stream *found = NULL;
    const int result = loop__stream_find(loop, stream, &found);
    if (result < 0) return result;
    return (unsigned)limit < LOOP__LIMIT_COUNT ? loop__stream_limit(found, limit) : -EINVAL;
}

int loop_stream_throttle_input(loop_t *loop, loop_id stream, bool throttle) {
    struct loop__stream *found = NULL;
    const int result = loop__stream_find(loop, stream, &found);
    if (result < 0) return result;
    found->throttles = throttle;
    loop__input_follow_output(found);
    loop__stream_changed(loop, found);
    return 0;
}
