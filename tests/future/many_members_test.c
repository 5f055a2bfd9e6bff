/* Combinators and groups with thousands of members. */
#include "support/futures.h"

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

static void a_large_race_releases_every_permit_but_the_winners(void **state) {
    loop_t *loop = *state;
    const loop_id permits = loop_semaphore_new(loop, CROWD);
    for (int i = 0; i < CROWD; i++) members[i] = loop_semaphore_acquire(loop, permits);
    assert_settles_with(loop, loop_race(loop, members, CROWD, NULL), permits);
    assert_int_equal(take_free_permits(loop, permits), CROWD - 1);
}

static void an_interrupt_reaches_every_member_of_a_large_combinator(void **state) {
    for (size_t n = 0; n < COMBINATORS; n++) {
        make_members(*state);
        const loop_future all =
            interrupted(*state, nth_combinator(n)(*state, members, CROWD, results));
        assert_int_equal(settle_the_rest(*state, 0), 0);
        assert_settles_with(*state, all, -ECANCELED);
        for (int i = 0; i < CROWD; i++) assert_int_equal(results[i], -ECANCELED);
    }
}

static void a_large_group_is_joined_only_when_the_interrupt_has_ended_all(void **state) {
    loop_t *loop = *state;
    const loop_id group = group_of_members(loop);
    assert_ok(loop_group_add(loop, group, stubborn(loop, 5, 0)));
    assert_settles_at(loop, interrupted(loop, loop_group_join(loop, group)), -ECANCELED, 5);
    assert_int_equal(settle_the_rest(loop, 0), 0);
    assert_order("interrupted");
}

static void cancelling_a_large_group_interrupts_every_member(void **state) {
    loop_t *loop = *state;
    for (int interrupts_first = 0; interrupts_first < 2; interrupts_first++) {
        const loop_id group = group_of_members(loop);
        const loop_future join = loop_group_join(loop, group);
        if (interrupts_first) interrupted(loop, join);
        assert_ok(loop_cancel(loop, group));
        assert_settles_with(loop, join, -ECANCELED);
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
    assert_settles_with(loop, all, 0);
    assert_reports(CROWD, -EIO);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_large_race_releases_every_permit_but_the_winners),
        ASYNC_TEST(an_interrupt_reaches_every_member_of_a_large_combinator),
        ASYNC_TEST(a_large_group_is_joined_only_when_the_interrupt_has_ended_all),
        ASYNC_TEST(cancelling_a_large_group_interrupts_every_member),
        ASYNC_TEST(loop_free_finishes_an_interrupt_that_is_under_way),
        ASYNC_TEST(the_error_handler_may_interrupt_the_combinator_that_reports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
