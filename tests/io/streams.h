/* What the tests of streams share: every kind of descriptor, patterned data and stock readers. */
#ifndef TEST_STREAMS_H
#define TEST_STREAMS_H

#include "async/futures.h"

#include <loop/stream.h>

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

enum { KB = 1 << 10, MB = 1 << 20 };

/* ---- Descriptors ---- */

/* The last two are a pseudo-terminal, written at its master and at its slave. */
enum medium { TCP, UNIX, PIPE, FIFO, TO_SLAVE, TO_MASTER, MEDIA };

static inline void set_blocking(int fd, bool blocking) {
    assert_ok(fcntl(fd, F_SETFL, blocking ? 0 : O_NONBLOCK));
}

static inline struct pair open_fifo(void) {
    char path[] = "/tmp/libloop-XXXXXX";
    assert_ok(close(mkstemp(path)));
    assert_ok(unlink(path));
    assert_ok(mkfifo(path, 0600));
    const int reader = close_later(open(path, O_RDONLY | O_NONBLOCK));
    const int writer = close_later(open(path, O_WRONLY | O_NONBLOCK));
    assert_ok(unlink(path));
    return (struct pair){reader, writer};
}

/* It is raw, so that bytes pass unchanged. */
static inline struct pair open_terminal(bool master_reads) {
    const int master = close_later(posix_openpt(O_RDWR | O_NOCTTY));
    assert_ok(grantpt(master));
    assert_ok(unlockpt(master));
    const int slave = close_later(open(ptsname(master), O_RDWR | O_NOCTTY | O_NONBLOCK));
    struct termios mode;
    assert_ok(tcgetattr(slave, &mode));
    cfmakeraw(&mode);
    assert_ok(tcsetattr(slave, TCSANOW, &mode));
    set_blocking(master, false);
    return master_reads ? (struct pair){master, slave} : (struct pair){slave, master};
}

static inline struct pair open_medium(enum medium medium) {
    if (medium == TCP) return open_tcp_pair();
    if (medium == UNIX) return open_socket_pair();
    if (medium == PIPE) return open_pipe();
    return medium == FIFO ? open_fifo() : open_terminal(medium == TO_MASTER);
}

/* An empty file without a name. */
static inline int open_file(void) {
    char path[] = "/tmp/libloop-XXXXXX";
    const int fd = close_later(mkstemp(path));
    assert_ok(unlink(path));
    return fd;
}

static inline void set_buffer_size(int fd, int option, int size) {
    assert_ok(setsockopt(fd, SOL_SOCKET, option, &size, sizeof size));
}

/* Gives one of the test's descriptors to a new stream. */
static inline loop_id adopt(loop_t *loop, int fd) {
    const loop_id stream = assert_ok(loop_stream_adopt(loop, dup(fd)));
    close_now(fd);
    return stream;
}

/* A stream, and the descriptor at its other end. */
struct link {
    loop_id stream;
    int peer;
};

static inline struct link inbound(loop_t *loop, enum medium medium) {
    const struct pair pair = open_medium(medium);
    return (struct link){adopt(loop, pair.reader), pair.writer};
}

/* The kernel holds well under a megabyte of what is written to it. */
static inline struct link outbound(loop_t *loop, enum medium medium) {
    const struct pair pair = open_medium(medium);
    if (medium <= UNIX) set_buffer_size(pair.writer, SO_SNDBUF, 64 * KB);
    return (struct link){adopt(loop, pair.writer), pair.reader};
}

#define set_limits(loop, stream, ...) \
    assert_ok(loop_stream_set_limits(loop, stream, &(loop_stream_limits){__VA_ARGS__}))

/* Valgrind keeps the limit on descriptors to itself, so the kernel never refuses one. */
static inline void need_real_descriptor_limit(void) {
    if (number_from_environment("LOOP_TEST_SLOW", 0)) skip();
}

/* ---- The peer ---- */

static inline void put_text(int fd, const char *text) {
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

static inline void expect_text(int fd, const char *text) {
    char got[256] = "";
    for (size_t size = 0; size < strlen(text);) {
        await_readable(fd);
        size += (size_t)assert_at_least(read(fd, got + size, sizeof got - 1 - size), 1);
    }
    assert_string_equal(got, text);
}

/* Reads until fd ends, and gives 0 or -errno. */
static inline int ending_of(int fd) {
    static char scrap[64 * KB];
    ssize_t count = 0;
    do await_readable(fd);
    while ((count = read(fd, scrap, sizeof scrap)) > 0);
    return count < 0 ? -errno : 0;
}

/* Bytes that show their place. It is good for PATTERN_SIZE bytes from any offset. */
enum { PATTERN_SIZE = 4 * MB, PATTERN_PERIOD = 65521 };
static inline const char *pattern(size_t offset) {
    static char bytes[PATTERN_SIZE + 2 * PATTERN_PERIOD];
    static struct rng rng;
    if (!rng.state) {
        rng.state = 1;
        for (size_t i = 0; i < PATTERN_PERIOD; i++) bytes[i] = (char)rng_next(&rng);
        for (size_t i = PATTERN_PERIOD; i + PATTERN_PERIOD <= sizeof bytes; i += PATTERN_PERIOD)
            memcpy(bytes + i, bytes, PATTERN_PERIOD);
    }
    return bytes + offset % PATTERN_PERIOD;
}

static inline void assert_pattern(const char *data, size_t size, size_t offset) {
    if (memcmp(data, pattern(offset), size) != 0) fail_msg("wrong bytes after %zu", offset);
}

/* A peer that reads the pattern as the loop runs, and closes when its input ends. */
struct sink {
    size_t size;
    int status; /* 1, and then 0 or -errno */
};

static inline void sink_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    static char data[64 * KB];
    struct sink *sink = arg;
    const ssize_t count = read(fd, data, sizeof data);
    if (count > 0) {
        assert_pattern(data, (size_t)count, sink->size);
        sink->size += (size_t)count;
    } else if (count == 0 || errno != EAGAIN) {
        sink->status = count < 0 ? -errno : 0;
        assert_ok(loop_cancel(loop, loop_self(loop)));
        close_now(fd);
    }
}

static inline void start_sink(loop_t *loop, int fd, struct sink *sink) {
    *sink = (struct sink){.status = 1};
    assert_ok(loop_watch(loop, fd, LOOP_READ, sink_ready, sink));
}

#define assert_sunk(sink, expected)              \
    do {                                         \
        assert_int_equal((sink).status, 0);      \
        assert_int_equal((sink).size, expected); \
    } while (0)

/* ---- Running ---- */

/* Takes the future, and runs the loop only until it has a result. */
static inline int64_t result_of(loop_t *loop, loop_future future) {
    struct outcome outcome;
    observe(loop, future, &outcome);
    while (!outcome.calls && assert_ok(loop_run_once(loop, LOOP_FOREVER)) == 1) continue;
    assert_int_equal(outcome.calls, 1);
    return outcome.result;
}

#define assert_result(loop, future, expected) assert_int_equal(result_of(loop, future), expected)

static inline void expect_read(loop_t *loop, loop_id stream, const char *text) {
    char got[256] = "";
    assert_result(loop, loop_read_exact(loop, stream, got, strlen(text)), strlen(text));
    assert_string_equal(got, text);
}

/* Gives the result of reading one byte. */
static inline int64_t next_read(loop_t *loop, loop_id stream) {
    char byte = 0;
    return result_of(loop, loop_read(loop, stream, &byte, 1));
}

/* Fills the kernel, and leaves the rest of a megabyte of the pattern unsent. */
static inline void congest(loop_t *loop, loop_id stream) {
    assert_ok(loop_write(loop, stream, pattern(0), MB));
    assert_at_least(loop_unsent(loop, stream), 128 * KB);
}

static inline bool has_ended(loop_t *loop, loop_id stream) {
    return loop_stream_fd(loop, stream) == -ENOENT;
}

/* ---- Stock callbacks ---- */

/* Notes "DATA", or in the last call "DATA|end" or "DATA|error", and leaves the status in `arg`
 * unless that is NULL. It consumes nothing. */
static inline size_t note_data(loop_t *loop, loop_id stream, const char *data, size_t size,
                               int status, void *arg) {
    const char *ending = status < 0 ? "|error" : "|end";
    char word[64];
    assert_ok(snprintf(word, sizeof word, "%.*s%s", (int)size, data, status > 0 ? "" : ending));
    note(word);
    if (arg) *(int *)arg = status;
    return 0;
}

static inline size_t note_and_consume(loop_t *loop, loop_id stream, const char *data, size_t size,
                                      int status, void *arg) {
    return note_data(loop, stream, data, size, status, arg) + size;
}

static inline size_t never_data(loop_t *loop, loop_id stream, const char *data, size_t size,
                                int status, void *arg) {
    never_called(loop, arg);
    return 0;
}

/* Checks the pattern into a struct sink. */
static inline size_t sink_data(loop_t *loop, loop_id stream, const char *data, size_t size,
                               int status, void *arg) {
    struct sink *sink = arg;
    assert_pattern(data, size, sink->size);
    *sink = (struct sink){sink->size + size, status};
    return size;
}

static inline size_t echo_data(loop_t *loop, loop_id stream, const char *data, size_t size,
                               int status, void *arg) {
    loop_write(loop, stream, data, size);
    if (status <= 0) loop_close(loop, stream);
    return size;
}

#endif
