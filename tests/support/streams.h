/* What the tests of streams share: every kind of descriptor, patterned data and stock readers. */
#ifndef TEST_STREAMS_H
#define TEST_STREAMS_H

#include "support/futures.h"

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

void set_blocking(int fd, bool blocking);

struct pair open_fifo(void);

/* It is raw, so that bytes pass unchanged. */
struct pair open_terminal(bool master_reads);

struct pair open_medium(enum medium medium);

/* An empty file without a name. */
int open_file(void);

void set_buffer_size(int fd, int option, int size);

/* Passes one of the test's descriptors to a new stream. */
loop_id adopt(loop_t *loop, int fd);

/* A stream, and the descriptor at its other end. */
struct link {
    loop_id stream;
    int peer;
};

struct link inbound(loop_t *loop, enum medium medium);

/* The kernel holds well under a megabyte of what is written to it. */
struct link outbound(loop_t *loop, enum medium medium);

#define set_limits(loop, stream, ...) \
    assert_ok(loop_stream_set_limits(loop, stream, &(loop_stream_limits){__VA_ARGS__}))

/* Valgrind keeps the limit on descriptors to itself, so the kernel never refuses one. */
void need_real_descriptor_limit(void);

/* Skips the rest of the test where both ends of a pipe can be read and written, as on FreeBSD. */
void need_one_way_pipes(void);

/* ---- The peer ---- */

void put_text(int fd, const char *text);

void expect_text(int fd, const char *text);

/* Reads until fd ends, and returns 0 or -errno. */
int ending_of(int fd);

/* Bytes that show their place. It is good for PATTERN_SIZE bytes from any offset. */
enum { PATTERN_SIZE = 4 * MB, PATTERN_PERIOD = 65521 };
const char *pattern(size_t offset);

void assert_pattern(const char *data, size_t size, size_t offset);

/* A peer that reads the pattern as the loop runs, and closes when its input ends. */
struct sink {
    size_t size;
    int status; /* 1, and then 0 or -errno */
};

void start_sink(loop_t *loop, int fd, struct sink *sink);

#define assert_sunk(sink, expected)              \
    do {                                         \
        assert_int_equal((sink).status, 0);      \
        assert_int_equal((sink).size, expected); \
    } while (0)

/* ---- Running ---- */

/* An ASYNC_TEST that leaves output behind. Reports of that loss from loop_free are ignored. */
#define LOSSY_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_async, tear_down_lossy)

int tear_down_lossy(void **state);

/* A REAL_TIME_TEST that fails if it leaves a report unclaimed. */
#define REPORTING_TEST(test) \
    cmocka_unit_test_setup_teardown(test, set_up_reporting, tear_down_async)

int set_up_reporting(void **state);

#define assert_result(loop, future, expected) assert_int_equal(result_of(loop, future), expected)

void expect_read(loop_t *loop, loop_id stream, const char *text);

/* Returns the result of reading one byte. */
int64_t next_read(loop_t *loop, loop_id stream);

/* Fills the kernel, and leaves the rest of a megabyte of the pattern unsent. */
void congest(loop_t *loop, loop_id stream);

bool has_ended(loop_t *loop, loop_id stream);

/* ---- Stock callbacks ---- */

/* Notes "DATA", or in the last call "DATA|end" or "DATA|error", and leaves the status in `arg`
 * unless that is NULL. It consumes nothing. */
size_t note_data(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                 void *arg);

size_t note_and_consume(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                        void *arg);

size_t never_data(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                  void *arg);

/* Checks the pattern into a struct sink. */
size_t sink_data(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                 void *arg);

size_t echo_data(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                 void *arg);

#endif
