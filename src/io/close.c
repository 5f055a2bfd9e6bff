/* The ends of a stream: a close that loses nothing, and an abort that hides nothing. */
#include "async/waiter.h"
#include "io/report.h"
#include "io/stream.h"
#include "io/system.h"

#include <sys/socket.h>
#include <unistd.h>

/* A closing socket is looked at on each tick. One without input is the quiet that it waits for. */
#define TICK (500 * LOOP_MS)
enum { MOST_TICKS_WITHOUT_PROGRESS = 60 };

static const struct loop__operation closing = {.name = "closing a stream",
                                               .interrupt = loop__waiter_interrupt};

/* A peer may leave or stall as it likes, which is no fault of the program's. But a borrowed socket
 * is usually standard output, whose reader cannot tell that it was cut short. */
static bool is_news(const struct loop__stream *stream, int outcome) {
    const bool borrowed = (stream->flags & (LOOP__SHARED | LOOP__ACCEPTED)) == LOOP__SHARED;
    return (borrowed || !(stream->flags & LOOP__SOCKET)) && outcome != -EPIPE &&
           outcome != -ECONNRESET && outcome != -ECANCELED;
}

/* Closes the descriptor and tells those who wait. Unless the outcome is good, the peer must not
 * take the end for a clean one. */
static void finish(loop_t *loop, struct loop__stream *stream, int outcome, bool reset) {
    struct loop__link closers;
    loop__list_init(&closers);
    if (stream->extra) loop__list_splice(&closers, &stream->extra->closers);

    bool lost = stream->output || stream->flags & LOOP__LOST_OUTPUT;
    const int fd = loop__stream_dismantle(loop, stream);
    if (reset && (stream->flags & (LOOP__SOCKET | LOOP__SHARED)) == LOOP__SOCKET) {
        loop__reset_on_close(fd);
    }
    /* A file system may report a failed write only now. */
    if (fd >= 0 && close(fd) < 0 && errno != EINTR && outcome == 0) {
        outcome = -errno;
        lost = stream->flags & LOOP__WROTE;
    }

    if (lost && loop__list_empty(&closers) && is_news(stream, outcome)) {
        loop__report_later(loop, outcome, &closing);
    }
    loop__waiters_settle(loop, &closers, outcome);
}

static void finish_and_free(loop_t *loop, struct loop__stream *stream, int outcome) {
    finish(loop, stream, outcome, outcome < 0);
    loop__object_free(loop, &stream->object);
}

void loop__stream_abort(loop_t *loop, struct loop__stream *stream) {
    finish(loop, stream, -ECANCELED, true);
}

/* ---- Lingering ---- */

static void discard_input(loop_t *loop, struct loop__stream *stream) {
    char scrap[16384];
    if (loop__receive(loop, stream, scrap, sizeof scrap) > 0) stream->extra->heard = true;
}

void loop__close_step(loop_t *loop, struct loop__stream *stream, unsigned events) {
    if (stream->output && (events & LOOP_WRITE || !(stream->flags & LOOP__BLOCKED))) {
        loop__send_output(loop, stream, NULL, 0);
    }
    if (events & LOOP_READ && loop__must_linger(stream)) discard_input(loop, stream);

    if (stream->error || !(stream->output || loop__must_linger(stream))) {
        finish_and_free(loop, stream, stream->error);
        return;
    }
    if (!loop__must_linger(stream)) loop__watcher_set(loop, stream->watcher, LOOP_WRITE);
    loop__stream_update(loop, stream);
}

/* A Unix socket's peer has whatever the kernel has taken. */
static size_t count_undelivered(const struct loop__stream *stream) {
    return loop__buffer_size(stream->output) +
           (stream->flags & LOOP__LOCAL ? 0 : loop__unacknowledged(stream->watcher->fd));
}

static void tick(loop_t *loop, void *arg) {
    struct loop__stream *stream = arg;
    struct loop__stream_extra *extra = stream->extra;
    loop__check_fork(loop);
    const size_t undelivered = count_undelivered(stream);
    const bool progress = undelivered < extra->undelivered && extra->undelivered != SIZE_MAX;
    extra->ticks_without_progress = progress ? 0 : extra->ticks_without_progress + 1;
    extra->undelivered = undelivered;

    if ((undelivered == 0 && !extra->heard) ||
        extra->ticks_without_progress >= MOST_TICKS_WITHOUT_PROGRESS) {
        finish_and_free(loop, stream, undelivered ? -ETIMEDOUT : 0);
        return;
    }
    extra->heard = false;
    loop__timer_set(loop, extra->timer, loop_clock(loop) + TICK);
    /* A slow reader makes room long before the kernel announces any. */
    loop__close_step(loop, stream, LOOP_WRITE);
}

/* ---- Closing ---- */

/* With nothing written there is no reply to lose, and with nothing unread no reset. */
static bool has_nothing_to_lose(const struct loop__stream *stream) {
    char byte = 0;
    return !(stream->flags & LOOP__WROTE) &&
           recv(stream->watcher->fd, &byte, 1, MSG_DONTWAIT | MSG_PEEK) <= 0;
}

/* A socket's idle timer gives way to the ticks. Any other stream keeps its own, if it has one. */
static bool start_ticking(loop_t *loop, struct loop__stream *stream) {
    struct loop__stream_extra *extra = loop__stream_extend(loop, stream);
    struct loop__timer *timer = extra ? loop__timer_new(loop, tick, stream) : NULL;
    if (!timer) return false;
    loop__timer_set(loop, timer, loop_clock(loop) + TICK);
    loop__timer_free(loop, extra->timer);
    extra->timer = timer;
    extra->idle_timeout = 0;
    extra->undelivered = SIZE_MAX;
    return true;
}

int loop__stream_close(loop_t *loop, struct loop__stream *stream) {
    if (stream->flags & LOOP__CLOSING) return -EBADF;
    if (stream->flags & LOOP__LENT) loop__stream_break(loop, stream, -ECANCELED);

    /* Closing alone sends nothing while a forked child has a copy of the descriptor. */
    const bool shuts =
        !stream->error && (stream->flags & (LOOP__SOCKET | LOOP__SHARED)) == LOOP__SOCKET;
    if (shuts) stream->flags |= LOOP__SHUTTING;
    if (shuts || stream->output) loop__send_output(loop, stream, NULL, 0);
    const bool waits =
        !stream->error &&
        (stream->output || (loop__must_linger(stream) && !has_nothing_to_lose(stream)));
    if (waits && stream->flags & LOOP__SOCKET && !start_ticking(loop, stream)) {
        /* Few callers check a close, and most free what the callback uses. So it ends anyway. */
        finish(loop, stream, -ENOMEM, stream->output != NULL);
        loop__object_free(loop, &stream->object);
        return -ENOMEM;
    }

    loop__stream_dismiss(loop, stream);
    if (!waits) {
        finish_and_free(loop, stream, stream->error);
        return 0;
    }
    loop__stream_unset(stream, LOOP__EXPECTS_FDS);
    stream->flags |= LOOP__CLOSING;
    loop__streams_of(loop)->closing_count++;
    loop__close_step(loop, stream, 0);
    return 0;
}

int loop_close(loop_t *loop, loop_id stream) {
    if (!loop) return -EINVAL;
    loop__check_fork(loop);
    struct loop__object *object = loop__slots_find(&loop->slots, stream);
    if (!object) return stream < 0 ? loop__narrow(stream) : -ENOENT;
    const struct loop__kind *kind = loop->kinds[object->tag];
    return kind->close ? kind->close(loop, object) : -EINVAL;
}

/* The close goes ahead even if it cannot be waited for. */
loop_future loop_close_wait(loop_t *loop, loop_id stream) {
    struct loop__stream *found = NULL;
    const int state = loop__stream_find(loop, stream, &found);
    if (state < 0 && (stream < 0 || state != -EBADF)) return loop__failed(state);

    struct loop__future *future = NULL;
    int result = loop__future_new(loop, &closing, NULL, &future);
    if (result == 0 && !loop__stream_extend(loop, found)) {
        loop__settle(loop, future, -ENOMEM);
    } else if (result == 0) {
        loop__waiter_add(loop, &found->extra->closers, future);
    }

    if (state == 0) loop__stream_close(loop, found);
    return result < 0 ? loop__failed(result) : loop__started(loop, future);
}

void loop__stream_abandon(loop_t *loop, struct loop__stream *stream) {
    if (stream->flags & LOOP__CLOSING) return;
    if (stream->flags & (LOOP__SHARED | LOOP__LENT)) {
        loop__stream_close(loop, stream);
    } else {
        finish_and_free(loop, stream, stream->output ? -ECONNABORTED : stream->error);
    }
}
