/* loop_path_read on FIFOs and pipes. */
#include "support/scratch.h"

#include <loop/pool.h>

struct reading {
    struct outcome outcome;
    loop_future future;
    char *data;
};

/* The pool has one thread, so the stat shows that the read has left it. */
static void start_reading(loop_t *loop, const char *path, size_t limit, struct reading *reading) {
    loop_file_info info;
    *reading = (struct reading){0};
    assert_ok(loop_set_pool_size(loop, LOOP_LANE_FILES, 1));
    reading->future =
        observe(loop, loop_path_read(loop, path, &reading->data, limit), &reading->outcome);
    assert_int_equal(result_of(loop, loop_path_stat(loop, ".", &info)), 0);
}

static void assert_reads(loop_t *loop, struct reading *reading, const char *text) {
    run_to_end(loop);
    assert_outcome(reading->outcome, strlen(text));
    assert_string_equal(reading->data, text);
    free(reading->data);
}

static int open_writer(void) {
    return (int)assert_ok(open("fifo", O_WRONLY | O_NONBLOCK));
}

static void a_fifo_is_read_from_its_first_writer_to_its_end(void **state) {
    struct reading reading;
    assert_ok(mkfifo("fifo", 0600));
    start_reading(*state, "fifo", 100, &reading);
    const int writer = open_writer();
    for (int i = 0; i < 2; i++) {
        assert_int_equal(write(writer, "abc", 3), 3);
        run_ready(*state);
        assert_int_equal(reading.outcome.calls, 0);
    }
    close(writer);
    assert_reads(*state, &reading, "abcabc");

    start_reading(*state, "fifo", 100, &reading);
    close(open_writer());
    assert_reads(*state, &reading, "");
}

static void a_pipe_is_read_through_its_name(void **state) {
    int ends[2];
    char path[32];
    struct reading reading;
    assert_ok(pipe(ends));
    (void)snprintf(path, sizeof path, "/dev/fd/%d", close_later(ends[0]));
    assert_int_equal(write(ends[1], "early ", 6), 6);
    start_reading(*state, path, 100, &reading);
    assert_int_equal(write(ends[1], "late", 4), 4);
    close(ends[1]);
    assert_reads(*state, &reading, "early late");

    start_reading(*state, path, 100, &reading);
    assert_reads(*state, &reading, "");
}

static void a_long_stream_is_read_up_to_the_limit(void **state) {
    enum { PIECE = 512, SIZE = 400 * PIECE };
    char *expected = put_pattern("f", SIZE);
    assert_ok(mkfifo("fifo", 0600));
    for (size_t limit = SIZE - 1; limit <= SIZE; limit++) {
        struct reading reading;
        start_reading(*state, "fifo", limit, &reading);
        const int writer = open_writer();
        for (size_t at = 0; at < SIZE; at += PIECE) {
            assert_int_equal(write(writer, expected + at, PIECE), PIECE);
            run_ready(*state);
        }
        close(writer);
        run_to_end(*state);
        assert_outcome(reading.outcome, limit < SIZE ? -EFBIG : SIZE);
        assert_true(limit < SIZE ? !reading.data : memcmp(reading.data, expected, SIZE) == 0);
        free(reading.data);
    }
    free(expected);
}

static void a_wait_for_a_writer_can_be_interrupted(void **state) {
    struct reading reading;
    assert_ok(mkfifo("fifo", 0600));
    assert_settles_with(
        *state, interrupted(*state, loop_path_read(*state, "fifo", &reading.data, 9)), -ECANCELED);
    start_reading(*state, "fifo", 100, &reading);
    assert_ok(loop_interrupt(*state, reading.future));
    run_to_end(*state);
    assert_outcome(reading.outcome, -ECANCELED);
    assert_null(reading.data);

    start_reading(*state, "fifo", 100, &reading);
    free_test_loop(state);
    assert_outcome(reading.outcome, -ECANCELED);
}

static struct reading inherited;

static void expect_cancellation(void *loop) {
    run_to_end(loop);
    assert_outcome(inherited.outcome, -ECANCELED);
    assert_ok(loop_free(loop));
}

static void a_forked_child_takes_none_of_the_bytes(void **state) {
    assert_ok(mkfifo("fifo", 0600));
    start_reading(*state, "fifo", 100, &inherited);
    const int writer = open_writer();
    assert_int_equal(write(writer, "abc", 3), 3);
    close(writer);
    assert_passes_in_child(expect_cancellation, *state);
    assert_reads(*state, &inherited, "abc");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_fifo_is_read_from_its_first_writer_to_its_end),
        SCRATCH_TEST(a_pipe_is_read_through_its_name),
        SCRATCH_TEST(a_long_stream_is_read_up_to_the_limit),
        SCRATCH_TEST(a_wait_for_a_writer_can_be_interrupted),
        SCRATCH_TEST(a_forked_child_takes_none_of_the_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
