/* Runs the fragments of docs/inspect.md. */
#include "support/manual.h"

#include <loop/inspect.h>

#include <fcntl.h>
#include <signal.h>

/* Asserts that the text is within what one read of fd returns. */
static void expect_mention(int fd, const char *text) {
    static char got[1 << 20];
    got[assert_ok(read(fd, got, sizeof got - 1))] = '\0';
    assert_non_null(strstr(got, text));
}

static void block(loop_t *loop, void *duration) {
    stall(*(loop_ns *)duration);
}

static void add_slow_timer(loop_t *loop, loop_ns duration) {
    static loop_ns kept;
    kept = duration;
    assert_ok(loop_label(loop, loop_after(loop, 0, block, &kept), "load the config"));
}

static void expect_report_of(loop_t *loop, loop_ns duration) {
    add_slow_timer(loop, duration);
    const struct pair errors = open_pipe();
    const int saved = replace_standard(STDERR_FILENO, errors.writer);
    const int result = loop_run(loop);
    restore_standard(STDERR_FILENO, saved);
    assert_int_equal(result, 0);
    expect_mention(errors.reader, "libloop: timer \"load the config\" blocked the loop for ");
}

static void a_stall_is_reported(void **state) {
    loop_t *loop = *state;
#include "inspect/stalls.inc"
    expect_report_of(loop, 51 * LOOP_MS);
}

static void the_threshold_can_be_lowered(void **state) {
    loop_t *loop = *state;
#include "inspect/stalls-2.inc"
    expect_report_of(loop, 11 * LOOP_MS);
}

static int dump_fd;

static void dump(loop_t *loop, int signo, void *arg) {
    assert_ok(loop_dump(loop, dump_fd));
    loop_stop(loop);
}

static void a_signal_asks_for_a_dump(void **state) {
    loop_t *loop = *state;
    const struct pair output = open_pipe();
    dump_fd = output.writer;
#include "inspect/the-dump.inc"
    assert_int_equal(loop_run(loop), 0);
    assert_ok(loop_label(loop, loop_every(loop, 30 * LOOP_SEC, block, &(loop_ns){0}), "heartbeat"));
    assert_ok(raise(SIGUSR1));
    assert_int_equal(loop_run(loop), 1);
    expect_mention(output.reader, "1 thing keeps the loop alive:\n  timer #");
}

static void a_run_is_traced(void **state) {
    loop_t *loop = *state;
    add_slow_timer(loop, 0);
#include "inspect/traces.inc"
    expect_mention(close_later(open("trace.html", O_RDONLY)), "load the config");
}

#include "inspect/traces-2.inc"

static void a_stall_saves_the_trace(void **state) {
    const loop_stall_options options = {.threshold = LOOP_MS, .on_stall = on_stall};
    assert_ok(loop_trace_start(*state, NULL));
    assert_ok(loop_stall_start(*state, &options));
    add_slow_timer(*state, 2 * LOOP_MS);
    assert_int_equal(loop_run(*state), 0);
    expect_mention(close_later(open("stall.html", O_RDONLY)), "load the config");
}

static void metrics_are_printed_and_begin_again(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_metrics_start(loop));
    assert_ok(loop_after(loop, 86400 * LOOP_SEC, block, &(loop_ns){0}));
    assert_int_equal(loop_run(loop), 0);
    const struct pair output = open_pipe();
    const int saved = replace_standard(STDOUT_FILENO, output.writer);
#include "inspect/metrics.inc"
    restore_standard(STDOUT_FILENO, saved);
    expect_written(output.reader, "0% busy, 99% of timers within 0.0 ms\n");
    assert_int_equal(metrics.callbacks.timers, 1);
    assert_ok(loop_metrics_read(loop, &metrics));
    assert_int_equal(metrics.callbacks.timers, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(a_stall_is_reported),
        REAL_TIME_TEST(the_threshold_can_be_lowered),
        REAL_TIME_TEST(a_signal_asks_for_a_dump),
        REAL_TIME_TEST(a_run_is_traced),
        REAL_TIME_TEST(a_stall_saves_the_trace),
        VIRTUAL_TIME_TEST(metrics_are_printed_and_begin_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
