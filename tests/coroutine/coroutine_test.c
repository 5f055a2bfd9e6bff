/* Spawning, awaiting, interrupting and shielding coroutines, and loop_main. */
#include "support/futures.h"

static void a_coroutine_starts_as_a_task_and_is_a_future(void **state) {
    assert_ok(loop_task(*state, note_arg, "before"));
    loop_future coroutine = loop_spawn(*state, note_and_return, "coroutine");
    assert_ok(loop_task(*state, note_arg, "after"));
    assert_ok(loop_microtask(*state, note_arg, "microtask"));
    run_to_end(*state);
    assert_order("microtask before coroutine after");
    assert_settles_with(*state, coroutine, 0);
    assert_settles_with(*state, loop_spawn(*state, return_arg, as_arg(-EIO)), -EIO);
}

static int64_t await_and_note(loop_t *loop, void *future) {
    int64_t result = await_target(loop, future);
    assert_ptr_equal(loop_current(), loop);
    note("resumed");
    return result;
}

static void a_coroutine_resumes_as_a_task(void **state) {
    loop_future promise = pending(*state), coroutine = loop_spawn(*state, await_and_note, &promise);
    run_to_end(*state);
    assert_ok(loop_task(*state, note_arg, "before"));
    assert_ok(loop_settle(*state, promise, 7));
    assert_ok(loop_task(*state, note_arg, "after"));
    assert_ok(loop_microtask(*state, note_arg, "microtask"));
    assert_settles_with(*state, coroutine, 7);
    assert_order("microtask before resumed after");
}

static void awaiting_a_settled_future_does_not_suspend(void **state) {
    loop_future ready = loop_settled(*state, 7),
                coroutine = loop_spawn(*state, await_and_note, &ready);
    assert_ok(loop_task(*state, note_arg, "task"));
    assert_settles_with(*state, coroutine, 7);
    assert_order("resumed task");
}

static int64_t take_turns(loop_t *loop, void *word) {
    for (int i = 0; i < 2; i++) {
        assert_ok(loop_microtask(loop, note_arg, "-"));
        note(word);
        assert_int_equal(loop_await(loop, loop_yield(loop)), 0);
    }
    return 0;
}

static void coroutines_that_yield_take_turns_with_microtasks_between(void **state) {
    loop_future both[] = {loop_spawn(*state, take_turns, "a"), loop_spawn(*state, take_turns, "b")};
    assert_settles_with(*state, loop_all(*state, both, 2, NULL), 0);
    assert_order("a - b - a - b -");
}

/* ---- Misuse ---- */

static void await_from_a_callback(loop_t *loop, void *future) {
    assert_int_equal(await_target(loop, future), -LOOP_ENOTCOROUTINE);
    assert_int_equal(loop_shield(loop, note_and_return, "shielded"), -LOOP_ENOTCOROUTINE);
    note("refused");
}

static void awaiting_outside_a_coroutine_is_refused_and_takes_nothing(void **state) {
    loop_future future = loop_spawn(*state, sleep_seconds, as_arg(1));
    await_from_a_callback(*state, &future);
    assert_ok(loop_task(*state, await_from_a_callback, &future));
    run_to_end(*state);
    assert_order("refused refused");
    assert_settles_with(*state, future, 0);
}

static int64_t use_the_outer_loop(loop_t *inner, void *outer) {
    loop_future future = loop_settled(outer, 0);
    await_from_a_callback(outer, &future);
    assert_ok(loop_detach(outer, future));
    return sleep_seconds(inner, as_arg(1));
}

static int64_t run_an_inner_loop(loop_t *loop, void *arg) {
    const loop_options options = test_options((loop_options){.virtual_time = true});
    assert_int_equal(loop_main(&options, use_the_outer_loop, loop), 0);
    return sleep_seconds(loop, as_arg(2));
}

static void a_coroutine_can_run_another_loop_which_cannot_await_on_the_first(void **state) {
    assert_settles_at(*state, loop_spawn(*state, run_an_inner_loop, NULL), 0, 2 * LOOP_SEC);
    assert_order("refused");
}

static int64_t misuse_own_loop(loop_t *loop, void *arg) {
    assert_int_equal(loop_run(loop), -LOOP_ERUNNING);
    assert_int_equal(loop_free(loop), -LOOP_ERUNNING);
    return loop_shield(loop, NULL, NULL);
}

static void a_coroutine_cannot_run_or_free_its_loop_or_shield_nothing(void **state) {
    assert_settles_with(*state, loop_spawn(*state, misuse_own_loop, NULL), -EINVAL);
}

static void awaiting_oneself_is_a_deadlock_and_takes_nothing(void **state) {
    loop_future self;
    self = loop_spawn(*state, await_target, &self);
    run_to_end(*state);
    assert_settles_with(*state, self, -EDEADLK);
}

static void the_await_that_would_close_a_ring_is_a_deadlock(void **state) {
    loop_future ring[3];
    for (size_t i = 0; i < 3; i++) ring[i] = loop_spawn(*state, await_target, &ring[(i + 1) % 3]);
    run_to_end(*state);
    assert_settles_with(*state, ring[0], -EDEADLK);
}

static void awaiting_a_chain_of_oneself_is_a_deadlock(void **state) {
    loop_future target, self = loop_spawn(*state, await_target, &target);
    target = loop_chain(*state, self, pass_on, NULL);
    run_to_end(*state);
    assert_settles_with(*state, target, -EDEADLK);
}

/* ---- Interrupts ---- */

static int64_t sleep_three_times(loop_t *loop, void *arg) {
    for (int i = 0; i < 3; i++)
        note(sleep_seconds(loop, as_arg(2)) == -ECANCELED ? "cut" : "slept");
    return 7;
}

static void an_interrupt_reaches_this_await_and_every_later_one(void **state) {
    loop_future coroutine = loop_spawn(*state, sleep_three_times, NULL);
    assert_ok(loop_after(*state, 3 * LOOP_SEC, interrupt_target, &coroutine));
    assert_settles_at(*state, coroutine, 7, 3 * LOOP_SEC);
    assert_order("slept cut cut");
}

static void a_coroutine_that_is_interrupted_before_it_starts_still_runs(void **state) {
    assert_settles_at(*state, interrupted(*state, loop_spawn(*state, sleep_three_times, NULL)), 7,
                      0);
    assert_order("cut cut cut");
}

static void an_interrupted_await_waits_for_its_operation_to_end(void **state) {
    loop_future slow = stubborn(*state, 50, 7);
    assert_settles_at(*state, interrupted(*state, loop_spawn(*state, await_target, &slow)), 7, 50);
    assert_order("interrupted");
}

static int64_t await_seven_and_sleep(loop_t *loop, void *future) {
    assert_int_equal(await_target(loop, future), 7);
    return sleep_seconds(loop, as_arg(1));
}

static void an_interrupt_that_comes_with_the_result_is_seen_at_the_next_await(void **state) {
    loop_future promise = pending(*state);
    loop_future coroutine = loop_spawn(*state, await_seven_and_sleep, &promise);
    run_to_end(*state);
    assert_ok(loop_settle(*state, promise, 7));
    assert_settles_at(*state, interrupted(*state, coroutine), -ECANCELED, 0);
}

static int64_t interrupt_self_and_receive(loop_t *loop, void *self) {
    int item = 7;
    loop_id channel = loop_channel_new(loop, 1, sizeof item);
    assert_int_equal(loop_await(loop, loop_channel_send(loop, channel, &item)), 0);
    interrupt_target(loop, self);
    item = 0;
    assert_int_equal(loop_await(loop, loop_channel_receive(loop, channel, &item)), -ECANCELED);
    assert_int_equal(item, 0);
    return channel;
}

static void an_interrupted_coroutine_begins_nothing_that_could_complete_at_once(void **state) {
    loop_future self;
    self = loop_spawn(*state, interrupt_self_and_receive, &self);
    loop_id channel = outcome_of(*state, self).result;
    int item = 0;
    assert_settles_with(*state, loop_channel_receive(*state, channel, &item), 1);
    assert_int_equal(item, 7);
}

static int64_t yield_until_told(loop_t *loop, void *arg) {
    int64_t result = 0;
    while (result == 0) result = loop_await(loop, loop_yield(loop));
    return result;
}

static void a_coroutine_that_only_yields_receives_its_interrupt(void **state) {
    loop_future coroutine = loop_spawn(*state, yield_until_told, NULL);
    assert_ok(loop_task(*state, interrupt_target, &coroutine));
    assert_settles_with(*state, coroutine, -ECANCELED);
}

enum { MANY_AWAITS = 25000 };

static int64_t ignore_interrupts(loop_t *loop, void *awaits) {
    while (++*(int *)awaits < MANY_AWAITS) sleep_seconds(loop, as_arg(1));
    return 7;
}

static int64_t ignore_refusals(loop_t *loop, void *awaits) {
    loop_id event = loop_event_new(loop);
    while (++*(int *)awaits < MANY_AWAITS) loop_await(loop, loop_event_wait(loop, event));
    return 7;
}

static void a_coroutine_that_ignores_its_interrupt_is_reported_once_and_runs_on(void **state) {
    loop_coroutine_fn *const deaf[] = {ignore_interrupts, ignore_refusals};
    for (size_t i = 0; i < COUNT_OF(deaf); i++) {
        int awaits = 0;
        const loop_future coroutine = interrupted(*state, loop_spawn(*state, deaf[i], &awaits));
        assert_int_equal(loop_run_once(*state, 0), 1);
        assert_between(awaits, 1, 100); /* it lets the rest of the loop run */
        assert_settles_with(*state, coroutine, 7);
        assert_reports(1, -LOOP_EIGNORED);
    }
}

static int64_t await_many_children(loop_t *loop, void *self) {
    static loop_future children[1100];
    for (size_t i = 0; i < COUNT_OF(children); i++)
        children[i] = loop_spawn(loop, sleep_seconds, as_arg(9));
    interrupted(loop, *(const loop_future *)self);
    int64_t cancelled = 0;
    for (size_t i = 0; i < COUNT_OF(children); i++)
        cancelled += loop_await(loop, children[i]) == -ECANCELED;
    return cancelled;
}

static void awaiting_what_was_started_earlier_is_not_ignoring_an_interrupt(void **state) {
    loop_future parent = loop_spawn(*state, await_many_children, &parent);
    assert_settles_with(*state, parent, 1100);
}

static int64_t shield_twice_and_sleep(loop_t *loop, void *arg) {
    assert_int_equal(loop_shield(loop, return_arg, as_arg(7)), 7);
    return sleep_seconds(loop, as_arg(2));
}

static int64_t shield_and_sleep(loop_t *loop, void *arg) {
    assert_int_equal(loop_shield(loop, shield_twice_and_sleep, NULL), 0);
    return sleep_seconds(loop, as_arg(10));
}

static void a_shield_holds_an_interrupt_back_until_the_outermost_returns(void **state) {
    loop_t *loop = *state;
    loop_future coroutine = interrupted(loop, loop_spawn(loop, shield_and_sleep, NULL));
    assert_settles_at(loop, coroutine, -ECANCELED, 2 * LOOP_SEC);
    coroutine = loop_spawn(loop, shield_and_sleep, NULL);
    assert_ok(loop_after(loop, LOOP_SEC, interrupt_target, &coroutine));
    assert_settles_at(loop, coroutine, -ECANCELED, 4 * LOOP_SEC);
}

static int64_t long_clean_up(loop_t *loop, void *arg) {
    loop_id permits = loop_semaphore_new(loop, 2000);
    for (int i = 0; i < 2000; i++)
        assert_ok(loop_await(loop, loop_semaphore_acquire(loop, permits)));
    return loop_await(loop, loop_timeout(loop, pending(loop), 10));
}

static int64_t shield_long_clean_up(loop_t *loop, void *arg) {
    return loop_shield(loop, long_clean_up, NULL);
}

static void a_shielded_clean_up_may_be_long_and_have_its_own_timeout(void **state) {
    loop_future coroutine = interrupted(*state, loop_spawn(*state, shield_long_clean_up, NULL));
    assert_settles_at(*state, coroutine, -ETIMEDOUT, 10);
}

/* ---- loop_main ---- */

static int64_t test_main(loop_coroutine_fn *start, void *arg) {
    const loop_options options = test_options((loop_options){.virtual_time = true});
    return loop_main(&options, start, arg);
}

static void loop_main_returns_the_result_or_why_it_could_not_start(void **state) {
    assert_int_equal(loop_main(NULL, return_arg, as_arg(7)), 7);
    assert_int_equal(test_main(return_arg, as_arg(-EIO)), -EIO);
    assert_int_equal(test_main(NULL, NULL), -EINVAL);
    assert_int_equal(loop_main(&(loop_options){.backend = "none"}, return_arg, NULL), -ENOTSUP);
}

static int64_t leave_work_behind(loop_t *loop, void *arg) {
    assert_ok(loop_after(loop, 10 * LOOP_SEC, never_called, NULL));
    assert_ok(loop_detach(loop, loop_spawn(loop, sleep_three_times, NULL)));
    return sleep_seconds(loop, as_arg(3));
}

static void loop_main_ends_what_is_left_when_start_returns(void **state) {
    assert_int_equal(test_main(leave_work_behind, NULL), 0);
    assert_order("slept cut cut");
}

static int64_t await_nobody(loop_t *loop, void *arg) {
    assert_int_equal(loop_await(loop, pending(loop)), -ECANCELED);
    note("unwound");
    return 7;
}

static void loop_main_returns_a_deadlock_when_the_work_runs_out(void **state) {
    assert_int_equal(test_main(await_nobody, NULL), -EDEADLK);
    assert_order("unwound");
}

static int64_t stop_and_clean_up(loop_t *loop, void *arg) {
    assert_ok(loop_after(loop, LOOP_SEC, stop_loop, NULL));
    assert_ok(loop_after(loop, 1500 * LOOP_MS, stop_loop, NULL));
    assert_int_equal(sleep_and_clean_up(loop, "clean"), -ECANCELED);
    return loop_now(loop);
}

static int64_t stop_and_await_nobody(loop_t *loop, void *arg) {
    loop_stop(loop);
    return await_nobody(loop, arg);
}

static void under_loop_main_a_stop_interrupts_start(void **state) {
    assert_int_equal(test_main(stop_and_clean_up, NULL), 2 * LOOP_SEC);
    assert_int_equal(test_main(stop_and_await_nobody, NULL), 7);
    assert_order("clean unwound");
}

static void try_to_await(void *loop) {
    const loop_future sleep = loop_sleep(loop, LOOP_SEC);
    assert_int_equal(loop_await(loop, sleep), -LOOP_ENOTCOROUTINE);
    assert_ok(loop_then(loop, sleep, note_then, "slept"));
}

static int64_t cancel_a_timer(loop_t *loop, void *arg) {
    const loop_id timer = loop_after(loop, LOOP_SEC, do_nothing, loop);
    assert_ok(loop_on_end(loop, timer, try_to_await));
    assert_ok(loop_cancel(loop, timer));
    return loop_await(loop, loop_yield(loop));
}

static void a_release_function_is_not_part_of_the_coroutine_that_ends_its_object(void **state) {
    assert_settles_with(*state, loop_spawn(*state, cancel_a_timer, NULL), 0);
    assert_order("slept");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_coroutine_starts_as_a_task_and_is_a_future),
        ASYNC_TEST(a_coroutine_resumes_as_a_task),
        ASYNC_TEST(awaiting_a_settled_future_does_not_suspend),
        ASYNC_TEST(coroutines_that_yield_take_turns_with_microtasks_between),
        ASYNC_TEST(awaiting_outside_a_coroutine_is_refused_and_takes_nothing),
        ASYNC_TEST(a_coroutine_can_run_another_loop_which_cannot_await_on_the_first),
        ASYNC_TEST(a_coroutine_cannot_run_or_free_its_loop_or_shield_nothing),
        ASYNC_TEST(awaiting_oneself_is_a_deadlock_and_takes_nothing),
        ASYNC_TEST(the_await_that_would_close_a_ring_is_a_deadlock),
        ASYNC_TEST(awaiting_a_chain_of_oneself_is_a_deadlock),
        ASYNC_TEST(an_interrupt_reaches_this_await_and_every_later_one),
        ASYNC_TEST(a_coroutine_that_is_interrupted_before_it_starts_still_runs),
        ASYNC_TEST(an_interrupted_await_waits_for_its_operation_to_end),
        ASYNC_TEST(an_interrupt_that_comes_with_the_result_is_seen_at_the_next_await),
        ASYNC_TEST(an_interrupted_coroutine_begins_nothing_that_could_complete_at_once),
        ASYNC_TEST(a_coroutine_that_only_yields_receives_its_interrupt),
        ASYNC_TEST(awaiting_what_was_started_earlier_is_not_ignoring_an_interrupt),
        ASYNC_TEST(a_coroutine_that_ignores_its_interrupt_is_reported_once_and_runs_on),
        ASYNC_TEST(a_shield_holds_an_interrupt_back_until_the_outermost_returns),
        ASYNC_TEST(a_shielded_clean_up_may_be_long_and_have_its_own_timeout),
        LOOPLESS_TEST(loop_main_returns_the_result_or_why_it_could_not_start),
        LOOPLESS_TEST(loop_main_ends_what_is_left_when_start_returns),
        LOOPLESS_TEST(loop_main_returns_a_deadlock_when_the_work_runs_out),
        LOOPLESS_TEST(under_loop_main_a_stop_interrupts_start),
        ASYNC_TEST(a_release_function_is_not_part_of_the_coroutine_that_ends_its_object),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
