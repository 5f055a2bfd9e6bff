/* Stock futures and coroutines, and ways to see their results. */
#include "futures.h"

/* ---- Failures that nobody receives ---- */

struct reports reports;

void log_report(loop_t *loop, int64_t error, const char *source, void *arg) {
    struct reports *log = arg;
    *log = (struct reports){log->count + 1, error, source};
}

int set_up_async(void **state) {
    set_up_virtual_time(state);
    reports = (struct reports){0};
    return loop_on_error(*state, log_report, &reports);
}

int tear_down_async(void **state) {
    tear_down(state);
    if (reports.count) fail_msg("%s: %s", reports.source, loop_strerror(reports.error));
    return 0;
}

/* ---- Seeing results ---- */

void record(loop_t *loop, int64_t result, void *arg) {
    struct outcome *outcome = arg;
    *outcome = (struct outcome){outcome->calls + 1, result, loop_now(loop)};
}

loop_future record_step(loop_t *loop, int64_t result, void *outcome) {
    record(loop, result, outcome);
    return loop_settled(loop, result);
}

loop_future observe(loop_t *loop, loop_future future, struct outcome *outcome) {
    *outcome = (struct outcome){0};
    assert_ok(loop_then(loop, future, record, outcome));
    return future;
}

void run_to_end(loop_t *loop) {
    assert_int_equal(loop_run(loop), 0);
}

void run_ready(loop_t *loop) {
    assert_ok(loop_run_for(loop, LOOP_FOREVER));
}

struct outcome outcome_of(loop_t *loop, loop_future future) {
    struct outcome outcome;
    observe(loop, future, &outcome);
    run_to_end(loop);
    assert_int_equal(outcome.calls, 1);
    return outcome;
}

int64_t result_of(loop_t *loop, loop_future future) {
    struct outcome outcome = {0};
    const int taken = loop_then(loop, future, record, &outcome);
    if (taken < 0) return taken;
    while (!outcome.calls && assert_ok(loop_run_once(loop, LOOP_FOREVER)) == 1) continue;
    assert_int_equal(outcome.calls, 1);
    return outcome.result;
}

void note_then(loop_t *loop, int64_t result, void *word) {
    note(word);
}

void never_then(loop_t *loop, int64_t result, void *arg) {
    never_called(loop, arg);
}

/* ---- Stock futures ---- */

loop_future pending(loop_t *loop) {
    return loop_promise(loop, NULL, NULL);
}

loop_future pass_on(loop_t *loop, int64_t result, void *arg) {
    return loop_settled(loop, result);
}

void *as_arg(int number) {
    return (void *)(intptr_t)number;
}

loop_future replace_success(loop_t *loop, int64_t result, void *replacement) {
    return loop_settled(loop, result < 0 ? result : (intptr_t)replacement);
}

loop_future after(loop_t *loop, loop_ns delay, int result) {
    return loop_chain(loop, loop_sleep(loop, delay), replace_success, as_arg(result));
}

void settle_now(loop_t *loop, void *arg) {
    const struct settlement *settlement = arg;
    assert_ok(loop_settle(loop, settlement->promise, settlement->result));
}

loop_future stubborn(loop_t *loop, loop_ns delay, int result) {
    static struct settlement settlements[8];
    static size_t made;
    struct settlement *next = &settlements[made++ % COUNT_OF(settlements)];
    *next = (struct settlement){loop_promise(loop, note_arg, "interrupted"), result};
    assert_ok(loop_after(loop, delay, settle_now, next));
    return next->promise;
}

loop_future interrupted(loop_t *loop, loop_future future) {
    assert_ok(loop_interrupt(loop, future));
    return future;
}

void interrupt_target(loop_t *loop, void *future) {
    interrupted(loop, *(const loop_future *)future);
}

combinator_fn *nth_combinator(size_t n) {
    combinator_fn *const combinators[] = {loop_all, loop_all_settled, loop_race, loop_any};
    return combinators[n % COUNT_OF(combinators)];
}

loop_future wrap(loop_t *loop, loop_future inner, size_t way) {
    if (way < COMBINATORS) return nth_combinator(way)(loop, &inner, 1, NULL);
    if (way == COMBINATORS) return loop_timeout(loop, inner, LOOP_FOREVER);
    return loop_chain(loop, inner, pass_on, NULL);
}

int take_free_permits(loop_t *loop, loop_id semaphore) {
    int count = 0;
    while (outcome_of(loop, interrupted(loop, loop_semaphore_acquire(loop, semaphore))).result > 0)
        count++;
    return count;
}

/* ---- Stock coroutines ---- */

int64_t return_arg(loop_t *loop, void *number) {
    return (intptr_t)number;
}

int64_t note_and_return(loop_t *loop, void *word) {
    note(word);
    return 0;
}

int64_t await_target(loop_t *loop, void *future) {
    return loop_await(loop, *(const loop_future *)future);
}

int64_t sleep_seconds(loop_t *loop, void *seconds) {
    return loop_await(loop, loop_sleep(loop, (intptr_t)seconds * LOOP_SEC));
}

int64_t sleep_and_clean_up(loop_t *loop, void *word) {
    int64_t result = sleep_seconds(loop, as_arg(3600));
    loop_shield(loop, sleep_seconds, as_arg(1));
    note(word);
    return result;
}

void exhaust_objects(loop_t *loop, int spare) {
    loop_id small[8];
    loop_future large[8];
    for (int i = 0; i < spare; i++) {
        small[i] = assert_ok(loop_event_new(loop));
        large[i] = loop_settled(loop, 0);
    }
    fail_allocation(1, FAIL_FOR_GOOD);
    while (loop_event_new(loop) > 0) continue;
    while (loop_promise(loop, NULL, NULL).id > 0) continue;
    for (int i = 0; i < spare; i++) {
        assert_ok(loop_cancel(loop, small[i]));
        assert_ok(loop_detach(loop, large[i]));
    }
    if (spare > 0) assert_ok(loop_run_for(loop, LOOP_FOREVER));
}

void __tsan_acquire(void *address) __attribute__((weak));

void need_coroutines_after_fork(void) {
    if (__tsan_acquire) skip();
}
