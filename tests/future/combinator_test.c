/* all, all_settled, race, any and timeout. */
#include "support/futures.h"

#include <string.h>

#define assert_results(results, ...) \
    assert_memory_equal(results, ((int64_t[]){__VA_ARGS__}), sizeof(results))

static void all_settles_with_every_result_in_the_order_given(void **state) {
    loop_t *loop = *state;
    loop_future futures[] = {after(loop, 30, 1), loop_settled(loop, 2), after(loop, 10, 3)};
    int64_t results[3];
    loop_future all = loop_all(loop, futures, 3, results);
    memset(futures, 0, sizeof futures);
    assert_settles_at(loop, all, 0, 30);
    assert_results(results, 1, 2, 3);
}

static void all_interrupts_the_rest_at_the_first_failure_and_waits_for_them(void **state) {
    loop_t *loop = *state;
    loop_future futures[] = {stubborn(loop, 50, -EPIPE), after(loop, 5, 1), after(loop, 10, -EIO),
                             loop_sleep(loop, LOOP_FOREVER)};
    int64_t results[4];
    assert_settles_at(loop, loop_all(loop, futures, 4, results), -EIO, 50);
    assert_results(results, -EPIPE, 1, -EIO, -ECANCELED);
    assert_order("interrupted");
}

static void all_settled_interrupts_none_and_counts_the_successes(void **state) {
    loop_t *loop = *state;
    loop_future futures[] = {
        after(loop, 10, -EIO), after(loop, 30, 0), after(loop, 20, 7), {-EPIPE}};
    int64_t results[4];
    assert_settles_at(loop, loop_all_settled(loop, futures, 4, results), 2, 30);
    assert_results(results, -EIO, 0, 7, -EPIPE);
}

static void race_settles_with_the_first_result_once_the_losers_have_ended(void **state) {
    loop_t *loop = *state;
    const int firsts[] = {7, -EIO};
    for (size_t i = 0; i < COUNT_OF(firsts); i++) {
        loop_ns start = loop_now(loop);
        loop_future futures[] = {after(loop, 20, 1), stubborn(loop, 50, 2),
                                 after(loop, 10, firsts[i])};
        int64_t results[3];
        assert_settles_at(loop, loop_race(loop, futures, 3, results), firsts[i], start + 50);
        assert_results(results, -ECANCELED, 2, firsts[i]);
    }
}

static void among_futures_that_have_settled_the_first_given_wins(void **state) {
    loop_future second = loop_settled(*state, 2), first = loop_settled(*state, 1);
    assert_settles_with(*state, loop_race(*state, (loop_future[]){first, second}, 2, NULL), 1);
}

static void any_waits_for_the_first_success(void **state) {
    loop_t *loop = *state;
    loop_future futures[] = {after(loop, 10, -EIO), after(loop, 30, 1), after(loop, 20, 2)};
    int64_t results[3];
    assert_settles_at(loop, loop_any(loop, futures, 3, results), 2, 20);
    assert_results(results, -EIO, -ECANCELED, 2);
}

static void any_settles_with_the_failure_of_the_first_future_if_none_succeeds(void **state) {
    loop_future futures[] = {after(*state, 20, -EPIPE), after(*state, 10, -EIO)};
    int64_t results[2];
    assert_settles_at(*state, loop_any(*state, futures, 2, results), -EPIPE, 20);
    assert_results(results, -EPIPE, -EIO);
}

static void no_futures_is_a_success_for_all_and_an_error_for_a_race(void **state) {
    assert_settles_with(*state, loop_all(*state, NULL, 0, NULL), 0);
    assert_settles_with(*state, loop_all_settled(*state, NULL, 0, NULL), 0);
    assert_settles_with(*state, loop_race(*state, NULL, 0, NULL), -EINVAL);
    assert_settles_with(*state, loop_any(*state, NULL, 0, NULL), -EINVAL);
    for (size_t i = 0; i < COMBINATORS; i++)
        assert_settles_with(*state, nth_combinator(i)(*state, NULL, 1, NULL), -EINVAL);
}

static void an_interrupt_goes_to_every_future_and_waits_for_them(void **state) {
    loop_t *loop = *state;
    const int64_t expected[COMBINATORS] = {-ECANCELED, -ECANCELED, -ECANCELED, 7};
    for (size_t i = 0; i < COMBINATORS; i++) {
        loop_ns start = loop_now(loop);
        loop_future futures[] = {pending(loop), stubborn(loop, 50, 7), pending(loop)};
        int64_t results[3];
        loop_future whole = interrupted(loop, nth_combinator(i)(loop, futures, 3, results));
        assert_settles_at(loop, whole, expected[i], start + 50);
        assert_results(results, -ECANCELED, 7, -ECANCELED);
        assert_order("interrupted");
    }
}

static void an_entry_that_cannot_be_taken_counts_as_a_failure(void **state) {
    loop_future twice = loop_sleep(*state, LOOP_SEC);
    loop_future futures[] = {twice, twice, {0}, loop_sleep(*state, LOOP_SEC)};
    int64_t results[4];
    assert_settles_at(*state, loop_all(*state, futures, 4, results), -LOOP_ETAKEN, 0);
    assert_results(results, -ECANCELED, -LOOP_ETAKEN, -LOOP_EBADID, -ECANCELED);
}

static void a_failure_that_repeats_the_result_is_not_reported(void **state) {
    const loop_future twins[] = {loop_settled(*state, -EIO), loop_settled(*state, -EIO)};
    assert_settles_with(*state, loop_all(*state, twins, 2, NULL), -EIO);
    assert_int_equal(reports.count, 0);
}

static void a_failure_that_a_combinator_drops_is_reported(void **state) {
    loop_t *loop = *state;
    loop_future futures[] = {after(loop, 10, -EIO), stubborn(loop, 20, -EPIPE), pending(loop)};
    assert_settles_with(loop, loop_all(loop, futures, 3, NULL), -EIO);
    assert_reports(1, -EPIPE);
}

static void a_permit_that_loses_a_race_goes_back_unless_the_results_show_it(void **state) {
    loop_t *loop = *state;
    for (int shown = 0; shown < 2; shown++) {
        loop_id lock = loop_semaphore_new(loop, 1);
        loop_future futures[] = {loop_settled(loop, 7), loop_semaphore_acquire(loop, lock)};
        int64_t results[2] = {0};
        assert_settles_with(loop, loop_race(loop, futures, 2, shown ? results : NULL), 7);
        assert_int_equal(results[1], shown ? lock : 0);
        assert_int_equal(take_free_permits(loop, lock), !shown);
    }
}

static void a_permit_goes_with_the_result_through_race_any_and_timeout(void **state) {
    loop_t *loop = *state;
    for (size_t way = RACE; way <= COMBINATORS; way++) {
        loop_id lock = loop_semaphore_new(loop, 1);
        assert_ok(loop_detach(loop, wrap(loop, loop_semaphore_acquire(loop, lock), way)));
        run_to_end(loop);
        assert_settles_with(loop, wrap(loop, loop_semaphore_acquire(loop, lock), way), lock);
        assert_int_equal(take_free_permits(loop, lock), 0);
    }
}

static void a_permit_that_the_results_show_is_not_also_given_back(void **state) {
    loop_id lock = loop_semaphore_new(*state, 1);
    loop_future permit = loop_semaphore_acquire(*state, lock);
    int64_t result = 0;
    assert_ok(loop_detach(*state, loop_race(*state, &permit, 1, &result)));
    run_to_end(*state);
    assert_int_equal(result, lock);
    assert_int_equal(take_free_permits(*state, lock), 0);
}

static void all_keeps_its_permits_only_if_it_succeeds(void **state) {
    loop_t *loop = *state;
    for (int fails = 0; fails < 2; fails++) {
        loop_id lock = loop_semaphore_new(loop, 1);
        loop_future futures[] = {loop_semaphore_acquire(loop, lock), after(loop, 1, -EIO * fails)};
        assert_settles_with(loop, loop_all(loop, futures, 2, NULL), -EIO * fails);
        assert_int_equal(take_free_permits(loop, lock), fails);
    }
}

static void what_the_results_hold_meanwhile_does_not_matter(void **state) {
    int64_t results[2];
    loop_future futures[] = {after(*state, 1, 1), after(*state, 2, 2)};
    loop_future all = loop_all(*state, futures, 2, results);
    results[0] = results[1] = -1;
    assert_settles_with(*state, all, 0);
    assert_results(results, 1, 2);
}

/* ---- Timeouts ---- */

static void a_timeout_passes_on_a_result_in_time_and_leaves_no_timer(void **state) {
    assert_settles_with(*state, loop_timeout(*state, after(*state, 10, 7), 100), 7);
    assert_settles_with(*state, loop_timeout(*state, after(*state, 10, -EIO), INT64_MAX), -EIO);
    assert_settles_with(*state, loop_timeout(*state, loop_settled(*state, 7), 0), 7);
    assert_int_equal(loop_now(*state), 20);
}

static void a_timeout_keeps_the_loop_alive_and_ends_a_future_that_does_not(void **state) {
    assert_settles_at(*state, loop_timeout(*state, pending(*state), -1), -ETIMEDOUT, 0);
    assert_settles_at(*state, loop_timeout(*state, pending(*state), 100), -ETIMEDOUT, 100);
}

static void a_timeout_passes_on_a_late_result(void **state) {
    assert_settles_at(*state, loop_timeout(*state, stubborn(*state, 50, 7), 10), 7, 50);
    assert_settles_with(*state, loop_timeout(*state, stubborn(*state, 50, -EIO), 10), -EIO);
    assert_order("interrupted interrupted");
}

static void a_result_in_the_turn_of_the_deadline_is_delivered(void **state) {
    loop_future readable = loop_wait_fd(*state, open_readable_pipe().reader, LOOP_READ);
    assert_settles_with(*state, loop_timeout(*state, readable, 0), LOOP_READ);
    assert_settles_with(*state, loop_timeout(*state, after(*state, 10, 7), 10), 7);
}

static void a_timeout_waits_for_slow_clean_up(void **state) {
    loop_future slow = loop_spawn(*state, sleep_and_clean_up, "clean");
    assert_settles_at(*state, loop_timeout(*state, slow, LOOP_SEC), -ETIMEDOUT, 2 * LOOP_SEC);
    assert_order("clean");
}

static void a_cancellation_from_elsewhere_is_not_a_timeout(void **state) {
    loop_t *loop = *state;
    assert_settles_with(loop, loop_timeout(loop, interrupted(loop, pending(loop)), 10), -ECANCELED);
    assert_settles_at(loop, interrupted(loop, loop_timeout(loop, pending(loop), 10)), -ECANCELED,
                      0);
    loop_future slow = loop_timeout(loop, stubborn(loop, 50, -ECANCELED), 10);
    assert_settles_at(loop, interrupted(loop, slow), -ECANCELED, 50);
}

static void the_shorter_of_two_nested_timeouts_decides(void **state) {
    loop_t *loop = *state;
    assert_settles_at(loop, loop_timeout(loop, loop_timeout(loop, pending(loop), 10), 20),
                      -ETIMEDOUT, 10);
    assert_settles_at(loop, loop_timeout(loop, loop_timeout(loop, pending(loop), 20), 10),
                      -ETIMEDOUT, 20);
}

static void a_timeout_on_a_share_leaves_the_operation_running(void **state) {
    struct outcome impatient;
    loop_future slow = after(*state, 50, 7);
    observe(*state, loop_timeout(*state, loop_share(*state, slow), 10), &impatient);
    assert_settles_at(*state, slow, 7, 50);
    assert_outcome(impatient, -ETIMEDOUT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(all_settles_with_every_result_in_the_order_given),
        ASYNC_TEST(all_interrupts_the_rest_at_the_first_failure_and_waits_for_them),
        ASYNC_TEST(all_settled_interrupts_none_and_counts_the_successes),
        ASYNC_TEST(race_settles_with_the_first_result_once_the_losers_have_ended),
        ASYNC_TEST(among_futures_that_have_settled_the_first_given_wins),
        ASYNC_TEST(any_waits_for_the_first_success),
        ASYNC_TEST(any_settles_with_the_failure_of_the_first_future_if_none_succeeds),
        ASYNC_TEST(no_futures_is_a_success_for_all_and_an_error_for_a_race),
        ASYNC_TEST(an_interrupt_goes_to_every_future_and_waits_for_them),
        ASYNC_TEST(an_entry_that_cannot_be_taken_counts_as_a_failure),
        ASYNC_TEST(a_failure_that_repeats_the_result_is_not_reported),
        ASYNC_TEST(a_failure_that_a_combinator_drops_is_reported),
        ASYNC_TEST(a_permit_that_loses_a_race_goes_back_unless_the_results_show_it),
        ASYNC_TEST(a_permit_goes_with_the_result_through_race_any_and_timeout),
        ASYNC_TEST(a_permit_that_the_results_show_is_not_also_given_back),
        ASYNC_TEST(all_keeps_its_permits_only_if_it_succeeds),
        ASYNC_TEST(what_the_results_hold_meanwhile_does_not_matter),
        ASYNC_TEST(a_timeout_passes_on_a_result_in_time_and_leaves_no_timer),
        ASYNC_TEST(a_timeout_keeps_the_loop_alive_and_ends_a_future_that_does_not),
        ASYNC_TEST(a_timeout_passes_on_a_late_result),
        ASYNC_TEST(a_result_in_the_turn_of_the_deadline_is_delivered),
        ASYNC_TEST(a_timeout_waits_for_slow_clean_up),
        ASYNC_TEST(a_cancellation_from_elsewhere_is_not_a_timeout),
        ASYNC_TEST(the_shorter_of_two_nested_timeouts_decides),
        ASYNC_TEST(a_timeout_on_a_share_leaves_the_operation_running),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
