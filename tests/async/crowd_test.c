/* Combinators and groups with more members than one step sees to. */
#include "futures.h"

enum { CROWD = 3500 };

static loop_future members[CROWD];
static int64_t results[CROWD];

static void make_members(loop_t *loop) {
    for (int i = 0; i < CROWD; i++) members[i] = pending(loop);
}

/* Settling fails for a member that an interrupt has reached. */
static int settle_the_rest(loop_t *loop, int64_t result) {
    int count = 0;
    for (int i = 0; i < CROWD; i++) count += loop_settle(loop, members[i], result) == 0;
    return count;
}

static loop_id group_of_members(loop_t *loop) {
    const loop_id group = loop_group_new(loop);
    make_members(loop);
    for (int i = 0; i < CROWD; i++) assert_ok(loop_group_add(loop, group, members[i]));
    return group;
}

static void a_large_combinator_lets_other_work_in_while_it_ends(void **state) {
    loop_t *loop = *state;
    struct outcome outcome;
    make_members(loop);
    loop_future all = observe(loop, loop_all_settled(loop, members, CROWD, results), &outcome);
    for (int i = 0; i < CROWD; i++) assert_ok(loop_settle(loop, members[i], i % 2 ? -EIO : i));
    assert_int_equal(loop_run_once(loop, 0), 1);
    assert_int_equal(outcome.calls, 0);

    interrupted(loop, all);
    run_to_end(loop);
    assert_outcome(outcome, CROWD / 2);
    for (int i = 0; i < CROWD; i++) assert_int_equal(results[i], i % 2 ? -EIO : i);
}

static void a_large_race_gives_back_every_permit_but_the_winners(void **state) {
    loop_t *loop = *state;
    const loop_id permits = loop_semaphore_new(loop, CROWD);
    for (int i = 0; i < CROWD; i++) members[i] = loop_semaphore_acquire(loop, permits);
    assert_gives(loop, loop_race(loop, members, CROWD, NULL), permits);
    assert_int_equal(take_free_permits(loop, permits), CROWD - 1);
}

static void an_interrupt_reaches_every_member_of_a_large_combinator(void **state) {
    for (size_t n = 0; n < COMBINATORS; n++) {
        make_members(*state);
        const loop_future all = nth_combinator(n)(*state, members, CROWD, results);
        assert_gives(*state, interrupted(*state, all), -ECANCELED);
        for (int i = 0; i < CROWD; i++) assert_int_equal(results[i], -ECANCELED);
    }
}

static void members_that_end_before_the_interrupt_reaches_them_keep_their_results(void **state) {
    make_members(*state);
    const loop_future all = interrupted(*state, loop_all(*state, members, CROWD, results));
    const int late = settle_the_rest(*state, 7);
    assert_between(late, 1, CROWD - 1);
    assert_gives(*state, all, -ECANCELED);
    for (int i = 0; i < CROWD; i++) assert_int_equal(results[i], i < CROWD - late ? -ECANCELED : 7);
}

static void a_large_group_is_joined_only_when_the_interrupt_has_ended_all(void **state) {
    loop_t *loop = *state;
    const loop_id group = group_of_members(loop);
    assert_ok(loop_group_add(loop, group, stubborn(loop, 5, 0)));
    assert_gives_at(loop, interrupted(loop, loop_group_join(loop, group)), -ECANCELED, 5);
    assert_int_equal(settle_the_rest(loop, 0), 0);
    assert_order("interrupted");
}

static void a_large_group_may_empty_before_the_interrupt_gets_through_it(void **state) {
    const loop_future join = interrupted(*state, loop_group_join(*state, group_of_members(*state)));
    assert_between(settle_the_rest(*state, 0), 1, CROWD - 1);
    assert_gives(*state, join, -ECANCELED);
}

static void cancelling_a_large_group_interrupts_every_member(void **state) {
    loop_t *loop = *state;
    for (int interrupts_first = 0; interrupts_first < 2; interrupts_first++) {
        const loop_id group = group_of_members(loop);
        const loop_future join = loop_group_join(loop, group);
        if (interrupts_first) interrupted(loop, join);
        assert_ok(loop_cancel(loop, group));
        assert_gives(loop, join, -ECANCELED);
        assert_int_equal(settle_the_rest(loop, 0), 0);
    }
}

static void loop_free_finishes_an_interrupt_that_is_under_way(void **state) {
    loop_t *loop = *state;
    struct outcome joined, raced;
    interrupted(loop, observe(loop, loop_group_join(loop, group_of_members(loop)), &joined));
    make_members(loop);
    interrupted(loop, observe(loop, loop_race(loop, members, CROWD, NULL), &raced));
    free_test_loop(state);
    assert_outcome(joined, -ECANCELED);
    assert_outcome(raced, -ECANCELED);
}

static void interrupt_from_the_handler(loop_t *loop, int64_t error, const char *source, void *all) {
    interrupt_target(loop, all);
    log_report(loop, error, source, &reports);
}

static void the_error_handler_may_interrupt_the_combinator_that_reports(void **state) {
    loop_t *loop = *state;
    make_members(loop);
    loop_future all = loop_all_settled(loop, members, CROWD, NULL);
    assert_ok(loop_on_error(loop, interrupt_from_the_handler, &all));
    settle_the_rest(loop, -EIO);
    assert_gives(loop, all, 0);
    assert_reports(CROWD, -EIO);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_large_combinator_lets_other_work_in_while_it_ends),
        ASYNC_TEST(a_large_race_gives_back_every_permit_but_the_winners),
        ASYNC_TEST(an_interrupt_reaches_every_member_of_a_large_combinator),
        ASYNC_TEST(members_that_end_before_the_interrupt_reaches_them_keep_their_results),
        ASYNC_TEST(a_large_group_is_joined_only_when_the_interrupt_has_ended_all),
        ASYNC_TEST(a_large_group_may_empty_before_the_interrupt_gets_through_it),
        ASYNC_TEST(cancelling_a_large_group_interrupts_every_member),
        ASYNC_TEST(loop_free_finishes_an_interrupt_that_is_under_way),
        ASYNC_TEST(the_error_handler_may_interrupt_the_combinator_that_reports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
