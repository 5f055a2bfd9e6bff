/* The cases in which macOS and the BSDs differ from Linux. The kqueue simulation has a mode for
 * each system, and CI runs this program in all of them. */
/* wrap: send writev */
#include "support/streams.h"

#include <pthread.h>
#include <signal.h>
#include <sys/uio.h>

static int refusals, writes;

ssize_t __real_send(int fd, const void *data, size_t size, int flags);
ssize_t __wrap_send(int fd, const void *data, size_t size, int flags) {
    if (refusals == 0) return __real_send(fd, data, size, flags);
    refusals--;
    errno = ENOBUFS;
    return -1;
}

ssize_t __real_writev(int fd, const struct iovec *pieces, int count);
ssize_t __wrap_writev(int fd, const struct iovec *pieces, int count) {
    writes++;
    return __real_writev(fd, pieces, count);
}

static void *wait_for_a_byte(void *fd) {
    await_readable(*(int *)fd);
    return NULL;
}

/* macOS and NetBSD send it to the process. */
static void no_other_thread_receives_sigpipe(void **state) {
    assert_true(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    struct pair done = open_pipe();
    pthread_t bystander;
    assert_int_equal(pthread_create(&bystander, NULL, wait_for_a_byte, &done.reader), 0);

    loop_id ends[2];
    assert_ok(loop_pipe(*state, ends));
    assert_ok(loop_cancel(*state, ends[0]));
    assert_int_equal(loop_write(*state, ends[1], "x", 1), -EPIPE);
    put_byte(done.writer);
    assert_int_equal(pthread_join(bystander, NULL), 0);
}

static void a_shared_pipe_keeps_its_sigpipe_flag(void **state) {
#ifdef F_GETNOSIGPIPE
    const struct pair pipe = open_pipe();
    const loop_id stream = assert_ok(loop_stream_borrow(*state, pipe.writer));
    for (int flag = 0; flag < 2; flag++) {
        if (fcntl(pipe.writer, F_SETNOSIGPIPE, flag) < 0) skip();
        assert_ok(loop_write(*state, stream, "x", 1));
        assert_int_equal(fcntl(pipe.writer, F_GETNOSIGPIPE), flag);
    }
#else
    skip();
#endif
}

/* macOS reports nothing. */
static void a_waiting_reader_sees_the_end_of_a_fifo(void **state) {
    const struct link link = inbound(*state, FIFO);
    char byte = 0;
    const loop_future reading = loop_read(*state, link.stream, &byte, 1);
    assert_ok(loop_run_once(*state, 0));
    close_now(link.peer);
    assert_result(*state, reading, 0);
}

static void record_events(loop_t *loop, int fd, unsigned events, void *received) {
    *(unsigned *)received = events;
}

static void the_end_of_a_fifo_wakes_a_host(void **state) {
    if (backend_is("poll")) skip();
    const struct pair fifo = open_fifo();
    const int host = (int)assert_ok(loop_fd(*state));
    unsigned received = 0;
    assert_ok(loop_watch(*state, fifo.reader, LOOP_READ, record_events, &received));
    for (int turn = 0; turn < 2; turn++) assert_ok(loop_run_once(*state, 0));
    close_now(fifo.writer);
    await_readable(host);
    assert_ok(loop_run_once(*state, 0));
    assert_true(received & LOOP_HANGUP);
}

/* NetBSD does not wake it, nor macOS for a FIFO. */
static void a_blocked_writer_sees_its_reader_leave(void **state) {
    for (enum medium medium = PIPE; medium <= FIFO; medium++) {
        const struct link link = outbound(*state, medium);
        congest(*state, link.stream);
        const loop_future flushing = loop_flush(*state, link.stream);
        assert_ok(loop_run_once(*state, 0));
        close_now(link.peer);
        assert_result(*state, flushing, -EPIPE);
    }
}

/* FreeBSD's pipes are open for reading and writing at both ends. */
static void shutting_down_an_adopted_pipe_ends_it(void **state) {
    const struct link link = outbound(*state, PIPE);
    assert_ok(loop_write(*state, link.stream, "all", 3));
    assert_ok(loop_shutdown(*state, link.stream));
    expect_text(link.peer, "all");
    assert_int_equal(ending_of(link.peer), 0);
}

/* macOS and NetBSD ignore MSG_DONTWAIT. */
static void a_socket_that_is_made_blocking_later_does_not_block(void **state) {
    const struct link link = outbound(*state, UNIX);
    set_blocking((int)assert_ok(loop_stream_fd(*state, link.stream)), true);
    congest(*state, link.stream);
    assert_ok(loop_cancel(*state, link.stream));
}

/* On FreeBSD and NetBSD a large write waits for the reader, and everywhere PIPE_BUF is small. */
static void a_blocking_pipe_is_written_in_large_parts_without_waiting(void **state) {
    enum { SIZE = 7 * KB };
    const struct pair pipe = open_pipe();
    set_blocking(pipe.writer, true);
    const loop_id stream = assert_ok(loop_stream_borrow(*state, pipe.writer));
    writes = 0;
    assert_ok(loop_write(*state, stream, pattern(0), SIZE));
    assert_at_most(writes, 1);
    assert_int_equal(drain_descriptor(pipe.reader), SIZE);
    congest(*state, stream);
    assert_ok(loop_cancel(*state, stream));
}

static void a_send_is_tried_again_after_a_shortage_of_buffers(void **state) {
    const struct link link = outbound(*state, TCP);
    refusals = 3;
    assert_ok(loop_write(*state, link.stream, "whole", 5));
    assert_result(*state, loop_flush(*state, link.stream), 0);
    assert_int_equal(refusals, 0);
    expect_text(link.peer, "whole");
}

/* To macOS's poll it looks like a hang-up. */
static void a_half_closed_socket_is_readable_and_writable(void **state) {
    const struct pair pair = open_tcp_pair();
    assert_ok(shutdown(pair.writer, SHUT_WR));
    await_readable(pair.reader);
    unsigned received = 0;
    assert_ok(loop_watch(*state, pair.reader, LOOP_READ | LOOP_WRITE, record_events, &received));
    assert_ok(loop_run_once(*state, 0));
    assert_int_equal(received, LOOP_READ | LOOP_WRITE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPORTING_TEST(no_other_thread_receives_sigpipe),
        REPORTING_TEST(a_shared_pipe_keeps_its_sigpipe_flag),
        REPORTING_TEST(a_waiting_reader_sees_the_end_of_a_fifo),
        REPORTING_TEST(the_end_of_a_fifo_wakes_a_host),
        REPORTING_TEST(a_blocked_writer_sees_its_reader_leave),
        REPORTING_TEST(shutting_down_an_adopted_pipe_ends_it),
        REPORTING_TEST(a_socket_that_is_made_blocking_later_does_not_block),
        REPORTING_TEST(a_blocking_pipe_is_written_in_large_parts_without_waiting),
        REPORTING_TEST(a_send_is_tried_again_after_a_shortage_of_buffers),
        REPORTING_TEST(a_half_closed_socket_is_readable_and_writable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
