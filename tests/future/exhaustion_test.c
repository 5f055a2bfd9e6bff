/* With no memory left, futures give -ENOMEM, every consumer still runs, and nothing is lost. */
#include "support/futures.h"

#include <signal.h>

/* Enough rounds that each kind of call is, at some point, the one that needs more memory. */
enum { ROUNDS = 150 };

/* Keeps the scenario's first failure, and counts the callbacks that are owed. */
struct tally {
    int64_t failure;
    int owed;
};

static void tally_result(struct tally *tally, int64_t result) {
    if (result >= 0) return;
    assert_int_equal(result, -ENOMEM);
    tally->failure = result;
}

static void tally_then(loop_t *loop, int64_t result, void *arg) {
    struct tally *tally = arg;
    tally->owed--;
    tally_result(tally, result);
}

static void tally_report(loop_t *loop, int64_t error, const char *source, void *tally) {
    tally_result(tally, error);
}

static void take(loop_t *loop, loop_future future, struct tally *tally) {
    int result = loop_then(loop, future, tally_then, tally);
    if (future.id > 0) assert_ok(result);
    tally_result(tally, result);
    tally->owed += result == 0;
}

static loop_future use_waits(loop_t *loop) {
    static int round;
    if (round++ % 2) return loop_wait_frame(loop);
    return round % 4 == 1 ? loop_sleep(loop, 1) : loop_yield(loop);
}

static loop_future use_a_signal(loop_t *loop) {
    loop_future either[] = {loop_wait_signal(loop, SIGUSR1), loop_sleep(loop, 1)};
    return loop_race(loop, either, 2, NULL);
}

static loop_future use_chains_and_shares(loop_t *loop) {
    loop_future first = after(loop, 1, 7);
    loop_future both[] = {loop_share(loop, first), loop_chain(loop, first, pass_on, NULL)};
    return loop_all(loop, both, 2, NULL);
}

static loop_future use_combinators(loop_t *loop) {
    loop_future future = loop_timeout(loop, loop_sleep(loop, 1), LOOP_SEC);
    for (size_t way = 0; way < WRAPPINGS; way++) future = wrap(loop, future, way);
    return future;
}

static loop_future use_a_group(loop_t *loop) {
    loop_id group = loop_group_new(loop);
    int result = loop_group_spawn(loop, group, sleep_seconds, as_arg(1));
    return result < 0 ? loop_settled(loop, result) : loop_group_join(loop, group);
}

static loop_future use_a_channel(loop_t *loop) {
    static int item;
    loop_id channel = loop_channel_new(loop, 1, sizeof item);
    loop_future steps[4];
    for (int i = 0; i < 2; i++) steps[i] = loop_channel_send(loop, channel, &item);
    for (int i = 2; i < 4; i++) steps[i] = loop_channel_receive(loop, channel, &item);
    return loop_all(loop, steps, 4, NULL);
}

static loop_future use_a_semaphore_and_an_event(loop_t *loop) {
    loop_id semaphore = loop_semaphore_new(loop, 0), event = loop_event_new(loop);
    loop_future both[] = {loop_semaphore_acquire(loop, semaphore), loop_event_wait(loop, event)};
    if (semaphore > 0) assert_ok(loop_semaphore_release(loop, semaphore));
    if (event > 0) assert_ok(loop_event_set(loop, event));
    return loop_all(loop, both, 2, NULL);
}

static loop_future use_a_posted_promise(loop_t *loop) {
    loop_sender *sender = loop_sender_new(loop, false);
    if (!sender) return (loop_future){-errno};
    loop_future promise = loop_promise(loop, never_called, NULL);
    int result = promise.id < 0 ? 0 : loop_post_settle(sender, promise, 7);
    if (result < 0) assert_ok(loop_settle(loop, promise, result));
    loop_sender_free(sender);
    return promise;
}

struct scenario {
    loop_future (*use)(loop_t *loop);
    int padding; /* objects made first, which moves the failure from call to call */
};

static int64_t run_rounds(loop_t *loop, void *arg) {
    const struct scenario *scenario = arg;
    static struct tally tally;
    tally = (struct tally){0};
    int result = loop_on_error(loop, tally_report, &tally);
    if (result < 0) return result;
    for (int i = 0; i < scenario->padding; i++) tally_result(&tally, loop_event_new(loop));
    for (int i = 0; i < scaled(ROUNDS); i++) take(loop, scenario->use(loop), &tally);
    run_to_end(loop);
    assert_int_equal(tally.owed, 0);
    return tally.failure;
}

static void any_allocation_of_any_feature_may_fail(void **state) {
    loop_future (*const uses[])(loop_t *) = {
        use_waits,   use_a_signal,  use_chains_and_shares,        use_combinators,
        use_a_group, use_a_channel, use_a_semaphore_and_an_event, use_a_posted_promise};
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        for (int padding = 0; padding < 3; padding++) {
            struct scenario scenario = {uses[i], padding};
            sweep_allocation_failures((loop_options){.virtual_time = true}, run_rounds, &scenario);
        }
    }
}

static void any_allocation_of_loop_main_may_fail(void **state) {
    const loop_options options = test_options((loop_options){.virtual_time = true});
    int64_t result = -ENOMEM;
    for (size_t nth = 1; result != 0; nth++) {
        assert_int_equal(result, -ENOMEM);
        fail_allocation(nth, FAIL_FOR_GOOD);
        result = loop_main(&options, sleep_seconds, as_arg(1));
    }
}

static void a_call_that_runs_out_halfway_leaves_nothing_behind(void **state) {
    for (int spare = 0; spare < 4; spare++) {
        loop_t *loop = new_test_loop((loop_options){.virtual_time = true});
        int item = 0, fd = open_pipe().reader;
        loop_id channel = loop_channel_new(loop, 0, sizeof item), event = loop_event_new(loop);
        loop_id lock = loop_semaphore_new(loop, 0);
        assert_settles_with(loop, loop_yield(loop), 0);
        exhaust_objects(loop, spare);
        for (int kind = 0; kind < 8; kind++) {
            loop_future future = kind == 0   ? loop_sleep(loop, 1)
                                 : kind == 1 ? loop_wait_fd(loop, fd, LOOP_READ)
                                 : kind == 2 ? loop_wait_frame(loop)
                                 : kind == 3 ? loop_channel_send(loop, channel, &item)
                                 : kind == 4 ? loop_channel_receive(loop, channel, &item)
                                 : kind == 5 ? loop_semaphore_acquire(loop, lock)
                                 : kind == 6 ? loop_event_wait(loop, event)
                                             : loop_promise(loop, do_nothing, NULL);
            loop_interrupt(loop, future);
            if (kind == 7) loop_settle(loop, future, -ECANCELED);
            int64_t result = outcome_of(loop, future).result;
            if (result != -ENOMEM) assert_int_equal(result, -ECANCELED);
        }
        for (int i = 0; i < spare; i++) assert_ok(loop_event_new(loop));
        allow_allocations();
        assert_ok(loop_free(loop));
    }
}

static void taking_a_future_needs_no_memory(void **state) {
    enum { COUNT = 200 };
    loop_t *loop = *state;
    loop_future futures[COUNT];
    struct outcome outcomes[COUNT / 2];
    for (int i = 0; i < COUNT; i++) futures[i] = loop_sleep(loop, i);
    loop_future awaited = loop_sleep(loop, 1), coroutine = loop_spawn(loop, await_target, &awaited);
    exhaust_objects(loop, 0);
    for (int i = 0; i < COUNT / 2; i++) observe(loop, futures[i], &outcomes[i]);
    for (int i = COUNT / 2; i < COUNT; i++) assert_ok(loop_detach(loop, futures[i]));
    assert_settles_with(loop, coroutine, 0);
    for (int i = 0; i < COUNT / 2; i++) assert_outcome(outcomes[i], 0);
}

static void combinators_draw_on_a_reserve(void **state) {
    enum { RESERVE = 32 };
    loop_t *loop = *state;
    loop_future future = after(loop, 10, 7);
    exhaust_objects(loop, 0);
    for (size_t i = 0; i < RESERVE; i++) future = wrap(loop, future, i % 2 ? RACE : ANY);
    assert_settles_at(loop, future, 7, 10);
}

static void spend_the_reserve(loop_t *loop) {
    static struct outcome filler;
    exhaust_objects(loop, 0);
    while (loop_then(loop, (loop_future){-EIO}, record, &filler) == 0) continue;
}

static void beyond_the_reserve_combinators_interrupt_and_detach(void **state) {
    loop_t *loop = *state;
    struct outcome outcomes[COMBINATORS];
    loop_future futures[COMBINATORS], timed = loop_sleep(loop, LOOP_SEC);
    for (size_t i = 0; i < COMBINATORS; i++) {
        futures[i] = loop_sleep(loop, LOOP_SEC);
        observe(loop, loop_share(loop, futures[i]), &outcomes[i]);
    }
    for (size_t i = 0; i < COMBINATORS; i++) {
        spend_the_reserve(loop);
        int64_t result = 0;
        assert_int_equal(nth_combinator(i)(loop, &futures[i], 1, &result).id, -ENOMEM);
        assert_int_equal(result, -ENOMEM);
    }
    spend_the_reserve(loop);
    assert_settles_at(loop, loop_timeout(loop, timed, 10), -ECANCELED, 0);
    for (size_t i = 0; i < COMBINATORS; i++) {
        assert_outcome(outcomes[i], -ECANCELED);
        assert_int_equal(loop_detach(loop, futures[i]), -LOOP_EBADID);
    }
}

static void a_timeout_that_cannot_be_timed_ends_its_operation_and_waits_for_it(void **state) {
    loop_future slow = stubborn(*state, 50, -ECANCELED);
    exhaust_objects(*state, 0);
    assert_settles_at(*state, loop_timeout(*state, slow, LOOP_SEC), -ENOMEM, 50);
}

static void results_stay_in_place_around_entries_that_could_not_start(void **state) {
    loop_future futures[] = {{-EIO}, stubborn(*state, 50, 1), {-ENOMEM}, loop_settled(*state, 2)};
    int64_t results[4];
    exhaust_objects(*state, 0);
    assert_settles_at(*state, loop_all(*state, futures, 4, results), -EIO, 50);
    assert_memory_equal(results, ((int64_t[]){-EIO, 1, -ENOMEM, 2}), sizeof results);
}

static void a_chain_that_cannot_be_made_still_runs_its_callback(void **state) {
    struct outcome outcome = {0};
    loop_future sleep = loop_sleep(*state, LOOP_SEC);
    spend_the_reserve(*state);
    assert_int_equal(loop_chain(*state, sleep, record_step, &outcome).id, -ENOMEM);
    run_to_end(*state);
    assert_outcome(outcome, -ECANCELED);
}

static void a_group_needs_no_memory_to_take_a_future(void **state) {
    loop_id group = loop_group_new(*state);
    loop_future future = loop_settled(*state, 7);
    spend_the_reserve(*state);
    assert_int_equal(loop_group_add(*state, group, future), 0);
    assert_int_equal(loop_group_join(*state, group).id, -ENOMEM);
    run_to_end(*state);
    assert_settles_with(*state, loop_group_join(*state, group), 0);
}

static void then_on_an_error_returns_that_error_once_the_reserve_is_spent(void **state) {
    struct outcome outcome = {0};
    exhaust_objects(*state, 0);
    int taken = 0, result;
    while ((result = loop_then(*state, (loop_future){-EIO}, record, &outcome)) == 0) taken++;
    assert_int_equal(result, -EIO);
    run_to_end(*state);
    assert_int_equal(outcome.calls, assert_at_least(taken, 32));
}

static void
a_combinator_with_more_failed_entries_than_the_reserve_holds_ends_the_rest(void **state) {
    enum { COUNT = 200 };
    loop_future futures[COUNT];
    int64_t results[COUNT];
    for (size_t i = 0; i < COUNT - 1; i++) futures[i] = (loop_future){-EIO};
    futures[COUNT - 1] = loop_sleep(*state, LOOP_SEC);
    exhaust_objects(*state, 0);
    assert_settles_at(*state, loop_all_settled(*state, futures, COUNT, results), -ENOMEM, 0);
    for (size_t i = 0; i < COUNT; i++)
        assert_int_equal(results[i], i < COUNT - 1 ? -EIO : -ECANCELED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOOPLESS_TEST(any_allocation_of_any_feature_may_fail),
        LOOPLESS_TEST(any_allocation_of_loop_main_may_fail),
        LOOPLESS_TEST(a_call_that_runs_out_halfway_leaves_nothing_behind),
        ASYNC_TEST(taking_a_future_needs_no_memory),
        ASYNC_TEST(combinators_draw_on_a_reserve),
        ASYNC_TEST(beyond_the_reserve_combinators_interrupt_and_detach),
        ASYNC_TEST(a_timeout_that_cannot_be_timed_ends_its_operation_and_waits_for_it),
        ASYNC_TEST(results_stay_in_place_around_entries_that_could_not_start),
        ASYNC_TEST(a_chain_that_cannot_be_made_still_runs_its_callback),
        ASYNC_TEST(a_group_needs_no_memory_to_take_a_future),
        ASYNC_TEST(then_on_an_error_returns_that_error_once_the_reserve_is_spent),
        ASYNC_TEST(a_combinator_with_more_failed_entries_than_the_reserve_holds_ends_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
