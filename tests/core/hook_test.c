/* Before-wait and after-wait hooks. */
#include "support/support.h"

static void hooks_run_in_the_order_they_were_added(void **state) {
    loop_t *loop = *state;
    loop_id first = loop_before_wait(loop, never_called, NULL);
    assert_ok(loop_before_wait(loop, note_arg, "a"));
    assert_ok(loop_after_wait(loop, note_arg, "c"));
    assert_ok(loop_cancel(loop, first));
    assert_ok(loop_before_wait(loop, note_arg, "b"));
    assert_ok(loop_after_wait(loop, note_arg, "d"));
    assert_ok(loop_after(loop, 1, note_arg, "timer"));
    assert_int_equal(loop_run(loop), 0);
    assert_order("a b c d timer a b");
}

static void hooks_are_not_work(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_keep_alive(loop, loop_before_wait(loop, note_arg, "before"), true));
    assert_ok(loop_keep_alive(loop, loop_after_wait(loop, do_nothing, NULL), true));
    assert_int_equal(loop_run(loop), 0);
    assert_order("before");
}

static void add_work_twice(loop_t *loop, void *arg) {
    int *calls = arg;
    if (++*calls <= 2) assert_ok(loop_after(loop, LOOP_SEC, note_arg, "timer"));
}

static void a_before_wait_hook_can_add_work_before_the_run_gives_up(void **state) {
    loop_t *loop = *state;
    int calls = 0;
    assert_ok(loop_before_wait(loop, add_work_twice, &calls));
    assert_int_equal(loop_run(loop), 0);
    assert_order("timer timer");
}

static void a_before_wait_hook_that_removes_the_last_work_prevents_the_wait(void **state) {
    loop_t *loop = *state;
    loop_id timer = loop_after(loop, LOOP_FOREVER, never_called, NULL);
    assert_ok(loop_before_wait(loop, cancel_target, &timer));
    assert_int_equal(loop_run(loop), 0);
}

static void a_before_wait_hook_that_stops_prevents_the_wait(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_after(loop, LOOP_FOREVER, never_called, NULL));
    assert_ok(loop_before_wait(loop, stop_loop, NULL));
    assert_int_equal(loop_run(loop), 1);
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
}

static void record_now(loop_t *loop, void *arg) {
    *(loop_ns *)arg = loop_now(loop);
}

static void after_wait_hooks_see_the_new_time(void **state) {
    loop_t *loop = *state;
    loop_ns seen = -1;
    assert_ok(loop_after_wait(loop, record_now, &seen));
    assert_ok(loop_at(loop, 77, stop_loop, NULL));
    assert_int_equal(loop_run(loop), 0);
    assert_int_equal(seen, 77);
}

static void cancel_self_and_target(loop_t *loop, void *target) {
    assert_ok(loop_cancel(loop, loop_self(loop)));
    cancel_target(loop, target);
}

static void a_hook_can_cancel_itself_and_the_next(void **state) {
    loop_t *loop = *state;
    loop_id next;
    assert_ok(loop_before_wait(loop, cancel_self_and_target, &next));
    next = loop_before_wait(loop, never_called, NULL);
    assert_ok(loop_before_wait(loop, note_arg, "last"));
    assert_int_equal(loop_run(loop), 0);
    assert_order("last");
}

static void replace_self(loop_t *loop, void *arg) {
    note(arg);
    assert_ok(loop_cancel(loop, loop_self(loop)));
    assert_ok(loop_after_wait(loop, replace_self, arg));
}

static void a_hook_added_by_a_hook_waits_for_the_next_turn(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_after_wait(loop, replace_self, "hook"));
    for (int turn = 0; turn < 3; turn++) {
        assert_ok(loop_task(loop, note_arg, "task"));
        assert_int_equal(loop_run_once(loop, 0), 0);
        assert_order("hook task");
    }
}

static void hosted_runs_end_with_the_before_wait_hooks_even_after_a_stop(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_before_wait(loop, note_arg, "a"));
    assert_ok(loop_before_wait(loop, note_arg, "b"));
    for (int i = 0; i < 2; i++) assert_ok(loop_task(loop, note_and_stop, "stop"));
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_order("a b stop a b");
    assert_int_equal(loop_run_for(loop, LOOP_FOREVER), 0);
    assert_order("a b stop a b");
}

static void add_task_on_second_call(loop_t *loop, void *arg) {
    int *calls = arg;
    if (++*calls == 2) assert_ok(loop_task(loop, never_called, NULL));
}

static void work_that_the_last_hooks_add_shows_in_the_result(void **state) {
    loop_t *loop = *state;
    int calls = 0;
    assert_ok(loop_task(loop, do_nothing, NULL));
    assert_ok(loop_before_wait(loop, add_task_on_second_call, &calls));
    assert_int_equal(loop_run_once(loop, 0), 1);
}

static void hooks_do_not_spend_a_budget(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_before_wait(loop, note_arg, "before"));
    assert_ok(loop_after_wait(loop, note_arg, "after"));
    assert_ok(loop_task(loop, note_arg, "task"));
    assert_ok(loop_task(loop, never_called, NULL));
    assert_int_equal(loop_run_for(loop, 0), 1);
    assert_order("before after task before");
}

static void hooks_do_not_keep_a_budgeted_run_going(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_before_wait(loop, do_nothing, NULL));
    assert_ok(loop_after_wait(loop, do_nothing, NULL));
    assert_ok(loop_after(loop, LOOP_FOREVER, never_called, NULL));
    assert_int_equal(loop_run_for(loop, LOOP_FOREVER), 1);
}

static void replace_target(loop_t *loop, void *target) {
    cancel_target(loop, target);
    assert_ok(loop_after_wait(loop, never_called, NULL));
}

static void a_hook_that_takes_the_place_of_the_last_waits_for_the_next_turn(void **state) {
    loop_t *loop = *state;
    loop_id last;
    assert_ok(loop_after_wait(loop, replace_target, &last));
    assert_ok(loop_after_wait(loop, note_arg, "middle"));
    last = loop_after_wait(loop, never_called, NULL);
    assert_int_equal(loop_run_once(loop, 0), 0);
    assert_order("middle");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        VIRTUAL_TIME_TEST(hooks_run_in_the_order_they_were_added),
        REAL_TIME_TEST(hooks_are_not_work),
        VIRTUAL_TIME_TEST(a_before_wait_hook_can_add_work_before_the_run_gives_up),
        REAL_TIME_TEST(a_before_wait_hook_that_removes_the_last_work_prevents_the_wait),
        REAL_TIME_TEST(a_before_wait_hook_that_stops_prevents_the_wait),
        VIRTUAL_TIME_TEST(after_wait_hooks_see_the_new_time),
        VIRTUAL_TIME_TEST(a_hook_can_cancel_itself_and_the_next),
        VIRTUAL_TIME_TEST(a_hook_added_by_a_hook_waits_for_the_next_turn),
        VIRTUAL_TIME_TEST(hosted_runs_end_with_the_before_wait_hooks_even_after_a_stop),
        VIRTUAL_TIME_TEST(work_that_the_last_hooks_add_shows_in_the_result),
        REAL_TIME_TEST(hooks_do_not_spend_a_budget),
        REAL_TIME_TEST(hooks_do_not_keep_a_budgeted_run_going),
        VIRTUAL_TIME_TEST(a_hook_that_takes_the_place_of_the_last_waits_for_the_next_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
