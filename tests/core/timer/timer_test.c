/* One-shot and repeating timers, and the clocks that they run on. */
#include "support/support.h"

#include <stdio.h>

static void note_time(loop_t *loop, void *arg) {
    char word[64];
    assert_ok(snprintf(word, sizeof word, "%s@%lld", (const char *)arg, (long long)loop_now(loop)));
    note(word);
}

static void timers_fire_by_deadline_to_the_nanosecond(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_after(loop, 1000000002, note_time, "d"));
    assert_ok(loop_at(loop, 1000000001, note_time, "c"));
    assert_ok(loop_after(loop, 2, note_time, "b"));
    assert_ok(loop_at(loop, 1, note_time, "a"));
    assert_int_equal(loop_run(loop), 0);
    assert_order("a@1 b@2 c@1000000001 d@1000000002");
}

static int fired;

static void check_place(loop_t *loop, void *place) {
    (void)loop;
    assert_int_equal(*(const int *)place, fired++);
}

static void a_thousand_ties_fire_in_the_order_they_were_armed(void **state) {
    loop_t *loop = *state;
    enum { MANY = 1000 };
    int places[MANY], survivors = 0;
    loop_id ids[MANY];
    for (int i = 0; i < MANY; i++) ids[i] = loop_at(loop, LOOP_SEC, check_place, &places[i]);
    for (int i = 0; i < MANY; i++) {
        places[i] = i % 3 ? survivors++ : -1;
        if (i % 3 == 0) assert_ok(loop_cancel(loop, ids[i]));
    }
    fired = 0;
    assert_int_equal(loop_run(loop), 0);
    assert_int_equal(fired, survivors);
}

static void rescheduling_puts_a_timer_last_among_its_ties(void **state) {
    loop_t *loop = *state;
    loop_id same = loop_at(loop, LOOP_SEC, note_arg, "same");
    loop_id later = loop_at(loop, 1, note_arg, "later");
    loop_id earlier = loop_at(loop, LOOP_FOREVER, note_arg, "earlier");
    assert_ok(loop_at(loop, LOOP_SEC, note_arg, "unmoved"));
    assert_int_equal(loop_reschedule_at(loop, earlier, LOOP_SEC), 0);
    assert_int_equal(loop_reschedule(loop, later, LOOP_SEC), 0);
    assert_int_equal(loop_reschedule_at(loop, same, LOOP_SEC), 0);
    assert_int_equal(loop_run(loop), 0);
    assert_order("unmoved earlier later same");
}

static void deadlines_in_the_past_fire_at_once_and_in_order(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_at(loop, LOOP_SEC, do_nothing, NULL));
    assert_int_equal(loop_run(loop), 0);
    assert_ok(loop_after(loop, 0, note_arg, "zero"));
    assert_ok(loop_after(loop, INT64_MIN, note_arg, "negative"));
    assert_ok(loop_at(loop, 7, note_arg, "seven"));
    assert_ok(loop_at(loop, 3, note_arg, "three"));
    assert_ok(loop_at(loop, INT64_MIN, note_arg, "lowest"));
    assert_int_equal(loop_run_once(loop, 0), 0);
    assert_order("lowest three seven zero negative");
}

static void huge_delays_saturate_and_cause_no_spin(void **state) {
    loop_t *loop = *state;
    const loop_ns delays[] = {(INT64_C(1) << 31) * LOOP_MS, (INT64_C(1) << 32) * LOOP_MS,
                              LOOP_FOREVER - 1, LOOP_FOREVER, INT64_MAX};
    for (size_t i = 0; i < COUNT_OF(delays); i++) {
        assert_ok(loop_after(loop, delays[i], never_called, NULL));
        assert_ok(loop_every(loop, delays[i], never_called, NULL));
        assert_ok(loop_reschedule(loop, loop_after(loop, 0, never_called, NULL), delays[i]));
    }
    assert_ok(loop_at(loop, INT64_MAX, never_called, NULL));
    int turns = 0;
    assert_ok(loop_after_wait(loop, count_call, &turns));
    assert_ok(loop_after(loop, 10 * LOOP_MS, note_and_stop, "short"));
    assert_int_equal(loop_run(loop), 1);
    assert_order("short");
    assert_between(turns, 1, 5);
}

static void a_timer_set_to_forever_keeps_the_loop_alive_but_time_does_not_jump_to_it(void **state) {
    loop_t *loop = *state;
    loop_id timer = loop_after(loop, LOOP_FOREVER, note_arg, "woken");
    assert_int_equal(loop_run_once(loop, LOOP_MS), 1);
    assert_at_most(loop_clock(loop), LOOP_MS);
    assert_order("");
    assert_ok(loop_reschedule(loop, timer, 1));
    assert_int_equal(loop_run(loop), 0);
    assert_order("woken");
}

static void the_last_deadline_before_forever_fires_and_a_repeat_beyond_it_does_not(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_every(loop, LOOP_FOREVER - 2, note_arg, "tick"));
    assert_ok(loop_at(loop, LOOP_FOREVER - 1, note_and_stop, "last"));
    assert_int_equal(loop_run(loop), 1);
    assert_int_equal(loop_clock(loop), LOOP_FOREVER - 1);
    assert_ok(loop_after(loop, INT64_MAX, never_called, NULL));
    assert_int_equal(loop_run_once(loop, 10), 1);
    assert_order("tick last");
}

static void assert_not_before(loop_t *loop, void *earliest) {
    assert_at_least(monotonic_time(), *(const loop_ns *)earliest);
    note_and_stop(loop, "fired");
    assert_ok(loop_cancel(loop, loop_self(loop)));
}

/* Each way to start a delay, after a stall that leaves the turn's time behind. */
static void stall_then_arm(loop_t *loop, void *arg) {
    static loop_ns earliest;
    const loop_ns delay = 3 * LOOP_MS;
    loop_id parked = loop_after(loop, LOOP_FOREVER, assert_not_before, &earliest);
    stall(2 * delay);
    earliest = monotonic_time() + delay;
    assert_ok(loop_after(loop, delay, assert_not_before, &earliest));
    assert_ok(loop_every(loop, delay, assert_not_before, &earliest));
    assert_ok(loop_reschedule(loop, parked, delay));
    (void)arg;
}

static void delays_count_from_the_call(void **state) {
    loop_t *loop = *state;
    stall_then_arm(loop, NULL);
    while (assert_ok(loop_run(loop)) > 0) continue;
    assert_order("fired fired fired");
    assert_ok(loop_task(loop, stall_then_arm, NULL));
    while (assert_ok(loop_run(loop)) > 0) continue;
    assert_order("fired fired fired");
}

static void short_timers_are_never_early_and_take_about_one_wait_each(void **state) {
    loop_t *loop = *state;
    enum { TIMERS = 40 };
    int turns = 0;
    assert_ok(loop_after_wait(loop, count_call, &turns));
    for (int i = 0; i < TIMERS; i++) {
        loop_ns deadline = monotonic_time() + 900 * LOOP_US + i * INT64_C(7919);
        assert_ok(loop_at(loop, deadline, assert_not_before, &deadline));
        assert_int_equal(loop_run(loop), 0);
    }
    assert_between(turns, TIMERS, TIMERS * 3 / 2);
}

static void a_timer_can_cancel_one_that_is_due_with_it(void **state) {
    loop_t *loop = *state;
    loop_id second;
    assert_ok(loop_at(loop, 5, cancel_target, &second));
    second = loop_at(loop, 5, never_called, NULL);
    assert_ok(loop_at(loop, 5, note_arg, "third"));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 0);
    assert_order("third");
}

static void move_target_to_now(loop_t *loop, void *target) {
    assert_ok(loop_reschedule(loop, *(const loop_id *)target, 0));
}

static void rescheduling_a_due_timer_takes_it_out_of_this_turn(void **state) {
    loop_t *loop = *state;
    loop_id moved = loop_at(loop, 0, note_arg, "moved");
    assert_ok(loop_at(loop, 0, note_arg, "other"));
    assert_ok(loop_task(loop, move_target_to_now, &moved));
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_order("other");
    assert_int_equal(loop_run_once(loop, 0), 0);
    assert_order("moved");
}

static void rearm_in_the_past(loop_t *loop, void *arg) {
    assert_ok(loop_reschedule_at(loop, loop_self(loop), 0));
    note(arg);
}

static void a_timer_that_rearms_itself_at_once_runs_once_a_turn(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_after(loop, 0, rearm_in_the_past, "a"));
    assert_ok(loop_after(loop, 0, rearm_in_the_past, "b"));
    assert_ok(loop_watch(loop, open_readable_pipe().reader, LOOP_READ, note_ready, "io"));
    for (int turn = 0; turn < 3; turn++) {
        assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
        assert_order("io a b");
    }
    assert_ok(loop_after(loop, 0, stop_loop, NULL));
    assert_int_equal(loop_run(loop), 1);
}

static void a_period_must_be_above_zero(void **state) {
    loop_t *loop = *state;
    assert_int_equal(loop_every(loop, 0, never_called, NULL), -EINVAL);
    assert_int_equal(loop_every(loop, -1, never_called, NULL), -EINVAL);
    assert_int_equal(loop_run_once(loop, 0), 0);
}

static void rescheduling_a_repeating_timer_moves_its_grid(void **state) {
    loop_t *loop = *state;
    loop_id ticker = loop_every(loop, 10, note_time, "");
    assert_ok(loop_at(loop, 23, move_target_to_now, &ticker));
    assert_ok(loop_at(loop, 50, cancel_target, &ticker));
    assert_int_equal(loop_run(loop), 0);
    assert_order("@10 @20 @23 @33 @43");
}

static void a_repeating_timer_skips_missed_ticks_and_stays_on_its_grid(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_at(loop, 1000, do_nothing, NULL));
    assert_int_equal(loop_run(loop), 0);
    loop_id ticker = loop_every(loop, 100, note_time, "");
    assert_ok(loop_reschedule_at(loop, ticker, 30));
    assert_ok(loop_at(loop, 1200, cancel_target, &ticker));
    assert_int_equal(loop_run(loop), 0);
    assert_order("@1000 @1030 @1130");
}

#define PERIOD (2 * LOOP_MS)
static loop_ns grid_start;

/* A tick has no drift if a one-shot timer for the next grid point cannot overtake the next tick. */
static void tick_and_work(loop_t *loop, void *arg) {
    loop_id *overtaker = arg;
    if (*overtaker) assert_ok(loop_cancel(loop, *overtaker));
    if (++fired == 20) {
        loop_stop(loop);
        return;
    }
    stall(fired == 5 ? 3 * PERIOD : PERIOD / 3);
    loop_ns next = grid_start + ((loop_clock(loop) - grid_start) / PERIOD + 1) * PERIOD;
    *overtaker = loop_at(loop, next + 1, never_called, NULL);
}

static void a_repeating_timer_does_not_drift_through_work_and_stalls(void **state) {
    loop_t *loop = *state;
    loop_id overtaker = 0;
    fired = 0;
    grid_start = loop_clock(loop);
    assert_ok(
        loop_reschedule_at(loop, loop_every(loop, PERIOD, tick_and_work, &overtaker), grid_start));
    assert_int_equal(loop_run(loop), 1);
    assert_at_least(loop_clock(loop) - grid_start, 20 * PERIOD);
}

static void check_turn_time(loop_t *loop, void *arg) {
    loop_ns now = loop_now(loop);
    stall(LOOP_MS);
    assert_at_least(loop_clock(loop), now + LOOP_MS);
    assert_ok(loop_after(loop, 0, do_nothing, NULL));
    assert_int_equal(loop_now(loop), now);
    note(arg);
}

static void now_stands_still_in_a_turn_and_follows_the_clock_outside_one(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_task(loop, check_turn_time, "checked"));
    assert_int_equal(loop_run(loop), 0);
    assert_order("checked");
    stall(LOOP_US);
    loop_ns before = monotonic_time();
    loop_ns now = loop_now(loop);
    loop_ns clock = loop_clock(loop);
    assert_between(now, before, clock);
    assert_at_most(clock, monotonic_time());
}

static void assert_now_is_at_least(loop_t *loop, void *earliest) {
    assert_at_least(loop_now(loop), *(const loop_ns *)earliest);
    note("fresh");
}

static void a_run_starts_with_a_fresh_time(void **state) {
    loop_t *loop = *state;
    assert_int_equal(loop_run_once(loop, 0), 0);
    stall(LOOP_MS);
    loop_ns start = monotonic_time();
    assert_ok(loop_microtask(loop, assert_now_is_at_least, &start));
    assert_int_equal(loop_run(loop), 0);
    assert_order("fresh");
}

static void virtual_time_starts_at_zero_and_jumps_no_further_than_max_wait(void **state) {
    loop_t *loop = *state;
    assert_int_equal(loop_clock(loop), 0);
    assert_ok(loop_after(loop, 250, note_time, ""));
    assert_int_equal(loop_run_once(loop, 100), 1);
    assert_int_equal(loop_clock(loop), 100);
    assert_int_equal(loop_run_for(loop, LOOP_SEC), 1);
    assert_int_equal(loop_now(loop), 100);
    assert_int_equal(loop_run_once(loop, 1000), 0);
    assert_order("@250");
    assert_int_equal(loop_run_once(loop, 1000), 0);
    assert_int_equal(loop_clock(loop), 250);
}

static void virtual_time_stands_still_while_io_is_ready(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_readable_pipe();
    assert_ok(loop_watch(loop, pipe.reader, LOOP_READ, note_ready, "io"));
    assert_ok(loop_after(loop, 9, note_time, ""));
    for (int turn = 0; turn < 2; turn++) assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_int_equal(loop_clock(loop), 0);
    take_byte(pipe.reader);
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_order("io io @9");
}

static void virtual_time_stands_still_while_a_sender_keeps_the_loop_alive(void **state) {
    loop_t *loop = *state;
    loop_sender *idle = loop_sender_new(loop, false), *busy = loop_sender_new(loop, true);
    assert_ok(loop_after(loop, 9, note_time, ""));
    assert_int_equal(loop_run_once(loop, LOOP_MS), 1);
    assert_int_equal(loop_clock(loop), 0);
    loop_sender_free(busy);
    assert_int_equal(loop_run(loop), 0);
    assert_order("@9");
    loop_sender_free(idle);
}

static void a_timer_that_was_pushed_back_can_be_pulled_forward_again(void **state) {
    loop_t *loop = *state;
    loop_id timer = loop_at(loop, LOOP_SEC, note_time, "moved");
    assert_ok(loop_at(loop, 3 * LOOP_SEC, note_arg, "fixed"));
    assert_ok(loop_reschedule_at(loop, timer, 5 * LOOP_SEC));
    assert_int_equal(loop_run_once(loop, 2 * LOOP_SEC), 1);
    assert_ok(loop_reschedule(loop, timer, 1));
    assert_int_equal(loop_run(loop), 0);
    assert_order("moved@2000000001 fixed");
}

static void bring_forward(loop_t *loop, void *timer) {
    assert_ok(loop_reschedule(loop, *(const loop_id *)timer, 100 * LOOP_US));
}

static void a_timer_that_a_timer_brings_forward_fires_in_its_new_place(void **state) {
    loop_t *loop = *state;
    loop_id moved = loop_after(loop, 3600 * LOOP_SEC, note_arg, "moved");
    assert_ok(loop_after(loop, LOOP_SEC, bring_forward, &moved));
    assert_ok(loop_after(loop, LOOP_SEC + 200 * LOOP_US, note_arg, "later"));
    assert_int_equal(loop_run(loop), 0);
    assert_order("moved later");
    assert_int_equal(loop_now(loop), LOOP_SEC + 200 * LOOP_US);

    moved = loop_after(loop, 3600 * LOOP_SEC, never_called, NULL);
    bring_forward(loop, &moved);
    free_test_loop(state);
}

/* Moves to earlier deadlines are carried out in batches, and these are enough to fill several. */
static void move_self_end_and_move_others(loop_t *loop, void *arg) {
    enum { OTHERS = 1000 };
    (void)arg;
    assert_int_equal(loop_reschedule(loop, loop_self(loop), 60 * LOOP_SEC), 0);
    assert_int_equal(loop_cancel(loop, loop_self(loop)), 0);
    for (int i = 0; i < OTHERS; i++) {
        const loop_id other = loop_after(loop, 3600 * LOOP_SEC, count_call, &fired);
        assert_int_equal(loop_reschedule(loop, other, 60 * LOOP_SEC), 0);
    }
    fired = -OTHERS;
}

static void a_moved_timer_stays_cancelled_while_its_release_is_pending(void **state) {
    loop_t *loop = *state;
    const loop_id timer = loop_every(loop, 3600 * LOOP_SEC, move_self_end_and_move_others, "ended");
    assert_int_equal(loop_on_end(loop, timer, note_release), 0);
    assert_int_equal(loop_run(loop), 0);
    assert_order("ended");
    assert_int_equal(fired, 0);
    assert_int_equal(loop_now(loop), 3660 * LOOP_SEC);
}

static void the_shortest_period_runs_once_in_every_turn(void **state) {
    int calls = 0;
    assert_ok(loop_every(*state, 1, count_call, &calls));
    for (int turn = 1; turn <= 100; turn++) {
        assert_int_equal(loop_run_once(*state, LOOP_FOREVER), 1);
        assert_int_equal(calls, turn);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        VIRTUAL_TIME_TEST(timers_fire_by_deadline_to_the_nanosecond),
        VIRTUAL_TIME_TEST(a_thousand_ties_fire_in_the_order_they_were_armed),
        VIRTUAL_TIME_TEST(rescheduling_puts_a_timer_last_among_its_ties),
        VIRTUAL_TIME_TEST(deadlines_in_the_past_fire_at_once_and_in_order),
        REAL_TIME_TEST(huge_delays_saturate_and_cause_no_spin),
        VIRTUAL_TIME_TEST(a_timer_set_to_forever_keeps_the_loop_alive_but_time_does_not_jump_to_it),
        VIRTUAL_TIME_TEST(the_last_deadline_before_forever_fires_and_a_repeat_beyond_it_does_not),
        REAL_TIME_TEST(delays_count_from_the_call),
        REAL_TIME_TEST(short_timers_are_never_early_and_take_about_one_wait_each),
        VIRTUAL_TIME_TEST(a_timer_can_cancel_one_that_is_due_with_it),
        VIRTUAL_TIME_TEST(rescheduling_a_due_timer_takes_it_out_of_this_turn),
        REAL_TIME_TEST(a_timer_that_rearms_itself_at_once_runs_once_a_turn),
        VIRTUAL_TIME_TEST(a_period_must_be_above_zero),
        VIRTUAL_TIME_TEST(rescheduling_a_repeating_timer_moves_its_grid),
        VIRTUAL_TIME_TEST(a_repeating_timer_skips_missed_ticks_and_stays_on_its_grid),
        REAL_TIME_TEST(a_repeating_timer_does_not_drift_through_work_and_stalls),
        REAL_TIME_TEST(now_stands_still_in_a_turn_and_follows_the_clock_outside_one),
        REAL_TIME_TEST(a_run_starts_with_a_fresh_time),
        VIRTUAL_TIME_TEST(virtual_time_starts_at_zero_and_jumps_no_further_than_max_wait),
        VIRTUAL_TIME_TEST(virtual_time_stands_still_while_io_is_ready),
        VIRTUAL_TIME_TEST(virtual_time_stands_still_while_a_sender_keeps_the_loop_alive),
        VIRTUAL_TIME_TEST(a_timer_that_was_pushed_back_can_be_pulled_forward_again),
        VIRTUAL_TIME_TEST(a_timer_that_a_timer_brings_forward_fires_in_its_new_place),
        VIRTUAL_TIME_TEST(a_moved_timer_stays_cancelled_while_its_release_is_pending),
        REAL_TIME_TEST(the_shortest_period_runs_once_in_every_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
