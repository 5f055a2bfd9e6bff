/* Writing by reference: order, and that each buffer is released exactly once. */
#include "support/framing.h"
#include "support/streams.h"

/* The release frees the copy, so that a sanitizer sees any later use. */
struct loan {
    char *copy;
    int releases;
};

static void release(void *arg) {
    struct loan *loan = arg;
    loan->releases++;
    free(loan->copy);
    loan->copy = NULL;
}

static int lend(loop_t *loop, loop_id stream, struct loan *loan, size_t offset, size_t size) {
    *loan = (struct loan){.copy = malloc(size + 1)};
    assert_non_null(loan->copy);
    memcpy(loan->copy, pattern(offset), size);
    return loop_write_ref(loop, stream, loan->copy, size, release, loan);
}

static void references_keep_their_place_among_copies(void **state) {
    static const size_t sizes[] = {1, MB, 0, 1023, KB, 7, 5000, 9000, 300 * KB, 2};
    loop_t *loop = *state;
    for (enum medium medium = 0; medium <= FIFO; medium++) {
        const struct link link = outbound(loop, medium);
        struct loan loans[COUNT_OF(sizes)];
        size_t total = 0;
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            assert_ok(lend(loop, link.stream, &loans[i], total, sizes[i]));
            total += sizes[i];
            assert_ok(loop_write(loop, link.stream, pattern(total), i * 100));
            total += i * 100;
        }
        assert_int_equal(loans[1].releases, 0);
        struct sink sink;
        start_sink(loop, link.peer, &sink);
        assert_settles_with(loop, loop_close_wait(loop, link.stream), 0);
        assert_sunk(sink, total);
        for (size_t i = 0; i < COUNT_OF(sizes); i++) assert_int_equal(loans[i].releases, 1);
    }
}

static void a_refused_write_releases_at_once(void **state) {
    loop_t *loop = *state;
    const struct link link = outbound(loop, UNIX);
    int releases = 0;
    assert_int_equal(loop_write_ref(loop, -EIO, "x", 1, count_release, &releases), -EIO);
    assert_int_equal(loop_write_ref(loop, link.stream, NULL, 1, count_release, &releases), -EINVAL);
    assert_ok(loop_shutdown(loop, link.stream));
    assert_int_equal(loop_write_ref(loop, link.stream, "x", 1, count_release, &releases), -EPIPE);
    assert_int_equal(releases, 3);
    assert_int_equal(loop_write_ref(loop, link.stream, "x", 1, NULL, NULL), -EINVAL);
}

static void discarded_output_is_released(void **state) {
    enum { CANCELLED, PEER_LEFT, TIMED_OUT, WAYS };
    loop_t *loop = *state;
    for (int way = 0; way < WAYS; way++) {
        const struct link link = outbound(loop, UNIX);
        struct loan loans[2];
        assert_ok(lend(loop, link.stream, &loans[0], 0, MB));
        assert_ok(lend(loop, link.stream, &loans[1], MB, MB));
        run_ready(loop);
        assert_int_equal(loans[0].releases + loans[1].releases, 0);
        if (way == CANCELLED) assert_ok(loop_cancel(loop, link.stream));
        if (way == PEER_LEFT) close_now(link.peer);
        if (way == TIMED_OUT) set_limits(loop, link.stream, .idle_timeout = LOOP_SEC);
        if (way != CANCELLED)
            assert_true(outcome_of(loop, loop_flush(loop, link.stream)).result < 0);
        assert_int_equal(loans[0].releases, 1);
        assert_int_equal(loans[1].releases, 1);
    }
}

static void freeing_the_loop_releases(void **state) {
    loop_t *loop = *state;
    struct loan loan;
    assert_ok(lend(loop, outbound(loop, UNIX).stream, &loan, 0, MB));
    free_test_loop(state);
    assert_int_equal(loan.releases, 1);
    assert_int_equal(reports.count, 1);
    reports.count = 0;
}

static struct {
    loop_t *loop;
    loop_id stream;
    size_t written;
} chain;

static void write_next(void *arg) {
    (void)arg;
    if (chain.written == 3 * MB) {
        assert_ok(loop_close(chain.loop, chain.stream));
        return;
    }
    chain.written += MB;
    assert_ok(loop_write_ref(chain.loop, chain.stream, pattern(chain.written - MB), MB, write_next,
                             NULL));
}

static void a_release_may_write_to_its_stream_and_close_it(void **state) {
    const struct link link = outbound(*state, UNIX);
    chain.loop = *state;
    chain.stream = link.stream;
    struct sink sink;
    start_sink(*state, link.peer, &sink);
    write_next(NULL);
    run_to_end(*state);
    assert_sunk(sink, 3 * MB);
}

static void stalled_streams_share_one_buffer(void **state) {
    enum { STREAMS = 10 };
    loop_t *loop = *state;
    loop_id streams[STREAMS];
    for (int i = 0; i < STREAMS; i++) streams[i] = outbound(loop, UNIX).stream;
    const size_t before = live_bytes();
    int releases = 0;
    for (int i = 0; i < STREAMS; i++) {
        assert_ok(loop_write_ref(loop, streams[i], pattern(0), 4 * MB, count_release, &releases));
        assert_ok(loop_write(loop, streams[i], "\n", 1));
        assert_at_least(loop_unsent(loop, streams[i]), 3 * MB);
    }
    assert_at_most(live_bytes() - before, 100 * KB);
    for (int i = 0; i < STREAMS; i++) assert_ok(loop_cancel(loop, streams[i]));
    assert_int_equal(releases, STREAMS);
}

static void references_pass_through_a_filter(void **state) {
    loop_t *loop = *state;
    loop_id ends[2];
    struct framing framings[2] = {0};
    assert_ok(loop_socket_pair(loop, ends));
    for (int i = 0; i < 2; i++)
        assert_true(result_of(loop, loop_stream_push_filter(loop, ends[i], &framing_filter,
                                                            &framings[i], NULL)) >= 0);
    struct loan loan;
    struct sink sink = {.status = 1};
    assert_ok(lend(loop, ends[0], &loan, 0, 2 * MB));
    assert_ok(loop_shutdown(loop, ends[0]));
    assert_ok(loop_read_start(loop, ends[1], sink_data, &sink));
    run_to_end(loop);
    assert_sunk(sink, 2 * MB);
    assert_int_equal(loan.releases, 1);
    for (int i = 0; i < 2; i++) loop_cancel(loop, ends[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(references_keep_their_place_among_copies),
        ASYNC_TEST(a_refused_write_releases_at_once),
        LOSSY_TEST(discarded_output_is_released),
        ASYNC_TEST(freeing_the_loop_releases),
        ASYNC_TEST(a_release_may_write_to_its_stream_and_close_it),
        ASYNC_TEST(stalled_streams_share_one_buffer),
        ASYNC_TEST(references_pass_through_a_filter),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
