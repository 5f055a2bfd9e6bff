/* The steps of a turn, the three ways to run, and stopping. */
#include "support/support.h"
#include "support/watchers.h"

#include <signal.h>

static void a_turn_runs_hooks_then_tasks_then_descriptors_then_timers(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_after(loop, 0, note_arg, "timer"));
    assert_ok(loop_watch(loop, open_readable_pipe().reader, LOOP_READ, note_ready_once, "io"));
    assert_ok(loop_task(loop, note_arg, "task"));
    assert_ok(loop_after_wait(loop, note_arg, "after"));
    assert_ok(loop_before_wait(loop, note_arg, "before"));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 0);
    assert_order("before after task io timer before");
}

static void signals_come_between_tasks_and_timers(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_after(loop, 0, note_arg, "timer"));
    assert_ok(loop_signal(loop, SIGUSR1, note_signal, "signal"));
    assert_ok(raise(SIGUSR1));
    assert_ok(loop_task(loop, note_arg, "task"));
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_order("task signal timer");
}

static void add_one_of_each(loop_t *loop, void *arg) {
    const struct pair *pipe = arg;
    assert_ok(loop_at(loop, 0, note_arg, "timer"));
    assert_ok(loop_watch(loop, pipe->reader, LOOP_READ, note_ready_once, "io"));
    assert_ok(loop_task(loop, note_arg, "task"));
    if (loop_self(loop)) assert_ok(loop_cancel(loop, loop_self(loop)));
}

static void assert_one_of_each_runs_in_the_second_turn(loop_t *loop) {
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_order("");
    assert_int_equal(loop_run_once(loop, 0), 0);
    assert_order("task io timer");
}

static void what_a_task_adds_belongs_to_a_later_turn(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_readable_pipe();
    assert_ok(loop_task(loop, add_one_of_each, &pipe));
    assert_one_of_each_runs_in_the_second_turn(loop);
}

static void what_an_after_wait_hook_adds_belongs_to_a_later_turn(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_readable_pipe();
    assert_ok(loop_task(loop, do_nothing, NULL));
    assert_ok(loop_after_wait(loop, add_one_of_each, &pipe));
    assert_one_of_each_runs_in_the_second_turn(loop);
}

static void what_a_timer_adds_belongs_to_a_later_turn(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_readable_pipe();
    assert_ok(loop_after(loop, 0, add_one_of_each, &pipe));
    assert_one_of_each_runs_in_the_second_turn(loop);
}

static void what_a_before_wait_hook_adds_belongs_to_this_turn(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_readable_pipe();
    assert_ok(loop_before_wait(loop, add_one_of_each, &pipe));
    assert_int_equal(loop_run_once(loop, 0), 0);
    assert_order("task io timer");
}

static void after_a_stall_a_reply_beats_its_timeout(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_pipe();
    loop_id timeout = loop_after(loop, LOOP_MS, never_called, NULL);
    assert_ok(loop_watch(loop, pipe.reader, LOOP_READ, cancel_timeout, &timeout));
    stall(2 * LOOP_MS);
    put_byte(pipe.writer);
    assert_int_equal(loop_run(loop), 0);
    assert_order("reply");
}

static void with_no_work_no_run_waits(void **state) {
    loop_t *loop = *state;
    assert_int_equal(loop_run(loop), 0);
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 0);
    assert_int_equal(loop_run_for(loop, LOOP_FOREVER), 0);
}

static void a_turn_with_a_task_does_not_wait(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_after(loop, LOOP_FOREVER, never_called, NULL));
    assert_ok(loop_task(loop, note_arg, "task"));
    assert_int_equal(loop_run_once(loop, INT64_MAX), 1);
    assert_order("task");
}

static void an_idle_turn_waits_for_max_wait(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_after(loop, LOOP_FOREVER, never_called, NULL));
    loop_ns start = monotonic_time();
    assert_int_equal(loop_run_once(loop, 2500 * LOOP_US), 1);
    assert_at_least(monotonic_time() - start, 2500 * LOOP_US);
}

static void a_negative_max_wait_means_no_wait(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_after(loop, LOOP_FOREVER, never_called, NULL));
    assert_int_equal(loop_run_once(loop, -1), 1);
    assert_int_equal(loop_run_once(loop, INT64_MIN), 1);
}

static void a_stop_with_no_work_left_returns_zero(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_task(loop, stop_loop, NULL));
    assert_int_equal(loop_run(loop), 0);
    assert_ok(loop_after(loop, 1, stop_loop, NULL));
    assert_int_equal(loop_run(loop), 0);
}

static void a_stop_outside_a_run_does_nothing(void **state) {
    loop_t *loop = *state;
    loop_stop(loop);
    assert_ok(loop_task(loop, note_arg, "a"));
    assert_ok(loop_after(loop, 1, note_arg, "b"));
    assert_int_equal(loop_run(loop), 0);
    assert_order("a b");
}

static void stop_and_queue_microtask(loop_t *loop, void *arg) {
    loop_stop(loop);
    assert_ok(loop_microtask(loop, note_arg, "micro"));
    note(arg);
}

static void a_stop_leaves_microtasks_for_the_next_run(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_task(loop, stop_and_queue_microtask, "stop"));
    assert_int_equal(loop_run(loop), 1);
    assert_order("stop");
    assert_ok(loop_task(loop, note_arg, "task"));
    assert_int_equal(loop_run(loop), 0);
    assert_order("micro task");
}

static void after_a_stop_a_new_turn_starts_and_due_timers_keep_their_order(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_at(loop, 5, note_and_stop, "a"));
    assert_ok(loop_at(loop, 5, note_arg, "b"));
    assert_ok(loop_at(loop, 5, note_arg, "c"));
    assert_int_equal(loop_run(loop), 1);
    assert_order("a");
    assert_ok(loop_at(loop, 5, note_arg, "d"));
    assert_ok(loop_task(loop, note_arg, "task"));
    assert_int_equal(loop_run_once(loop, 0), 0);
    assert_order("task b c d");
}

static void stop_forever(loop_t *loop, void *arg) {
    assert_ok(loop_task(loop, stop_forever, arg));
    assert_ok(loop_task(loop, stop_forever, arg));
    loop_stop(loop);
}

static void tasks_that_always_stop_cannot_starve_descriptors_and_timers(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_task(loop, stop_forever, NULL));
    assert_ok(loop_after(loop, 0, note_arg, "timer"));
    assert_ok(loop_watch(loop, open_readable_pipe().reader, LOOP_READ, note_ready_once, "io"));
    for (int run = 0; run < 30; run++) assert_int_equal(loop_run(loop), 1);
    assert_order("io timer");
}

static void a_small_budget_starves_no_descriptor_and_no_timer(void **state) {
    loop_t *loop = *state;
    int calls[6] = {0};
    for (int i = 0; i < 5; i++)
        assert_ok(loop_watch(loop, open_readable_pipe().reader, LOOP_READ, count_ready, &calls[i]));
    assert_ok(loop_after(loop, 0, count_call, &calls[5]));
    for (int run = 0; run < 30; run++) assert_int_equal(loop_run_for(loop, 0), 1);
    for (int i = 0; i < 6; i++) assert_at_least(calls[i], 1);
}

static void a_small_budget_starves_no_watcher_of_a_shared_descriptor(void **state) {
    loop_t *loop = *state;
    int calls[4] = {0};
    int fd = open_readable_pipe().reader;
    for (int i = 0; i < 4; i++) assert_ok(loop_watch(loop, fd, LOOP_READ, count_ready, &calls[i]));
    for (int run = 0; run < 30; run++) assert_int_equal(loop_run_for(loop, 0), 1);
    for (int i = 0; i < 4; i++) assert_at_least(calls[i], 1);
}

static void a_budget_of_zero_runs_one_callback(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_microtask(loop, note_arg, "a"));
    assert_ok(loop_microtask(loop, note_arg, "b"));
    assert_ok(loop_task(loop, note_arg, "c"));
    assert_ok(loop_watch(loop, open_readable_pipe().reader, LOOP_READ, note_ready_once, "d"));
    assert_ok(loop_after(loop, 0, note_arg, "e"));
    assert_ok(loop_after(loop, 0, note_arg, "f"));
    const char *const expected[] = {"a", "b", "c", "d", "e", "f"};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_int_equal(loop_run_for(loop, i % 2 ? 0 : INT64_MIN), i + 1 < COUNT_OF(expected));
        assert_order(expected[i]);
    }
}

static void note_slowly(loop_t *loop, void *arg) {
    stall(2 * LOOP_MS);
    note_arg(loop, arg);
}

static void a_run_ends_once_its_budget_is_spent(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_task(loop, note_slowly, "slow"));
    assert_ok(loop_task(loop, note_arg, "next"));
    assert_int_equal(loop_run_for(loop, 2 * LOOP_MS), 1);
    assert_order("slow");
    assert_int_equal(loop_run(loop), 0);
    assert_order("next");
}

static void a_budget_runs_turn_after_turn_and_never_waits(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_readable_pipe();
    assert_ok(loop_after(loop, 3600 * LOOP_SEC, never_called, NULL));
    assert_ok(loop_after(loop, 0, add_one_of_each, &pipe));
    assert_int_equal(loop_run_for(loop, INT64_MAX), 1);
    assert_order("task io timer");
}

static void a_stop_ends_a_run_with_budget_to_spare(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_task(loop, note_and_stop, "stop"));
    assert_ok(loop_task(loop, never_called, NULL));
    assert_int_equal(loop_run_for(loop, LOOP_FOREVER), 1);
    assert_order("stop");
}

static void a_turn_does_not_wait_once_its_run_has_called_a_microtask(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_after(loop, LOOP_SEC, never_called, NULL));
    assert_ok(loop_microtask(loop, note_arg, "micro"));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_order("micro");
}

static void a_turn_does_not_wait_once_its_run_has_finished_an_earlier_one(void **state) {
    loop_t *loop = *state;
    for (int i = 0; i < 8; i++) assert_ok(loop_after(loop, 0, stop_loop, NULL));
    assert_ok(loop_after(loop, 0, note_arg, "left over"));
    assert_ok(loop_after(loop, LOOP_SEC, never_called, NULL));
    for (int run = 0; run < 9; run++) assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_order("left over");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        VIRTUAL_TIME_TEST(a_turn_runs_hooks_then_tasks_then_descriptors_then_timers),
        VIRTUAL_TIME_TEST(signals_come_between_tasks_and_timers),
        VIRTUAL_TIME_TEST(what_a_task_adds_belongs_to_a_later_turn),
        VIRTUAL_TIME_TEST(what_an_after_wait_hook_adds_belongs_to_a_later_turn),
        VIRTUAL_TIME_TEST(what_a_timer_adds_belongs_to_a_later_turn),
        VIRTUAL_TIME_TEST(what_a_before_wait_hook_adds_belongs_to_this_turn),
        REAL_TIME_TEST(after_a_stall_a_reply_beats_its_timeout),
        REAL_TIME_TEST(with_no_work_no_run_waits),
        REAL_TIME_TEST(a_turn_with_a_task_does_not_wait),
        REAL_TIME_TEST(an_idle_turn_waits_for_max_wait),
        REAL_TIME_TEST(a_negative_max_wait_means_no_wait),
        VIRTUAL_TIME_TEST(a_stop_with_no_work_left_returns_zero),
        VIRTUAL_TIME_TEST(a_stop_outside_a_run_does_nothing),
        VIRTUAL_TIME_TEST(a_stop_leaves_microtasks_for_the_next_run),
        VIRTUAL_TIME_TEST(after_a_stop_a_new_turn_starts_and_due_timers_keep_their_order),
        VIRTUAL_TIME_TEST(tasks_that_always_stop_cannot_starve_descriptors_and_timers),
        VIRTUAL_TIME_TEST(a_small_budget_starves_no_descriptor_and_no_timer),
        VIRTUAL_TIME_TEST(a_small_budget_starves_no_watcher_of_a_shared_descriptor),
        REAL_TIME_TEST(a_budget_of_zero_runs_one_callback),
        REAL_TIME_TEST(a_run_ends_once_its_budget_is_spent),
        REAL_TIME_TEST(a_budget_runs_turn_after_turn_and_never_waits),
        REAL_TIME_TEST(a_stop_ends_a_run_with_budget_to_spare),
        VIRTUAL_TIME_TEST(a_turn_does_not_wait_once_its_run_has_called_a_microtask),
        VIRTUAL_TIME_TEST(a_turn_does_not_wait_once_its_run_has_finished_an_earlier_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
