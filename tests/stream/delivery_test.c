/* What the peer sees, on every kind of descriptor: when output leaves, that a slow peer is served,
 * and that loss is never silent. */
#include "support/streams.h"

#include <limits.h>
#include <sys/resource.h>

/* Has a child read `size` bytes of the pattern, after a moment and then at its own pace. */
static pid_t read_in_child(int fd, size_t size) {
    const pid_t child = fork_child();
    if (child > 0) return child;
    stall(20 * LOOP_MS);
    static char data[64 * KB];
    for (size_t received = 0; received < size;) {
        await_readable(fd);
        const size_t count = (size_t)assert_at_least(read(fd, data, sizeof data), 1);
        assert_pattern(data, count, received);
        received += count;
    }
    exit_child();
}

/* ---- When a write leaves ---- */

static void write_a_word(loop_t *loop, void *arg) {
    const struct link *link = arg;
    assert_ok(loop_write(loop, link->stream, "word", 4));
}

static void expect_the_word(loop_t *loop, void *arg) {
    const struct link *link = arg;
    assert_int_equal(loop_unsent(loop, link->stream), 0);
    expect_text(link->peer, "word");
    note("seen");
}

static void write_and_expect(loop_t *loop, void *link) {
    write_a_word(loop, link);
    expect_the_word(loop, link);
}

static void a_write_leaves_at_once_unless_it_is_to_a_socket_of_the_programs_own(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium < MEDIA; medium++) {
        const struct pair pair = open_medium(medium);
        struct link borrowed = {loop_stream_borrow(loop, pair.writer), pair.reader};
        struct link own = outbound(loop, medium);
        write_and_expect(loop, &own); /* outside a run, any write does */
        assert_ok(loop_task(loop, write_and_expect, &borrowed));
        if (medium > UNIX) assert_ok(loop_task(loop, write_and_expect, &own));
        run_to_end(loop);
        assert_order(medium > UNIX ? "seen seen seen" : "seen seen");
    }
}

static void write_and_queue_a_microtask(loop_t *loop, void *arg) {
    const struct link *link = arg;
    assert_ok(loop_write(loop, link->stream, "wo", 2));
    assert_ok(loop_write(loop, link->stream, "rd", 2));
    assert_int_equal(loop_unsent(loop, link->stream), 4);
    assert_ok(loop_microtask(loop, expect_the_word, arg));
}

static size_t answer_and_queue_a_microtask(loop_t *loop, loop_id stream, const char *data,
                                           size_t size, int status, void *link) {
    write_and_queue_a_microtask(loop, link);
    if (size == 1) assert_ok(loop_read_stop(loop, stream));
    return 1;
}

static void the_writes_of_a_callback_leave_before_any_other_callback_runs(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium <= UNIX; medium++) {
        struct link link = outbound(loop, medium);
        assert_ok(loop_task(loop, write_and_queue_a_microtask, &link));
        assert_ok(loop_after(loop, LOOP_MS, write_and_queue_a_microtask, &link));
        put_text(link.peer, "ab");
        assert_ok(loop_read_start(loop, link.stream, answer_and_queue_a_microtask, &link));
        run_to_end(loop);
        assert_order("seen seen seen seen");
    }
}

static int64_t compute_and_drain(loop_t *loop, void *arg) {
    const struct link *link = arg;
    for (int row = 0; row < 2; row++) {
        assert_ok(loop_write(loop, link->stream, &"word"[2 * row], 2));
        assert_ok(loop_await(loop, loop_drain(loop, link->stream)));
        stall(LOOP_MS);
    }
    expect_the_word(loop, arg);
    return 0;
}

static void a_coroutine_that_never_suspends_still_sends_each_millisecond(void **state) {
    struct link link = outbound(*state, TCP);
    assert_settles_with(*state, loop_spawn(*state, compute_and_drain, &link), 0);
    assert_order("seen");
}

static void expect_it_held(loop_t *loop, void *arg) {
    const struct link *link = arg;
    assert_int_equal(loop_unsent(loop, link->stream), 4);
}

static void stop_batching(loop_t *loop, void *arg) {
    assert_ok(loop_stream_batch_writes(loop, ((const struct link *)arg)->stream, false));
}

static void a_batching_stream_holds_its_writes_until_the_turn_ends(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium < MEDIA; medium++) {
        struct link link = outbound(loop, medium);
        assert_ok(loop_stream_batch_writes(loop, link.stream, true));
        loop_fn *const steps[] = {write_a_word, expect_it_held, stop_batching, expect_the_word};
        for (size_t count = 2; count <= COUNT_OF(steps); count += 2) {
            for (size_t i = 0; i < count; i++) assert_ok(loop_task(loop, steps[i], &link));
            assert_ok(loop_run_once(loop, 0));
            if (count == 2) expect_the_word(loop, &link);
        }
        assert_order("seen seen");
    }
}

/* Wherever the pipe fills, it then holds a whole number of lines. */
static void a_short_write_to_a_pipe_is_never_split(void **state) {
    loop_t *loop = *state;
    enum { LINE = 100, LINES = 3000 };
    struct iovec bytes[LINE];
    for (size_t i = 0; i < LINE; i++) bytes[i] = (struct iovec){"x", 1};
    for (enum medium medium = PIPE; medium <= FIFO; medium++) {
        const struct link link = outbound(loop, medium);
        for (int i = 0; i < LINES; i++) {
            assert_ok(i % 2 ? loop_write(loop, link.stream, pattern(0), LINE)
                            : loop_writev(loop, link.stream, bytes, LINE));
        }
        for (size_t received = 0; received < LINE * LINES; run_ready(loop)) {
            char data[3 * PIPE_BUF];
            assert_int_equal(loop_unsent(loop, link.stream) % LINE, 0);
            received += (size_t)assert_at_least(read(link.peer, data, sizeof data), 1);
        }
    }
}

/* ---- Backpressure ---- */

struct producer {
    loop_id stream;
    int drains;
    bool is_told_to_stop;
};

static int64_t produce(loop_t *loop, void *arg) {
    struct producer *self = arg;
    for (; !self->is_told_to_stop; self->drains++) {
        assert_ok(loop_write(loop, self->stream, pattern(0), MB));
        assert_ok(loop_await(loop, loop_drain(loop, self->stream)));
    }
    return 0;
}

static void hear_stop(loop_t *loop, int64_t result, void *producer) {
    assert_int_equal(result, 1);
    ((struct producer *)producer)->is_told_to_stop = true;
}

static void a_throttled_stream_is_read_each_time_its_output_drains(void **state) {
    loop_t *loop = *state;
    const enum medium media[] = {TCP, UNIX, TO_SLAVE, TO_MASTER};
    for (size_t i = 0; i < COUNT_OF(media); i++) {
        const struct link link = outbound(loop, media[i]);
        struct producer producer = {.stream = link.stream};
        struct outcome produced;
        assert_ok(loop_stream_throttle_input(loop, link.stream, true));
        observe(loop, loop_spawn(loop, produce, &producer), &produced);
        run_ready(loop);
        char byte = 0;
        put_byte(link.peer);
        await_readable(loop_stream_fd(loop, link.stream));
        assert_ok(loop_then(loop, loop_read(loop, link.stream, &byte, 1), hear_stop, &producer));
        run_ready(loop);
        assert_false(producer.is_told_to_stop);
        while (!produced.calls) {
            assert_at_most(producer.drains, 2);
            drain_descriptor(link.peer);
            assert_ok(loop_run_once(loop, LOOP_MS));
        }
    }
}

static void throttling_can_be_turned_off(void **state) {
    const struct link link = outbound(*state, UNIX);
    assert_ok(loop_stream_throttle_input(*state, link.stream, true));
    congest(*state, link.stream);
    put_text(link.peer, "a");
    assert_ok(loop_read_start(*state, link.stream, note_and_consume, NULL));
    run_ready(*state);
    assert_order("");
    assert_ok(loop_stream_throttle_input(*state, link.stream, false));
    run_ready(*state);
    assert_order("a");
}

static void a_reply_of_any_size_may_have_a_trailer(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium <= FIFO; medium++) {
        const struct link link = outbound(loop, medium);
        set_limits(loop, link.stream, .most_unsent = KB);
        for (size_t sent = 0; sent < MB; sent += KB) {
            assert_ok(loop_write(loop, link.stream, pattern(sent), KB));
        }
        run_ready(loop);
        assert_ok(loop_write(loop, link.stream, pattern(MB), 4));
        assert_ok(loop_close(loop, link.stream));
        struct sink sink;
        start_sink(loop, link.peer, &sink);
        run_to_end(loop);
        assert_sunk(sink, MB + 4);
    }
}

static void a_borrowed_stream_waits_for_its_reader_in_bounded_memory(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium < MEDIA; medium++) {
        const struct pair pair = open_medium(medium);
        if (medium <= UNIX) set_buffer_size(pair.writer, SO_SNDBUF, 64 * KB);
        const pid_t child = read_in_child(pair.reader, MB);
        const loop_id stream = loop_stream_borrow(loop, pair.writer);
        set_limits(loop, stream, .most_unsent = 32 * KB);
        for (size_t sent = 0; sent < MB; sent += KB) {
            assert_ok(loop_write(loop, stream, pattern(sent), KB));
            assert_at_most(loop_unsent(loop, stream), 33 * KB);
            if (sent % (100 * KB) == 0) run_ready(loop);
        }
        assert_result(loop, loop_close_wait(loop, stream), 0);
        assert_int_equal(wait_for_child(child), 0);
    }
}

static void a_borrowed_stream_waits_no_longer_than_its_idle_timeout(void **state) {
    const loop_id stream = loop_stream_borrow(*state, open_pipe().writer);
    set_limits(*state, stream, .most_unsent = KB, .idle_timeout = 10 * LOOP_MS);
    congest(*state, stream);
    assert_int_equal(loop_write(*state, stream, "x", 1), -ETIMEDOUT);
    assert_ok(loop_close(*state, stream));
    run_to_end(*state);
    assert_reports(1, -ETIMEDOUT);
}

/* ---- Timeouts ---- */

/* The stream holds nothing, and only the kernel's count shows that the peer is reading. */
static void a_peer_that_reads_from_the_kernels_buffer_is_not_idle(void **state) {
#ifndef __linux__
    skip(); /* other systems do not count what a local peer has yet to read */
#endif
    loop_t *loop = *state;
    for (enum medium medium = UNIX; medium <= FIFO; medium++) {
        const struct link link = outbound(loop, medium);
        set_limits(loop, link.stream, .idle_timeout = LOOP_SEC);
        for (int i = 0; i < 10; i++) assert_ok(loop_write(loop, link.stream, "x", 1));
        for (int i = 0; i < 10; i++) {
            assert_result(loop, loop_sleep(loop, 900 * LOOP_MS), 0);
            take_byte(link.peer);
        }
        assert_result(loop, loop_flush(loop, link.stream), 0);
        assert_result(loop, loop_sleep(loop, 1200 * LOOP_MS), 0);
        assert_result(loop, loop_flush(loop, link.stream), -ETIMEDOUT);
    }
}

static void after_a_limit_fails_the_input_a_last_message_arrives_whole(void **state) {
    loop_t *loop = *state;
    for (int way = 0; way < 4; way++) {
        const struct link link = outbound(loop, way & 1 ? TCP : UNIX);
        int status = 1;
        set_limits(loop, link.stream, .most_unread = 3, .idle_timeout = way & 2 ? LOOP_SEC : 0);
        assert_ok(loop_read_start(loop, link.stream, note_data, &status));
        if (!(way & 2)) put_text(link.peer, "long");
        run_to_end(loop);
        assert_order(way & 2 ? "|error" : "long long|error");
        assert_int_equal(status, way & 2 ? -ETIMEDOUT : -EMSGSIZE);

        put_text(link.peer, "and more");
        assert_ok(loop_write(loop, link.stream, pattern(0), MB));
        struct sink sink;
        start_sink(loop, link.peer, &sink);
        assert_settles_with(loop, loop_close_wait(loop, link.stream), 0);
        assert_sunk(sink, MB);
    }
}

static void one_limit_changes_without_the_others_or_the_idle_clock(void **state) {
    loop_t *loop = *state;
    const loop_id stream = inbound(loop, UNIX).stream;
    const int64_t defaults[] = {64 * KB, 16 * MB, MB, LOOP_FOREVER, 60 * LOOP_SEC};
    for (loop_stream_limit changed = 0; changed < COUNT_OF(defaults); changed++) {
        assert_ok(loop_stream_set_limit(loop, stream, changed, 7));
        for (loop_stream_limit limit = 0; limit < COUNT_OF(defaults); limit++) {
            assert_int_equal(loop_stream_get_limit(loop, stream, limit),
                             limit == changed ? 7 : defaults[limit]);
        }
        assert_int_equal(loop_stream_set_limit(loop, stream, changed, -1), -EINVAL);
        assert_ok(loop_stream_set_limit(loop, stream, changed, 0));
    }
    assert_int_equal(loop_stream_set_limit(loop, stream, COUNT_OF(defaults), 1), -EINVAL);
    assert_int_equal(loop_stream_get_limit(loop, stream, COUNT_OF(defaults)), -EINVAL);

    assert_ok(loop_stream_set_limit(loop, stream, LOOP_LIMIT_IDLE_TIMEOUT, 10 * LOOP_SEC));
    assert_result(loop, loop_sleep(loop, 6 * LOOP_SEC), 0);
    assert_ok(loop_stream_set_limit(loop, stream, LOOP_LIMIT_HIGH_MARK, KB));
    assert_ok(loop_stream_set_limit(loop, stream, LOOP_LIMIT_IDLE_TIMEOUT, 8 * LOOP_SEC));
    char byte = 0;
    assert_settles_at(loop, loop_read(loop, stream, &byte, 1), -ETIMEDOUT, 8 * LOOP_SEC);
}

/* ---- Ending ---- */

static void output_that_loop_free_drops_is_reported(void **state) {
    for (enum medium medium = 0; medium < MEDIA; medium++)
        congest(*state, outbound(*state, medium).stream);
    free_test_loop(state);
    assert_reports(MEDIA, -ECONNABORTED);
}

static void a_peer_that_leaves_is_reported_only_on_a_socket_and_only_once(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium <= FIFO; medium++) {
        for (int asks = 0; asks < 2; asks++) {
            const struct link link = outbound(loop, medium);
            congest(loop, link.stream);
            close_now(link.peer);
            if (asks) assert_at_most(result_of(loop, loop_flush(loop, link.stream)), -1);
            assert_ok(loop_close(loop, link.stream));
            run_to_end(loop);
            assert_int_equal(reports.count, medium <= UNIX && !asks);
            reports.count = 0;
        }
    }
}

static void close_many_on_a_silent_peer(void *loop) {
    enum { LIMIT = 128, CONNECTIONS = 60 };
    struct rlimit limit;
    assert_ok(getrlimit(RLIMIT_NOFILE, &limit));
    assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){LIMIT, limit.rlim_max}));
    struct link links[CONNECTIONS];
    for (int i = 0; i < CONNECTIONS; i++) {
        links[i] = outbound(loop, i % 2 ? TCP : UNIX);
        assert_ok(loop_write(loop, links[i].stream, "reply", 5));
        assert_ok(loop_close(loop, links[i].stream));
    }
    for (int i = 0; i < CONNECTIONS; i++) {
        assert_int_equal(has_ended(loop, links[i].stream), i < CONNECTIONS - LIMIT / 8);
        expect_text(links[i].peer, "reply");
        assert_int_equal(ending_of(links[i].peer), 0);
    }
}

static void lingering_sockets_keep_to_their_share_and_the_oldest_go_first(void **state) {
    assert_passes_in_child(close_many_on_a_silent_peer, *state);
}

static size_t take_a_line_and_close(loop_t *loop, loop_id stream, const char *data, size_t size,
                                    int status, void *arg) {
    assert_ok(loop_close(loop, stream));
    return 7;
}

static void ending_a_borrowed_file_returns_what_was_read_ahead(void **state) {
    const int file = open_file();
    put_text(file, "header\nrow 1\nrow 2\n");
    for (int way = 0; way < 4; way++) {
        loop_t *loop = new_test_loop((loop_options){0});
        assert_ok(lseek(file, 0, SEEK_SET));
        const loop_id stream = loop_stream_borrow(loop, file);
        if (way == 0) assert_ok(loop_read_start(loop, stream, take_a_line_and_close, NULL));
        if (way > 0) expect_read(loop, stream, "header\n");
        const pid_t child = fork_child(); /* which shares the offset, and must leave it alone */
        if (child == 0) _exit(-loop_free(loop));
        assert_int_equal(wait_for_child(child), 0);
        if (way == 1) assert_ok(loop_close(loop, stream));
        if (way == 2) assert_ok(loop_cancel(loop, stream));
        run_to_end(loop);
        assert_ok(loop_free(loop));
        assert_int_equal(lseek(file, 0, SEEK_CUR), 7);
    }
}

static void an_adopted_descriptor_keeps_its_number_until_the_stream_ends(void **state) {
    loop_t *loop = *state;
    for (enum medium medium = 0; medium < MEDIA; medium++) {
        const struct pair pair = open_medium(medium);
        const int fd = dup(pair.writer);
        set_blocking(fd, true);
        loop_id stream = loop_stream_adopt(loop, fd);
        assert_int_equal(loop_stream_fd(loop, stream), fd);
        put_text(fd, "a");
        assert_int_equal(loop_stream_disown(loop, stream), fd);
        assert_false(fcntl(fd, F_GETFL) & O_NONBLOCK);
        stream = loop_stream_adopt(loop, fd);
        assert_ok(loop_write(loop, stream, "b", 1));
        expect_text(pair.reader, "ab");
        assert_ok(loop_cancel(loop, stream));
        assert_false(is_open(fd));
    }
}

/* ---- A fork ---- */

static int64_t say_goodbye_when_interrupted(loop_t *loop, void *stream) {
    assert_int_equal(loop_await(loop, loop_sleep(loop, LOOP_FOREVER)), -ECANCELED);
    loop_write(loop, *(loop_id *)stream, "bye", 3);
    loop_shutdown(loop, *(loop_id *)stream);
    return 0;
}

static void a_childs_loop_free_writes_only_to_streams_that_the_child_has_used(void **state) {
    need_coroutines_after_fork();
    loop_t *loop = *state;
    struct link unused[MEDIA];
    struct link used = outbound(loop, UNIX);
    loop_future goodbyes[MEDIA + 1];
    goodbyes[MEDIA] = loop_spawn(loop, say_goodbye_when_interrupted, &used.stream);
    for (enum medium medium = 0; medium < MEDIA; medium++) {
        unused[medium] = outbound(loop, medium);
        goodbyes[medium] = loop_spawn(loop, say_goodbye_when_interrupted, &unused[medium].stream);
    }
    run_ready(loop);
    const pid_t child = fork_child();
    if (child == 0) {
        assert_ok(loop_write(loop, used.stream, "hi ", 3));
        assert_ok(loop_free(loop));
        exit_child();
    }
    assert_int_equal(wait_for_child(child), 0);
    expect_text(used.peer, "hi bye");
    for (enum medium medium = 0; medium < MEDIA; medium++) {
        assert_ok(loop_write(loop, unused[medium].stream, "parent", 6));
        expect_text(unused[medium].peer, "parent");
        assert_ok(loop_cancel(loop, unused[medium].stream));
    }
    assert_ok(loop_cancel(loop, used.stream));
    for (int i = 0; i <= MEDIA; i++) assert_result(loop, interrupted(loop, goodbyes[i]), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_write_leaves_at_once_unless_it_is_to_a_socket_of_the_programs_own),
        ASYNC_TEST(the_writes_of_a_callback_leave_before_any_other_callback_runs),
        ASYNC_TEST(a_coroutine_that_never_suspends_still_sends_each_millisecond),
        ASYNC_TEST(a_batching_stream_holds_its_writes_until_the_turn_ends),
        ASYNC_TEST(a_short_write_to_a_pipe_is_never_split),
        REPORTING_TEST(a_throttled_stream_is_read_each_time_its_output_drains),
        LOSSY_TEST(throttling_can_be_turned_off),
        ASYNC_TEST(a_reply_of_any_size_may_have_a_trailer),
        ASYNC_TEST(a_borrowed_stream_waits_for_its_reader_in_bounded_memory),
        ASYNC_TEST(a_borrowed_stream_waits_no_longer_than_its_idle_timeout),
        ASYNC_TEST(a_peer_that_reads_from_the_kernels_buffer_is_not_idle),
        ASYNC_TEST(after_a_limit_fails_the_input_a_last_message_arrives_whole),
        ASYNC_TEST(one_limit_changes_without_the_others_or_the_idle_clock),
        ASYNC_TEST(output_that_loop_free_drops_is_reported),
        ASYNC_TEST(a_peer_that_leaves_is_reported_only_on_a_socket_and_only_once),
        ASYNC_TEST(lingering_sockets_keep_to_their_share_and_the_oldest_go_first),
        ASYNC_TEST(ending_a_borrowed_file_returns_what_was_read_ahead),
        ASYNC_TEST(an_adopted_descriptor_keeps_its_number_until_the_stream_ends),
        ASYNC_TEST(a_childs_loop_free_writes_only_to_streams_that_the_child_has_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
