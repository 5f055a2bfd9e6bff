/* What the tests of futures share: stock futures and coroutines, and ways to see their results. */
#ifndef TEST_FUTURES_H
#define TEST_FUTURES_H

#include "support/support.h"

#include <loop/coroutine.h>
#include <loop/sync.h>

/* ---- Failures that nobody receives ---- */

struct reports {
    int count;
    int64_t error; /* of the last */
    const char *source;
};
extern struct reports reports;

void log_report(loop_t *loop, int64_t error, const char *source, void *arg);

/* Asserts how many there have been since the last call, and the last one's error. */
#define assert_reports(expected_count, expected_error)   \
    do {                                                 \
        assert_int_equal(reports.count, expected_count); \
        assert_int_equal(reports.error, expected_error); \
        reports.count = 0;                               \
    } while (0)

/* A test in virtual time, which fails if it leaves a report unclaimed. */
#define ASYNC_TEST(test) cmocka_unit_test_setup_teardown(test, set_up_async, tear_down_async)

int set_up_async(void **state);

int tear_down_async(void **state);

/* ---- Seeing results ---- */

struct outcome {
    int calls;
    int64_t result;
    loop_ns time;
};

void record(loop_t *loop, int64_t result, void *arg);

loop_future record_step(loop_t *loop, int64_t result, void *outcome);

/* Takes the future, and returns it to be settled or interrupted. */
loop_future observe(loop_t *loop, loop_future future, struct outcome *outcome);

#define assert_outcome(outcome, expected)             \
    do {                                              \
        assert_int_equal((outcome).calls, 1);         \
        assert_int_equal((outcome).result, expected); \
    } while (0)

void run_to_end(loop_t *loop);

/* Runs all that is ready. Virtual time stands still. */
void run_ready(loop_t *loop);

/* Takes the future and runs the loop to its end. */
struct outcome outcome_of(loop_t *loop, loop_future future);

/* Takes the future, and runs the loop only until it has settled. Returns its result. */
int64_t result_of(loop_t *loop, loop_future future);

#define assert_settles_with(loop, future, expected) \
    assert_int_equal(outcome_of(loop, future).result, expected)

#define assert_settles_at(loop, future, expected, when)       \
    do {                                                      \
        const struct outcome seen = outcome_of(loop, future); \
        assert_int_equal(seen.result, expected);              \
        assert_int_equal(seen.time, when);                    \
    } while (0)

void note_then(loop_t *loop, int64_t result, void *word);

void never_then(loop_t *loop, int64_t result, void *arg);

/* ---- Stock futures ---- */

loop_future pending(loop_t *loop);

loop_future pass_on(loop_t *loop, int64_t result, void *arg);

/* A small number as a callback's argument. */
void *as_arg(int number);

loop_future replace_success(loop_t *loop, int64_t result, void *replacement);

/* Settles with the result after the delay, unless it is interrupted. */
loop_future after(loop_t *loop, loop_ns delay, int result);

/* The same, but an interrupt only notes "interrupted". Eight may be pending at once. */
loop_future stubborn(loop_t *loop, loop_ns delay, int result);

struct settlement {
    loop_future promise;
    int64_t result;
};

void settle_now(loop_t *loop, void *arg);

loop_future interrupted(loop_t *loop, loop_future future);

void interrupt_target(loop_t *loop, void *future);

typedef loop_future combinator_fn(loop_t *loop, const loop_future *futures, size_t count,
                                  int64_t *results);

combinator_fn *nth_combinator(size_t n);

/* Puts a future inside another, in one of WRAPPINGS ways. The first four are the combinators. */
enum { ALL, ALL_SETTLED, RACE, ANY, COMBINATORS, WRAPPINGS = 6 };
loop_future wrap(loop_t *loop, loop_future inner, size_t way);

/* Takes all of a semaphore's free permits, and returns their number. */
int take_free_permits(loop_t *loop, loop_id semaphore);

/* ---- Stock coroutines ---- */

int64_t return_arg(loop_t *loop, void *number);

int64_t note_and_return(loop_t *loop, void *word);

int64_t await_target(loop_t *loop, void *future);

int64_t sleep_seconds(loop_t *loop, void *seconds);

/* Skips the test under ThreadSanitizer, which takes coroutines for threads and loses track of their
 * switches in a forked child. */
void need_coroutines_after_fork(void);

/* Sleeps for an hour, and then needs a second to clean up, whatever happens. */
int64_t sleep_and_clean_up(loop_t *loop, void *word);

/* Makes allocations fail, and uses up the slots that objects live in, except for `spare` (at most
 * 8) of each size. */
void exhaust_objects(loop_t *loop, int spare);

#endif
