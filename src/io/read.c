/* Reading a stream by future.
 *
 * Input gathers in the stream, and is consumed only when the read is complete, which is why an
 * interrupt loses nothing. A long read gathers in place, in the caller's buffer. The stream then
 * only keeps room for it, so that giving it back cannot fail. */
#include "io/stream.h"

#include <string.h>

enum { LONG_READ = 64 << 10, MOST_MOVED = 1 << 20, GROWTH = 8 };

/* No result is this. */
#define NOT_YET INT64_MIN

enum manner { SOME, EXACT, UNTIL, LINE, ALL };

/* Its object's arg is the caller's buffer, and its state is the manner. */
struct reader {
    struct loop__object object;
    struct loop__future *future;
    size_t size;           /* of the buffer, less any NUL */
    const char *delimiter; /* empty for ALL, and NULL where no NUL is added */
    size_t delimiter_size;
    size_t searched; /* the delimiter begins at none of this many first bytes */
};

_Static_assert(sizeof(struct reader) <= LOOP__SLOT_SIZE, "a reader fits a slot");

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

/* ---- In place ---- */

static bool is_in_place(const struct loop__stream *stream) {
    return LOOP__UNLIKELY(stream->flags & LOOP__IN_PLACE);
}

/* A read that is interrupted again and again must not move all of its input each time. */
static bool is_long(const struct loop__stream *stream, const struct reader *reader) {
    const size_t held = loop__buffer_size(stream->input);
    return stream->input && held >= LONG_READ && held < reader->size &&
           (held <= MOST_MOVED || is_in_place(stream));
}

/* Gives -ENOMEM, or 0. */
static int receive_in_place(loop_t *loop, struct loop__stream *stream,
                            const struct reader *reader) {
    char *buffer = reader->object.arg;
    const size_t held = loop__buffer_size(stream->input);
    if (!is_in_place(stream)) memcpy(buffer, loop__buffer_data(stream->input), held);
    stream->flags |= LOOP__IN_PLACE;

    if (!loop__buffer_room(stream->input, smaller(reader->size - held, LONG_READ))) {
        struct loop__buffers *pool = loop__buffers_of(loop);
        struct loop__buffer *roomy = NULL;
        const size_t size = held < reader->size / GROWTH ? held * GROWTH : reader->size;
        if (!loop__buffer_reserve(pool, &roomy, size)) return -ENOMEM;
        loop__buffer_clear(pool, &stream->input);
        roomy->end = held;
        stream->input = roomy;
    }
    struct loop__buffer *input = stream->input;
    const size_t room = smaller(reader->size - held, input->capacity - input->end);
    input->end += loop__receive(loop, stream, buffer + held, room);
    return 0;
}

/* Gives the stream what has gathered in place, apart from the first `kept` bytes. */
static LOOP__SLOW void give_back(struct loop__stream *stream, const struct reader *reader,
                                 size_t kept) {
    struct loop__buffer *input = stream->input;
    memcpy(loop__buffer_data(input) + kept, (char *)reader->object.arg + kept,
           input->end - input->start - kept);
    loop__stream_unset(stream, LOOP__IN_PLACE);
}

static void leave_place(struct loop__stream *stream, const struct reader *reader) {
    if (is_in_place(stream) && stream->input) give_back(stream, reader, 0);
}

/* ---- Completing ---- */

static LOOP__FAST int64_t hand_over(loop_t *loop, struct loop__stream *stream,
                                    const struct reader *reader, size_t size) {
    char *buffer = reader->object.arg;
    if (is_in_place(stream)) {
        give_back(stream, reader, size);
    } else {
        memcpy(buffer, loop__buffer_data(stream->input), size);
    }
    if (reader->delimiter) buffer[size] = '\0';
    loop__buffer_consume(loop__buffers_of(loop), &stream->input, size);
    return (int64_t)size;
}

static int64_t fail(struct loop__stream *stream, const struct reader *reader, int64_t error) {
    leave_place(stream, reader);
    return error;
}

/* Gives the length with the delimiter, or 0. It looks for the last byte, which libc finds fast. */
static LOOP__FAST size_t search(struct reader *reader, const char *data, size_t size) {
    const size_t before_last = reader->delimiter_size - 1;
    while (reader->searched + before_last < size) {
        const char *from = data + reader->searched + before_last;
        const char *last =
            memchr(from, reader->delimiter[before_last], (size_t)(data + size - from));
        reader->searched = (last ? (size_t)(last - data) + 1 : size) - before_last;
        if (last && (!before_last || !memcmp(last - before_last, reader->delimiter, before_last))) {
            return (size_t)(last - data) + 1;
        }
    }
    return 0;
}

/* Completes the read from the input that the stream holds, if that is enough. */
static LOOP__FAST int64_t from_held(loop_t *loop, struct loop__stream *stream,
                                    struct reader *reader) {
    const size_t held = smaller(loop__buffer_size(stream->input), reader->size);
    if (!reader->delimiter) {
        const bool enough = reader->object.state == SOME || held == reader->size;
        return enough ? hand_over(loop, stream, reader, held) : NOT_YET;
    }
    const char *data = is_in_place(stream) ? reader->object.arg : loop__buffer_data(stream->input);
    const size_t length = reader->object.state == ALL ? 0 : search(reader, data, held);
    if (length > 0) return hand_over(loop, stream, reader, length);

    /* Input that just fills the buffer may yet turn out to be the last. */
    const size_t most = reader->size - (reader->object.state == UNTIL ? 1 : 0);
    return loop__buffer_size(stream->input) > most ? fail(stream, reader, -EMSGSIZE) : NOT_YET;
}

static int64_t at_end(loop_t *loop, struct loop__stream *stream, const struct reader *reader) {
    if (stream->input && !stream->error) {
        const bool truncated = reader->object.state == EXACT || reader->object.state == UNTIL;
        return truncated ? fail(stream, reader, -LOOP_ETRUNCATED)
                         : hand_over(loop, stream, reader, loop__buffer_size(stream->input));
    }
    const int64_t result = fail(stream, reader, stream->error);
    if (reader->delimiter) *(char *)reader->object.arg = '\0';
    return result;
}

/* What the stream holds is not enough. */
static int64_t from_kernel(loop_t *loop, struct loop__stream *stream, struct reader *reader) {
    for (;;) {
        if (stream->flags & LOOP__INPUT_ENDED) return at_end(loop, stream, reader);
        if (!(stream->flags & LOOP__MAY_HAVE_INPUT) && !stream->error) return NOT_YET;

        /* A smaller buffer is filled by way of the stream's, so one call serves several reads. */
        if (reader->object.state == SOME && reader->size >= LOOP__LEAST_READ_AHEAD) {
            const size_t count = loop__receive(loop, stream, reader->object.arg, reader->size);
            if (count > 0) return (int64_t)count;
            continue;
        }
        const bool in_place = is_long(stream, reader);
        if (!in_place) leave_place(stream, reader);
        if (in_place ? receive_in_place(loop, stream, reader) : loop__receive_more(loop, stream)) {
            return fail(stream, reader, -ENOMEM);
        }
        const int64_t result = stream->input ? from_held(loop, stream, reader) : NOT_YET;
        if (result != NOT_YET) return result;
    }
}

static LOOP__FAST int64_t attempt(loop_t *loop, struct loop__stream *stream,
                                  struct reader *reader) {
    loop__stream_unset(stream, LOOP__UNSEEN);
    const int64_t result = stream->input ? from_held(loop, stream, reader) : NOT_YET;
    return result != NOT_YET ? result : from_kernel(loop, stream, reader);
}

/* ---- As a future ---- */

void loop__read_end(loop_t *loop, struct loop__stream *stream, int64_t result) {
    struct reader *reader = (struct reader *)stream->object.companion;
    leave_place(stream, reader);
    loop__settle(loop, reader->future, result);
    loop__object_free(loop, &reader->object);
    loop__reader_end(loop, stream);
}

void loop__read_serve(loop_t *loop, struct loop__stream *stream) {
    stream->flags |= LOOP__MAY_HAVE_INPUT;
    const int64_t result = attempt(loop, stream, (struct reader *)stream->object.companion);
    if (result != NOT_YET) {
        loop__read_end(loop, stream, result);
    } else {
        loop__stream_update(loop, stream);
    }
}

/* Within loop_free nothing more can be read, and a careless program's buffer may have gone. */
static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    if (loop->closing) loop__stream_unset(future->data, LOOP__IN_PLACE);
    loop__read_end(loop, future->data, -ECANCELED);
    return NULL;
}

static void describe(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description) {
    (void)loop;
    loop__describe_awaited(description, future->data);
}

static loop_future install(loop_t *loop, struct loop__stream *stream, struct reader *reader,
                           bool has_looked) {
    struct reader *lasting = loop__object_new(loop, 0, reader->object.arg);
    if (!lasting) {
        loop__future_free(loop, reader->future);
        return loop__failed(fail(stream, reader, -ENOMEM));
    }
    lasting->object.state = reader->object.state;
    reader->object = lasting->object;
    *lasting = *reader;
    stream->object.companion = &lasting->object;
    if (has_looked) {
        stream->object.state = LOOP__FUTURE_READER;
        loop__stream_update(loop, stream);
    } else {
        loop__reader_begin(loop, stream, LOOP__FUTURE_READER);
    }
    return loop__handle_of(reader->future);
}

/* Each manner has its own copy, in which what the others need falls away. */
static LOOP__FAST loop_future start(loop_t *loop, loop_id id, enum manner manner, void *buffer,
                                    size_t size, const char *delimiter) {
    static const struct loop__operation operation = {
        .name = "reading", .interrupt = interrupt, .describe = describe};
    struct loop__stream *stream = NULL;
    struct loop__future *future = NULL;
    int result = loop__stream_find(loop, id, &stream);
    if (result == 0) result = buffer && size > 0 ? loop__reader_refusal(stream) : -EINVAL;
    if (result == 0) result = loop__future_begin(loop, &operation, stream, &future);
    if (result != 0) return loop__failed(result);

    /* A read that completes at once never becomes the stream's reader. */
    struct reader reader = {.object = {.state = (uint8_t)manner, .arg = buffer},
                            .future = future,
                            .size = size,
                            .delimiter = delimiter,
                            .delimiter_size = manner == UNTIL ? strlen(delimiter) : manner == LINE};
    const bool may_look = !(stream->flags & LOOP__DELIVERING) && !loop__is_held_back(stream);
    const int64_t outcome = may_look ? attempt(loop, stream, &reader) : NOT_YET;
    if (outcome != NOT_YET) return loop__stream_completed(loop, stream, future, outcome);
    return install(loop, stream, &reader, may_look);
}

loop_future loop_read(loop_t *loop, loop_id stream, void *buffer, size_t size) {
    return start(loop, stream, SOME, buffer, size, NULL);
}

loop_future loop_read_exact(loop_t *loop, loop_id stream, void *buffer, size_t size) {
    return start(loop, stream, EXACT, buffer, size, NULL);
}

loop_future loop_read_until(loop_t *loop, loop_id stream, const char *delimiter, char *buffer,
                            size_t size) {
    const bool valid = delimiter && *delimiter && size > 0;
    return start(loop, stream, UNTIL, buffer, valid ? size - 1 : 0, delimiter);
}

loop_future loop_read_line(loop_t *loop, loop_id stream, char *buffer, size_t size) {
    return start(loop, stream, LINE, buffer, size > 0 ? size - 1 : 0, "\n");
}

loop_future loop_read_all(loop_t *loop, loop_id stream, char *buffer, size_t size) {
    return start(loop, stream, ALL, buffer, size > 0 ? size - 1 : 0, "");
}
