/* Large and endless programs: no deep recursion, flat memory and no steady allocation. Work that
 * grew with the square of these sizes would not end within the test's time limit. */
#include "support/futures.h"

#include <stdlib.h>

enum { MILLION = 1000000, DEEP = 100000 };

static loop_future add_one(loop_t *loop, int64_t result, void *arg) {
    return loop_settled(loop, result + 1);
}

static void a_chain_may_have_a_million_steps(void **state) {
    loop_future future = loop_sleep(*state, 1);
    for (int i = scaled(MILLION); i > 0; i--) future = loop_chain(*state, future, add_one, NULL);
    assert_settles_with(*state, future, scaled(MILLION));
}

static void all_takes_a_million_futures_that_settle_in_reverse(void **state) {
    const int count = scaled(MILLION);
    loop_future *futures = calloc((size_t)count, sizeof *futures);
    int64_t *results = calloc((size_t)count, sizeof *results);
    for (int i = 0; i < count; i++) futures[i] = pending(*state);
    loop_future all = loop_all(*state, futures, (size_t)count, results);
    int wrong = 0;
    for (int i = count - 1; i >= 0; i--) wrong += loop_settle(*state, futures[i], i) != 0;
    assert_settles_with(*state, all, 0);
    for (int i = 0; i < count; i++) wrong += results[i] != i;
    assert_int_equal(wrong, 0);
    free(results);
    free(futures);
}

static loop_future nest(loop_t *loop, loop_future future) {
    for (int i = scaled(DEEP); i > 0; i--)
        future = wrap(loop, future, RACE + (size_t)i % (WRAPPINGS - RACE));
    return future;
}

static int64_t interrupt_from_a_small_stack(loop_t *loop, void *future) {
    return loop_interrupt(loop, *(const loop_future *)future);
}

static void deep_nests_settle_and_are_interrupted_and_freed(void **state) {
    loop_t *loop = *state;
    assert_settles_with(loop, nest(loop, after(loop, 1, 7)), 7);
    loop_future deep = nest(loop, pending(loop));
    assert_ok(loop_set_stack_size(loop, 32 * 1024));
    assert_ok(loop_detach(loop, loop_spawn(loop, interrupt_from_a_small_stack, &deep)));
    assert_settles_with(loop, deep, -ECANCELED);
    struct outcome outcome;
    observe(loop, nest(loop, pending(loop)), &outcome);
    free_test_loop(state);
    assert_outcome(outcome, -ECANCELED);
}

static loop_future follow_up(loop_t *loop, int64_t result, void *outcome) {
    return loop_chain(loop, loop_sleep(loop, 1), record_step, outcome);
}

static void loop_free_lets_every_callback_add_another(void **state) {
    struct outcome outcome = {0};
    loop_future future = pending(*state);
    for (int i = scaled(DEEP); i > 0; i--) future = loop_chain(*state, future, follow_up, &outcome);
    free_test_loop(state);
    assert_int_equal(outcome.calls, scaled(DEEP));
}

static void nested_timeouts_may_all_expire_at_once(void **state) {
    loop_future future = stubborn(*state, 20, -ECANCELED);
    for (int i = scaled(DEEP); i > 0; i--) future = loop_timeout(*state, future, 10);
    assert_settles_at(*state, future, -ETIMEDOUT, 20);
}

static void groups_may_nest_deeply(void **state) {
    loop_future future = pending(*state);
    for (int i = scaled(DEEP); i > 0; i--) {
        loop_id group = loop_group_new(*state);
        assert_ok(loop_group_add(*state, group, future));
        future = loop_group_join(*state, group);
    }
    assert_settles_with(*state, interrupted(*state, future), -ECANCELED);
}

static void shares_of_shares_may_nest_deeply(void **state) {
    loop_future first = pending(*state), last = first;
    for (int i = scaled(DEEP); i > 0; i--) last = loop_share(*state, last);
    assert_ok(loop_settle(*state, first, 7));
    assert_settles_with(*state, last, 7);
}

static void many_shares_and_waiters_leave_in_any_order(void **state) {
    loop_t *loop = *state;
    const size_t count = (size_t)scaled(DEEP);
    loop_future *futures = calloc(count, sizeof *futures), first = pending(loop);
    loop_id event = loop_event_new(loop);
    for (size_t i = 0; i < count; i++)
        futures[i] = i % 2 ? loop_share(loop, first) : loop_event_wait(loop, event);
    for (size_t i = 0; i < count; i++) interrupted(loop, futures[i * 7919 % count]);
    assert_settles_with(loop, loop_all_settled(loop, futures, count, NULL), 0);
    free(futures);
}

static int64_t spawn_and_await_the_next(loop_t *loop, void *left) {
    if ((*(int *)left)-- == 0) return loop_await(loop, pending(loop));
    return loop_await(loop, loop_spawn(loop, spawn_and_await_the_next, left));
}

static void an_interrupt_goes_down_a_long_line_of_coroutines(void **state) {
    int left = scaled(2000);
    assert_ok(loop_set_stack_size(*state, 32 * 1024));
    loop_future first = loop_spawn(*state, spawn_and_await_the_next, &left);
    assert_settles_with(*state, loop_timeout(*state, first, 1), -ETIMEDOUT);
    assert_int_equal(left, -1);
}

/* ---- Endless programs, which must not allocate once they have warmed up ---- */

enum { WARM_UP = 1000 };

struct endless {
    loop_future (*step)(loop_t *loop, const struct endless *endless);
    loop_future shutdown;
    loop_id channel, lock, group;
    int steps;
    size_t allocations;
};

static bool goes_on(struct endless *endless) {
    if (++endless->steps == WARM_UP) endless->allocations = allocation_count();
    if (endless->steps < WARM_UP + scaled(20000)) return true;
    assert_int_equal(allocation_count(), endless->allocations);
    return false;
}

static loop_future step_by_chain(loop_t *loop, int64_t result, void *arg) {
    struct endless *endless = arg;
    assert_ok(result);
    if (!goes_on(endless)) return loop_settled(loop, 0);
    return loop_chain(loop, endless->step(loop, endless), step_by_chain, endless);
}

static int64_t step_by_await(loop_t *loop, void *arg) {
    struct endless *endless = arg;
    while (goes_on(endless)) assert_ok(loop_await(loop, endless->step(loop, endless)));
    return 0;
}

static loop_future race_the_shutdown(loop_t *loop, const struct endless *endless) {
    loop_future both[] = {loop_share(loop, endless->shutdown), loop_yield(loop)};
    return loop_race(loop, both, 2, NULL);
}

static loop_future sleep_with_a_timeout(loop_t *loop, const struct endless *endless) {
    return loop_timeout(loop, loop_sleep(loop, 1), LOOP_SEC);
}

static loop_future spawn_two(loop_t *loop, const struct endless *endless) {
    assert_ok(loop_group_spawn(loop, endless->group, return_arg, NULL));
    return loop_spawn(loop, return_arg, NULL);
}

static loop_future pass_an_item_and_a_permit(loop_t *loop, const struct endless *endless) {
    static int in, out;
    assert_ok(loop_semaphore_release(loop, endless->lock));
    loop_future steps[] = {loop_channel_receive(loop, endless->channel, &out),
                           loop_channel_send(loop, endless->channel, &in),
                           loop_semaphore_acquire(loop, endless->lock)};
    return loop_all(loop, steps, COUNT_OF(steps), NULL);
}

static void the_steady_state_allocates_nothing(void **state) {
    loop_t *loop = *state;
    const struct endless programs[] = {{.step = race_the_shutdown},
                                       {.step = sleep_with_a_timeout},
                                       {.step = spawn_two},
                                       {.step = pass_an_item_and_a_permit}};
    for (size_t i = 0; i < 2 * COUNT_OF(programs); i++) {
        struct endless endless = {.step = programs[i / 2].step,
                                  .shutdown = pending(loop),
                                  .channel = loop_channel_new(loop, 1, sizeof(int)),
                                  .lock = loop_semaphore_new(loop, 1),
                                  .group = loop_group_new(loop)};
        assert_settles_with(loop,
                            i % 2 ? loop_spawn(loop, step_by_await, &endless)
                                  : step_by_chain(loop, 0, &endless),
                            0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_chain_may_have_a_million_steps),
        ASYNC_TEST(all_takes_a_million_futures_that_settle_in_reverse),
        ASYNC_TEST(deep_nests_settle_and_are_interrupted_and_freed),
        ASYNC_TEST(loop_free_lets_every_callback_add_another),
        ASYNC_TEST(nested_timeouts_may_all_expire_at_once),
        ASYNC_TEST(groups_may_nest_deeply),
        ASYNC_TEST(shares_of_shares_may_nest_deeply),
        ASYNC_TEST(many_shares_and_waiters_leave_in_any_order),
        ASYNC_TEST(an_interrupt_goes_down_a_long_line_of_coroutines),
        ASYNC_TEST(the_steady_state_allocates_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
