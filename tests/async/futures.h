/* What the tests of futures share: stock futures and coroutines, and ways to see their results. */
#ifndef TEST_FUTURES_H
#define TEST_FUTURES_H

#include "support/support.h"

#include <loop/coroutine.h>
#include <loop/sync.h>

/* ---- Failures that nobody receives ---- */

static struct reports {
    int count;
    int64_t error; /* of the last */
    const char *source;
} reports;

static inline void log_report(loop_t *loop, int64_t error, const char *source, void *arg) {
    struct reports *log = arg;
    *log = (struct reports){log->count + 1, error, source};
}

/* Asserts how many there have been since the last call, and the last one's error. */
#define assert_reports(expected_count, expected_error)   \
    do {                                                 \
        assert_int_equal(reports.count, expected_count); \
        assert_int_equal(reports.error, expected_error); \
        reports.count = 0;                               \
    } while (0)

/* A test in virtual time, which fails if it leaves a report unclaimed. */
#define ASYNC_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_async, tear_down_async)

static inline int set_up_async(void **state) {
    set_up_virtual_time(state);
    reports = (struct reports){0};
    return loop_on_error(*state, log_report, &reports);
}

static inline int tear_down_async(void **state) {
    tear_down(state);
    if (reports.count) fail_msg("%s: %s", reports.source, loop_strerror(reports.error));
    return 0;
}

/* ---- Seeing results ---- */

struct outcome {
    int calls;
    int64_t result;
    loop_ns time;
};

static inline void record(loop_t *loop, int64_t result, void *arg) {
    struct outcome *outcome = arg;
    *outcome = (struct outcome){outcome->calls + 1, result, loop_now(loop)};
}

static inline loop_future record_step(loop_t *loop, int64_t result, void *outcome) {
    record(loop, result, outcome);
    return loop_settled(loop, result);
}

/* Takes the future, and gives it back to be settled or interrupted. */
static inline loop_future observe(loop_t *loop, loop_future future, struct outcome *outcome) {
    *outcome = (struct outcome){0};
    assert_ok(loop_then(loop, future, record, outcome));
    return future;
}

#define assert_outcome(outcome, expected)             \
    do {                                              \
        assert_int_equal((outcome).calls, 1);         \
        assert_int_equal((outcome).result, expected); \
    } while (0)

static inline void run_to_end(loop_t *loop) {
    assert_int_equal(loop_run(loop), 0);
}

/* Runs all that is ready. Virtual time stands still. */
static inline void run_ready(loop_t *loop) {
    assert_ok(loop_run_for(loop, LOOP_FOREVER));
}

/* Takes the future and runs the loop to its end. */
static inline struct outcome outcome_of(loop_t *loop, loop_future future) {
    struct outcome outcome;
    observe(loop, future, &outcome);
    run_to_end(loop);
    assert_int_equal(outcome.calls, 1);
    return outcome;
}

#define assert_gives(loop, future, expected) \
    assert_int_equal(outcome_of(loop, future).result, expected)

#define assert_gives_at(loop, future, expected, when)         \
    do {                                                      \
        const struct outcome seen = outcome_of(loop, future); \
        assert_int_equal(seen.result, expected);              \
        assert_int_equal(seen.time, when);                    \
    } while (0)

static inline void note_then(loop_t *loop, int64_t result, void *word) {
    note(word);
}

static inline void never_then(loop_t *loop, int64_t result, void *arg) {
    never_called(loop, arg);
}

/* ---- Stock futures ---- */

static inline loop_future pending(loop_t *loop) {
    return loop_promise(loop, NULL, NULL);
}

static inline loop_future pass_on(loop_t *loop, int64_t result, void *arg) {
    return loop_settled(loop, result);
}

/* A small number as a callback's argument. */
static inline void *as_arg(int number) {
    return (void *)(intptr_t)number;
}

static inline loop_future replace_success(loop_t *loop, int64_t result, void *replacement) {
    return loop_settled(loop, result < 0 ? result : (intptr_t)replacement);
}

/* Gives the result after the delay, unless it is interrupted. */
static inline loop_future after(loop_t *loop, loop_ns delay, int result) {
    return loop_chain(loop, loop_sleep(loop, delay), replace_success, as_arg(result));
}

struct settlement {
    loop_future promise;
    int64_t result;
};

static inline void settle_now(loop_t *loop, void *arg) {
    const struct settlement *settlement = arg;
    assert_ok(loop_settle(loop, settlement->promise, settlement->result));
}

/* The same, but an interrupt only notes "interrupted". Eight may be pending at once. */
static inline loop_future stubborn(loop_t *loop, loop_ns delay, int result) {
    static struct settlement settlements[8];
    static size_t made;
    struct settlement *next = &settlements[made++ % COUNT_OF(settlements)];
    *next = (struct settlement){loop_promise(loop, note_arg, "interrupted"), result};
    assert_ok(loop_after(loop, delay, settle_now, next));
    return next->promise;
}

static inline loop_future interrupted(loop_t *loop, loop_future future) {
    assert_ok(loop_interrupt(loop, future));
    return future;
}

static inline void interrupt_target(loop_t *loop, void *future) {
    interrupted(loop, *(const loop_future *)future);
}

typedef loop_future combinator_fn(loop_t *loop, const loop_future *futures, size_t count,
                                  int64_t *results);

static inline combinator_fn *nth_combinator(size_t n) {
    combinator_fn *const combinators[] = {loop_all, loop_all_settled, loop_race, loop_any};
    return combinators[n % COUNT_OF(combinators)];
}

/* Puts a future inside another, in one of WRAPPINGS ways. The first four are the combinators. */
enum { ALL, ALL_SETTLED, RACE, ANY, COMBINATORS, WRAPPINGS = 6 };
static inline loop_future wrap(loop_t *loop, loop_future inner, size_t way) {
    if (way < COMBINATORS) return nth_combinator(way)(loop, &inner, 1, NULL);
    if (way == COMBINATORS) return loop_timeout(loop, inner, LOOP_FOREVER);
    return loop_chain(loop, inner, pass_on, NULL);
}

/* Takes all of a semaphore's free permits, and gives their number. */
static inline int take_free_permits(loop_t *loop, loop_id semaphore) {
    int count = 0;
    while (outcome_of(loop, interrupted(loop, loop_semaphore_acquire(loop, semaphore))).result > 0)
        count++;
    return count;
}

/* ---- Stock coroutines ---- */

static inline int64_t return_arg(loop_t *loop, void *number) {
    return (intptr_t)number;
}

static inline int64_t note_and_return(loop_t *loop, void *word) {
    note(word);
    return 0;
}

static inline int64_t await_target(loop_t *loop, void *future) {
    return loop_await(loop, *(const loop_future *)future);
}

static inline int64_t sleep_seconds(loop_t *loop, void *seconds) {
    return loop_await(loop, loop_sleep(loop, (intptr_t)seconds * LOOP_SEC));
}

/* Sleeps for an hour, and then needs a second to clean up, whatever happens. */
static inline int64_t sleep_and_clean_up(loop_t *loop, void *word) {
    int64_t result = sleep_seconds(loop, as_arg(3600));
    loop_shield(loop, sleep_seconds, as_arg(1));
    note(word);
    return result;
}

#endif
