/* Pumps whose bulk data stays in the kernel. */
/* wrap: splice pipe2 */
#include "support/streams.h"

#include <signal.h>

static struct {
    size_t moved;
    int refusal;      /* what splice fails with, if anything */
    int pipe_refusal; /* and pipe2 */
    int pipe;         /* one end of the last pipe that was made */
} kernel;

ssize_t __real_splice(int in, void *in_at, int out, void *out_at, size_t size, unsigned flags);
ssize_t __wrap_splice(int in, void *in_at, int out, void *out_at, size_t size, unsigned flags) {
    assert_false(flags & SPLICE_F_MORE);
    errno = kernel.refusal;
    const ssize_t count = errno ? -1 : __real_splice(in, in_at, out, out_at, size, flags);
    if (count > 0) kernel.moved += (size_t)count;
    return count;
}

int __real_pipe2(int fds[2], int flags);
int __wrap_pipe2(int fds[2], int flags) {
    errno = kernel.pipe_refusal;
    const int result = errno ? -1 : __real_pipe2(fds, flags);
    if (result == 0) kernel.pipe = fds[0];
    return result;
}

/* The test writes to `source`, and a pump copies from `from` to `to`. */
struct relay {
    loop_id source, from;
    struct link to;
    loop_future pump;
};

static struct relay start_relay(loop_t *loop, enum medium in, enum medium out, size_t size) {
    const struct link from = inbound(loop, in);
    struct relay relay = {
        .source = adopt(loop, from.peer), .from = from.stream, .to = outbound(loop, out)};
    memset(&kernel, 0, sizeof kernel);
    assert_ok(loop_write(loop, relay.source, pattern(0), size));
    relay.pump = loop_pump(loop, relay.from, relay.to.stream);
    return relay;
}

static void assert_delivers(loop_t *loop, struct relay relay, size_t size) {
    struct sink sink;
    assert_ok(loop_shutdown(loop, relay.source));
    start_sink(loop, relay.to.peer, &sink);
    assert_settles_with(loop, relay.pump, size);
    assert_sunk(sink, size);
}

static void run_until_spliced(loop_t *loop, struct relay relay, size_t *received) {
    static char data[64 * KB];
    set_blocking(relay.to.peer, false);
    for (int turns = 0; kernel.moved == 0; turns++) {
        assert_at_most(turns, 10000);
        const ssize_t count = read(relay.to.peer, data, sizeof data);
        if (count > 0) assert_pattern(data, (size_t)count, *received);
        if (count > 0) *received += (size_t)count;
        assert_ok(loop_run_once(loop, LOOP_MS));
    }
}

static void bulk_data_is_spliced_whole_between_sockets_and_pipes(void **state) {
    for (enum medium in = 0; in <= PIPE; in++) {
        for (enum medium out = 0; out <= PIPE; out++) {
            assert_delivers(*state, start_relay(*state, in, out, 3 * MB), 3 * MB);
            assert_at_least(kernel.moved, MB);
            assert_int_equal(fcntl(kernel.pipe, F_GETFD), -1);
        }
    }
}

static void small_messages_are_copied(void **state) {
    assert_delivers(*state, start_relay(*state, TCP, TCP, 4 * KB), 4 * KB);
    assert_int_equal(kernel.moved, 0);
    assert_int_equal(kernel.pipe, 0);
}

static void without_a_pipe_or_splice_it_copies(void **state) {
    struct relay relay = start_relay(*state, TCP, UNIX, MB);
    kernel.pipe_refusal = EMFILE;
    assert_delivers(*state, relay, MB);
    assert_int_equal(kernel.moved, 0);

    relay = start_relay(*state, TCP, UNIX, MB);
    kernel.refusal = ENOSYS;
    assert_delivers(*state, relay, MB);
}

static void a_stalled_pump_holds_no_pipe_and_reads_no_more(void **state) {
    loop_t *loop = *state;
    const struct relay relay = start_relay(loop, UNIX, UNIX, 4 * MB);
    size_t received = 0;
    run_until_spliced(loop, relay, &received);
    for (int waits = 0; fcntl(kernel.pipe, F_GETFD) >= 0; waits++) {
        assert_at_most(waits, 1000);
        assert_result(loop, loop_sleep(loop, 10 * LOOP_MS), 0);
    }
    assert_at_most(loop_unsent(loop, relay.to.stream), 512 * KB);
    assert_at_least(loop_unsent(loop, relay.source), 2 * MB);
    set_limits(loop, relay.to.stream, .idle_timeout = LOOP_MS);
    assert_result(loop, relay.pump, -ETIMEDOUT);
    assert_ok(loop_cancel(loop, relay.source));
    assert_ok(loop_cancel(loop, relay.to.stream));
}

static void an_interrupt_leaves_no_byte_behind(void **state) {
    loop_t *loop = *state;
    const struct relay relay = start_relay(loop, UNIX, UNIX, 3 * MB);
    size_t received = 0;
    run_until_spliced(loop, relay, &received);
    assert_result(loop, interrupted(loop, relay.pump), -ECANCELED);
    assert_int_equal(fcntl(kernel.pipe, F_GETFD), -1);

    struct sink sink;
    start_sink(loop, relay.to.peer, &sink);
    sink.size = received;
    assert_ok(loop_shutdown(loop, relay.source));
    assert_at_least(outcome_of(loop, loop_pump(loop, relay.from, relay.to.stream)).result, MB);
    assert_sunk(sink, 3 * MB);
}

/* SIGPIPE has its default action, so it would end the test. */
static void a_target_that_has_left_is_an_error_and_no_signal(void **state) {
    loop_t *loop = *state;
    assert_true(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    for (enum medium out = 0; out <= PIPE; out++) {
        const struct relay relay = start_relay(loop, PIPE, out, 4 * MB);
        size_t received = 0;
        run_until_spliced(loop, relay, &received);
        close_now(relay.to.peer);
        const int64_t result = result_of(loop, relay.pump);
        assert_true(result == -EPIPE || result == -ECONNRESET);
        assert_ok(loop_cancel(loop, relay.source));
        assert_ok(loop_cancel(loop, relay.to.stream));
    }
}

static void a_reset_of_the_source_is_not_taken_for_its_end(void **state) {
    loop_t *loop = *state;
    const struct relay relay = start_relay(loop, TCP, UNIX, 4 * MB);
    size_t received = 0;
    run_until_spliced(loop, relay, &received);
    assert_ok(loop_cancel(loop, relay.source));
    struct sink sink;
    start_sink(loop, relay.to.peer, &sink);
    sink.size = received;
    assert_result(loop, relay.pump, -ECONNRESET);
    assert_int_equal(sink.status, 1);
    assert_settles_with(loop, loop_close_wait(loop, relay.to.stream), 0);
}

/* The kernel reports such an error once, so a pump that went on to copy would never see it. */
static void a_connections_error_that_only_splice_saw_fails_the_pump(void **state) {
    const int errors[] = {ECONNABORTED, ETIMEDOUT, ECONNREFUSED, EHOSTUNREACH, ENETUNREACH,
                          EHOSTDOWN,    ENETDOWN,  ENETRESET,    EPROTO};
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        const struct relay relay = start_relay(*state, UNIX, UNIX, MB);
        kernel.refusal = errors[i];
        struct sink sink;
        start_sink(*state, relay.to.peer, &sink);
        assert_result(*state, relay.pump, -errors[i]);
        assert_ok(loop_cancel(*state, relay.source));
        assert_ok(loop_cancel(*state, relay.from));
        assert_settles_with(*state, loop_close_wait(*state, relay.to.stream), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REPORTING_TEST(bulk_data_is_spliced_whole_between_sockets_and_pipes),
        REPORTING_TEST(small_messages_are_copied),
        REPORTING_TEST(without_a_pipe_or_splice_it_copies),
        REPORTING_TEST(a_stalled_pump_holds_no_pipe_and_reads_no_more),
        REPORTING_TEST(an_interrupt_leaves_no_byte_behind),
        REPORTING_TEST(a_target_that_has_left_is_an_error_and_no_signal),
        REPORTING_TEST(a_reset_of_the_source_is_not_taken_for_its_end),
        REPORTING_TEST(a_connections_error_that_only_splice_saw_fails_the_pump),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
