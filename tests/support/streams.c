/* Descriptors of every kind, patterned data and stock readers. */
#include "streams.h"

/* ---- Descriptors ---- */

void set_blocking(int fd, bool blocking) {
    assert_ok(fcntl(fd, F_SETFL, blocking ? 0 : O_NONBLOCK));
}

struct pair open_fifo(void) {
    char path[] = "/tmp/libloop-XXXXXX";
    assert_ok(close(mkstemp(path)));
    assert_ok(unlink(path));
    assert_ok(mkfifo(path, 0600));
    const int reader = close_later(open(path, O_RDONLY | O_NONBLOCK));
    const int writer = close_later(open(path, O_WRONLY | O_NONBLOCK));
    assert_ok(unlink(path));
    return (struct pair){reader, writer};
}

struct pair open_terminal(bool master_reads) {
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

struct pair open_medium(enum medium medium) {
    if (medium == TCP) return open_tcp_pair();
    if (medium == UNIX) return open_socket_pair();
    if (medium == PIPE) return open_pipe();
    return medium == FIFO ? open_fifo() : open_terminal(medium == TO_MASTER);
}

int open_file(void) {
    char path[] = "/tmp/libloop-XXXXXX";
    const int fd = close_later(mkstemp(path));
    assert_ok(unlink(path));
    return fd;
}

void set_buffer_size(int fd, int option, int size) {
    assert_ok(setsockopt(fd, SOL_SOCKET, option, &size, sizeof size));
}

loop_id adopt(loop_t *loop, int fd) {
    const loop_id stream = assert_ok(loop_stream_adopt(loop, dup(fd)));
    close_now(fd);
    return stream;
}

struct link inbound(loop_t *loop, enum medium medium) {
    const struct pair pair = open_medium(medium);
    return (struct link){adopt(loop, pair.reader), pair.writer};
}

struct link outbound(loop_t *loop, enum medium medium) {
    const struct pair pair = open_medium(medium);
    if (medium <= UNIX) set_buffer_size(pair.writer, SO_SNDBUF, 64 * KB);
    return (struct link){adopt(loop, pair.writer), pair.reader};
}

void need_real_descriptor_limit(void) {
    if (number_from_environment("LOOP_TEST_SLOW", 0)) skip();
}

void need_one_way_pipes(void) {
    if ((fcntl(open_pipe().reader, F_GETFL) & O_ACCMODE) == O_RDWR) skip();
}

/* ---- The peer ---- */

void put_text(int fd, const char *text) {
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

void expect_text(int fd, const char *text) {
    char got[256] = "";
    for (size_t size = 0; size < strlen(text);) {
        await_readable(fd);
        size += (size_t)assert_at_least(read(fd, got + size, sizeof got - 1 - size), 1);
    }
    assert_string_equal(got, text);
}

int ending_of(int fd) {
    static char scrap[64 * KB];
    ssize_t count = 0;
    do await_readable(fd);
    while ((count = read(fd, scrap, sizeof scrap)) > 0);
    return count < 0 ? -errno : 0;
}

const char *pattern(size_t offset) {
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

void assert_pattern(const char *data, size_t size, size_t offset) {
    if (memcmp(data, pattern(offset), size) != 0) fail_msg("wrong bytes after %zu", offset);
}

static void sink_ready(loop_t *loop, int fd, unsigned events, void *arg) {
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

void start_sink(loop_t *loop, int fd, struct sink *sink) {
    *sink = (struct sink){.status = 1};
    assert_ok(loop_watch(loop, fd, LOOP_READ, sink_ready, sink));
}

/* ---- Running ---- */

void expect_read(loop_t *loop, loop_id stream, const char *text) {
    char got[256] = "";
    assert_result(loop, loop_read_exact(loop, stream, got, strlen(text)), strlen(text));
    assert_string_equal(got, text);
}

int64_t next_read(loop_t *loop, loop_id stream) {
    char byte = 0;
    return result_of(loop, loop_read(loop, stream, &byte, 1));
}

void congest(loop_t *loop, loop_id stream) {
    assert_ok(loop_write(loop, stream, pattern(0), MB));
    if (loop_unsent(loop, stream) < 128 * KB)
        skip_under_gvisor(); /* it ignores a small SO_SNDBUF */
    assert_at_least(loop_unsent(loop, stream), 128 * KB);
}

bool has_ended(loop_t *loop, loop_id stream) {
    return loop_stream_fd(loop, stream) == -LOOP_EBADID;
}

/* ---- Stock callbacks ---- */

size_t note_data(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                 void *arg) {
    const char *ending = status < 0 ? "|error" : "|end";
    char word[64];
    assert_ok(snprintf(word, sizeof word, "%.*s%s", (int)size, data, status > 0 ? "" : ending));
    note(word);
    if (arg) *(int *)arg = status;
    return 0;
}

size_t note_and_consume(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                        void *arg) {
    return note_data(loop, stream, data, size, status, arg) + size;
}

size_t never_data(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                  void *arg) {
    never_called(loop, arg);
    return 0;
}

size_t sink_data(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                 void *arg) {
    struct sink *sink = arg;
    assert_pattern(data, size, sink->size);
    *sink = (struct sink){sink->size + size, status};
    return size;
}

size_t echo_data(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                 void *arg) {
    loop_write(loop, stream, data, size);
    if (status <= 0) loop_close(loop, stream);
    return size;
}

int tear_down_lossy(void **state) {
    assert_int_equal(reports.count, 0);
    return tear_down(state);
}

int set_up_reporting(void **state) {
    set_up_real_time(state);
    reports = (struct reports){0};
    return loop_on_error(*state, log_report, &reports);
}
