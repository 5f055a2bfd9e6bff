/* Runs the fragments of docs/ordering.md and docs/embedding.md. */
#include "support/manual.h"

#include <poll.h>

static void say(loop_t *loop, void *text) {
    puts(text);
}

static void the_order_is_as_told(void **state) {
    loop_t *loop = *state;
    const struct pair output = open_pipe();
    const int saved = replace_standard(STDOUT_FILENO, output.writer);
#include "ordering/an-example.inc"
    restore_standard(STDOUT_FILENO, saved);
    expect_written(output.reader, "synchronous\nmicrotask\ntask\ntimer\n");
}

static int64_t fetch_with_retries(loop_t *loop, void *tries) {
    for (; *(int *)tries < 60; ++*(int *)tries) loop_await(loop, loop_sleep(loop, 60 * LOOP_SEC));
    return loop_now(loop);
}

static void an_hour_passes_in_virtual_time(void **state) {
    int mock = 0;
#include "ordering/testing-in-virtual-time.inc"
    assert_int_equal(result, 3600 * LOOP_SEC);
    assert_int_equal(mock, 60);
}

static void count(loop_t *loop, void *calls) {
    ++*(int *)calls;
}

static int host_loop(loop_t *loop) {
#include "embedding/in-another-event-loop.inc"
}

static void a_host_runs_the_loop_until_it_has_no_work(void **state) {
    if (backend_is("poll")) skip();
    int calls = 0;
    assert_int_equal(host_loop(*state), 0);
    assert_ok(loop_after(*state, LOOP_MS, count, &calls));
    assert_int_equal(host_loop(*state), 0);
    assert_int_equal(calls, 1);
}

static int run_in_frame(loop_t *loop) {
#include "embedding/in-a-game.inc"
}

static void overspend(loop_t *loop, void *calls) {
    stall(3 * LOOP_MS);
    count(loop, calls);
}

static void a_spent_budget_leaves_the_rest_for_the_next_frame(void **state) {
    int calls = 0;
    assert_ok(loop_task(*state, overspend, &calls));
    assert_ok(loop_task(*state, count, &calls));
    assert_int_equal(run_in_frame(*state), 1);
    assert_int_equal(calls, 1);
    assert_int_equal(run_in_frame(*state), 0);
    assert_int_equal(calls, 2);
}

struct script {
    int control_fd, slices;
    bool killed;
};

static void on_control(loop_t *loop, int fd, unsigned events, void *script) {
    take_byte(fd);
    ((struct script *)script)->killed = true;
}

static bool run_a_slice(struct script *script) {
    return !script->killed && ++script->slices < 1000;
}

static int64_t run_script(struct script *script) {
    const int control_fd = script->control_fd;
#include "embedding/running-a-loop-inside-a-callback.inc"
}

static void start_script(loop_t *loop, void *script) {
    assert_int_equal(loop_run_once(loop, 0), -LOOP_ERUNNING);
    assert_ok(run_script(script));
}

static void a_second_loop_serves_a_descriptor_during_a_long_callback(void **state) {
    struct script script = {.control_fd = open_readable_pipe().reader};
    assert_ok(loop_task(*state, start_script, &script));
    assert_int_equal(loop_run(*state), 0);
    assert_true(script.killed);
    assert_int_equal(script.slices, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(the_order_is_as_told),
        REAL_TIME_TEST(a_second_loop_serves_a_descriptor_during_a_long_callback),
        LOOPLESS_TEST(an_hour_passes_in_virtual_time),
        REAL_TIME_TEST(a_host_runs_the_loop_until_it_has_no_work),
        REAL_TIME_TEST(a_spent_budget_leaves_the_rest_for_the_next_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
