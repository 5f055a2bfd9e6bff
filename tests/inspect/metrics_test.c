/* Metrics, and the queue counters that traces share with them. */
#include "support/futures.h"
#include "support/support.h"

#include <loop/coroutine.h>
#include <loop/inspect.h>

#include <signal.h>

static loop_metrics metrics_of(loop_t *loop) {
    loop_metrics metrics;
    assert_ok(loop_metrics_read(loop, &metrics));
    return metrics;
}

static void cancel_self(loop_t *loop, int signo, void *arg) {
    assert_ok(loop_cancel(loop, loop_self(loop)));
}

static void callbacks_are_counted_by_kind(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_metrics_start(loop));
    for (int i = 0; i < 7; i++) assert_ok(loop_task(loop, do_nothing, NULL));
    for (int i = 0; i < 6; i++) assert_ok(loop_microtask(loop, do_nothing, NULL));
    for (int i = 0; i < 5; i++) assert_ok(loop_after(loop, 0, do_nothing, NULL));
    for (int i = 0; i < 4; i++) assert_ok(loop_frame(loop, do_nothing, NULL));
    for (int i = 0; i < 3; i++) {
        assert_ok(loop_watch(loop, open_readable_pipe().reader, LOOP_READ, note_ready_once, "fd"));
    }
    assert_ok(loop_signal(loop, SIGUSR1, cancel_self, NULL));
    assert_ok(raise(SIGUSR1));
    assert_ok(loop_after_wait(loop, do_nothing, NULL));
    assert_int_equal(loop_run(loop), 0);
    assert_order("fd fd fd");

    const loop_metrics metrics = metrics_of(loop);
    assert_int_equal(metrics.callbacks.tasks, 7);
    assert_int_equal(metrics.callbacks.microtasks, 6);
    assert_int_equal(metrics.callbacks.timers, 5);
    assert_int_equal(metrics.callbacks.frames, 4);
    assert_int_equal(metrics.callbacks.descriptors, 3);
    assert_int_equal(metrics.callbacks.signals, 1);
    assert_int_equal(metrics.callbacks.hooks, metrics.turns);
    assert_at_least(metrics.turns, 2);
    assert_int_equal(metrics.task_queue.most, 7);
    assert_int_equal(metrics.microtask_queue.most, 6);
    assert_int_equal(metrics.missed_frames, 0);
}

static void slow(loop_t *loop, void *arg) {
    stall(5 * LOOP_MS);
}

static void time_outside_a_run_is_neither_busy_nor_idle(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_metrics_start(loop));
    loop_ns within_runs = 0;
    for (int i = 0; i < 2; i++) {
        stall(5 * LOOP_MS);
        assert_ok(loop_after(loop, 100 * LOOP_SEC, slow, NULL));
        const loop_ns start = monotonic_time();
        assert_int_equal(loop_run(loop), 0);
        within_runs += monotonic_time() - start + 100 * LOOP_SEC;
    }
    stall(5 * LOOP_MS);

    const loop_metrics metrics = metrics_of(loop);
    assert_int_equal(metrics.turns, 2);
    assert_at_least(metrics.busy, 10 * LOOP_MS);
    assert_at_least(metrics.idle, 200 * LOOP_SEC);
    assert_at_most(metrics.busy + metrics.idle, within_runs);
    assert_between(metrics.longest_callback, 5 * LOOP_MS, metrics.busy - 5 * LOOP_MS);
}

static void percentiles_are_at_most_a_sixteenth_too_high(void **state) {
    loop_t *loop = *state;
    static const loop_ns units[] = {1, 37, LOOP_MS, LOOP_FOREVER / 1000};
    for (size_t each = 0; each < COUNT_OF(units); each++) {
        const loop_ns unit = units[each];
        assert_ok(loop_metrics_start(loop));
        assert_int_equal(metrics_of(loop).lateness.p999, 0);
        for (int i = 1; i <= 1000; i++) assert_ok(loop_at(loop, -i * unit, do_nothing, NULL));
        assert_int_equal(loop_run(loop), 0);

        const loop_metrics metrics = metrics_of(loop);
        assert_between(metrics.lateness.p50, 500 * unit, 532 * unit);
        assert_between(metrics.lateness.p90, 900 * unit, 957 * unit);
        assert_between(metrics.lateness.p99, 990 * unit, 1000 * unit);
        assert_between(metrics.lateness.p999, 999 * unit, 1000 * unit);
        assert_int_equal(metrics.lateness.most, 1000 * unit);
    }
}

static void a_missed_frame_counts_once_however_many_requests_it_had(void **state) {
    loop_t *loop = *state = new_test_loop((loop_options){.frame_period = LOOP_MS});
    assert_ok(loop_metrics_start(loop));
    const loop_ns start = monotonic_time();
    for (int i = 0; i < 10; i++) assert_ok(loop_frame(loop, do_nothing, NULL));
    stall(5 * LOOP_MS);
    assert_int_equal(loop_run(loop), 0);
    assert_between(metrics_of(loop).missed_frames, 4, (monotonic_time() - start) / LOOP_MS);
}

/* ---- The queues' depths, against a count that the test keeps ---- */

static struct {
    uint64_t tasks, microtasks;
    int fuel;
    struct rng rng;
    bool counting;
} tally;

static void check_and_add(loop_t *loop);

static void on_task(loop_t *loop, void *arg) {
    tally.tasks--;
    check_and_add(loop);
}

static void on_microtask(loop_t *loop, void *arg) {
    tally.microtasks--;
    check_and_add(loop);
}

static void on_result(loop_t *loop, int64_t result, void *arg) {
    on_microtask(loop, arg);
}

static void on_yielded(loop_t *loop, int64_t result, void *arg) {
    on_task(loop, arg);
}

/* Unlike a future that is born settled, it is never put off to a task. */
static loop_future kept_promise(loop_t *loop) {
    const loop_future promise = loop_promise(loop, NULL, NULL);
    assert_ok(loop_settle(loop, promise, 0));
    return promise;
}

static void add_entries(loop_t *loop) {
    const uint64_t manner = rng_below(&tally.rng, 4);
    uint64_t count =
        rng_one_in(&tally.rng, 100) ? rng_below(&tally.rng, 600) : rng_below(&tally.rng, 2);
    for (; count > 0 && tally.fuel > 0; count--, tally.fuel--) {
        if (manner == 0) assert_ok(loop_task(loop, on_task, NULL));
        if (manner == 1) assert_ok(loop_then(loop, loop_yield(loop), on_yielded, NULL));
        if (manner == 2) assert_ok(loop_microtask(loop, on_microtask, NULL));
        if (manner == 3) assert_ok(loop_then(loop, kept_promise(loop), on_result, NULL));
        ++*(manner < 2 ? &tally.tasks : &tally.microtasks);
    }
}

static void check_and_add(loop_t *loop) {
    if (rng_one_in(&tally.rng, 50)) {
        tally.counting = !tally.counting;
        assert_ok(tally.counting ? loop_metrics_start(loop) : loop_metrics_stop(loop));
    }
    if (rng_one_in(&tally.rng, 50)) loop_stop(loop);
    add_entries(loop);
    if (!tally.counting || rng_below(&tally.rng, 4) > 0) return;
    const loop_metrics metrics = metrics_of(loop);
    assert_int_equal(metrics.task_queue.now, tally.tasks);
    assert_int_equal(metrics.microtask_queue.now, tally.microtasks);
}

static void depths_are_exact_whenever_counting_starts(void **state) {
    loop_t *loop = *state;
    tally.rng = rng_for_test();
    for (tally.fuel = scaled(40000); tally.fuel > 0;) {
        check_and_add(loop);
        assert_ok(loop_run(loop));
    }
    while (assert_ok(loop_run(loop)) > 0) continue;
    assert_int_equal(tally.tasks + tally.microtasks, 0);
}

static void expect_depth(loop_t *loop, void *left) {
    assert_int_equal(metrics_of(loop).task_queue.now, --*(int *)left);
}

static void each_post_is_an_entry_of_the_task_queue(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_metrics_start(loop));
    loop_sender *sender = loop_sender_new(loop, false);
    for (int round = 0; round < 3; round++) {
        int left = 600;
        for (int i = 0; i < 600; i++) assert_ok(loop_post(sender, expect_depth, &left));
        assert_int_equal(loop_run(loop), 0);
        assert_int_equal(left, 0);
    }
    assert_int_equal(metrics_of(loop).task_queue.most, 600);
    loop_sender_free(sender);
}

static void expect_depth_then(loop_t *loop, int64_t result, void *left) {
    expect_depth(loop, left);
}

static void so_is_each_posted_result(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_metrics_start(loop));
    loop_sender *sender = loop_sender_new(loop, false);
    int left = 601;
    for (int i = 0; i < 600; i++) {
        const loop_future promise = loop_promise(loop, NULL, NULL);
        assert_ok(loop_then(loop, promise, expect_depth_then, &left));
        assert_ok(loop_post_settle(sender, promise, 0));
    }
    assert_ok(loop_post(sender, expect_depth, &left));
    assert_int_equal(loop_run(loop), 0);
    assert_int_equal(left, 0);
    loop_sender_free(sender);
}

static void misuse_is_an_error(void **state) {
    loop_t *loop = *state;
    loop_metrics metrics;
    assert_int_equal(loop_metrics_read(loop, &metrics), -ENOENT);
    assert_ok(loop_metrics_stop(loop));
    for (size_t nth = 1; nth <= 2; nth++) {
        fail_allocation(nth, FAIL_ONCE);
        assert_int_equal(loop_metrics_start(loop), -ENOMEM);
    }
    assert_ok(loop_metrics_start(loop));
    assert_int_equal(loop_metrics_read(loop, NULL), -EINVAL);
    assert_ok(loop_metrics_stop(loop));
    assert_int_equal(loop_metrics_read(loop, &metrics), -ENOENT);
    assert_int_equal(loop_metrics_start(NULL), -EINVAL);
    assert_int_equal(loop_metrics_read(NULL, &metrics), -EINVAL);
    assert_int_equal(loop_metrics_stop(NULL), -EINVAL);
}

/* After a burst of coroutines, the library sets such a timer to free their stacks. */
static void a_timer_on_the_real_clock_is_not_late_in_virtual_time(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_metrics_start(loop));
    for (int i = 0; i < 100; i++) assert_ok(loop_detach(loop, loop_spawn(loop, return_arg, NULL)));
    loop_sender *sender = loop_sender_new(loop, true);
    while (metrics_of(loop).callbacks.timers == 0) assert_ok(loop_run_once(loop, LOOP_FOREVER));
    loop_sender_free(sender);
    assert_int_equal(metrics_of(loop).lateness.p50, 0);
    assert_int_equal(metrics_of(loop).lateness.most, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        VIRTUAL_TIME_TEST(callbacks_are_counted_by_kind),
        VIRTUAL_TIME_TEST(time_outside_a_run_is_neither_busy_nor_idle),
        VIRTUAL_TIME_TEST(percentiles_are_at_most_a_sixteenth_too_high),
        LOOPLESS_TEST(a_missed_frame_counts_once_however_many_requests_it_had),
        REAL_TIME_TEST(depths_are_exact_whenever_counting_starts),
        REAL_TIME_TEST(each_post_is_an_entry_of_the_task_queue),
        REAL_TIME_TEST(so_is_each_posted_result),
        VIRTUAL_TIME_TEST(misuse_is_an_error),
        VIRTUAL_TIME_TEST(a_timer_on_the_real_clock_is_not_late_in_virtual_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
