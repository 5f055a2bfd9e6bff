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

static void hooks_do_not_keep_the_loop_alive(void **state) {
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

static void an_after_turn_hook_follows_the_turns_callbacks_even_after_a_stop(void **state) {
    loop_t *loop = *state;
    const loop_id hook = assert_ok(loop_after_turn(loop, note_arg, "end"));
    assert_ok(loop_after_wait(loop, note_arg, "woke"));
    assert_ok(loop_task(loop, note_arg, "task"));
    assert_ok(loop_watch(loop, open_readable_pipe().reader, LOOP_READ, note_ready_once, "io"));
    assert_ok(loop_after(loop, 0, note_arg, "timer"));
    assert_ok(loop_after(loop, LOOP_SEC, note_and_stop, "stop"));
    assert_ok(loop_after(loop, LOOP_SEC, note_arg, "rest"));
    assert_int_equal(loop_run(loop), 1);
    assert_order("woke task io timer end woke stop end");
    assert_ok(loop_cancel(loop, hook));
    assert_int_equal(loop_run(loop), 0);
    assert_order("woke rest");
}

struct lock {
    loop_t *loop;
    const char *name;
    bool held;
    int waits;
};

static void release_lock(void *arg) {
    struct lock *lock = arg;
    assert_true(lock->held);
    lock->held = false;
    assert_int_equal(loop_task(lock->loop, never_called, NULL), -LOOP_ERUNNING);
}

static void take_lock(void *arg) {
    struct lock *lock = arg;
    assert_false(lock->held);
    lock->held = true;
    if (lock->waits++ == 0) note(lock->name);
}

static void assert_held(loop_t *loop, void *lock) {
    assert_true(((const struct lock *)lock)->held);
}

static void a_lock_is_released_and_taken_exactly_once_around_each_wait(void **state) {
    loop_t *loop = *state;
    struct lock outer = {loop, "first", true, 0}, inner = {loop, "second", true, 0};
    assert_ok(loop_around_wait(loop, release_lock, take_lock, &outer));
    const loop_id second = assert_ok(loop_around_wait(loop, release_lock, take_lock, &inner));
    assert_ok(loop_before_wait(loop, assert_held, &outer));
    assert_ok(loop_after_wait(loop, assert_held, &outer));
    assert_ok(loop_every(loop, LOOP_MS, assert_held, &outer));
    for (int i = 0; i < 10; i++) assert_int_equal(loop_run_once(loop, i % 2 * LOOP_SEC), 1);
    assert_order("second first");
    assert_ok(loop_cancel(loop, second));
    assert_int_equal(loop_run_for(loop, LOOP_SEC), 1);
    assert_int_equal(inner.waits, 10);
    assert_int_equal(outer.waits, 11);
    assert_int_equal(loop_around_wait(loop, release_lock, NULL, NULL), -EINVAL);
    free_test_loop(state);
    assert_true(outer.held);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        VIRTUAL_TIME_TEST(hooks_run_in_the_order_they_were_added),
        REAL_TIME_TEST(hooks_do_not_keep_the_loop_alive),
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
        VIRTUAL_TIME_TEST(an_after_turn_hook_follows_the_turns_callbacks_even_after_a_stop),
        VIRTUAL_TIME_TEST(a_lock_is_released_and_taken_exactly_once_around_each_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
