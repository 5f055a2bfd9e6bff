/* Reading a stream by future.
 *
 * Input gathers in the stream's buffer, and is consumed only when the read is complete. So a read
 * that fails or is interrupted loses nothing. */
#include "future/race.h"
#include "stream/stream.h"

#include <string.h>

/* No read has this result. */
#define NOT_YET INT64_MIN

enum LOOP__ONE_BYTE manner { SOME, EXACT, UNTIL, LINE, ALL, IN_PLACE };

struct request {
    char *buffer;
    size_t size;           /* of the buffer, less any NUL; for IN_PLACE, what the caller has seen */
    const char *delimiter; /* empty for ALL, and NULL where no NUL is added */
    size_t searched;       /* the delimiter begins at none of this many first bytes */
    uint32_t delimiter_size;
    enum manner manner;
};

struct read {
    struct loop__future future;
    struct loop__stream *stream;
    struct request request;
};

LOOP__ASSERT_FITS(struct read, LOOP__LARGE_SLOT);

/* ---- Completing a request ---- */

static LOOP__ALWAYS_INLINE int64_t hand_over(loop_t *loop, struct loop__stream *stream,
                                             const struct request *request, size_t size) {
    memcpy(request->buffer, loop__buffer_data(stream->input.buffer), size);
    if (request->delimiter) request->buffer[size] = '\0';
    loop__buffer_consume(loop__buffers_of(loop), &stream->input.buffer, size);
    return (int64_t)size;
}

/* Returns the length up to and including the delimiter, or 0 if there is none. It looks for the
 * delimiter's last byte first, because memchr is fast. */
static LOOP__ALWAYS_INLINE size_t search(struct request *request, const char *data, size_t size) {
    const char *delimiter = request->delimiter;
    const size_t before_last = request->delimiter_size - 1;
    while (request->searched + before_last < size) {
        const char *from = data + request->searched + before_last;
        const char *last = memchr(from, delimiter[before_last], (size_t)(data + size - from));
        request->searched = (last ? (size_t)(last - data) + 1 : size) - before_last;
        if (last && (!before_last || !memcmp(last - before_last, delimiter, before_last))) {
            return (size_t)(last - data) + 1;
        }
    }
    return 0;
}

static int64_t in_place(const struct loop__stream *stream, size_t seen) {
    const size_t size = loop__buffer_size(stream->input.buffer);
    if (size > seen) return (int64_t)size;
    const uint64_t most = (uint64_t)loop__stream_limit(stream, LOOP_LIMIT_MOST_UNREAD);
    return size > most && !loop__input_has_ended(stream) ? -EMSGSIZE : NOT_YET;
}

/* Completes the request from the stream's buffer, if that holds enough. */
static LOOP__ALWAYS_INLINE int64_t from_buffer(loop_t *loop, struct loop__stream *stream,
                                               struct request *request) {
    struct loop__buffer *buffer = stream->input.buffer;
    if (!buffer) return NOT_YET;
    if (request->manner == IN_PLACE) return in_place(stream, request->size);
    const size_t usable = loop__smaller(loop__buffer_size(buffer), request->size);
    if (!request->delimiter) {
        const bool is_enough = request->manner == SOME || usable == request->size;
        return is_enough ? hand_over(loop, stream, request, usable) : NOT_YET;
    }
    const size_t length =
        request->manner == ALL ? 0 : search(request, loop__buffer_data(buffer), usable);
    if (length > 0) return hand_over(loop, stream, request, length);

    /* Input that just fills the caller's buffer may yet turn out to be the last. */
    const size_t most = request->size - (request->manner == UNTIL ? 1 : 0);
    return loop__buffer_size(buffer) > most ? -EMSGSIZE : NOT_YET;
}

static int64_t at_end(loop_t *loop, struct loop__stream *stream, const struct request *request) {
    const struct loop__input *input = &stream->input;
    if (input->buffer && !input->error && request->manner != IN_PLACE) {
        if (request->manner == EXACT || request->manner == UNTIL) return -LOOP_ETRUNCATED;
        return hand_over(loop, stream, request, loop__buffer_size(input->buffer));
    }
    if (request->delimiter) *request->buffer = '\0';
    return loop__stream_tell(stream, input->error);
}

/* The stream's buffer does not hold enough. */
static int64_t from_transport(loop_t *loop, struct loop__stream *stream, struct request *request) {
    int64_t result = NOT_YET;
    while (result == NOT_YET && loop__input_is_worth_reading(stream)) {
        if (loop__input_has_ended(stream)) return at_end(loop, stream, request);

        /* A smaller buffer is filled by way of the stream's, so that one call serves many reads. */
        if (request->manner == SOME && request->size >= LOOP__LEAST_READ_AHEAD) {
            const size_t count = loop__input_receive(loop, stream, request->buffer, request->size);
            if (count > 0) result = (int64_t)count;
        } else {
            if (loop__input_receive_more(loop, stream) < 0) return -ENOMEM;
            result = from_buffer(loop, stream, request);
        }
    }
    return result;
}

/* ---- As a reader ---- */

static bool serve(loop_t *loop, struct loop__stream *stream) {
    struct request *request = &((struct read *)stream->input.future)->request;
    stream->input.unseen = false;
    int64_t result = from_buffer(loop, stream, request);
    if (result == NOT_YET) result = from_transport(loop, stream, request);
    if (result > 0 && request->manner != IN_PLACE) loop__took(loop, stream->input.future);
    if (result != NOT_YET) loop__reader_end(loop, stream, result);
    return true;
}

static const struct loop__reader future_reader = {.serve = serve, .end = loop__settle};

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    struct loop__stream *stream = ((struct read *)future)->stream;
    loop__reader_end(loop, stream, -ECANCELED);
    loop__stream_changed(loop, stream);
    return NULL;
}

static void describe(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description) {
    (void)loop;
    loop__describe_awaited(description, &((const struct read *)future)->stream->object);
}

/* Completes a read from the transport if it can, and otherwise makes it the stream's reader. */
static int64_t continue_read(loop_t *loop, struct read *read, bool may_look) {
    struct loop__stream *stream = read->stream;
    const int64_t result = may_look && loop__input_is_worth_reading(stream)
                               ? from_transport(loop, stream, &read->request)
                               : NOT_YET;
    if (result == NOT_YET) {
        stream->input.future = &read->future;
        loop__reader_begin(stream, &future_reader);
        if (may_look) stream->input.unseen = false;
    }
    loop__stream_changed(loop, stream);
    return result;
}

/* It is inline so that what the other manners need falls away. */
static LOOP__ALWAYS_INLINE loop_future start(loop_t *loop, loop_id id, struct request request) {
    static const struct loop__operation operation = {
        .name = "reading", .interrupt = interrupt, .describe = describe};
    struct loop__stream *stream = NULL;
    struct loop__future *future = NULL;
    const bool takes = request.manner != IN_PLACE;
    int error = loop__stream_find(loop, id, &stream);
    if (error == 0)
        error = !takes || (request.buffer && request.size) ? loop__reader_refusal(stream) : -EINVAL;
    if (error == 0) error = loop__future_begin(loop, &operation, &future);
    if (error != 0) return loop__failed(error);

    /* A read that completes at once never becomes the stream's reader. */
    const bool may_look = !stream->input.lent && stream->input.state != LOOP__INPUT_THROTTLED &&
                          (!takes || loop__may_take_at_once(loop));
    int64_t result = may_look ? from_buffer(loop, stream, &request) : NOT_YET;
    const unsigned longest_streak =
        result > 0 ? LOOP__LONGEST_BUFFERED_STREAK : LOOP__LONGEST_STREAK;
    if (result == NOT_YET) {
        struct read *read = (struct read *)future;
        read->stream = stream;
        read->request = request;
        result = continue_read(loop, read, may_look);
        if (result == NOT_YET) return loop__handle_of(future);
    }
    if (result > 0 && takes) loop__took(loop, future);
    loop__input_take_turn(stream);
    return loop__completed_within(loop, future, result, longest_streak);
}

/* ---- The manners ---- */

static struct request for_text(enum manner manner, char *buffer, size_t size, const char *delimiter,
                               size_t delimiter_size) {
    return (struct request){.manner = manner,
                            .buffer = buffer,
                            .size = size > 0 ? size - 1 : 0,
                            .delimiter = delimiter,
                            .delimiter_size = (uint32_t)delimiter_size};
}

loop_future loop_read(loop_t *loop, loop_id stream, void *buffer, size_t size) {
    return start(loop, stream, (struct request){.manner = SOME, .buffer = buffer, .size = size});
}

loop_future loop_read_exact(loop_t *loop, loop_id stream, void *buffer, size_t size) {
    return start(loop, stream, (struct request){.manner = EXACT, .buffer = buffer, .size = size});
}

loop_future loop_read_until(loop_t *loop, loop_id stream, const char *delimiter, char *buffer,
                            size_t size) {
    const size_t length = delimiter ? strlen(delimiter) : 0;
    const bool is_valid = length > 0 && length <= INT32_MAX;
    return start(loop, stream, for_text(UNTIL, buffer, is_valid ? size : 0, delimiter, length));
}

loop_future loop_read_line(loop_t *loop, loop_id stream, char *buffer, size_t size) {
    return start(loop, stream, for_text(LINE, buffer, size, "\n", 1));
}

loop_future loop_read_all(loop_t *loop, loop_id stream, char *buffer, size_t size) {
    return start(loop, stream, for_text(ALL, buffer, size, "", 0));
}

loop_future loop_wait_input(loop_t *loop, loop_id stream, size_t seen) {
    return start(loop, stream, (struct request){.manner = IN_PLACE, .size = seen});
}
