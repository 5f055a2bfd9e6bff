/* Sends a file to a stream, in rounds.
 *
 * In each round a job has the kernel copy straight to the stream's descriptor until that is full,
 * if it can, and then reads one chunk. The chunk goes out as an ordinary write, so it is the stream
 * that waits for room and meets errors, and no thread waits for a slow peer. A first round that
 * only reads needs no job if the chunk is cached. */
#include "base/descriptor.h"
#include "fs/disk.h"
#include "fs/order.h"
#include "stream/stream.h"

/* A round is bounded, so that a fast peer cannot keep a thread to itself. */
enum { CHUNK = 64 << 10, CHUNK_WHEN_FULL = 4 << 10, MOST_IN_ROUND = 16 << 20 };

struct send_future {
    struct loop__future future;
    struct sending *sending;
};

/* While a job runs, the job's thread has the part from `offset` on. */
struct sending {
    struct loop__future *future;
    loop_future step;
    struct loop__ticket *ticket;
    struct loop__feeder feeder;
    struct loop__stream *stream; /* NULL once the stream has cancelled its feeder */
    int fd;
    int direct; /* a duplicate of the stream's descriptor, which may close meanwhile, or -1 */

    int64_t offset, left, total;
    size_t chunk_size;
    char chunk[];
};

struct round {
    struct loop__job job;
    struct sending *sending;
};

static size_t at_most(int64_t size, size_t most) {
    return (uint64_t)size < most ? (size_t)size : most;
}

static void advance(struct sending *sending, int64_t count) {
    sending->offset += count;
    sending->left -= count;
    sending->total += count;
}

/* ---- On the pool ---- */

/* Returns how large a chunk should follow. Whatever error stops it, the chunk meets it again. */
static size_t send_directly(struct sending *sending) {
    for (int64_t budget = MOST_IN_ROUND; budget > 0 && sending->left > 0;) {
        const int64_t count = loop__disk_send(sending->fd, sending->direct, sending->offset,
                                              at_most(sending->left, (size_t)budget));
        if (count <= 0) return count == -EAGAIN ? CHUNK_WHEN_FULL : CHUNK;
        advance(sending, count);
        budget -= count;
    }
    return 0;
}

static int64_t work(struct loop__job *job) {
    struct sending *sending = ((struct round *)job)->sending;
    const size_t chunk = sending->direct < 0 ? CHUNK : send_directly(sending);
    const size_t wanted = at_most(sending->left, chunk);
    const int64_t count = loop__disk_read(sending->fd, sending->chunk, wanted, sending->offset);
    if (count < 0) return count;
    sending->chunk_size = (size_t)count;
    if (sending->chunk_size < wanted) sending->left = count; /* the file ends here */
    return 0;
}

/* ---- On the loop ---- */

/* A stream that has failed stays so. */
static void set_reserved(struct loop__stream *stream, bool reserved) {
    enum loop__output_state *state = &stream->output.state;
    if (*state == LOOP__OUTPUT_OPEN || *state == LOOP__OUTPUT_RESERVED) {
        *state = reserved ? LOOP__OUTPUT_RESERVED : LOOP__OUTPUT_OPEN;
    }
}

static void leave_stream(loop_t *loop, struct loop__feeder *feeder) {
    (void)loop;
    struct sending *sending = LOOP__CONTAINER_OF(feeder, struct sending, feeder);
    set_reserved(sending->stream, false);
    sending->stream->extra->feeder = NULL;
    sending->stream = NULL;
}

static void finish(loop_t *loop, struct sending *sending, int64_t error) {
    struct loop__stream *stream = sending->stream;
    if (stream) leave_stream(loop, &sending->feeder);
    if (stream && error < 0 && sending->total > 0) {
        loop__stream_abort(loop, stream, (int)error); /* part of a file must not look whole */
        loop__stream_changed(loop, stream);
    }
    loop__close_descriptor(&sending->direct);
    loop__ticket_end(loop, sending->ticket);
    loop__settle(loop, sending->future, error < 0 ? error : sending->total);
    loop__memory_free(loop, sending);
}

static void follow(loop_t *loop, struct sending *sending, loop_future step, loop_then_fn *next) {
    sending->step = step;
    if (step.id < 0) {
        finish(loop, sending, step.id);
        return;
    }
    loop_then(loop, step, next, sending);
    if (sending->future->state.interrupted) loop_interrupt(loop, step);
}

/* Returns true if the system's cache had a chunk. */
static bool read_at_once(struct sending *sending) {
    const size_t wanted = at_most(sending->left, CHUNK);
    const bool is_whole = loop__disk_read_cached(sending->fd, sending->chunk, wanted,
                                                 sending->offset, &sending->chunk_size);
    if (is_whole && sending->chunk_size < wanted) sending->left = (int64_t)sending->chunk_size;
    return sending->chunk_size > 0;
}

static loop_then_fn write_chunk;

static loop_future start_round(loop_t *loop, struct sending *sending) {
    static const struct loop__job_type type = {.operation = {.name = "sending a file",
                                                             .interrupt = loop__job_interrupt,
                                                             .describe = loop__job_describe},
                                               .lane = LOOP_LANE_FILES,
                                               .work = work};
    if (sending->future->state.interrupted || !sending->stream) return loop__failed(-ECANCELED);
    const bool is_first_read = sending->direct < 0 && sending->total == 0;
    if (is_first_read && read_at_once(sending)) return loop_settled(loop, 0);
    struct loop__job *job = NULL;
    const int result = loop__job_new(loop, &type, sizeof(struct round), &job);
    if (result < 0) return loop__failed(result);
    ((struct round *)job)->sending = sending;
    return loop__job_start(loop, job);
}

static void read_next(loop_t *loop, int64_t flushed, void *arg) {
    struct sending *sending = arg;
    if (flushed < 0 || sending->left == 0) {
        finish(loop, sending, flushed);
    } else {
        follow(loop, sending, start_round(loop, sending), write_chunk);
    }
}

static loop_future flush(loop_t *loop, const struct sending *sending) {
    return loop_flush(loop, loop__id_of(&sending->stream->object));
}

static void write_chunk(loop_t *loop, int64_t result, void *arg) {
    struct sending *sending = arg;
    struct loop__stream *stream = sending->stream;
    if (result == 0 && !stream) result = -ECANCELED;
    if (result == 0) {
        loop__output_mark_written(stream); /* the job may have sent everything */
        loop__stream_moved(loop, stream, true);
        set_reserved(stream, false);
        result = loop__stream_write(loop, stream, sending->chunk, sending->chunk_size);
        set_reserved(stream, true);
        advance(sending, (int64_t)sending->chunk_size);
    }
    follow(loop, sending, result < 0 ? loop__failed(result) : flush(loop, sending), read_next);
}

static void begin(loop_t *loop, int64_t result, void *arg) {
    struct sending *sending = arg;
    if (result == 0 && !sending->stream) result = -ECANCELED;
    follow(loop, sending, result < 0 ? loop__failed(result) : flush(loop, sending), read_next);
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    const struct sending *sending = ((struct send_future *)future)->sending;
    return (struct loop__future *)loop__object_of(loop, sending->step.id);
}

static int open_direct(const struct loop__stream *stream, int64_t size) {
    const bool is_worth_it = loop__can_send_directly && size > CHUNK;
    const int fd = is_worth_it ? loop__stream_direct_descriptor(stream) : -1;
    if (fd < 0) return -1;
    const int direct = loop__duplicate(fd);
    return direct < 0 ? -1 : direct;
}

loop_future loop_file_send(loop_t *loop, int fd, loop_id stream, int64_t offset, int64_t size) {
    static const struct loop__operation operation = {.name = "sending a file",
                                                     .interrupt = interrupt};
    if (fd < 0) return loop__failed(fd);
    struct loop__stream *found = NULL;
    struct loop__future *future = NULL;
    int result = loop__stream_find(loop, stream, &found);
    if (result == 0) result = offset < 0 || size < 0 ? -EINVAL : loop__writer_refusal(loop, found);
    if (result == 0 && !loop__stream_extend(loop, found)) result = -ENOMEM;
    if (result == 0 && found->extra->feeder) result = -EBUSY;
    if (result == 0) result = loop__future_begin(loop, &operation, &future);
    if (result != 0) return loop__failed(result);

    if (size > INT64_MAX - offset) size = INT64_MAX - offset;
    struct sending *sending = loop__memory_new(loop, sizeof *sending + at_most(size, CHUNK));
    if (!sending) {
        loop__future_free(loop, future);
        return loop__failed(-ENOMEM);
    }
    *sending = (struct sending){.future = future,
                                .feeder.cancel = leave_stream,
                                .stream = found,
                                .fd = fd,
                                .direct = open_direct(found, size),
                                .offset = offset,
                                .left = size};
    ((struct send_future *)future)->sending = sending;
    found->extra->feeder = &sending->feeder;
    set_reserved(found, true);
    const loop_future wait = loop__order_send(loop, fd, offset, &sending->ticket);
    if (wait.id == 0) {
        begin(loop, 0, sending);
    } else {
        follow(loop, sending, wait, begin);
    }
    return loop__handle_of(future);
}
