/* However its bytes arrive, a stream's reads match a naive search of the whole text. */
#include "fuzz.h"

#include <loop/stream.h>

#include <unistd.h>

enum { MOST_READS = 24, LONG_RUN = 4090, PENDING = INT32_MIN };
enum manner { UNTIL, LINE, EXACT, MANNERS };

struct request {
    enum manner manner;
    const char *delimiter;
    size_t size;
};

struct feed {
    loop_t *loop;
    loop_id stream;
    int writer; /* or -1 once the input has ended */
    char *text;
    size_t size, sent, consumed;
};

/* What the read returns for the bytes that have been sent, or PENDING if they do not decide it. */
static int64_t oracle(const struct feed *feed, struct request request) {
    const char *text = feed->text + feed->consumed;
    const size_t held = feed->sent - feed->consumed;
    if (request.manner == EXACT) {
        if (held >= request.size) return (int64_t)request.size;
    } else {
        const size_t room = request.size - 1, length = strlen(request.delimiter);
        for (size_t end = length; end <= held && end <= room; end++) {
            size_t same = 0;
            while (same < length && text[end - length + same] == request.delimiter[same]) same++;
            if (same == length) return (int64_t)end;
        }
        if (held > room || (held == room && request.manner == UNTIL)) return -EMSGSIZE;
    }
    if (feed->writer >= 0) return PENDING;
    return held == 0 || request.manner == LINE ? (int64_t)held : -LOOP_ETRUNCATED;
}

static void send_more(struct feed *feed, size_t most) {
    const size_t left = feed->size - feed->sent, size = most < left ? most : left;
    if (size > 0) {
        require(write(feed->writer, feed->text + feed->sent, size) == (ssize_t)size);
        feed->sent += size;
    } else if (feed->writer >= 0) {
        close(feed->writer);
        feed->writer = -1;
    }
}

static void store(loop_t *loop, int64_t result, void *place) {
    (void)loop;
    *(int64_t *)place = result;
}

static loop_future start(const struct feed *feed, struct request request, char *buffer) {
    if (request.manner == EXACT) {
        return loop_read_exact(feed->loop, feed->stream, buffer, request.size);
    }
    return request.manner == LINE
               ? loop_read_line(feed->loop, feed->stream, buffer, request.size)
               : loop_read_until(feed->loop, feed->stream, request.delimiter, buffer, request.size);
}

/* The script says how much arrives at each step, and when to interrupt. */
static void read_once(struct feed *feed, struct request request, struct input *script) {
    char *buffer = exact_block(request.size);
    int64_t result = PENDING, expected = oracle(feed, request);
    const loop_future future = start(feed, request, buffer);
    require(loop_then(feed->loop, future, store, &result) == 0);
    for (;;) {
        require(loop_run_for(feed->loop, LOOP_FOREVER) >= 0);
        require(result == expected);
        if (result != PENDING) break;
        const unsigned step = take_below(script, 16);
        if (step == 1) {
            require(loop_interrupt(feed->loop, future) == 0);
            expected = -ECANCELED;
        } else {
            send_more(feed, step == 0 ? SIZE_MAX : step < 14 ? step / 2 : LONG_RUN);
            expected = oracle(feed, request);
        }
    }
    if (result >= 0) {
        require(memcmp(buffer, feed->text + feed->consumed, (size_t)result) == 0);
        require(request.manner == EXACT || buffer[result] == '\0');
        feed->consumed += (size_t)result;
    }
    free(buffer);
}

void fuzz(struct input input) {
    int fds[2];
    require(pipe(fds) == 0);
    struct feed feed = {.loop = take_loop(&input, (loop_options){0}), .writer = fds[1]};
    feed.stream = loop_stream_adopt(feed.loop, fds[0]);
    require(feed.stream > 0);

    char *delimiter = copy_string(take_bytes(&input, 1 + take_below(&input, 6)));
    struct input script = take_bytes(&input, take_below(&input, 128));

    /* A long run at the start puts the rest of the text at the edge of the stream's buffer. */
    const size_t run = take_below(&input, 8) == 1 ? LONG_RUN : 0;
    feed.size = run + input.size;
    feed.text = memset(exact_block(feed.size), 'a', run);
    memcpy(feed.text + run, input.data, input.size);

    for (int reads = 0; reads < MOST_READS && script.size > 0; reads++) {
        struct request request = {take_below(&script, MANNERS), delimiter, 0};
        if (request.manner == UNTIL && !*delimiter) request.manner = LINE;
        if (request.manner == LINE) request.delimiter = "\n";
        request.size = (feed.consumed < run ? run : 0) + 2 + take_below(&script, 64);
        read_once(&feed, request, &script);
    }
    if (feed.writer >= 0) close(feed.writer);
    require(loop_free(feed.loop) == 0);
    free(feed.text);
    free(delimiter);
}
