/* Runs the fragments of docs/ordering.md and docs/embedding.md. */
#include "manual.h"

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

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(the_order_is_as_told),
        LOOPLESS_TEST(an_hour_passes_in_virtual_time),
        REAL_TIME_TEST(a_host_runs_the_loop_until_it_has_no_work),
        REAL_TIME_TEST(a_spent_budget_leaves_the_rest_for_the_next_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
