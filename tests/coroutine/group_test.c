/* Groups own their members, and end only when all have. */
#include "support/futures.h"

static void a_group_ends_with_its_last_member(void **state) {
    loop_t *loop = *state;
    loop_id group = loop_group_new(loop);
    assert_ok(loop_group_spawn(loop, group, sleep_seconds, as_arg(3)));
    assert_ok(loop_group_add(loop, group, after(loop, LOOP_SEC, 7)));
    assert_ok(loop_group_add(loop, group, loop_settled(loop, 7)));
    assert_settles_at(loop, loop_group_join(loop, group), 0, 3 * LOOP_SEC);
    assert_int_equal(loop_cancel(loop, group), -LOOP_EBADID);
}

static void a_group_may_be_empty_until_it_is_joined(void **state) {
    loop_id group = loop_group_new(*state);
    for (int i = 0; i < 2; i++) {
        assert_ok(loop_group_spawn(*state, group, note_and_return, "member"));
        run_to_end(*state);
    }
    assert_order("member member");
    assert_settles_with(*state, loop_group_join(*state, group), 0);
    assert_int_equal(loop_cancel(*state, group), -LOOP_EBADID);
}

static void a_failure_is_reported_and_disturbs_no_other_member(void **state) {
    loop_t *loop = *state;
    loop_id group = loop_group_new(loop);
    assert_ok(loop_group_add(loop, group, (loop_future){-EPIPE}));
    assert_ok(loop_group_spawn(loop, group, return_arg, as_arg(-EIO)));
    assert_ok(loop_group_spawn(loop, group, sleep_seconds, as_arg(1)));
    assert_settles_at(loop, loop_group_join(loop, group), 0, LOOP_SEC);
    assert_string_equal(reports.source, "a coroutine");
    assert_reports(2, -EIO);
}

static int64_t sleep_and_add_member(loop_t *loop, void *group) {
    sleep_seconds(loop, as_arg(1));
    return loop_group_spawn(loop, *(const loop_id *)group, sleep_and_clean_up, "late");
}

static void members_can_be_added_during_a_join(void **state) {
    loop_id group = loop_group_new(*state);
    assert_ok(loop_group_spawn(*state, group, sleep_and_add_member, &group));
    assert_settles_at(*state, loop_group_join(*state, group), 0, 3602 * LOOP_SEC);
    assert_order("late");
}

static void interrupting_a_join_interrupts_members_present_and_to_come(void **state) {
    loop_t *loop = *state;
    loop_id group = loop_group_new(loop);
    assert_ok(loop_group_spawn(loop, group, sleep_and_clean_up, "early"));
    assert_ok(loop_group_spawn(loop, group, sleep_and_add_member, &group));
    assert_settles_at(loop, interrupted(loop, loop_group_join(loop, group)), -ECANCELED, LOOP_SEC);
    assert_order("early late");
    assert_int_equal(loop_cancel(loop, group), -LOOP_EBADID);
}

static int64_t start_member_and_join(loop_t *loop, void *arg) {
    loop_id group = loop_group_new(loop);
    assert_ok(loop_group_spawn(loop, group, sleep_and_clean_up, "member"));
    int64_t result = loop_await(loop, loop_group_join(loop, group));
    note("owner");
    return result;
}

static void an_interrupted_owner_still_outlives_its_members(void **state) {
    loop_future owner = interrupted(*state, loop_spawn(*state, start_member_and_join, NULL));
    assert_settles_at(*state, owner, -ECANCELED, LOOP_SEC);
    assert_order("member owner");
}

static void a_second_join_is_refused(void **state) {
    loop_id group = loop_group_new(*state);
    assert_ok(loop_group_spawn(*state, group, sleep_seconds, as_arg(1)));
    loop_future first = loop_group_join(*state, group);
    assert_settles_with(*state, loop_group_join(*state, group), -EBUSY);
    assert_settles_with(*state, first, 0);
}

static void cancelling_a_group_interrupts_its_members_without_waiting(void **state) {
    loop_t *loop = *state;
    loop_id group = loop_group_new(loop);
    assert_ok(loop_group_spawn(loop, group, sleep_and_clean_up, "clean"));
    assert_ok(loop_group_add(loop, group, stubborn(loop, 10, -EIO)));
    loop_future join = loop_group_join(loop, group);
    run_ready(loop);
    assert_ok(loop_cancel(loop, group));
    assert_settles_at(loop, join, -ECANCELED, 0);
    assert_order("interrupted clean");
    assert_reports(1, -EIO);
}

static void a_call_that_fails_takes_and_runs_nothing(void **state) {
    loop_t *loop = *state;
    loop_future future = loop_settled(loop, 7);
    const int64_t ids_and_errors[][2] = {
        {0, -LOOP_EBADID}, {-EIO, -EIO}, {loop_event_new(loop), -LOOP_EKIND}};
    for (size_t i = 0; i < COUNT_OF(ids_and_errors); i++) {
        const int64_t id = ids_and_errors[i][0], error = ids_and_errors[i][1];
        assert_int_equal(loop_group_add(loop, id, future), error);
        assert_int_equal(loop_group_spawn(loop, id, note_and_return, "ran"), error);
        assert_settles_with(loop, loop_group_join(loop, id), error);
    }
    assert_int_equal(loop_group_spawn(loop, loop_group_new(loop), NULL, NULL), -EINVAL);
    assert_settles_with(loop, future, 7);
    assert_order("");
}

static void a_permit_that_a_member_acquired_is_released(void **state) {
    loop_id group = loop_group_new(*state), lock = loop_semaphore_new(*state, 1);
    assert_ok(loop_group_add(*state, group, loop_semaphore_acquire(*state, lock)));
    assert_settles_with(*state, loop_group_join(*state, group), 0);
    assert_int_equal(take_free_permits(*state, lock), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_group_ends_with_its_last_member),
        ASYNC_TEST(a_group_may_be_empty_until_it_is_joined),
        ASYNC_TEST(a_failure_is_reported_and_disturbs_no_other_member),
        ASYNC_TEST(members_can_be_added_during_a_join),
        ASYNC_TEST(interrupting_a_join_interrupts_members_present_and_to_come),
        ASYNC_TEST(an_interrupted_owner_still_outlives_its_members),
        ASYNC_TEST(a_second_join_is_refused),
        ASYNC_TEST(cancelling_a_group_interrupts_its_members_without_waiting),
        ASYNC_TEST(a_call_that_fails_takes_and_runs_nothing),
        ASYNC_TEST(a_permit_that_a_member_acquired_is_released),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
