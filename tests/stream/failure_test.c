/* Makes each allocation and system call fail in turn. The bytes arrive whole, or with an error. */
/* wrap: read recv recvmsg writev send sendmsg getsockopt getsockname socketpair close */
#include "support/streams.h"

/* ---- Faults ---- */

enum { SHORT = -1 };
enum { READS = 1, WRITES = 2, SET_UP = 4, CLOSES = 8 };

static struct fault {
    int calls; /* the kinds that count */
    int error; /* or SHORT */
    size_t nth;
    enum failure_span span;
    size_t seen;
} fault;

static bool strikes(int call) {
    if (!(fault.calls & call)) return false;
    fault.seen++;
    return fault.span == FAIL_ONCE ? fault.seen == fault.nth : fault.seen >= fault.nth;
}

static bool fails(int call) {
    if (fault.error == SHORT || !strikes(call)) return false;
    errno = fault.error;
    return true;
}

static size_t allowed(int call, size_t size) {
    return fault.error == SHORT && strikes(call) ? (size + 1) / 2 : size;
}

/* Cuts a message short, within its first piece. */
static struct msghdr cut(int call, struct msghdr message, struct iovec *first) {
    *first = message.msg_iov[0];
    first->iov_len = allowed(call, first->iov_len);
    if (first->iov_len == message.msg_iov[0].iov_len) return message;
    message.msg_iov = first;
    message.msg_iovlen = 1;
    return message;
}

ssize_t __real_read(int fd, void *data, size_t size);
ssize_t __wrap_read(int fd, void *data, size_t size) {
    return fails(READS) ? -1 : __real_read(fd, data, allowed(READS, size));
}

ssize_t __real_recv(int fd, void *data, size_t size, int flags);
ssize_t __wrap_recv(int fd, void *data, size_t size, int flags) {
    return fails(READS) ? -1 : __real_recv(fd, data, allowed(READS, size), flags);
}

ssize_t __real_recvmsg(int fd, struct msghdr *message, int flags);
ssize_t __wrap_recvmsg(int fd, struct msghdr *message, int flags) {
    return fails(READS) ? -1 : __real_recvmsg(fd, message, flags);
}

ssize_t __real_writev(int fd, const struct iovec *pieces, int count);
ssize_t __wrap_writev(int fd, const struct iovec *pieces, int count) {
    const struct iovec first = {pieces->iov_base, allowed(WRITES, pieces->iov_len)};
    if (first.iov_len < pieces->iov_len) return __real_writev(fd, &first, 1);
    return fails(WRITES) ? -1 : __real_writev(fd, pieces, count);
}

ssize_t __real_send(int fd, const void *data, size_t size, int flags);
ssize_t __wrap_send(int fd, const void *data, size_t size, int flags) {
    return fails(WRITES) ? -1 : __real_send(fd, data, allowed(WRITES, size), flags);
}

ssize_t __real_sendmsg(int fd, const struct msghdr *message, int flags);
ssize_t __wrap_sendmsg(int fd, const struct msghdr *message, int flags) {
    struct iovec first;
    const struct msghdr shorter = cut(WRITES, *message, &first);
    return fails(WRITES) ? -1 : __real_sendmsg(fd, &shorter, flags);
}

int __real_getsockopt(int fd, int level, int name, void *value, socklen_t *size);
int __wrap_getsockopt(int fd, int level, int name, void *value, socklen_t *size) {
    return fails(SET_UP) ? -1 : __real_getsockopt(fd, level, name, value, size);
}

int __real_getsockname(int fd, void *address, socklen_t *size);
int __wrap_getsockname(int fd, void *address, socklen_t *size) {
    return fails(SET_UP) ? -1 : __real_getsockname(fd, address, size);
}

int __real_socketpair(int family, int type, int protocol, int fds[2]);
int __wrap_socketpair(int family, int type, int protocol, int fds[2]) {
    return fails(SET_UP) ? -1 : __real_socketpair(family, type, protocol, fds);
}

int __real_close(int fd);
int __wrap_close(int fd) {
    const int result = __real_close(fd);
    return fails(CLOSES) ? -1 : result;
}

/* ---- The scenario: a writer, a pump and a reader, which changes from futures to a callback ----
 */

enum { FIRST = 10, SECOND = 70 * KB, RECORD = 3000, TOTAL = 200 * KB };

static struct relay {
    loop_id ends[4]; /* read by the pump, written, read by the reader, fed by the pump */
    int64_t error;   /* the first */
    size_t received;
    bool ended, passes_fd;
    char data[SECOND];
} relay;

static bool check(loop_t *loop, int64_t result) {
    if (result < 0 && !relay.error) relay.error = result;
    if (result < 0) loop_stop(loop);
    return result >= 0;
}

static void check_result(loop_t *loop, int64_t result, void *arg) {
    check(loop, result);
}

static void then(loop_t *loop, loop_future future, loop_then_fn *fn) {
    check(loop, loop_then(loop, future, fn, NULL));
}

static size_t take_records(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                           void *arg) {
    assert_pattern(data, size, relay.received);
    const size_t used = status > 0 ? size - size % RECORD : size;
    relay.received += used;
    if (status > 0 || !check(loop, status)) return used;
    relay.ended = true;
    if (relay.passes_fd) assert_ok(__real_close(loop_take_fd(loop, relay.ends[0])));
    for (int i = 0; i < 4; i += 2) then(loop, loop_close_wait(loop, relay.ends[i]), check_result);
    check(loop, loop_close(loop, relay.ends[3]));
    return used;
}

static void after_read(loop_t *loop, int64_t result, void *arg) {
    if (!check(loop, result)) return;
    assert_pattern(relay.data, (size_t)result, relay.received);
    relay.received += (size_t)result;
    if (relay.received == FIRST)
        then(loop, loop_read_exact(loop, relay.ends[2], relay.data, SECOND), after_read);
    else
        check(loop, loop_read_start(loop, relay.ends[2], take_records, NULL));
}

/* The writes go unchecked, since a failure has to show in the outcome of the close. */
static void write_everything(loop_t *loop, loop_id stream) {
    size_t total = 0;
    for (size_t size = 1; size < 64 * KB; total += size, size *= 7) {
        if (size == 49 && relay.passes_fd)
            loop_write_fd(loop, stream, pattern(total), size, STDERR_FILENO);
        else
            loop_write(loop, stream, pattern(total), size);
    }
    loop_write(loop, stream, pattern(total), TOTAL - total);
    then(loop, loop_flush(loop, stream), check_result);
    then(loop, loop_close_wait(loop, stream), check_result);
}

static void adopt_ends(loop_t *loop, loop_id ends[2], struct pair pair) {
    const int fds[2] = {pair.reader, pair.writer};
    for (int i = 0; i < 2; i++) {
        const int fd = dup(fds[i]);
        close_now(fds[i]);
        ends[i] = loop_stream_adopt(loop, fd);
        if (!check(loop, ends[i])) assert_ok(close(fd));
    }
}

static int64_t run_relay(loop_t *loop, void *variant) {
    relay = (struct relay){.passes_fd = variant != NULL};
    loop_id *ends = relay.ends;
    if (!check(loop, loop_on_error(loop, log_report, &reports))) return relay.error;
    if (relay.passes_fd) {
        if (check(loop, loop_socket_pair(loop, ends))) check(loop, loop_expect_fds(loop, ends[0]));
        check(loop, loop_pipe(loop, ends + 2));
    } else {
        adopt_ends(loop, ends, open_pipe());
        const int calls = fault.calls;
        fault.calls = 0;
        const struct pair pair = open_socket_pair();
        fault.calls = calls;
        adopt_ends(loop, ends + 2, pair);
    }
    if (relay.error) return relay.error;

    check(loop,
          loop_stream_set_limits(loop, ends[2], &(loop_stream_limits){.idle_timeout = LOOP_SEC}));
    then(loop, loop_pump(loop, ends[0], ends[3]), check_result);
    then(loop, loop_read_exact(loop, ends[2], relay.data, FIRST), after_read);
    write_everything(loop, ends[1]);
    if (!relay.error) assert_ok(loop_run(loop));
    if (relay.error) return relay.error;
    assert_true(relay.ended);
    assert_int_equal(relay.received, TOTAL);
    return 0;
}

static void any_allocation_may_fail(void **state) {
    for (int variant = 0; variant < 2; variant++)
        sweep_allocation_failures((loop_options){.virtual_time = true}, run_relay, as_arg(variant));
}

/* Each run must succeed or end with `expected`, and at least three must end with it. */
static void sweep_calls(int calls, int error, enum failure_span span, int expected) {
    const struct holdings before = current_holdings();
    int matches = 0;
    for (int variant = 0; variant < 2; variant++) {
        for (size_t nth = 1; nth == 1 || fault.seen >= fault.nth; nth++) {
            loop_t *loop = new_test_loop((loop_options){.virtual_time = true});
            fault = (struct fault){.calls = calls, .error = error, .nth = nth, .span = span};
            const int64_t result = run_relay(loop, as_arg(variant));
            assert_int_equal(loop_free(loop), 0);
            fault.calls = 0;
            if (result != 0) assert_int_equal(result, expected);
            matches += result == expected;
            assert_no_leak_since(before);
        }
    }
    assert_at_least(matches, 3);
}

static void interrupted_declined_and_short_calls_lose_nothing(void **state) {
    sweep_calls(READS | WRITES, EINTR, FAIL_ONCE, 0);
    sweep_calls(READS | WRITES, EAGAIN, FAIL_ONCE, 0);
    sweep_calls(READS | WRITES, SHORT, FAIL_ONCE, 0);
    sweep_calls(READS | WRITES, SHORT, FAIL_FOR_GOOD, 0);
}

static void any_call_may_fail_and_its_error_is_given(void **state) {
    sweep_calls(READS | WRITES, EIO, FAIL_ONCE, -EIO);
    sweep_calls(READS | WRITES, ENOMEM, FAIL_FOR_GOOD, -ENOMEM);
    sweep_calls(SET_UP, ENOBUFS, FAIL_ONCE, -ENOBUFS);
}

static void a_socket_that_is_being_torn_down_is_reset_and_not_retried(void **state) {
    const loop_id stream = outbound(*state, TCP).stream;
    fault = (struct fault){.calls = WRITES, .error = EPROTOTYPE, .span = FAIL_FOR_GOOD};
    assert_int_equal(loop_write(*state, stream, "x", 1), -ECONNRESET);
    assert_settles_with(*state, loop_flush(*state, stream), -ECONNRESET);
    fault.calls = 0;
    assert_int_equal(fault.seen, 1);
}

static void a_write_that_a_file_system_fails_at_the_close_is_reported(void **state) {
    const int errors[] = {EINTR, EIO};
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        const loop_id stream = adopt(*state, open_file());
        assert_ok(loop_write(*state, stream, "x", 1));
        fault = (struct fault){.calls = CLOSES, .error = errors[i], .nth = 1};
        assert_ok(loop_close(*state, stream));
        fault.calls = 0;
        run_to_end(*state);
    }
    assert_reports(1, -EIO);
}

static void input_that_finds_no_memory_fails_the_stream(void **state) {
    for (int holds_some = 0; holds_some < 2; holds_some++) {
        const struct link link = inbound(*state, UNIX);
        int status = 1;
        assert_ok(loop_read_start(*state, link.stream, note_data, &status));
        if (holds_some) put_byte(link.peer);
        run_ready(*state);
        put_byte(link.peer);
        fail_allocation(1, FAIL_FOR_GOOD);
        run_to_end(*state);
        allow_allocations();
        assert_int_equal(status, -ENOMEM);
    }
}

static void a_call_that_finds_no_room_for_its_objects_changes_nothing(void **state) {
    loop_t *loop = *state;
    const struct link link = inbound(loop, UNIX);
    const loop_id stream = link.stream;
    assert_settles_with(loop, loop_timeout(loop, loop_pump(loop, stream, stream), LOOP_SEC),
                        -ETIMEDOUT);
    for (int spare = 0; spare < 2; spare++) {
        exhaust_objects(loop, spare);
        char byte = 0;
        loop_id ends[2];
        assert_int_equal(loop_pipe(loop, ends), -ENOMEM);
        if (spare < 1) assert_int_equal(loop_read(loop, stream, &byte, 1).id, -ENOMEM);
        allow_allocations();
        put_text(link.peer, "fine");
        expect_read(loop, stream, "fine");
    }
}

static void a_long_text_that_finds_no_memory_leaves_no_hole(void **state) {
    const loop_id stream = outbound(*state, UNIX).stream;
    fail_allocation(1, FAIL_ONCE);
    assert_int_equal(loop_printf(*state, stream, "%5000d", 1), -ENOMEM);
    assert_int_equal(loop_printf(*state, stream, "more"), -ENOMEM);
}

static void too_many_descriptors_in_flight_only_delay_the_output(void **state) {
    loop_t *loop = *state;
    loop_id ends[2];
    assert_ok(loop_socket_pair(loop, ends));
    assert_ok(loop_expect_fds(loop, ends[0]));
    fault = (struct fault){.calls = WRITES, .error = ETOOMANYREFS, .span = FAIL_FOR_GOOD};
    assert_ok(loop_write_fd(loop, ends[1], "a", 1, STDERR_FILENO));
    assert_ok(loop_write(loop, ends[1], "b", 1));
    while (fault.seen < 4) assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    fault = (struct fault){0};
    expect_read(loop, ends[0], "ab");
    assert_ok(close(loop_take_fd(loop, ends[0])));
    assert_int_equal(loop_take_fd(loop, ends[0]), -EAGAIN);
}

static void freebsds_error_for_a_lost_descriptor_is_told_as_any_other_systems(void **state) {
    const struct pair pair = open_socket_pair();
    const loop_id stream = loop_stream_borrow(*state, pair.reader);
    assert_ok(loop_expect_fds(*state, stream));
    put_byte(pair.writer);
    fault = (struct fault){.calls = READS, .error = EMSGSIZE, .nth = 1};
    assert_int_equal(next_read(*state, stream), -EMFILE);
    fault = (struct fault){0};
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOOPLESS_TEST(any_allocation_may_fail),
        LOOPLESS_TEST(interrupted_declined_and_short_calls_lose_nothing),
        LOOPLESS_TEST(any_call_may_fail_and_its_error_is_given),
        ASYNC_TEST(a_socket_that_is_being_torn_down_is_reset_and_not_retried),
        ASYNC_TEST(a_write_that_a_file_system_fails_at_the_close_is_reported),
        ASYNC_TEST(input_that_finds_no_memory_fails_the_stream),
        ASYNC_TEST(a_call_that_finds_no_room_for_its_objects_changes_nothing),
        LOSSY_TEST(a_long_text_that_finds_no_memory_leaves_no_hole),
        ASYNC_TEST(too_many_descriptors_in_flight_only_delay_the_output),
        ASYNC_TEST(freebsds_error_for_a_lost_descriptor_is_told_as_any_other_systems),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
