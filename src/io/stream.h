/* A stream's state, and what the files that implement it ask of one another.
 *
 * Only the stream's watcher calls the program. Anything else that leaves a reader with something to
 * hear calls loop__stream_update, which sees that the watcher runs in the next turn. */
#ifndef LOOP_STREAM_H
#define LOOP_STREAM_H

#include "async/future.h"
#include "io/buffer.h"

#include <loop/stream.h>

/* A stream's flags. */
enum {
    /* What it is. Without any of the first three, it is a file or a non-blocking device. */
    LOOP__SOCKET = 1 << 0,
    LOOP__PIPE = 1 << 1,      /* writing can raise SIGPIPE */
    LOOP__MAY_BLOCK = 1 << 2, /* so the kernel is asked before each call */
    LOOP__LOCAL = 1 << 3,     /* a Unix socket */
    LOOP__ACCEPTED = 1 << 4,
    LOOP__SHARED = 1 << 5, /* others use the connection, so ending the stream leaves it alone */
    LOOP__NO_READING = 1 << 6,
    LOOP__NO_WRITING = 1 << 7,

    LOOP__PAUSED = 1 << 8,
    LOOP__DELIVERING = 1 << 9, /* a callback has the input, and has not said what it consumes */
    LOOP__UNSEEN = 1 << 10,    /* the reader has not looked at the input that is held */
    LOOP__MAY_HAVE_INPUT = 1 << 11, /* a read is worth trying without an event */
    LOOP__INPUT_ENDED = 1 << 12,
    LOOP__EXPECTS_FDS = 1 << 13,

    LOOP__DIRTY = 1 << 14,   /* listed for the next flush */
    LOOP__BLOCKED = 1 << 15, /* the kernel took less than it was offered */
    LOOP__WROTE = 1 << 16,
    LOOP__SHUTTING = 1 << 17,
    LOOP__SHUT = 1 << 18,
    LOOP__CLOSING = 1 << 19,
    LOOP__LOST_OUTPUT = 1 << 20, /* a failure has discarded or refused some */

    LOOP__TERMINAL = 1 << 21,
    LOOP__MASTER = 1 << 22, /* of a pseudo-terminal */
    LOOP__LENT = 1 << 23,   /* send_file.c has the writing side */

    LOOP__NEEDS_GUARD = 1 << 24, /* a pipe that loop__write_quietly does not serve */
    LOOP__YIELDING = 1 << 25,    /* its user has more to do, and waits only to let others run */
    LOOP__IN_PLACE = 1 << 26,    /* the input's bytes are in its reader's buffer: see read.c */
    LOOP__PUMPED_DRY = 1 << 27,  /* its pump waits only for the output to leave */
};

/* Who reads: the object's state. A callback is the object's fn, and the others its companion. */
enum { LOOP__NO_READER, LOOP__CALLBACK_READER, LOOP__FUTURE_READER, LOOP__PUMP_READER };

enum {
    LOOP__HIGH_MARK = 64 << 10,
    LOOP__MOST_UNSENT = 16 << 20,
    LOOP__MOST_UNREAD = 1 << 20,
    LOOP__LEAST_READ_AHEAD = 4096,
    LOOP__SHARED_BUFFER_SIZE = 256 << 10,
};

/* State that another file keeps with a stream, such as a terminal's mode. */
struct loop__attachment {
    /* The stream is ending, and its descriptor is still open. It must not call the program. */
    void (*end)(loop_t *loop, struct loop__attachment *attachment);
};

/* What most streams never need. */
struct loop__stream_extra {
    size_t high_mark, most_unsent, most_unread;
    loop_ns idle_timeout;
    struct loop__timer *timer; /* for idleness, and later for closing */

    size_t sent;                /* bytes so far; it wraps */
    struct loop__link flushers; /* each waits for `sent` to reach its size */
    struct loop__link closers;
    struct loop__stream *feeder; /* that is pumped into it */
    int64_t pumped;
    struct loop__buffer *fds_out, *fds_in;
    struct loop__attachment *terminal;

    /* While it closes: how things stood at the timer's last tick, and what has happened since. */
    size_t undelivered;
    unsigned ticks_without_progress;
    bool heard;
};

struct loop__stream {
    struct loop__object object;
    struct loop__watcher *watcher; /* NULL once a pipe's writing end has been shut down */
    struct loop__buffer *input, *output;
    struct loop__stream_extra *extra;
    uint32_t flags;
    int16_t error;
    uint8_t read_ahead;      /* how many times the least has been doubled */
    uint8_t flushes_skipped; /* in a row */
};

/* The layer's state for one loop. */
struct loop__streams {
    struct loop__layer layer;
    struct loop__buffers buffers;
    char *shared_buffer; /* what a callback or a pump is read into */
    size_t count, closing_count;

    /* There is always room to list every stream. Some of those listed may have ended. */
    loop_id *dirty;
    size_t dirty_count, dirty_capacity;
    bool flushing;
};

extern const struct loop__kind loop__stream_kind;
extern const struct loop__layer_ops loop__streams_layer;

static inline struct loop__streams *loop__streams_of(const loop_t *loop) {
    return loop__layer_find(loop, &loop__streams_layer);
}

static inline struct loop__buffers *loop__buffers_of(const loop_t *loop) {
    return &loop__streams_of(loop)->buffers;
}

/* Finds a stream that is not closing. */
static inline int loop__stream_find(loop_t *loop, loop_id id, struct loop__stream **stream) {
    if (LOOP__LIKELY(loop)) loop__check_fork(loop);
    struct loop__object *object = NULL;
    const int result = loop__narrow(loop__resolve(loop, id, &loop__stream_kind, &object));
    *stream = (struct loop__stream *)object;
    return result == 0 && (*stream)->flags & LOOP__CLOSING ? -EBADF : result;
}

static inline void loop__stream_unset(struct loop__stream *stream, uint32_t flags) {
    stream->flags &= ~flags;
}

static inline size_t loop__high_mark(const struct loop__stream *stream) {
    return stream->extra ? stream->extra->high_mark : LOOP__HIGH_MARK;
}

static inline bool loop__is_congested(const struct loop__stream *stream) {
    return stream->output && loop__buffer_size(stream->output) > loop__high_mark(stream);
}

/* Whether its input must wait until its peer has caught up. */
static inline bool loop__is_held_back(const struct loop__stream *stream) {
    return stream->flags & LOOP__ACCEPTED && loop__is_congested(stream);
}

static inline bool loop__wants_input(const struct loop__stream *stream) {
    return stream->object.state != LOOP__NO_READER && !(stream->flags & LOOP__PAUSED) &&
           !loop__is_held_back(stream);
}

/* Whether a close has to wait for the peer's end. */
static inline bool loop__must_linger(const struct loop__stream *stream) {
    return (stream->flags & (LOOP__SOCKET | LOOP__SHARED | LOOP__INPUT_ENDED)) == LOOP__SOCKET;
}

/* ---- streams.c ---- */

/* Makes the state if need be, and room for one more stream. Gives NULL if there is no memory. */
struct loop__streams *loop__streams_prepare(loop_t *loop);

/* Lists the stream for the next flush. */
void loop__stream_mark(loop_t *loop, struct loop__stream *stream);

/* ---- stream.c ---- */

/* Makes a stream that owns fd, which is non-blocking unless it is a socket or the flags say
 * otherwise. If this fails, fd is still the caller's. */
loop_id loop__stream_open(loop_t *loop, int fd, uint32_t flags);

/* Gives the extra state, made if need be, or NULL. */
struct loop__stream_extra *loop__stream_extend(loop_t *loop, struct loop__stream *stream);

/* Brings the watcher, and whether the stream is work, into line with its state. */
void loop__stream_update(loop_t *loop, struct loop__stream *stream);

/* Pushes the idle timeout back. */
static inline void loop__stream_progress(loop_t *loop, const struct loop__stream *stream) {
    const struct loop__stream_extra *extra = stream->extra;
    if (LOOP__UNLIKELY(extra) && extra->idle_timeout) {
        loop__timer_set(loop, extra->timer, loop_clock(loop) + extra->idle_timeout);
    }
}

/* As loop__completed, for an operation on a stream. */
static inline loop_future loop__stream_completed(loop_t *loop, struct loop__stream *stream,
                                                 struct loop__future *future, int64_t result) {
    const loop_future handle = loop__completed(loop, future, result);
    if (LOOP__UNLIKELY(future->object.state & LOOP__LATE) && stream->flags & LOOP__DIRTY) {
        stream->flags |= LOOP__YIELDING;
    }
    return handle;
}

/* Makes the error stick, unless one has already, and discards the output. What the kernel has
 * received can still be read. */
void loop__stream_fail(loop_t *loop, struct loop__stream *stream, int error);

/* The same, for an error that is the library's own: nothing more is read. Gives the error. */
static inline int loop__stream_break(loop_t *loop, struct loop__stream *stream, int error) {
    stream->flags |= LOOP__INPUT_ENDED;
    loop__stream_fail(loop, stream, error);
    return error;
}

/* Ends the reader and the pump that feeds the stream, and discards the input. */
void loop__stream_dismiss(loop_t *loop, struct loop__stream *stream);

/* Lets go of all but the slot and the descriptor, which it gives, or -1. */
int loop__stream_dismantle(loop_t *loop, struct loop__stream *stream);

/* ---- input.c ---- */

/* Reads once. Gives 0 if nothing came; the flags and the error then say why. */
size_t loop__receive(loop_t *loop, struct loop__stream *stream, void *buffer, size_t size);

/* Reads once into the stream's own input. Gives -ENOMEM, or 0. */
int loop__receive_more(loop_t *loop, struct loop__stream *stream);

/* Whether a call on a descriptor that may block would not. */
bool loop__is_ready(int fd, short events);

/* Says why the stream cannot take a new reader, or gives 0. */
int loop__reader_refusal(const struct loop__stream *stream);

/* Installs or resumes a reader, which then looks at what the stream holds, or removes it. */
void loop__reader_begin(loop_t *loop, struct loop__stream *stream, uint8_t reader);
void loop__reader_end(loop_t *loop, struct loop__stream *stream);

/* Makes the shared buffer if need be. Gives -ENOMEM, or 0. */
int loop__prepare_shared_buffer(loop_t *loop);

/* ---- callback.c, read.c and pump.c: each reader's turn, when it wants input ---- */

void loop__callback_serve(loop_t *loop, struct loop__stream *stream);
void loop__read_serve(loop_t *loop, struct loop__stream *stream);
void loop__read_end(loop_t *loop, struct loop__stream *stream, int64_t result);
void loop__pump_serve(loop_t *loop, struct loop__stream *from);
void loop__pump_end(loop_t *loop, struct loop__stream *from, int64_t result);

/* A stream that has a feeder has sent something, been shut down or failed. */
void loop__pump_notify(loop_t *loop, const struct loop__stream *to);

/* ---- output.c ---- */

/* Offers the kernel the output and then these pieces, and gives how many bytes of the pieces it
 * took. The caller updates the stream. */
size_t loop__send_output(loop_t *loop, struct loop__stream *stream, const struct iovec *pieces,
                         size_t count);

/* Drops the output and fails whoever waits for it. */
void loop__discard_output(loop_t *loop, struct loop__stream *stream, int error);

/* Has the writing side end once the output is sent. */
void loop__stream_shutdown(loop_t *loop, struct loop__stream *stream);

/* ---- write.c ---- */

/* Says why the stream cannot be written, or gives 0. The caller has something to write. */
int loop__writer_refusal(struct loop__stream *stream);

int loop__stream_write(loop_t *loop, struct loop__stream *stream, const struct iovec *pieces,
                       size_t count);

/* Fails the stream for a write that it cannot take, and gives the error. */
static inline int loop__lose_write(loop_t *loop, struct loop__stream *stream, int error) {
    stream->flags |= LOOP__LOST_OUTPUT;
    return loop__stream_break(loop, stream, error);
}

/* ---- close.c ---- */

/* Even if it gives -ENOMEM, the stream has ended. */
int loop__stream_close(loop_t *loop, struct loop__stream *stream);

/* Takes a closing stream as far as it can go, which may be its end. */
void loop__close_step(loop_t *loop, struct loop__stream *stream, unsigned events);

/* Closes the descriptor at once, and leaves the slot. */
void loop__stream_abort(loop_t *loop, struct loop__stream *stream);

/* Ends a stream that the program left open when it freed the loop. */
void loop__stream_abandon(loop_t *loop, struct loop__stream *stream);

/* ---- rights.c ---- */

/* Work as recv and sendmsg do, with the descriptors that go with the bytes. Sending offers up
 * to *offered bytes of the output, and lowers that to stop short of the next descriptor's. */
ssize_t loop__receive_with_fds(loop_t *loop, struct loop__stream *stream, void *buffer,
                               size_t size);
ssize_t loop__send_with_fds(loop_t *loop, struct loop__stream *stream, size_t *offered);

/* Closes the descriptors in one of a stream's two queues. */
void loop__discard_fds(loop_t *loop, struct loop__buffer **fds);

/* ---- stream_linux.c and stream_posix.c ---- */

/* How many bytes a TCP socket has sent or queued that its peer has not acknowledged. */
size_t loop__unacknowledged(int fd);

/* Opens a pipe's writing end again, non-blocking and with flags of its own, or gives -1. */
int loop__reopen_pipe(int fd);

/* As writev, and raises no SIGPIPE. A system that cannot do that gives some other error. */
ssize_t loop__write_quietly(int fd, const struct iovec *pieces, int count);

/* Opens a pair of Unix stream sockets: non-blocking, close-on-exec and above 2. */
int loop__open_socket_pair(int fds[2]);

/* MSG_CMSG_CLOEXEC, or 0 where there is none. */
extern const int loop__receive_close_on_exec;

/* MSG_MORE, or 0 where there is none. */
extern const int loop__send_more;

/* Whether send honours MSG_DONTWAIT on a blocking socket. */
extern const bool loop__send_can_decline;

#endif
