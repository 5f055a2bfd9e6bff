/* Runs the fragments of docs/streams.md. */
#include "support/manual.h"

static int64_t get(loop_t *loop, const char *address, int key) {
    char line[64];
#include "streams/streams.inc"
    assert_string_equal(line, "value\r\n");
    return n;
}

static int64_t answer(loop_t *loop, loop_id client, void *arg) {
    expect_next(loop, client, "GET 7\r\n");
    return loop_printf(loop, client, "value\r\n");
}

static int64_t an_exchange_needs_one_check(loop_t *loop, void *arg) {
    char address[LOOP_ADDRESS_SIZE];
    const loop_future server = loop_serve(loop, listen_here(loop, address), answer, NULL);
    assert_int_equal(get(loop, address, 7), 7);
    assert_int_equal(get(loop, "unix:missing", 7), -ENOENT);
    return loop_detach(loop, server);
}

#include "streams/reading.inc"

static int64_t a_callback_takes_a_line_at_a_time(loop_t *loop, void *arg) {
    loop_id ends[2];
    assert_ok(loop_socket_pair(loop, ends));
    assert_ok(loop_read_start(loop, ends[0], on_line, NULL));
    assert_ok(loop_printf(loop, ends[1], "a\nbb\ncc"));
    expect_next(loop, ends[1], "1 bytes\n2 bytes\n");
    assert_ok(loop_printf(loop, ends[1], "c\n"));
    assert_ok(loop_shutdown(loop, ends[1]));
    expect_rest(loop, ends[1], "3 bytes\n");
    return 0;
}

static int64_t count_in_place(loop_t *loop, void *arg) {
    const loop_id conn = *(loop_id *)arg;
#include "streams/reading-2.inc"
    return size < 0 ? size : loop_close(loop, conn);
}

static int64_t a_coroutine_takes_a_line_at_a_time(loop_t *loop, void *arg) {
    loop_id ends[2];
    assert_ok(loop_socket_pair(loop, ends));
    const loop_future server = loop_spawn(loop, count_in_place, &ends[0]);
    assert_ok(loop_printf(loop, ends[1], "a\nbb\ncc"));
    expect_next(loop, ends[1], "1 bytes\n2 bytes\n");
    assert_ok(loop_printf(loop, ends[1], "c\n"));
    assert_ok(loop_shutdown(loop, ends[1]));
    expect_rest(loop, ends[1], "3 bytes\n");
    return loop_await(loop, server);
}

/* Together they are twice what a stream may hold unsent. */
enum { ROWS = 512, ROW_SIZE = 64 * 1024 };

struct row {
    char text[ROW_SIZE];
    size_t size;
    int number;
};

static bool next_row(struct row *row) {
    row->size = ROW_SIZE;
    return row->number++ < ROWS;
}

static int64_t produce(loop_t *loop, void *arg) {
    const loop_id out = *(loop_id *)arg;
    static struct row row;
    int64_t rc = 0;
#include "streams/backpressure.inc"
    assert_int_equal(rc, 0);
    return loop_close(loop, out);
}

static int64_t a_producer_waits_for_its_reader(loop_t *loop, void *arg) {
    static char row[ROW_SIZE];
    loop_id ends[2];
    assert_ok(loop_pipe(loop, ends));
    const loop_future producer = loop_spawn(loop, produce, &ends[1]);
    for (int i = 0; i < ROWS; i++)
        assert_awaits(loop, loop_read_exact(loop, ends[0], row, ROW_SIZE), ROW_SIZE);
    expect_rest(loop, ends[0], "");
    return loop_await(loop, producer);
}

static int64_t standard_input_is_copied_to_standard_output(loop_t *loop, void *arg) {
    const struct pair input = open_pipe(), output = open_pipe();
    assert_int_equal(write(input.writer, "text", 4), 4);
    close_now(input.writer);
    const int saved_input = replace_standard(STDIN_FILENO, input.reader);
    const int saved_output = replace_standard(STDOUT_FILENO, output.writer);
#include "streams/standard-input-and-output.inc"
    restore_standard(STDOUT_FILENO, saved_output);
    restore_standard(STDIN_FILENO, saved_input);
    assert_int_equal(copied, 4);
    expect_written(output.reader, "text");
    return 0;
}

static void use(int fd) {
    assert_int_equal(write(fd, "passed", 6), 6);
    close(fd);
}

static int64_t a_descriptor_is_passed(loop_t *loop, void *arg) {
    loop_id ends[2];
    assert_ok(loop_socket_pair(loop, ends));
    const struct pair cargo = open_pipe();
    const int fd = dup(cargo.writer);
    loop_id channel = ends[0];
#include "streams/passing-descriptors.inc"
    channel = ends[1];
#include "streams/passing-descriptors-2.inc"
    expect_written(cargo.reader, "passed");
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_SCENE(an_exchange_needs_one_check),
        REAL_TIME_SCENE(a_callback_takes_a_line_at_a_time),
        REAL_TIME_SCENE(a_coroutine_takes_a_line_at_a_time),
        REAL_TIME_SCENE(a_producer_waits_for_its_reader),
        REAL_TIME_SCENE(standard_input_is_copied_to_standard_output),
        REAL_TIME_SCENE(a_descriptor_is_passed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
