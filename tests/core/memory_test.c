/* How much memory the loop takes, and when it releases it. */
#include "support/support.h"

enum { SPARE = 512 * 1024, OVERHEAD = 128 * 1024, BURST = 200000 };

static loop_sender *sender;
static loop_id timers[BURST];

static void queue_tasks(loop_t *loop, int count) {
    for (int i = 0; i < count; i++) assert_ok(loop_task(loop, do_nothing, NULL));
}

static void queue_microtasks(loop_t *loop, int count) {
    for (int i = 0; i < count; i++) assert_ok(loop_microtask(loop, do_nothing, NULL));
}

static void post_tasks(loop_t *loop, int count) {
    (void)loop;
    for (int i = 0; i < count; i++) assert_ok(loop_post(sender, do_nothing, NULL));
}

/* The deadlines are spread over a tenth of a second, in no order, and many are shared. */
static void arm_timers(loop_t *loop, int count) {
    for (int i = 0; i < count; i++)
        timers[i] =
            assert_ok(loop_after(loop, i * INT64_C(617) % 1000 * 100 * LOOP_US, do_nothing, NULL));
}

static void arm_tied_timers(loop_t *loop, int count) {
    for (int i = 0; i < count; i++) assert_ok(loop_after(loop, LOOP_MS, do_nothing, NULL));
}

static void arm_move_and_cancel_timers(loop_t *loop, int count) {
    arm_timers(loop, count);
    for (int i = 0; i < count; i++) assert_ok(loop_reschedule(loop, timers[i], i * LOOP_US));
    for (int i = 0; i < count; i++) assert_ok(loop_cancel(loop, timers[i]));
}

static void request_frames(loop_t *loop, int count) {
    for (int i = 0; i < count; i++) assert_ok(loop_frame(loop, do_nothing, NULL));
}

static void (*const loads[])(loop_t *loop, int count) = {
    queue_tasks,     queue_microtasks,           post_tasks,    arm_timers,
    arm_tied_timers, arm_move_and_cancel_timers, request_frames};

static void run_load(loop_t *loop, size_t load, int count) {
    loads[load](loop, count);
    assert_int_equal(loop_run(loop), 0);
}

static void a_steady_load_needs_no_allocation(void **state) {
    loop_t *loop = *state;
    const int count = 1000;
    sender = loop_sender_new(loop, false);
    for (size_t load = 0; load < COUNT_OF(loads); load++) {
        for (int warm_up = 0; warm_up < 4; warm_up++) run_load(loop, load, count);
        size_t before = allocation_count();
        for (int round = 0; round < 4; round++) run_load(loop, load, count);
        if (allocation_count() > before)
            fail_msg("load %zu made %zu allocations", load, allocation_count() - before);
    }
    loop_sender_free(sender);
}

static void a_timer_takes_at_most_72_bytes(void **state) {
    loop_t *loop = *state;
    size_t before = live_bytes();
    arm_timers(loop, BURST / 2);
    assert_at_most(live_bytes() - before, 72 * (BURST / 2));
    assert_int_equal(loop_run_once(loop, 50 * LOOP_MS), 1);
    assert_at_most(live_bytes() - before, 72 * (BURST / 2));
}

static void rescheduling_needs_no_memory(void **state) {
    loop_t *loop = *state;
    int count = scaled(20000);
    arm_timers(loop, count);
    fail_allocation(1, FAIL_FOR_GOOD);
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < count; i++)
            assert_ok(loop_reschedule(loop, timers[i], round % 2 ? count - i : i * LOOP_SEC));
    }
    assert_int_equal(loop_run(loop), 0);
}

static void idle_for(loop_t *loop, loop_ns duration) {
    assert_ok(loop_after(loop, duration, do_nothing, NULL));
    assert_int_equal(loop_run(loop), 0);
}

static void memory_returns_after_a_burst(void **state) {
    (void)state;
    for (size_t load = 0; load < COUNT_OF(loads); load++) {
        loop_t *loop = new_test_loop((loop_options){.virtual_time = true});
        sender = loop_sender_new(loop, false);
        size_t before = live_bytes();
        run_load(loop, load, scaled(BURST / 2) + BURST / 4);
        idle_for(loop, LOOP_MS);
        if (live_bytes() > before + SPARE + OVERHEAD)
            fail_msg("load %zu left %zu bytes", load, live_bytes() - before);
        loop_sender_free(sender);
        assert_int_equal(loop_free(loop), 0);
    }
}

static void one_late_survivor_does_not_hold_a_bursts_memory(void **state) {
    loop_t *loop = *state;
    size_t before = live_bytes();
    arm_timers(loop, BURST / 2);
    assert_ok(loop_keep_alive(loop, loop_after(loop, LOOP_FOREVER, never_called, NULL), false));
    idle_for(loop, 5 * LOOP_SEC);
    assert_at_most(live_bytes() - before, SPARE + OVERHEAD);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        VIRTUAL_TIME_TEST(a_steady_load_needs_no_allocation),
        VIRTUAL_TIME_TEST(a_timer_takes_at_most_72_bytes),
        VIRTUAL_TIME_TEST(rescheduling_needs_no_memory),
        LOOPLESS_TEST(memory_returns_after_a_burst),
        VIRTUAL_TIME_TEST(one_late_survivor_does_not_hold_a_bursts_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
