/* Sending a file to a stream. */
#include "support/scratch.h"

#include <loop/pool.h>
#include <loop/stream.h>
#include <sys/socket.h>

enum { LARGE = 3 << 20 };

struct route {
    loop_id from, to;
};

enum { TCP, BLOCKING_TCP, UNIX, PIPE, ROUTES };

static struct route open_route(loop_t *loop, int kind) {
    const struct pair pair = kind == PIPE   ? open_pipe()
                             : kind == UNIX ? open_socket_pair()
                                            : open_tcp_pair();
    if (kind == BLOCKING_TCP) assert_ok(fcntl(pair.writer, F_SETFL, 0));
    setsockopt(pair.writer, SOL_SOCKET, SO_SNDBUF, &(int){64 << 10}, sizeof(int));
    const struct route route = {assert_ok(loop_stream_adopt(loop, dup(pair.writer))),
                                assert_ok(loop_stream_adopt(loop, dup(pair.reader)))};
    close_now(pair.reader);
    close_now(pair.writer);
    return route;
}

static int open_large(void) {
    free(put_pattern("f", LARGE));
    return close_later(open("f", O_RDONLY));
}

/* Reads until the input ends, and returns how: 0 or an error. */
static int64_t ending_of(loop_t *loop, loop_id stream) {
    static char scrap[1 << 16];
    int64_t count = 0;
    do count = result_of(loop, loop_read(loop, stream, scrap, sizeof scrap));
    while (count > 0);
    return count;
}

static void a_part_of_a_file_arrives_in_order_among_writes(void **state) {
    char *expected = put_pattern("f", LARGE);
    char *got = malloc(LARGE + 1);
    const int fd = close_later(open("f", O_RDONLY));
    const int64_t parts[][3] = {
        {7, 100, 100}, {0, 0, 0}, {LARGE, 5, 0}, {1, 200000, 200000}, {9, INT64_MAX, LARGE - 9}};
    for (int kind = 0; kind < ROUTES; kind++) {
        const struct route route = open_route(*state, kind);
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            const size_t size = (size_t)parts[i][2];
            struct outcome read;
            observe(*state, loop_read_exact(*state, route.to, got, size + 2), &read);
            assert_ok(loop_write(*state, route.from, "<", 1));
            assert_int_equal(
                result_of(*state, loop_file_send(*state, fd, route.from, parts[i][0], parts[i][1])),
                size);
            assert_ok(loop_write(*state, route.from, ">", 1));
            run_to_end(*state);
            assert_outcome(read, size + 2);
            assert_true(got[0] == '<' && got[size + 1] == '>');
            assert_int_equal(memcmp(got + 1, expected + parts[i][0], size), 0);
        }
    }
    assert_int_equal(lseek(fd, 0, SEEK_CUR), 0);
    free(got);
    free(expected);
}

static void nothing_else_is_written_meanwhile(void **state) {
    const int fd = open_large();
    const struct route route = open_route(*state, TCP);
    const loop_future sending = loop_file_send(*state, fd, route.from, 0, 10);
    assert_int_equal(loop_write(*state, route.from, "x", 1), -EBUSY);
    assert_int_equal(loop_shutdown(*state, route.from), -EBUSY);
    assert_int_equal(loop_stream_disown(*state, route.from), -EBUSY);
    assert_int_equal(loop_file_send(*state, fd, route.from, 0, 10).id, -EBUSY);
    assert_int_equal(loop_pump(*state, route.to, route.from).id, -EBUSY);
    assert_settles_with(*state, sending, 10);
}

static void a_failure_before_any_byte_leaves_the_stream_good(void **state) {
    const int unreadable = close_later(open("f", O_WRONLY | O_CREAT, 0600));
    const struct route route = open_route(*state, TCP);
    assert_settles_with(*state, loop_file_send(*state, unreadable, route.from, 0, LARGE), -EBADF);
    assert_settles_with(*state, loop_file_send(*state, -ENOENT, route.from, 0, 1), -ENOENT);
    assert_settles_with(*state, loop_file_send(*state, unreadable, route.from, -1, 1), -EINVAL);
    assert_settles_with(*state, loop_file_send(*state, unreadable, route.from, 0, -1), -EINVAL);
    assert_settles_with(*state, loop_file_send(*state, unreadable, -EHOSTUNREACH, 0, 1),
                        -EHOSTUNREACH);
    assert_settles_with(
        *state, interrupted(*state, loop_file_send(*state, open_large(), route.from, 0, LARGE)),
        -ECANCELED);
    assert_ok(loop_write(*state, route.from, "x", 1));
}

static void a_sending_that_is_cut_short_never_looks_whole(void **state) {
    enum { INTERRUPT, CLOSE, CANCEL, WAYS };
    const int fd = open_large();
    for (int way = 0; way < WAYS; way++) {
        const struct route route = open_route(*state, TCP);
        const loop_future sending = loop_file_send(*state, fd, route.from, 0, LARGE);
        char byte = 0;
        assert_int_equal(result_of(*state, loop_read(*state, route.to, &byte, 1)), 1);

        if (way == INTERRUPT) assert_ok(loop_interrupt(*state, sending));
        if (way == CLOSE) assert_ok(loop_close(*state, route.from));
        if (way == CANCEL) assert_ok(loop_cancel(*state, route.from));
        assert_settles_with(*state, sending, -ECANCELED);
        if (way == INTERRUPT) assert_ok(loop_close(*state, route.from));
        assert_int_equal(ending_of(*state, route.to), -ECONNRESET);
    }
}

static void a_peer_that_leaves_is_an_error_and_no_signal(void **state) {
    const int fd = open_large();
    for (int kind = 0; kind < ROUTES; kind++) {
        const struct route route = open_route(*state, kind);
        assert_ok(loop_cancel(*state, route.to));
        const int64_t result = result_of(*state, loop_file_send(*state, fd, route.from, 0, LARGE));
        assert_true(result == -EPIPE || result == -ECONNRESET);
    }
}

static void a_stalled_peer_holds_no_thread_and_meets_the_idle_timeout(void **state) {
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_FILES, 1));
    const struct route route = open_route(*state, UNIX);
    const loop_future sending = loop_file_send(*state, open_large(), route.from, 0, LARGE);
    while (loop_unsent(*state, route.from) == 0) assert_ok(loop_run_once(*state, LOOP_FOREVER));
    assert_int_equal(result_of(*state, loop_path_mkdir(*state, "d", 0700)), 0);
    assert_ok(
        loop_stream_set_limits(*state, route.from, &(loop_stream_limits){.idle_timeout = LOOP_MS}));
    assert_settles_with(*state, sending, -ETIMEDOUT);
    assert_ok(loop_cancel(*state, route.from));
}

static void freeing_the_loop_ends_a_sending_at_any_stage(void **state) {
    const int fd = open_large();
    for (int turns = 0; turns < 6; turns++) {
        loop_t *loop = new_test_loop((loop_options){0});
        struct outcome outcome;
        observe(loop, loop_file_send(loop, fd, open_route(loop, TCP).from, 0, LARGE), &outcome);
        for (int turn = 0; turn < turns; turn++) assert_ok(loop_run_once(loop, LOOP_MS));
        assert_ok(loop_free(loop));
        assert_outcome(outcome, -ECANCELED);
    }
}

static void a_forked_child_sends_nothing_of_its_parents_file(void **state) {
    enum { SIZE = 20000 };
    const int fd = open_large();
    for (int kind = 0; kind < ROUTES; kind++) {
        const struct route route = open_route(*state, kind);
        struct outcome sent;
        observe(*state, loop_file_send(*state, fd, route.from, 0, SIZE), &sent);
        while (!sent.calls) {
            const pid_t child = fork_child();
            if (child == 0) _exit(loop_run(*state) < 0 ? 1 : -loop_free(*state));
            assert_int_equal(wait_for_child(child), 0);
            assert_ok(loop_run_for(*state, 0));
        }
        assert_outcome(sent, SIZE);
        assert_ok(loop_shutdown(*state, route.from));
        static char got[2 * SIZE];
        assert_int_equal(result_of(*state, loop_read_all(*state, route.to, got, sizeof got)), SIZE);
    }
}

static int64_t send_some(loop_t *loop, void *arg) {
    loop_id ends[2];
    const int result = loop_socket_pair(loop, ends);
    if (result < 0) return result;
    return result_of(loop,
                     loop_file_send(loop, close_later(open("f", O_RDONLY)), ends[0], 0, 1000));
}

static void running_out_of_memory_leaks_nothing(void **state) {
    open_large();
    sweep_allocation_failures((loop_options){0}, send_some, NULL);
}

static void a_stream_that_a_pump_feeds_is_busy(void **state) {
    loop_t *loop = *state;
    const struct route source = open_route(loop, PIPE), target = open_route(loop, UNIX);
    const loop_future pump = loop_pump(loop, source.to, target.from);
    assert_int_equal(result_of(loop, loop_file_send(loop, open_large(), target.from, 0, 1)),
                     -EBUSY);
    assert_settles_with(loop, interrupted(loop, pump), -ECANCELED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_part_of_a_file_arrives_in_order_among_writes),
        SCRATCH_TEST(nothing_else_is_written_meanwhile),
        SCRATCH_TEST(a_failure_before_any_byte_leaves_the_stream_good),
        SCRATCH_TEST(a_sending_that_is_cut_short_never_looks_whole),
        SCRATCH_TEST(a_peer_that_leaves_is_an_error_and_no_signal),
        SCRATCH_TEST(a_stalled_peer_holds_no_thread_and_meets_the_idle_timeout),
        SCRATCH_TEST(a_forked_child_sends_nothing_of_its_parents_file),
        SCRATCH_TEST(freeing_the_loop_ends_a_sending_at_any_stage),
        SCRATCH_TEST(running_out_of_memory_leaks_nothing),
        SCRATCH_TEST(a_stream_that_a_pump_feeds_is_busy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
