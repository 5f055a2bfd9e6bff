/* What the files of the stream layer offer to one another, from the bottom up:
 *
 *   transport*.c          system calls, for each kind of descriptor
 *   progress.c, linger.c  bookkeeping for timeouts and for closing
 *   input.c, output.c     move bytes, and record in the stream's state what happened
 *   advance.c             acts on that state: sets the watcher, settles futures, ends the stream
 *   all the others        the public calls, which change the state and have it advanced
 *
 * A file calls only those above it in this list, except through a table of functions. */
#ifndef LOOP_STREAM_H
#define LOOP_STREAM_H

#include "stream/state.h"

enum {
    LOOP__DEFAULT_HIGH_MARK = 64 << 10,
    LOOP__LEAST_READ_AHEAD = 4096,
    LOOP__SHARED_BUFFER_SIZE = 256 << 10,
};

static inline struct loop__streams *loop__streams_of(const loop_t *loop) {
    return loop__layer_find(loop, LOOP__STREAM_LAYER);
}

static inline struct loop__buffers *loop__buffers_of(const loop_t *loop) {
    return &loop__streams_of(loop)->buffers;
}

/* Finds a stream that is not closing. Returns 0, or why there is none. */
static inline int loop__stream_find(loop_t *loop, loop_id id, struct loop__stream **stream) {
    *stream = loop__find(loop, id, LOOP__STREAM_TAG);
    if (LOOP__LIKELY(*stream)) return (*stream)->phase == LOOP__STREAM_OPEN ? 0 : -EBADF;
    const int error = loop__find_error(loop, id);
    return error < 0 ? error : -EINVAL; /* it always is negative, which analysers cannot see */
}

/* Returns the descriptor that the stream reads and writes, or -1. */
static inline int loop__stream_descriptor(const struct loop__stream *stream) {
    return stream->watcher ? stream->watcher->fd : -1;
}

/* Whether others use the connection too, so that ending the stream must leave it alone. */
static inline bool loop__is_shared(const struct loop__stream *stream) {
    return stream->origin == LOOP__BORROWED || stream->inheritance != LOOP__NOT_INHERITED;
}

/* Whether ending the stream can show its peer a reset. */
static inline bool loop__can_reset(const struct loop__stream *stream) {
    return stream->transport->can_reset && !loop__is_shared(stream);
}

static inline size_t loop__high_mark(const struct loop__stream *stream) {
    return stream->extra ? stream->extra->high_mark : LOOP__DEFAULT_HIGH_MARK;
}

static inline bool loop__is_congested(const struct loop__stream *stream) {
    return stream->output.queue.size > loop__high_mark(stream);
}

static inline bool loop__is_peer_gone(int64_t error) {
    return error == -EPIPE || error == -ECONNRESET;
}

/* Returns a result that is on its way to the program. A program that learns in this way that its
 * peer has gone needs no report of lost output. One that learns of any other failure needs no
 * report of the writes that the failure refused. */
static inline int64_t loop__stream_tell(struct loop__stream *stream, int64_t result) {
    struct loop__output *output = &stream->output;
    if (LOOP__UNLIKELY(output->loss) && result == output->error &&
        (output->loss == LOOP__WRITE_REFUSED || loop__is_peer_gone(result))) {
        output->loss = LOOP__NO_LOSS;
    }
    return result;
}

/* ---- stream.c ---- */

/* Returns the extra state, made if need be, or NULL if there is no memory. */
struct loop__stream_extra *loop__stream_extend(loop_t *loop, struct loop__stream *stream);

/* Returns the limit that is in effect. A timeout of LOOP_FOREVER is none. */
int64_t loop__stream_limit(const struct loop__stream *stream, loop_stream_limit limit);

/* Returns how much output the kernel holds that the peer has not taken, in any unit. */
size_t loop__stream_undelivered(const struct loop__stream *stream);

/* Returns a descriptor that the kernel can be told to write on the stream's behalf without
 * blocking, or -1. */
int loop__stream_direct_descriptor(const struct loop__stream *stream);

/* Stops using the descriptor, and returns it under the number that the program knows, or -1. */
int loop__stream_take_descriptor(loop_t *loop, struct loop__stream *stream);

/* ---- progress.c ---- */

/* Starts to measure from now. With LOOP_FOREVER it never times out, but still asks the kernel how
 * much is undelivered. The caller has made the timer. */
void loop__progress_start(loop_t *loop, struct loop__stream *stream, loop_ns timeout);

/* Changes the timeout of a measurement, which goes on. 0 stops it. */
void loop__progress_set_timeout(loop_t *loop, struct loop__stream *stream, loop_ns timeout);

/* For the timer's callback. Returns whether the timeout has passed, and sets the timer again. */
bool loop__progress_has_stalled(loop_t *loop, struct loop__stream *stream);

void loop__progress_record(loop_t *loop, struct loop__stream *stream, bool sent);

/* Says that bytes have been received, or have been given to the kernel. */
static inline void loop__stream_moved(loop_t *loop, struct loop__stream *stream, bool sent) {
    if (stream->extra && stream->extra->progress.timeout) loop__progress_record(loop, stream, sent);
}

/* ---- linger.c ---- */

/* Add a stream to the lingering ones, and remove it. */
void loop__linger_add(loop_t *loop, struct loop__stream *stream);
void loop__linger_remove(loop_t *loop, struct loop__stream *stream);

/* Returns the oldest lingering stream if they hold too many descriptors, and otherwise NULL. */
struct loop__stream *loop__linger_excess(const loop_t *loop);

/* ---- output.c ---- */

/* Offers the transport the queue and then these pieces, and shuts an ending output down once all is
 * sent. Returns how many bytes of the pieces were taken. */
size_t loop__output_send(loop_t *loop, struct loop__stream *stream, const struct iovec *pieces,
                         size_t count);

/* Says that this process has given the stream output. */
static inline void loop__output_mark_written(struct loop__stream *stream) {
    if (LOOP__UNLIKELY(stream->inheritance)) stream->inheritance = LOOP__INHERITED_USED;
    stream->output.written = true;
    stream->owes_reply = false;
}

/* Says that the transport has taken this many bytes. */
static inline void loop__output_record_sent(loop_t *loop, struct loop__stream *stream,
                                            size_t size) {
    if (stream->extra) stream->extra->sent += size;
    loop__stream_moved(loop, stream, true);
}

static inline bool loop__output_is_pending(const struct loop__stream *stream) {
    const struct loop__output *output = &stream->output;
    return output->queue.size > 0 || output->state == LOOP__OUTPUT_ENDING ||
           output->flow != LOOP__FLOWING;
}

/* Sends what is pending, unless the transport is known not to take it. */
static inline void loop__output_flush(loop_t *loop, struct loop__stream *stream) {
    if (loop__output_is_pending(stream) && stream->output.flow == LOOP__FLOWING) {
        loop__output_send(loop, stream, NULL, 0);
    }
}

/* Tries a full descriptor again. A slow reader makes room long before the kernel announces any. */
static inline void loop__output_retry(loop_t *loop, struct loop__stream *stream) {
    if (stream->output.flow == LOOP__FULL) loop__output_send(loop, stream, NULL, 0);
}

/* Empties the queue without sending it. */
void loop__output_discard(loop_t *loop, struct loop__stream *stream);

/* The connection has failed. The first error sticks, and the output is lost. What the kernel has
 * received can still be read. */
void loop__stream_fail(loop_t *loop, struct loop__stream *stream, int error);

/* The same, for an error that is the library's own: nothing more is read either. */
void loop__stream_abort(loop_t *loop, struct loop__stream *stream, int error);

/* ---- input.c ---- */

static inline bool loop__input_has_ended(const struct loop__stream *stream) {
    return stream->input.state >= LOOP__INPUT_REFUSED;
}

static inline bool loop__wants_input(const struct loop__stream *stream) {
    const struct loop__input *input = &stream->input;
    return input->reader && !input->paused && input->state != LOOP__INPUT_THROTTLED;
}

/* Throttles or releases the input, after the amount of unsent output has changed. */
static inline void loop__input_follow_output(struct loop__stream *stream) {
    struct loop__input *input = &stream->input;
    if (stream->throttles && loop__is_congested(stream)) {
        if (input->state == LOOP__INPUT_OPEN) input->state = LOOP__INPUT_THROTTLED;
    } else if (input->state == LOOP__INPUT_THROTTLED) {
        input->state = LOOP__INPUT_RELEASED;
    }
}

/* Says that a reader has its turn, after which the input can be throttled again. */
static inline void loop__input_take_turn(struct loop__stream *stream) {
    if (stream->input.state == LOOP__INPUT_RELEASED) stream->input.state = LOOP__INPUT_OPEN;
}

static inline bool loop__input_is_worth_reading(const struct loop__stream *stream) {
    return stream->input.readiness != LOOP__NOT_READABLE ||
           stream->input.state >= LOOP__INPUT_BROKEN;
}

/* Says that bytes have come from the transport. */
static inline void loop__input_record_received(loop_t *loop, struct loop__stream *stream) {
    if (LOOP__UNLIKELY(stream->inheritance)) stream->inheritance = LOOP__INHERITED_USED;
    stream->owes_reply = true;
    loop__stream_moved(loop, stream, false);
}

/* Reads once, and returns how many bytes came. If none did, the input's state says why. */
size_t loop__input_receive(loop_t *loop, struct loop__stream *stream, void *buffer, size_t size);

/* Reads once into the stream's own buffer. Returns 0, or -ENOMEM. */
int loop__input_receive_more(loop_t *loop, struct loop__stream *stream);

/* Reads what has arrived, within a bound, and throws it away. Returns whether there was any. */
bool loop__input_discard(loop_t *loop, struct loop__stream *stream);

/* Whether closing the stream moves its descriptor's offset back over unconsumed input. */
bool loop__input_rewinds(const struct loop__stream *stream);

/* Does that, for input that is being dropped. */
void loop__input_rewind(const struct loop__stream *stream, size_t size);

/* The peer has exceeded a limit. That fails only the input if a reader is waiting and no output is
 * stuck, so that the program can send a last message. */
void loop__stream_exceed(loop_t *loop, struct loop__stream *stream, int error);

/* Ends the input cleanly if a reader is waiting, nothing is on its way in or out, and nothing has
 * been received since the last write. */
void loop__input_end_if_idle(struct loop__stream *stream);

/* Says why the stream cannot take a new reader, or returns 0. */
static inline int loop__reader_refusal(const struct loop__stream *stream) {
    if (stream->input.state == LOOP__INPUT_NONE) return -EBADF;
    return stream->input.reader ? -EBUSY : 0;
}

/* Installs or resumes a reader, which will look at the input that the stream holds. */
static inline void loop__reader_begin(struct loop__stream *stream,
                                      const struct loop__reader *reader) {
    stream->input.reader = reader;
    stream->input.paused = false;
    stream->input.unseen = stream->input.buffer || stream->input.lent;
}

/* Removes the reader, if there is one. Its future settles with the result. */
void loop__reader_end(loop_t *loop, struct loop__stream *stream, int64_t result);

/* Makes the shared buffer if need be. Returns 0, or -ENOMEM. */
int loop__prepare_shared_buffer(loop_t *loop);

/* ---- advance.c ---- */

/* Does whatever the stream's state calls for. It never calls the program, and it ends only a
 * stream that is closing. Returns false if it has. */
bool loop__stream_advance(loop_t *loop, struct loop__stream *stream);

/* Puts a stream in the list that is advanced after the running callback, or after the turn. */
static inline void loop__stream_schedule(loop_t *loop, struct loop__stream *stream,
                                         bool after_turn) {
    struct loop__streams *streams = loop__streams_of(loop);
    loop__list_cut(&stream->link);
    loop__list_append(after_turn ? &streams->after_turn : &streams->after_callback, &stream->link);
    if (after_turn) {
        loop__due_now(loop);
    } else if (!streams->is_serving) {
        loop__defer(loop, &streams->callback_ended);
    }
}

/* Whoever changes a stream's state calls this. In a burst, advancing can wait for the end. */
static inline void loop__stream_changed(loop_t *loop, struct loop__stream *stream) {
    if (stream->output.burst == LOOP__NO_BURST || !loop__is_running(loop)) {
        loop__stream_advance(loop, stream);
    }
}

/* The same, for code that runs while another stream advances, and so must not recurse. */
static inline void loop__stream_advance_soon(loop_t *loop, struct loop__stream *stream) {
    if (loop__list_empty(&stream->link)) loop__stream_schedule(loop, stream, false);
}

/* For a transport that has returned LOOP__TRY_LATER. It is called again once it is writable. */
static inline void loop__stream_resume_output(loop_t *loop, struct loop__stream *stream) {
    if (stream->output.flow == LOOP__SUSPENDED) stream->output.flow = LOOP__FULL;
    loop__stream_changed(loop, stream);
}

/* End the bursts of the callback that has returned, or of the turn, and advance those streams. */
void loop__streams_end_callback(loop_t *loop, struct loop__streams *streams);
void loop__streams_end_turn(loop_t *loop, struct loop__streams *streams);

/* The callback of a stream's watcher. */
loop_fd_fn loop__stream_on_ready;

/* Cancels the reader and the feeder, and drops the unconsumed input. */
void loop__stream_dismiss(loop_t *loop, struct loop__stream *stream);

/* Releases everything but the slot and the descriptor, which it returns, or -1. */
int loop__stream_dismantle(loop_t *loop, struct loop__stream *stream);

/* Releases everything but the slot, and makes the outcome known. */
void loop__stream_end(loop_t *loop, struct loop__stream *stream);

/* The operation of loop_close_wait, and the source of a report of lost output. */
extern const struct loop__operation loop__closing_operation;

/* ---- write.c ---- */

/* Says why the stream cannot be written, or returns 0. The caller has something to write. */
int loop__writer_refusal(const loop_t *loop, struct loop__stream *stream);

/* Like loop_write. */
int loop__stream_write(loop_t *loop, struct loop__stream *stream, const void *data, size_t size);

/* Fails the stream for a write that it cannot take, so that the peer never gets output with a hole
 * in it. Returns the error. */
int loop__stream_lose_write(loop_t *loop, struct loop__stream *stream, int error);

/* ---- close.c ---- */

/* Closes an open stream. With `reset`, a TCP peer gets the output and then a reset. Returns 0, or
 * -ENOMEM if the stream had to end at once. */
int loop__stream_close(loop_t *loop, struct loop__stream *stream, bool reset);

/* ---- lifetime.c ---- */

struct loop__stream_setup {
    const struct loop__transport *transport;
    unsigned directions; /* LOOP_READ, LOOP_WRITE or both */
    enum loop__stream_origin origin;
    bool may_block;
    bool written; /* by an earlier owner, perhaps */
};

static inline struct loop__stream_setup loop__socket_setup(bool is_tcp,
                                                           enum loop__stream_origin origin) {
    return (struct loop__stream_setup){.transport =
                                           is_tcp ? &loop__tcp_transport : &loop__unix_transport,
                                       .directions = LOOP_READ | LOOP_WRITE,
                                       .origin = origin};
}

static inline struct loop__stream_setup loop__pipe_setup(unsigned direction) {
    return (struct loop__stream_setup){.transport = &loop__pipe_transport, .directions = direction};
}

/* Returns the layer's state, made if need be, or NULL if there is no memory. */
struct loop__streams *loop__streams_prepare(loop_t *loop);

/* Makes a stream that owns fd. If this fails, fd is still the caller's. */
loop_id loop__stream_open(loop_t *loop, int fd, struct loop__stream_setup setup);

/* When a stream's writes leave, unless it batches them. */
static inline enum loop__timing loop__usual_timing(const struct loop__stream *stream) {
    const bool gathers = stream->transport->is_socket && stream->origin != LOOP__BORROWED;
    return gathers ? LOOP__AFTER_CALLBACK : LOOP__AT_ONCE;
}

#endif
