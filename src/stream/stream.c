/* The parts of a stream that belong to neither direction: its extra state and its descriptor. */
#include "stream/stream.h"

#include <fcntl.h>
#include <unistd.h>

#define DEFAULT_CLOSE_TIMEOUT (60 * LOOP_SEC)
enum { DEFAULT_MOST_UNSENT = 16 << 20, DEFAULT_MOST_UNREAD = 1 << 20 };

LOOP__ASSERT_FITS(struct loop__stream, LOOP__LARGE_SLOT);

struct loop__stream_extra *loop__stream_extend(loop_t *loop, struct loop__stream *stream) {
    if (stream->extra) return stream->extra;
    struct loop__stream_extra *extra = loop__memory_new(loop, sizeof *extra);
    if (!extra) return NULL;
    *extra = (struct loop__stream_extra){.high_mark = LOOP__DEFAULT_HIGH_MARK, .adopted_fd = -1};
    loop__list_init(&extra->flushes);
    loop__list_init(&extra->closers);
    stream->extra = extra;
    return extra;
}

/* Returns what the program has set, or else the fallback. */
static int64_t limit_or(const struct loop__stream *stream, loop_stream_limit limit,
                        int64_t fallback) {
    return stream->extra && stream->extra->limits[limit] ? stream->extra->limits[limit] : fallback;
}

/* The reader of a pipe or of standard output may be a person, so it is given all the time that it
 * wants, unless the program has said how long it may be idle. */
static loop_ns default_close_timeout(const struct loop__stream *stream) {
    if (stream->transport->is_socket && stream->origin != LOOP__BORROWED) {
        return DEFAULT_CLOSE_TIMEOUT;
    }
    return limit_or(stream, LOOP_LIMIT_IDLE_TIMEOUT, LOOP_FOREVER);
}

int64_t loop__stream_limit(const struct loop__stream *stream, loop_stream_limit limit) {
    const int64_t defaults[LOOP__LIMIT_COUNT] = {
        [LOOP_LIMIT_HIGH_MARK] = LOOP__DEFAULT_HIGH_MARK,
        [LOOP_LIMIT_MOST_UNSENT] = DEFAULT_MOST_UNSENT,
        [LOOP_LIMIT_MOST_UNREAD] = DEFAULT_MOST_UNREAD,
        [LOOP_LIMIT_IDLE_TIMEOUT] = LOOP_FOREVER,
        [LOOP_LIMIT_CLOSE_TIMEOUT] = default_close_timeout(stream),
    };
    return limit_or(stream, limit, defaults[limit]);
}

size_t loop__stream_undelivered(const struct loop__stream *stream) {
    const bool can_ask = stream->output.written && stream->transport->undelivered;
    return can_ask ? stream->transport->undelivered(stream) : 0;
}

/* Whoever shares an open file may put it in blocking mode at any time. */
int loop__stream_direct_descriptor(const struct loop__stream *stream) {
    const int fd = loop__stream_descriptor(stream);
    if (fd < 0 || stream->may_block || loop__is_shared(stream) || stream->transport->is_filter)
        return -1;
    return fcntl(fd, F_GETFL) & O_NONBLOCK ? fd : -1;
}

int loop__stream_take_descriptor(loop_t *loop, struct loop__stream *stream) {
    const int fd = loop__stream_descriptor(stream);
    loop__watcher_free(loop, stream->watcher);
    stream->watcher = NULL;
    if (fd < 0 || !stream->extra || stream->extra->adopted_fd < 0) return fd;
    close(fd);
    return stream->extra->adopted_fd;
}
