/* Frames: their grid, and their place ahead of other callbacks. */
#include "support/support.h"

#define SHORT_PERIOD LOOP_MS

static void record_time(loop_t *loop, void *arg) {
    *(loop_ns *)arg = loop_now(loop);
}

/* Moves virtual time to `when`, requests a frame, and returns the time at which that runs. */
static loop_ns frame_time_for_request_at(loop_t *loop, loop_ns when) {
    loop_ns time = -1;
    assert_ok(loop_at(loop, when, do_nothing, NULL));
    assert_int_equal(loop_run(loop), 0);
    assert_ok(loop_frame(loop, record_time, &time));
    assert_int_equal(loop_run(loop), 0);
    return time;
}

static void the_default_period_is_a_sixtieth_of_a_second(void **state) {
    loop_t *loop = *state;
    assert_between(frame_time_for_request_at(loop, 0), LOOP_SEC / 60, LOOP_SEC / 60 + 1);
}

static void a_negative_period_means_the_default(void **state) {
    *state = new_test_loop((loop_options){.virtual_time = true, .frame_period = -5});
    assert_between(frame_time_for_request_at(*state, 0), LOOP_SEC / 60, LOOP_SEC / 60 + 1);
}

static void a_request_is_due_at_the_first_grid_point_after_it(void **state) {
    *state = new_test_loop((loop_options){.virtual_time = true, .frame_period = 100});
    assert_int_equal(frame_time_for_request_at(*state, 1), 100);
    assert_int_equal(frame_time_for_request_at(*state, 199), 200);
    assert_int_equal(frame_time_for_request_at(*state, 200), 300);
    assert_int_equal(frame_time_for_request_at(*state, 1234), 1300);
}

static void a_huge_period_means_never(void **state) {
    loop_t *loop = *state = new_test_loop((loop_options){.frame_period = INT64_MAX});
    assert_ok(loop_frame(loop, never_called, NULL));
    assert_int_equal(loop_run_once(loop, LOOP_US), 1);
}

static void request_another(loop_t *loop, void *arg) {
    note(arg);
    assert_ok(loop_frame(loop, note_arg, "another"));
}

static void requests_run_in_order_and_cannot_join_the_running_frame(void **state) {
    loop_t *loop = *state;
    loop_id cancelled;
    assert_ok(loop_frame(loop, request_another, "a"));
    assert_ok(loop_frame(loop, cancel_target, &cancelled));
    cancelled = loop_frame(loop, never_called, NULL);
    assert_ok(loop_frame(loop, note_arg, "b"));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_order("a b");
    loop_ns first = loop_clock(loop);
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 0);
    assert_order("another");
    assert_between(loop_clock(loop), 2 * first - 1, 2 * first + 1);
}

static void a_stop_leaves_the_rest_of_the_frame_due(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_frame(loop, note_and_stop, "a"));
    assert_ok(loop_frame(loop, note_arg, "b"));
    assert_int_equal(loop_run(loop), 1);
    assert_ok(loop_frame(loop, note_arg, "next"));
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_order("a b");
}

static void a_cancelled_request_is_no_deadline(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_cancel(loop, loop_frame(loop, never_called, NULL)));
    assert_ok(loop_after(loop, LOOP_SEC, note_arg, "timer"));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 0);
    assert_order("timer");
}

static void request_and_stall(loop_t *loop, void *arg) {
    note(arg);
    assert_ok(loop_frame(loop, note_arg, "frame"));
    assert_ok(loop_microtask(loop, note_arg, "micro"));
    stall(SHORT_PERIOD);
}

static void request_and_stall_when_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)fd, (void)events;
    assert_ok(loop_cancel(loop, loop_self(loop)));
    request_and_stall(loop, arg);
}

static void a_due_frame_goes_ahead_of_any_callback_but_a_microtask(void **state) {
    loop_t *loop = *state = new_test_loop((loop_options){.frame_period = SHORT_PERIOD});
    int fd = open_readable_pipe().reader;
    for (int i = 0; i < 2; i++) {
        assert_ok(loop_task(loop, request_and_stall, "task"));
        assert_ok(loop_watch(loop, fd, LOOP_READ, request_and_stall_when_ready, "io"));
        assert_ok(loop_after(loop, 0, request_and_stall, "timer"));
    }
    assert_int_equal(loop_run(loop), 0);
    assert_order("task micro frame task micro frame io micro frame io micro frame "
                 "timer micro frame timer micro frame");
}

static void a_frame_that_fell_due_outside_a_run_goes_first(void **state) {
    loop_t *loop = *state = new_test_loop((loop_options){.frame_period = SHORT_PERIOD});
    assert_ok(loop_task(loop, note_arg, "task"));
    request_and_stall(loop, "host");
    assert_int_equal(loop_run(loop), 0);
    assert_order("host micro frame task");
}

static void slow_animation(loop_t *loop, void *arg) {
    note(arg);
    assert_ok(loop_frame(loop, slow_animation, arg));
    stall(2 * SHORT_PERIOD);
}

static void slow_frames_let_one_other_callback_through_each(void **state) {
    loop_t *loop = *state = new_test_loop((loop_options){.frame_period = SHORT_PERIOD});
    assert_ok(loop_task(loop, note_arg, "a"));
    assert_ok(loop_task(loop, note_arg, "b"));
    assert_ok(loop_after(loop, 0, note_and_stop, "c"));
    slow_animation(loop, "frame");
    assert_int_equal(loop_run(loop), 1);
    assert_order("frame frame a frame b frame c");
}

static void assert_past_a_grid_point(loop_t *loop, void *requested) {
    assert_at_least(loop_clock(loop) / SHORT_PERIOD,
                    *(const loop_ns *)requested / SHORT_PERIOD + 1);
    note("frame");
}

static void stall_then_request(loop_t *loop, void *requested) {
    assert_ok(loop_frame(loop, do_nothing, NULL));
    stall(3 * SHORT_PERIOD);
    *(loop_ns *)requested = loop_clock(loop);
    assert_ok(loop_frame(loop, assert_past_a_grid_point, requested));
}

static void a_request_does_not_join_a_frame_that_is_already_late(void **state) {
    loop_t *loop = *state = new_test_loop((loop_options){.frame_period = SHORT_PERIOD});
    loop_ns requested;
    assert_ok(loop_task(loop, stall_then_request, &requested));
    assert_int_equal(loop_run(loop), 0);
    assert_order("frame");
}

static void animate(loop_t *loop, void *arg) {
    note(arg);
    assert_ok(loop_frame(loop, animate, arg));
}

static void frames_that_use_up_every_budget_let_one_other_callback_through_each(void **state) {
    loop_t *loop = *state = new_test_loop((loop_options){.frame_period = SHORT_PERIOD});
    assert_ok(loop_frame(loop, animate, "a"));
    assert_ok(loop_frame(loop, animate, "b"));
    for (int i = 0; i < 4; i++) assert_ok(loop_task(loop, note_arg, "task"));
    for (int run = 0; run < 12; run++) {
        stall(SHORT_PERIOD);
        assert_int_equal(loop_run_for(loop, 0), 1);
    }
    assert_order("a b task a b task a b task a b task");
}

static void a_callback_that_cancels_the_last_request_has_got_through(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_frame(loop, stop_loop, NULL));
    assert_int_equal(loop_run(loop), 0);
    loop_id request = assert_ok(loop_frame(loop, never_called, NULL));
    assert_ok(loop_task(loop, cancel_target, &request));
    assert_int_equal(loop_run_once(loop, 0), 0);

    assert_ok(loop_at(loop, 2 * (LOOP_SEC / 60), note_arg, "timer"));
    assert_ok(loop_frame(loop, note_arg, "frame"));
    assert_int_equal(loop_run(loop), 0);
    assert_order("frame timer");
}

static void chain_tasks(loop_t *loop, void *arg) {
    note(arg);
    assert_ok(loop_task(loop, chain_tasks, arg));
}

static void slow_frames_and_a_chain_of_tasks_take_turns(void **state) {
    loop_t *loop = *state = new_test_loop((loop_options){.frame_period = SHORT_PERIOD});
    chain_tasks(loop, "task");
    slow_animation(loop, "frame");
    for (int turn = 0; turn < 3; turn++) assert_int_equal(loop_run_once(loop, 0), 1);
    assert_order("task frame frame task frame task frame task frame");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        VIRTUAL_TIME_TEST(the_default_period_is_a_sixtieth_of_a_second),
        LOOPLESS_TEST(a_negative_period_means_the_default),
        LOOPLESS_TEST(a_request_is_due_at_the_first_grid_point_after_it),
        LOOPLESS_TEST(a_huge_period_means_never),
        VIRTUAL_TIME_TEST(requests_run_in_order_and_cannot_join_the_running_frame),
        VIRTUAL_TIME_TEST(a_stop_leaves_the_rest_of_the_frame_due),
        VIRTUAL_TIME_TEST(a_cancelled_request_is_no_deadline),
        LOOPLESS_TEST(a_due_frame_goes_ahead_of_any_callback_but_a_microtask),
        LOOPLESS_TEST(a_frame_that_fell_due_outside_a_run_goes_first),
        LOOPLESS_TEST(slow_frames_let_one_other_callback_through_each),
        LOOPLESS_TEST(a_request_does_not_join_a_frame_that_is_already_late),
        LOOPLESS_TEST(frames_that_use_up_every_budget_let_one_other_callback_through_each),
        VIRTUAL_TIME_TEST(a_callback_that_cancels_the_last_request_has_got_through),
        LOOPLESS_TEST(slow_frames_and_a_chain_of_tasks_take_turns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
