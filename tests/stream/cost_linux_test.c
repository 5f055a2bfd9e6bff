/* What streams cost, in system calls, allocations, memory and bytes searched. */
/* wrap: read recv recvmsg write writev send sendmsg epoll_ctl memchr syscall getrlimit */
#include "support/streams.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/syscall.h>

/* Calls on one descriptor. */
static struct costs {
    int fd;
    int reads, empty_reads, writes, changes;
    size_t searched;
    size_t allocations_before;
} costs;

static int refusal; /* what epoll_ctl fails with, if anything */

static ssize_t count_read(int fd, ssize_t result) {
    costs.reads += fd == costs.fd;
    costs.empty_reads += fd == costs.fd && result < 0;
    return result;
}

static ssize_t count_write(int fd, ssize_t result) {
    costs.writes += fd == costs.fd;
    return result;
}

#define COUNTED(counter, name, parameters, arguments) \
    ssize_t __real_##name parameters;                 \
    ssize_t __wrap_##name parameters {                \
        return counter(fd, __real_##name arguments);  \
    }

COUNTED(count_read, read, (int fd, void *data, size_t size), (fd, data, size))
COUNTED(count_read, recv, (int fd, void *data, size_t size, int flags), (fd, data, size, flags))
COUNTED(count_read, recvmsg, (int fd, struct msghdr *message, int flags), (fd, message, flags))
COUNTED(count_write, write, (int fd, const void *data, size_t size), (fd, data, size))
COUNTED(count_write, writev, (int fd, const struct iovec *pieces, int count), (fd, pieces, count))
COUNTED(count_write, send, (int fd, const void *data, size_t size, int flags),
        (fd, data, size, flags))
COUNTED(count_write, sendmsg, (int fd, const struct msghdr *message, int flags),
        (fd, message, flags))

static bool old_kernel;

long __real_syscall(long number, long a, long b, long c, long d, long e, long f);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f) {
    if (number == SYS_pwritev2 && old_kernel) {
        errno = EOPNOTSUPP;
        return -1;
    }
    const long result = __real_syscall(number, a, b, c, d, e, f);
    return number == SYS_pwritev2 && result >= 0 ? count_write((int)a, result) : result;
}

int __real_epoll_ctl(int set, int operation, int fd, struct epoll_event *event);
int __wrap_epoll_ctl(int set, int operation, int fd, struct epoll_event *event) {
    costs.changes++;
    if (!refusal || operation == EPOLL_CTL_DEL) return __real_epoll_ctl(set, operation, fd, event);
    errno = refusal;
    return -1;
}

void *__real_memchr(const void *data, int byte, size_t size);
void *__wrap_memchr(const void *data, int byte, size_t size) {
    char *found = __real_memchr(data, byte, size);
    costs.searched += found ? (size_t)(found - (const char *)data) + 1 : size;
    return found;
}

static void start_counting(loop_t *loop, loop_id stream) {
    costs = (struct costs){.fd = (int)assert_ok(loop_stream_fd(loop, stream)),
                           .allocations_before = allocation_count()};
}

static size_t allocations(void) {
    return allocation_count() - costs.allocations_before;
}

/* ---- System calls ---- */

static void assert_cheap_echoes(loop_t *loop, struct link link) {
    enum { WARM_UP = 3, ROUNDS = 200 };
    for (int round = -WARM_UP; round < ROUNDS; round++) {
        if (round == 0) start_counting(loop, link.stream);
        put_text(link.peer, "request\n");
        await_readable(loop_stream_fd(loop, link.stream));
        run_ready(loop);
        expect_text(link.peer, "request\n");
    }
    assert_int_equal(costs.reads, ROUNDS);
    assert_int_equal(costs.empty_reads, 0);
    assert_int_equal(costs.writes, ROUNDS);
    assert_int_equal(costs.changes, 0);
    assert_int_equal(allocations(), 0);
    assert_ok(loop_cancel(loop, link.stream));
}

static void an_echo_by_callback_or_pump_is_one_read_and_one_write(void **state) {
    for (int way = 0; way < 3; way++) {
        const struct link link = inbound(*state, TCP);
        if (way == 1) set_limits(*state, link.stream, .idle_timeout = LOOP_SEC);
        assert_ok(way < 2 ? loop_read_start(*state, link.stream, echo_data, NULL)
                          : loop_detach(*state, loop_pump(*state, link.stream, link.stream)));
        assert_cheap_echoes(*state, link);
    }
}

struct echo {
    loop_id stream;
    size_t size; /* of each read, or 0 to read lines */
};

static int64_t echo_by_awaiting(loop_t *loop, void *arg) {
    const struct echo echo = *(struct echo *)arg;
    for (char data[16 * KB];;) {
        int64_t result = loop_await(loop, echo.size ? loop_read(loop, echo.stream, data, echo.size)
                                                    : loop_read_line(loop, echo.stream, data, KB));
        if (result <= 0) return result;
        assert_ok(loop_write(loop, echo.stream, data, (size_t)result));
        if (data[result - 1] != '\n') continue; /* on a busy machine, a drain may send a part */
        result = loop_await(loop, loop_drain(loop, echo.stream));
        if (result < 0) return result;
    }
}

static void an_echo_by_coroutine_is_one_read_and_one_write(void **state) {
    const size_t sizes[] = {0, 1, 8, 16 * KB};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const struct link link = inbound(*state, TCP);
        struct echo echo = {link.stream, sizes[i]};
        const loop_future echoing = loop_spawn(*state, echo_by_awaiting, &echo);
        assert_cheap_echoes(*state, link);
        assert_settles_with(*state, echoing, -ECANCELED);
    }
}

static void write_a_word(loop_t *loop, void *stream) {
    assert_ok(loop_printf(loop, *(loop_id *)stream, "%s", "word"));
}

static void the_batched_writes_of_a_turn_leave_in_one_call(void **state) {
    for (enum medium medium = 0; medium <= UNIX; medium++) {
        struct link link = outbound(*state, medium);
        assert_ok(loop_stream_batch_writes(*state, link.stream, true));
        start_counting(*state, link.stream);
        for (int i = 0; i < 20; i++) {
            assert_ok(loop_task(*state, write_a_word, &link.stream));
            assert_ok(loop_after(*state, 0, write_a_word, &link.stream));
        }
        run_to_end(*state);
        assert_int_equal(costs.writes, 1);
        await_readable(link.peer);
        assert_int_equal(drain_descriptor(link.peer), 160);
    }
}

static void write_head_and_body(loop_t *loop, void *arg) {
    const struct link *link = arg;
    assert_ok(loop_write(loop, link->stream, "head", 4));
    start_counting(loop, link->stream);
    assert_ok(loop_write(loop, link->stream, pattern(0), 32 * KB));
    assert_int_equal(drain_descriptor(link->peer), 32 * KB + 4);
}

static void a_large_write_leaves_uncopied_in_one_call_with_what_came_before(void **state) {
    struct link link = outbound(*state, UNIX);
    assert_ok(loop_task(*state, write_head_and_body, &link));
    run_to_end(*state);
    assert_int_equal(costs.writes, 1);
    assert_int_equal(allocations(), 0);
}

static void a_full_socket_is_not_asked_again_until_it_has_room(void **state) {
    const struct link link = outbound(*state, UNIX);
    congest(*state, link.stream);
    start_counting(*state, link.stream);
    for (int i = 0; i < 10; i++) {
        assert_ok(loop_write(*state, link.stream, pattern(0), i % 2 ? 1 : 32 * KB));
        run_ready(*state);
    }
    assert_int_equal(costs.writes, 0);
}

static int limit_queries;

#if __has_attribute(disable_sanitizer_instrumentation)
#define UNINSTRUMENTED __attribute__((disable_sanitizer_instrumentation))
#else
#define UNINSTRUMENTED
#endif

/* ThreadSanitizer calls this too, before it is ready to run instrumented code. */
int __real_getrlimit(int resource, struct rlimit *limit);
UNINSTRUMENTED int __wrap_getrlimit(int resource, struct rlimit *limit) {
    limit_queries++;
    return __real_getrlimit(resource, limit);
}

static void the_limit_on_descriptors_is_not_read_for_each_close(void **state) {
    struct link links[40];
    limit_queries = 0;
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        links[i] = outbound(*state, UNIX);
        assert_ok(loop_close(*state, links[i].stream));
    }
    assert_at_most(limit_queries, 2);
    for (size_t i = 0; i < COUNT_OF(links); i++) close_now(links[i].peer);
}

static void a_megabyte_goes_to_the_null_device_in_one_call(void **state) {
    const loop_id null = loop_stream_adopt(*state, open("/dev/null", O_WRONLY));
    start_counting(*state, null);
    assert_ok(loop_write(*state, null, pattern(0), MB));
    assert_int_equal(costs.writes, 1);
}

static void a_stream_that_the_kernel_will_not_watch_fails_and_does_not_spin(void **state) {
    loop_t *loop = *state;
    if (!backend_is("epoll")) skip();
    const loop_id reader = inbound(loop, UNIX).stream;
    const struct link link = outbound(loop, UNIX);
    const loop_id writer = link.stream;
    const loop_id closer = outbound(loop, UNIX).stream;
    congest(loop, writer);
    assert_ok(loop_shutdown(loop, writer));
    char byte = 0;
    const loop_future all[] = {loop_read(loop, reader, &byte, 1), loop_flush(loop, writer),
                               loop_close_wait(loop, closer)};
    int64_t results[COUNT_OF(all)];
    refusal = ENOSPC;
    assert_settles_at(loop, loop_all_settled(loop, all, COUNT_OF(all), results), 0, 0);
    assert_settles_at(loop, loop_sleep(loop, LOOP_SEC), 0, LOOP_SEC);
    refusal = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++) assert_int_equal(results[i], -ENOSPC);
    drain_descriptor(link.peer);
    assert_false(is_readable(link.peer)); /* what was cut short has no clean end */
}

static void a_broken_pipe_raises_no_signal_on_any_kernel(void **state) {
    assert_true(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    for (int old = 0; old < 2; old++) {
        old_kernel = old;
        const struct link link = outbound(*state, PIPE);
        assert_ok(loop_write(*state, link.stream, "whole", 5));
        assert_result(*state, loop_flush(*state, link.stream), 0);
        expect_text(link.peer, "whole");
        close_now(link.peer);
        assert_int_equal(loop_write(*state, link.stream, pattern(0), 32 * KB), -EPIPE);
    }
    old_kernel = false;
}

/* ---- Pipelined requests ---- */

/* Gives a stream whose peer has sent that many lines of two bytes. */
static struct link with_lines(loop_t *loop, int count) {
    static char lines[4 * KB + 1];
    for (int i = 0; i < count; i++) memcpy(lines + 2 * i, "x\n", 3);
    const struct link link = inbound(loop, UNIX);
    put_text(link.peer, lines);
    assert_ok(shutdown(link.peer, SHUT_WR));
    start_counting(loop, link.stream);
    return link;
}

static size_t echo_a_line(loop_t *loop, loop_id stream, const char *data, size_t size, int status,
                          void *arg) {
    if (status > 0) assert_ok(loop_write(loop, stream, data, 2));
    return 2;
}

static void a_callbacks_replies_to_one_batch_leave_in_one_call(void **state) {
    loop_t *loop = *state;
    int frames = 0;
    for (int way = 0; way < 3; way++) {
        const struct link link = with_lines(loop, 256);
        assert_ok(loop_read_start(loop, link.stream, echo_a_line, NULL));
        if (way == 2) assert_ok(loop_frame(loop, count_call, &frames));
        assert_ok(way == 1 ? loop_run_for(loop, 3600 * LOOP_SEC) : loop_run(loop));
        assert_int_equal(costs.writes, 1);
        assert_int_equal(drain_descriptor(link.peer), 512);
    }
}

static int64_t echo_lines_without_draining(loop_t *loop, void *arg) {
    const loop_id stream = *(loop_id *)arg;
    char line[8];
    while (loop_await(loop, loop_read_line(loop, stream, line, sizeof line)) > 0) {
        assert_ok(loop_write(loop, stream, line, 2));
    }
    return 0;
}

/* It yields after 1,024 reads of buffered input. */
static void a_coroutines_replies_leave_in_one_call_for_each_stretch(void **state) {
    for (int stretches = 1; stretches <= 2; stretches++) {
        const int lines = 1000 * stretches;
        struct link link = with_lines(*state, lines);
        assert_settles_with(*state, loop_spawn(*state, echo_lines_without_draining, &link.stream),
                            0);
        assert_int_equal(costs.writes, stretches);
        assert_int_equal(drain_descriptor(link.peer), 2 * lines);
    }
}

static void a_run_that_ends_in_a_yield_still_sends_its_replies(void **state) {
    const struct link link = with_lines(*state, 256);
    struct echo echo = {link.stream, 0};
    const loop_future echoing = loop_spawn(*state, echo_by_awaiting, &echo);
    for (int turns = 0; turns < 5; turns++) {
        assert_int_equal(loop_run_once(*state, LOOP_FOREVER), 1);
        assert_int_equal(loop_unsent(*state, link.stream), 0);
    }
    assert_between(drain_descriptor(link.peer), 2, 510);
    assert_settles_with(*state, echoing, 0);
}

static void a_busy_stream_comes_to_read_a_batch_in_one_call(void **state) {
    const struct link link = inbound(*state, UNIX);
    for (int round = 0; round < 3; round++) {
        assert_int_equal(write(link.peer, pattern(0), 7 * KB), 7 * KB);
        start_counting(*state, link.stream);
        for (char piece[KB], left = 7; left > 0; left--) {
            assert_settles_with(*state, loop_read_exact(*state, link.stream, piece, KB), KB);
        }
    }
    assert_int_equal(costs.reads, 1);
}

/* ---- Growth ---- */

static char buffer[3 * MB];

static void trickle(loop_t *loop, int peer, const char *text, int times) {
    for (int i = 0; i < times; i++) {
        put_text(peer, text);
        assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    }
}

static void trickled_input_is_searched_once(void **state) {
    enum { TIMES = 1000 };
    const struct link link = inbound(*state, UNIX);
    const loop_future read = loop_read_until(*state, link.stream, "\r\n\r\n", buffer, MB);
    start_counting(*state, link.stream);
    trickle(*state, link.peer, "a line that is not the last\r\n", TIMES);
    put_text(link.peer, "\r\n");
    assert_settles_with(*state, read, 29 * TIMES + 2);
    assert_between(costs.searched, 28 * TIMES, 30 * TIMES);
    assert_at_most(allocations(), 10);
}

static void a_huge_exact_read_does_not_move_its_input_on_each_arrival(void **state) {
    const struct link link = inbound(*state, UNIX);
    const loop_future read = loop_read_exact(*state, link.stream, buffer, sizeof buffer);
    start_counting(*state, link.stream);
    trickle(*state, link.peer, "drip", 1000);
    assert_at_most(allocations(), 20);
    assert_settles_with(*state, interrupted(*state, read), -ECANCELED);
}

static void a_long_queue_of_small_writes_is_packed_into_large_blocks(void **state) {
    const struct link link = outbound(*state, UNIX);
    start_counting(*state, link.stream);
    const size_t before = live_bytes();
    for (int i = 0; i < 40000; i++) assert_ok(loop_write(*state, link.stream, pattern(0), 100));
    assert_at_most(allocations(), 80);
    assert_at_most(live_bytes() - before, 4200 * KB);
}

static void hold_idle_connections(void *arg) {
    enum { CONNECTIONS = 10000 };
    loop_t *loop = new_test_loop((loop_options){0});
    assert_ok(loop_read_start(loop, inbound(loop, UNIX).stream, never_data, NULL));
    const size_t before = live_bytes();
    static struct sink sinks[CONNECTIONS];
    for (int i = 0; i < CONNECTIONS; i += 2) {
        loop_id ends[2];
        assert_ok(loop_socket_pair(loop, ends));
        for (int end = 0; end < 2; end++) {
            assert_ok(loop_read_start(loop, ends[end], sink_data, &sinks[i + end]));
            assert_ok(loop_write(loop, ends[end], pattern(0), 5));
        }
    }
    run_ready(loop);
    for (int i = 0; i < CONNECTIONS; i++) assert_int_equal(sinks[i].size, 5);
    print_message("%zu bytes a connection\n", (live_bytes() - before) / CONNECTIONS);
    assert_ok(fflush(stdout));
    assert_at_most((live_bytes() - before) / CONNECTIONS, 256);
}

static void an_idle_connection_costs_at_most_256_bytes(void **state) {
    struct rlimit limit;
    assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = limit.rlim_max;
    if (number_from_environment("LOOP_TEST_SLOW", 0) || limit.rlim_max < 10100) skip();
    assert_ok(setrlimit(RLIMIT_NOFILE, &limit));
    assert_passes_in_child(hold_idle_connections, NULL);
}

static void a_stream_that_has_gone_idle_holds_no_buffer(void **state) {
    loop_t *loop = *state;
    size_t before = 0;
    for (int i = -2; i < 10; i++) {
        if (i == 0) before = live_bytes();
        loop_id ends[2];
        assert_ok(loop_socket_pair(loop, ends));
        congest(loop, ends[1]);
        assert_settles_with(loop, loop_read_exact(loop, ends[0], buffer, MB), MB);
    }
    assert_at_most(live_bytes() - before, 4 * KB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(an_echo_by_callback_or_pump_is_one_read_and_one_write),
        ASYNC_TEST(an_echo_by_coroutine_is_one_read_and_one_write),
        ASYNC_TEST(the_batched_writes_of_a_turn_leave_in_one_call),
        ASYNC_TEST(a_large_write_leaves_uncopied_in_one_call_with_what_came_before),
        LOSSY_TEST(a_full_socket_is_not_asked_again_until_it_has_room),
        ASYNC_TEST(the_limit_on_descriptors_is_not_read_for_each_close),
        ASYNC_TEST(a_megabyte_goes_to_the_null_device_in_one_call),
        LOSSY_TEST(a_stream_that_the_kernel_will_not_watch_fails_and_does_not_spin),
        ASYNC_TEST(trickled_input_is_searched_once),
        ASYNC_TEST(a_huge_exact_read_does_not_move_its_input_on_each_arrival),
        LOSSY_TEST(a_long_queue_of_small_writes_is_packed_into_large_blocks),
        LOOPLESS_TEST(an_idle_connection_costs_at_most_256_bytes),
        ASYNC_TEST(a_stream_that_has_gone_idle_holds_no_buffer),
        ASYNC_TEST(a_broken_pipe_raises_no_signal_on_any_kernel),
        ASYNC_TEST(a_run_that_ends_in_a_yield_still_sends_its_replies),
        ASYNC_TEST(a_callbacks_replies_to_one_batch_leave_in_one_call),
        ASYNC_TEST(a_coroutines_replies_leave_in_one_call_for_each_stretch),
        ASYNC_TEST(a_busy_stream_comes_to_read_a_batch_in_one_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
