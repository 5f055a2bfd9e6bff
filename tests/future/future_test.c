/* Making, settling, taking, sharing and interrupting single futures. */
#include "support/futures.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

/* ---- Taking ---- */

static void then_gets_any_result_exactly_once(void **state) {
    const int64_t results[] = {0, 1, INT64_MAX, -EIO, -ECANCELED, INT64_MIN};
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        assert_settles_with(*state, loop_settled(*state, results[i]), results[i]);
        struct outcome outcome;
        assert_ok(loop_settle(*state, observe(*state, pending(*state), &outcome), results[i]));
        assert_int_equal(outcome.calls, 0);
        run_to_end(*state);
        assert_outcome(outcome, results[i]);
    }
}

static void then_is_a_microtask_from_when_it_is_both_taken_and_settled(void **state) {
    loop_t *loop = *state;
    loop_future early = loop_settled(loop, 0), late = pending(loop);
    assert_ok(loop_task(loop, note_arg, "task"));
    assert_ok(loop_then(loop, late, note_then, "late"));
    assert_ok(loop_microtask(loop, note_arg, "1"));
    assert_ok(loop_then(loop, early, note_then, "early"));
    assert_ok(loop_microtask(loop, note_arg, "2"));
    assert_ok(loop_settle(loop, late, 0));
    assert_ok(loop_microtask(loop, note_arg, "3"));
    assert_order("");
    run_to_end(loop);
    assert_order("1 early 2 late 3 task");
}

/* all_settled succeeds all the same, and so reports the failure. */
static void assert_fails_inside_another(loop_t *loop, loop_future future, int error) {
    for (size_t way = 0; way < WRAPPINGS; way++)
        assert_settles_with(loop, wrap(loop, future, way), way == ALL_SETTLED ? 0 : error);
    assert_reports(1, error);
}

static void a_future_that_holds_only_an_error_is_taken_like_any_other(void **state) {
    loop_t *loop = *state;
    const loop_future failed = loop_wait_fd(loop, -1, LOOP_READ);
    assert_int_equal(failed.id, -EBADF);
    assert_settles_with(loop, failed, -EBADF);
    assert_settles_with(loop, loop_share(loop, failed), -EBADF);
    assert_settles_with(loop, loop_spawn(loop, await_target, (void *)&failed), -EBADF);
    assert_fails_inside_another(loop, failed, -EBADF);
    assert_ok(loop_detach(loop, failed));
    run_to_end(loop);
    assert_reports(1, -EBADF);
}

static void assert_cannot_be_taken(loop_t *loop, loop_future future, int error) {
    assert_int_equal(loop_then(loop, future, never_then, NULL), error);
    assert_int_equal(loop_detach(loop, future), error);
    assert_settles_with(loop, loop_spawn(loop, await_target, &future), error);
    assert_fails_inside_another(loop, future, error);
    loop_id group = assert_ok(loop_group_new(loop));
    assert_int_equal(loop_group_add(loop, group, future), error);
    assert_settles_with(loop, loop_group_join(loop, group), 0);
}

static void a_second_consumer_is_refused_and_the_first_is_unharmed(void **state) {
    struct outcome first;
    loop_future future = observe(*state, pending(*state), &first);
    assert_cannot_be_taken(*state, future, -LOOP_ETAKEN);
    assert_ok(loop_settle(*state, future, 7));
    assert_int_equal(loop_then(*state, future, never_then, NULL), -LOOP_ETAKEN);
    run_to_end(*state);
    assert_outcome(first, 7);
}

static void a_delivered_future_is_stale(void **state) {
    loop_future future = loop_settled(*state, 7);
    assert_settles_with(*state, future, 7);
    assert_cannot_be_taken(*state, future, -LOOP_EBADID);
    assert_cannot_be_taken(*state, (loop_future){0}, -LOOP_EBADID);
    assert_int_equal(loop_interrupt(*state, future), -LOOP_EBADID);
    assert_settles_with(*state, loop_share(*state, future), -LOOP_EBADID);
}

static void another_kind_of_object_is_no_future(void **state) {
    loop_future event = {assert_ok(loop_event_new(*state))};
    assert_cannot_be_taken(*state, event, -LOOP_EKIND);
    assert_int_equal(loop_interrupt(*state, event), -LOOP_EKIND);
    assert_int_equal(loop_settle(*state, event, 0), -LOOP_EKIND);
    assert_settles_with(*state, loop_share(*state, event), -LOOP_EKIND);
}

static void a_future_cannot_be_cancelled(void **state) {
    loop_future sleep = loop_sleep(*state, LOOP_SEC);
    assert_int_equal(loop_cancel(*state, sleep.id), -LOOP_EKIND);
    assert_int_equal(loop_on_end(*state, sleep.id, note_release), -LOOP_EKIND);
    assert_settles_at(*state, sleep, 0, LOOP_SEC);
}

static void a_null_callback_is_refused_and_takes_nothing(void **state) {
    loop_future future = loop_settled(*state, 7);
    assert_int_equal(loop_then(*state, future, NULL, NULL), -EINVAL);
    assert_int_equal(loop_chain(*state, future, NULL, NULL).id, -EINVAL);
    assert_int_equal(loop_spawn(*state, NULL, NULL).id, -EINVAL);
    assert_settles_with(*state, future, 7);
}

static void a_null_loop_is_refused_by_every_call(void **state) {
    const loop_future real = loop_settled(*state, 0), failed = {-EIO};
    int item = 0;
    const int64_t results[] = {
        loop_then(NULL, real, never_then, NULL),
        loop_then(NULL, failed, never_then, NULL),
        loop_detach(NULL, real),
        loop_detach(NULL, failed),
        loop_share(NULL, real).id,
        loop_interrupt(NULL, real),
        loop_on_error(NULL, NULL, NULL),
        loop_settled(NULL, 0).id,
        pending(NULL).id,
        loop_settle(NULL, real, 0),
        loop_post_settle(NULL, real, 0),
        loop_sleep(NULL, 0).id,
        loop_sleep_until(NULL, 0).id,
        loop_yield(NULL).id,
        loop_wait_fd(NULL, 0, LOOP_READ).id,
        loop_wait_signal(NULL, 1).id,
        loop_wait_frame(NULL).id,
        loop_spawn(NULL, return_arg, NULL).id,
        loop_await(NULL, real),
        loop_shield(NULL, return_arg, NULL),
        loop_group_new(NULL),
        loop_group_add(NULL, 1, real),
        loop_group_spawn(NULL, 1, return_arg, NULL),
        loop_group_join(NULL, 1).id,
        loop_channel_new(NULL, 1, 1),
        loop_channel_send(NULL, 1, &item).id,
        loop_channel_receive(NULL, 1, &item).id,
        loop_channel_close(NULL, 1),
        loop_semaphore_new(NULL, 1),
        loop_semaphore_acquire(NULL, 1).id,
        loop_semaphore_release(NULL, 1),
        loop_event_new(NULL),
        loop_event_wait(NULL, 1).id,
        loop_event_set(NULL, 1),
        loop_event_clear(NULL, 1),
    };
    for (size_t i = 0; i < COUNT_OF(results); i++)
        if (results[i] != -EINVAL) fail_msg("call %zu gave %s", i, loop_strerror(results[i]));
    for (size_t way = 0; way < WRAPPINGS; way++)
        assert_int_equal(wrap(NULL, real, way).id, -EINVAL);
}

/* ---- Failures that nobody receives ---- */

static void a_detached_operation_runs_on(void **state) {
    assert_ok(loop_detach(*state, loop_spawn(*state, sleep_and_clean_up, "done")));
    run_to_end(*state);
    assert_order("done");
    assert_int_equal(loop_now(*state), 3601 * LOOP_SEC);
}

static void a_detached_failure_is_reported_once_from_the_loop(void **state) {
    assert_ok(loop_detach(*state, loop_settled(*state, -EIO)));
    assert_int_equal(reports.count, 0);
    run_to_end(*state);
    assert_reports(1, -EIO);
    assert_ok(loop_detach(*state, loop_spawn(*state, return_arg, as_arg(-EPIPE))));
    run_to_end(*state);
    assert_string_equal(reports.source, "a coroutine");
    assert_reports(1, -EPIPE);
}

static void a_detached_cancellation_is_not_reported(void **state) {
    assert_ok(loop_detach(*state, interrupted(*state, pending(*state))));
    assert_ok(loop_detach(*state, (loop_future){-ECANCELED}));
    run_to_end(*state);
    assert_int_equal(reports.count, 0);
}

static void a_failure_that_is_taken_late_is_not_reported(void **state) {
    loop_future failure = loop_settled(*state, -EIO);
    assert_settles_with(*state, loop_sleep(*state, LOOP_SEC), 0);
    assert_settles_with(*state, failure, -EIO);
}

static void detach_two_failures(void *arg) {
    assert_ok(dup2(*(const int *)arg, STDERR_FILENO));
    loop_t *loop = new_test_loop((loop_options){0});
    assert_ok(loop_on_error(loop, log_report, &reports));
    assert_ok(loop_detach(loop, loop_settled(loop, -EPIPE)));
    run_to_end(loop);
    assert_ok(loop_on_error(loop, NULL, NULL));
    assert_ok(loop_detach(loop, loop_spawn(loop, return_arg, as_arg(-EIO))));
    assert_ok(loop_free(loop));
}

static void the_default_handler_writes_one_line_to_standard_error(void **state) {
    struct pair pipe = open_pipe();
    assert_passes_in_child(detach_two_failures, &pipe.writer);
    char text[200] = "";
    int64_t length = assert_at_least(read(pipe.reader, text, sizeof text - 1), 1);
    assert_non_null(strstr(text, "coroutine"));
    assert_non_null(strstr(text, loop_strerror(-EIO)));
    assert_ptr_equal(strchr(text, '\n'), text + length - 1);
}

/* ---- Promises ---- */

static void a_promise_settles_once(void **state) {
    loop_future promise = pending(*state);
    assert_int_equal(loop_settle(*state, promise, 1), 0);
    assert_int_equal(loop_settle(*state, promise, 2), -EALREADY);
    assert_settles_with(*state, promise, 1);
    assert_int_equal(loop_settle(*state, promise, 3), -LOOP_EBADID);
}

static void only_a_promise_can_be_settled(void **state) {
    loop_t *loop = *state;
    loop_future sleep = loop_sleep(loop, 1), coroutine = loop_spawn(loop, return_arg, NULL);
    loop_future futures[] = {loop_share(loop, sleep), sleep, coroutine, after(loop, 1, 0)};
    for (size_t i = 0; i < COUNT_OF(futures); i++)
        assert_int_equal(loop_settle(loop, futures[i], -EIO), -EINVAL);
    assert_settles_with(loop, loop_all(loop, futures, COUNT_OF(futures), NULL), 0);
}

static void an_interrupt_settles_a_plain_promise(void **state) {
    loop_future promise = interrupted(*state, pending(*state));
    assert_int_equal(loop_settle(*state, promise, 1), -EALREADY);
    assert_settles_with(*state, promise, -ECANCELED);
}

static void on_interrupt_runs_once_as_a_microtask_and_the_program_settles(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_task(loop, note_arg, "task"));
    loop_future promise = interrupted(loop, interrupted(loop, stubborn(loop, LOOP_SEC, 7)));
    assert_order("");
    run_ready(loop);
    assert_settles_at(loop, interrupted(loop, promise), 7, LOOP_SEC);
    assert_order("interrupted task");
}

static void on_interrupt_does_not_run_once_the_promise_has_settled(void **state) {
    loop_future promise = interrupted(*state, loop_promise(*state, never_called, NULL));
    assert_ok(loop_settle(*state, promise, 7));
    assert_settles_with(*state, promise, 7);
}

static void on_interrupt_may_settle_its_promise(void **state) {
    struct settlement settlement = {.result = -EIO};
    settlement.promise = loop_promise(*state, settle_now, &settlement);
    assert_settles_with(*state, interrupted(*state, settlement.promise), -EIO);
}

static void a_completed_operation_keeps_its_result_when_interrupted(void **state) {
    assert_settles_with(*state, interrupted(*state, loop_settled(*state, 7)), 7);
    for (size_t way = 2; way < WRAPPINGS; way++)
        assert_settles_with(*state, interrupted(*state, wrap(*state, loop_settled(*state, 7), way)),
                            7);
}

struct remote {
    loop_sender *sender;
    loop_future promise;
    int failures;
};

static void *settle_between_posts(void *arg) {
    struct remote *remote = arg;
    remote->failures = (loop_post(remote->sender, note_arg, "before") < 0) +
                       (loop_post_settle(remote->sender, remote->promise, 7) < 0) +
                       (loop_post(remote->sender, note_arg, "after") < 0);
    loop_sender_free(remote->sender);
    return NULL;
}

static void another_thread_settles_in_order_with_its_posts(void **state) {
    loop_t *loop = *state;
    struct remote remote = {.sender = loop_sender_new(loop, true), .promise = pending(loop)};
    assert_ok(loop_then(loop, loop_share(loop, remote.promise), note_then, "settled"));
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, settle_between_posts, &remote), 0);
    assert_settles_with(loop, remote.promise, 7);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(remote.failures, 0);
    assert_order("before settled after");
}

static void count_in_order(loop_t *loop, int64_t result, void *count) {
    assert_int_equal(result, (*(int *)count)++);
    loop_stop(loop);
}

static void many_posted_results_are_each_a_task_in_order(void **state) {
    enum { MANY = 200 };
    loop_t *loop = *state;
    loop_sender *sender = loop_sender_new(loop, false);
    int count = 0;
    for (int i = 0; i < MANY; i++) {
        const loop_future promise = pending(loop);
        assert_ok(loop_then(loop, promise, count_in_order, &count));
        assert_ok(loop_post_settle(sender, promise, i));
    }
    loop_sender_free(sender);
    for (int i = 1; i <= MANY / 2; i++) {
        assert_int_equal(loop_run(loop), 1);
        assert_int_equal(count, i);
    }
    while (assert_ok(loop_run(loop)) > 0) continue;
    assert_int_equal(count, MANY);
}

static void results_and_calls_that_are_posted_in_turn_share_their_memory(void **state) {
    enum { MANY = 1000 };
    loop_t *loop = *state;
    loop_sender *sender = loop_sender_new(loop, false);
    static loop_future promises[MANY];
    for (int i = 0; i < MANY; i++) promises[i] = pending(loop);
    const size_t before = live_bytes();
    int calls = 0;
    for (int i = 0; i < MANY; i++) {
        assert_ok(loop_post(sender, count_call, &calls));
        assert_ok(loop_post_settle(sender, promises[i], i));
    }
    assert_at_most(live_bytes() - before, (size_t)MANY * 48);
    loop_sender_free(sender);
    for (int i = 0; i < MANY; i++) assert_settles_with(loop, promises[i], i);
    assert_int_equal(calls, MANY);
}

static void a_posted_failure_that_finds_its_promise_gone_is_reported(void **state) {
    loop_sender *sender = loop_sender_new(*state, false);
    loop_future promise = interrupted(*state, pending(*state));
    assert_ok(loop_post_settle(sender, promise, 7));
    assert_ok(loop_post_settle(sender, promise, -EIO));
    assert_settles_with(*state, promise, -ECANCELED);
    assert_reports(1, -EIO);

    assert_ok(loop_post_settle(sender, pending(*state), 7));
    free_test_loop(state);
    assert_int_equal(loop_post_settle(sender, promise, 7), -ECANCELED);
    loop_sender_free(sender);
}

static void posting_to_what_is_no_promise_is_an_error(void **state) {
    loop_sender *sender = loop_sender_new(*state, false);
    loop_future sleep = loop_sleep(*state, LOOP_SEC);
    assert_int_equal(loop_post_settle(sender, (loop_future){-ENOMEM}, 7), -ENOMEM);
    assert_ok(loop_post_settle(sender, sleep, 7));
    assert_settles_with(*state, sleep, 0);
    assert_reports(1, -EINVAL);
    loop_sender_free(sender);
}

/* ---- Chains ---- */

static loop_future sleep_and_double(loop_t *loop, int64_t result, void *arg) {
    return after(loop, LOOP_SEC, (int)result * 2);
}

static void a_chain_settles_with_the_result_of_its_callbacks_future(void **state) {
    loop_future future = loop_settled(*state, 3);
    for (int i = 0; i < 3; i++) future = loop_chain(*state, future, sleep_and_double, NULL);
    assert_settles_at(*state, future, 24, 3 * LOOP_SEC);
}

static loop_future give_target(loop_t *loop, int64_t result, void *future) {
    return *(const loop_future *)future;
}

static void a_chain_can_recover_from_a_failure(void **state) {
    const loop_future failures[] = {loop_settled(*state, -EIO), {-EIO}};
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        loop_future fallback = loop_settled(*state, 7);
        assert_settles_with(*state, loop_chain(*state, failures[i], give_target, &fallback), 7);
    }
}

static void a_chain_fails_if_its_callbacks_future_cannot_be_taken(void **state) {
    loop_future taken = pending(*state);
    assert_ok(loop_detach(*state, taken));
    struct settlement cases[] = {{taken, -LOOP_ETAKEN}, {{0}, -LOOP_EBADID}, {{-EIO}, -EIO}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        loop_future chain = loop_chain(*state, loop_yield(*state), give_target, &cases[i].promise);
        assert_settles_with(*state, chain, cases[i].result);
    }
}

static void a_chain_that_waits_for_itself_is_a_deadlock(void **state) {
    loop_future chain;
    chain = loop_chain(*state, loop_yield(*state), give_target, &chain);
    run_to_end(*state);
    assert_settles_with(*state, chain, -EDEADLK);
}

static loop_future sleep_whatever_happened(loop_t *loop, int64_t result, void *arg) {
    note(result == -ECANCELED ? "cancelled" : "ok");
    return loop_sleep(loop, LOOP_SEC);
}

static void an_interrupt_reaches_the_running_step_of_a_chain_and_each_later_one(void **state) {
    loop_future chain = loop_sleep(*state, LOOP_SEC);
    for (int i = 0; i < 3; i++) chain = loop_chain(*state, chain, sleep_whatever_happened, NULL);
    assert_ok(loop_after(*state, 1500 * LOOP_MS, interrupt_target, &chain));
    assert_settles_at(*state, chain, -ECANCELED, 1500 * LOOP_MS);
    assert_order("ok cancelled cancelled");
}

static loop_future interrupt_own_chain(loop_t *loop, int64_t result, void *chain) {
    interrupt_target(loop, chain);
    return loop_sleep(loop, LOOP_SEC);
}

static void a_chain_can_be_interrupted_from_its_own_callback(void **state) {
    loop_future chain;
    chain = loop_chain(*state, loop_yield(*state), interrupt_own_chain, &chain);
    assert_settles_at(*state, chain, -ECANCELED, 0);
}

static loop_future tick_until_interrupted(loop_t *loop, int64_t result, void *arg) {
    if (result < 0) return loop_settled(loop, result);
    return loop_chain(loop, loop_sleep(loop, 2), tick_until_interrupted, NULL);
}

static void an_endless_chain_can_be_timed_out(void **state) {
    loop_future endless = tick_until_interrupted(*state, 0, NULL);
    assert_settles_at(*state, loop_timeout(*state, endless, 101), -ETIMEDOUT, 101);
}

static void a_chain_that_a_callback_returns_keeps_its_shares(void **state) {
    loop_t *loop = *state;
    struct outcome share;
    loop_future inner = after(loop, LOOP_SEC, 7);
    observe(loop, loop_share(loop, inner), &share);
    assert_settles_with(loop, loop_chain(loop, loop_yield(loop), give_target, &inner), 7);
    assert_outcome(share, 7);
}

/* ---- Shares ---- */

static void shares_get_the_result_whenever_the_first_is_taken(void **state) {
    loop_t *loop = *state;
    struct outcome outcomes[4];
    loop_future first = pending(loop), early = loop_share(loop, first);
    observe(loop, first, &outcomes[0]);
    observe(loop, loop_share(loop, first), &outcomes[1]);
    observe(loop, loop_share(loop, early), &outcomes[2]);
    assert_ok(loop_settle(loop, first, 7));
    observe(loop, loop_share(loop, first), &outcomes[3]);
    run_to_end(loop);
    for (size_t i = 0; i < COUNT_OF(outcomes); i++) assert_outcome(outcomes[i], 7);
    assert_settles_with(loop, early, 7);
}

static void shares_are_delivered_in_the_order_they_were_made(void **state) {
    loop_future first = pending(*state);
    assert_ok(loop_then(*state, first, note_then, "first"));
    char *const words[] = {"a", "b", "c"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_ok(loop_then(*state, loop_share(*state, first), note_then, words[i]));
    assert_ok(loop_settle(*state, first, 0));
    run_to_end(*state);
    assert_order("first a b c");
}

static void interrupting_a_share_ends_it_alone(void **state) {
    loop_t *loop = *state;
    for (size_t victim = 0; victim < 3; victim++) {
        loop_future first = after(loop, LOOP_SEC, 7), shares[3];
        struct outcome direct[3], indirect[3];
        for (size_t i = 0; i < 3; i++)
            shares[i] = observe(loop, loop_share(loop, first), &direct[i]);
        for (size_t i = 0; i < 3; i++) observe(loop, loop_share(loop, shares[i]), &indirect[i]);
        interrupted(loop, shares[victim]);
        assert_settles_with(loop, first, 7);
        for (size_t i = 0; i < 3; i++) {
            assert_outcome(direct[i], i == victim ? -ECANCELED : 7);
            assert_outcome(indirect[i], 7);
        }
    }
}

static void interrupting_the_first_ends_its_shares(void **state) {
    loop_future first = loop_sleep(*state, LOOP_SEC), share = loop_share(*state, first);
    assert_settles_with(*state, interrupted(*state, first), -ECANCELED);
    assert_settles_with(*state, share, -ECANCELED);
}

static void a_share_does_not_own_what_the_result_holds(void **state) {
    loop_id lock = loop_semaphore_new(*state, 1);
    loop_future permit = loop_semaphore_acquire(*state, lock);
    assert_ok(loop_detach(*state, loop_share(*state, permit)));
    assert_settles_with(*state, permit, lock);
    assert_int_equal(take_free_permits(*state, lock), 0);
}

static int64_t negate(loop_t *loop, int64_t result, void *word) {
    note(word);
    return -result;
}

static void a_map_turns_any_result_into_another(void **state) {
    loop_future failure = loop_map(*state, loop_settled(*state, EIO), negate, "first");
    assert_order("");
    assert_settles_with(*state, loop_map(*state, failure, negate, "second"), EIO);
    assert_order("first second");

    loop_future waiting = loop_map(*state, pending(*state), negate, "interrupted");
    assert_settles_with(*state, interrupted(*state, waiting), ECANCELED);
    assert_order("interrupted");
    assert_int_equal(loop_map(*state, waiting, negate, NULL).id, -LOOP_EBADID);
    assert_int_equal(loop_map(*state, waiting, NULL, NULL).id, -EINVAL);
}

static int64_t queue_a_microtask(loop_t *loop, int64_t result, void *word) {
    return loop_microtask(loop, note_arg, word);
}

static int64_t stop_the_loop(loop_t *loop, int64_t result, void *arg) {
    loop_stop(loop);
    return result;
}

static void each_map_in_a_row_is_a_microtask_of_its_own(void **state) {
    loop_t *loop = *state;
    loop_future last = loop_map(loop, loop_settled(loop, 0), queue_a_microtask, "between");
    last = loop_map(loop, loop_map(loop, last, negate, "a"), stop_the_loop, NULL);
    last = loop_map(loop, loop_map(loop, last, negate, "b"), negate, "c");
    assert_int_equal(loop_run(loop), 1);
    assert_order("between a");
    assert_int_equal(loop_run_for(loop, 0), 1);
    assert_order("b");
    assert_settles_with(loop, last, 0);
    assert_order("c");
}

static void a_map_in_the_middle_of_a_row_can_be_shared(void **state) {
    loop_t *loop = *state;
    const loop_future middle = loop_map(loop, loop_settled(loop, 7), negate, "a");
    const loop_future share = loop_share(loop, middle);
    assert_settles_with(loop, loop_map(loop, middle, negate, "b"), 7);
    assert_settles_with(loop, share, -7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_map_turns_any_result_into_another),
        ASYNC_TEST(each_map_in_a_row_is_a_microtask_of_its_own),
        ASYNC_TEST(a_map_in_the_middle_of_a_row_can_be_shared),
        ASYNC_TEST(then_gets_any_result_exactly_once),
        ASYNC_TEST(then_is_a_microtask_from_when_it_is_both_taken_and_settled),
        ASYNC_TEST(a_future_that_holds_only_an_error_is_taken_like_any_other),
        ASYNC_TEST(a_second_consumer_is_refused_and_the_first_is_unharmed),
        ASYNC_TEST(a_delivered_future_is_stale),
        ASYNC_TEST(another_kind_of_object_is_no_future),
        ASYNC_TEST(a_future_cannot_be_cancelled),
        ASYNC_TEST(a_null_callback_is_refused_and_takes_nothing),
        ASYNC_TEST(a_null_loop_is_refused_by_every_call),
        ASYNC_TEST(a_detached_operation_runs_on),
        ASYNC_TEST(a_detached_failure_is_reported_once_from_the_loop),
        ASYNC_TEST(a_detached_cancellation_is_not_reported),
        ASYNC_TEST(a_failure_that_is_taken_late_is_not_reported),
        LOOPLESS_TEST(the_default_handler_writes_one_line_to_standard_error),
        ASYNC_TEST(a_promise_settles_once),
        ASYNC_TEST(only_a_promise_can_be_settled),
        ASYNC_TEST(an_interrupt_settles_a_plain_promise),
        ASYNC_TEST(on_interrupt_runs_once_as_a_microtask_and_the_program_settles),
        ASYNC_TEST(on_interrupt_does_not_run_once_the_promise_has_settled),
        ASYNC_TEST(on_interrupt_may_settle_its_promise),
        ASYNC_TEST(a_completed_operation_keeps_its_result_when_interrupted),
        ASYNC_TEST(another_thread_settles_in_order_with_its_posts),
        ASYNC_TEST(many_posted_results_are_each_a_task_in_order),
        ASYNC_TEST(results_and_calls_that_are_posted_in_turn_share_their_memory),
        ASYNC_TEST(a_posted_failure_that_finds_its_promise_gone_is_reported),
        ASYNC_TEST(posting_to_what_is_no_promise_is_an_error),
        ASYNC_TEST(a_chain_settles_with_the_result_of_its_callbacks_future),
        ASYNC_TEST(a_chain_can_recover_from_a_failure),
        ASYNC_TEST(a_chain_fails_if_its_callbacks_future_cannot_be_taken),
        ASYNC_TEST(a_chain_that_waits_for_itself_is_a_deadlock),
        ASYNC_TEST(an_interrupt_reaches_the_running_step_of_a_chain_and_each_later_one),
        ASYNC_TEST(a_chain_can_be_interrupted_from_its_own_callback),
        ASYNC_TEST(an_endless_chain_can_be_timed_out),
        ASYNC_TEST(a_chain_that_a_callback_returns_keeps_its_shares),
        ASYNC_TEST(shares_get_the_result_whenever_the_first_is_taken),
        ASYNC_TEST(shares_are_delivered_in_the_order_they_were_made),
        ASYNC_TEST(interrupting_a_share_ends_it_alone),
        ASYNC_TEST(interrupting_the_first_ends_its_shares),
        ASYNC_TEST(a_share_does_not_own_what_the_result_holds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
