/* loop_free ends every operation and runs every consumer, in any state and in a forked child. */
#include "support/futures.h"

#include <signal.h>

enum { KINDS = 13 };

/* An operation that would take an hour or more. */
static loop_future slow_operation(loop_t *loop, size_t kind) {
    static int item;
    switch (kind) {
    case 0:
        return loop_sleep(loop, 3600 * LOOP_SEC);
    case 1:
        return pending(loop);
    case 2:
        return loop_promise(loop, do_nothing, NULL);
    case 3:
        return loop_wait_fd(loop, open_pipe().reader, LOOP_READ);
    case 4:
        return loop_wait_signal(loop, SIGUSR1);
    case 5:
        return loop_spawn(loop, sleep_seconds, as_arg(3600));
    case 6:
        return loop_spawn(loop, sleep_and_clean_up, "clean");
    case 7:
        return loop_channel_send(loop, loop_channel_new(loop, 0, sizeof item), &item);
    case 8:
        return loop_channel_receive(loop, loop_channel_new(loop, 1, sizeof item), &item);
    case 9:
        return loop_semaphore_acquire(loop, loop_semaphore_new(loop, 0));
    case 10:
        return loop_event_wait(loop, loop_event_new(loop));
    case 11:
        return loop_share(loop, pending(loop));
    default:
        break;
    }
    loop_id group = loop_group_new(loop);
    assert_ok(loop_group_spawn(loop, group, sleep_seconds, as_arg(3600)));
    return loop_group_join(loop, group);
}

static void every_operation_is_cancelled_however_far_it_has_got(void **state) {
    for (size_t way = 0; way <= WRAPPINGS; way++) {
        for (int turns = 0; turns < 3; turns++) {
            loop_t *loop = new_test_loop((loop_options){0});
            struct outcome outcomes[KINDS];
            for (size_t kind = 0; kind < KINDS; kind++) {
                loop_future future = slow_operation(loop, kind);
                observe(loop, way < WRAPPINGS ? wrap(loop, future, way) : future, &outcomes[kind]);
            }
            for (int i = 0; i < turns; i++) assert_ok(loop_run_once(loop, 0));
            assert_ok(loop_free(loop));
            for (size_t i = 0; i < KINDS; i++) assert_outcome(outcomes[i], -ECANCELED);
            assert_order("clean");
            close_test_descriptors();
        }
    }
}

static void futures_that_nobody_took_are_freed(void **state) {
    for (size_t kind = 0; kind < KINDS; kind++) assert_ok(slow_operation(*state, kind).id);
    assert_ok(loop_wait_frame(*state).id);
    assert_ok(loop_yield(*state).id);
    assert_ok(loop_semaphore_acquire(*state, loop_semaphore_new(*state, 1)).id);
    free_test_loop(state);
    assert_order("clean");
}

static void a_failure_that_nobody_took_is_reported(void **state) {
    assert_ok(loop_settle(*state, pending(*state), -EIO));
    assert_ok(loop_spawn(*state, return_arg, as_arg(-EIO)).id);
    assert_int_equal(loop_run(*state), 0);
    free_test_loop(state);
    assert_reports(2, -EIO);
}

static void results_that_were_ready_are_delivered(void **state) {
    struct outcome then, coroutine;
    loop_future promise = pending(*state);
    observe(*state, loop_spawn(*state, await_target, &promise), &coroutine);
    run_to_end(*state);
    assert_ok(loop_settle(*state, promise, 7));
    observe(*state, loop_settled(*state, 8), &then);
    free_test_loop(state);
    assert_outcome(coroutine, 7);
    assert_outcome(then, 8);
}

static void on_interrupt_runs_before_the_consumer(void **state) {
    assert_ok(loop_then(*state, loop_promise(*state, note_arg, "on_interrupt"), note_then, "then"));
    free_test_loop(state);
    assert_order("on_interrupt then");
}

static void a_promise_that_was_interrupted_earlier_is_not_waited_for(void **state) {
    struct outcome outcome;
    observe(*state, interrupted(*state, stubborn(*state, LOOP_SEC, 7)), &outcome);
    run_ready(*state);
    free_test_loop(state);
    assert_outcome(outcome, -ECANCELED);
    assert_order("interrupted");
}

static int64_t shield_a_long_sleep(loop_t *loop, void *arg) {
    return loop_shield(loop, sleep_seconds, as_arg(3600));
}

static void a_shield_gives_no_shelter(void **state) {
    struct outcome outcomes[2];
    observe(*state, loop_spawn(*state, shield_a_long_sleep, NULL), &outcomes[0]);
    observe(*state, interrupted(*state, loop_spawn(*state, shield_a_long_sleep, NULL)),
            &outcomes[1]);
    run_ready(*state);
    free_test_loop(state);
    for (size_t i = 0; i < 2; i++) assert_outcome(outcomes[i], -ECANCELED);
}

static void try_to_start_more(loop_t *loop, int64_t result, void *outcome) {
    const int64_t refusals[] = {loop_sleep(loop, 0).id,
                                loop_yield(loop).id,
                                pending(loop).id,
                                loop_spawn(loop, note_and_return, "ran").id,
                                loop_wait_frame(loop).id,
                                loop_wait_signal(loop, SIGUSR1).id,
                                loop_group_new(loop),
                                loop_event_new(loop),
                                loop_channel_new(loop, 1, 1),
                                loop_semaphore_new(loop, 1)};
    for (size_t i = 0; i < COUNT_OF(refusals); i++) assert_int_equal(refusals[i], -ECANCELED);
    assert_int_equal(loop_free(loop), -LOOP_ERUNNING);
    observe(loop, loop_sleep(loop, 0), outcome);
}

static void new_operations_are_refused_and_their_consumers_still_run(void **state) {
    struct outcome outcome;
    assert_ok(loop_then(*state, pending(*state), try_to_start_more, &outcome));
    free_test_loop(state);
    assert_outcome(outcome, -ECANCELED);
    assert_order("");
}

static void a_chain_keeps_the_result_that_its_callback_returns(void **state) {
    struct outcome outcome;
    observe(*state, loop_chain(*state, loop_settled(*state, 7), pass_on, NULL), &outcome);
    free_test_loop(state);
    assert_outcome(outcome, 7);
}

enum { ENDLESS = 1000000 };

static void retry_by_then(loop_t *loop, int64_t result, void *tries) {
    if (++*(int *)tries < ENDLESS) loop_then(loop, loop_sleep(loop, 1), retry_by_then, tries);
}

static loop_future retry_by_chain(loop_t *loop, int64_t result, void *tries) {
    if (++*(int *)tries >= ENDLESS) return loop_settled(loop, 0);
    return loop_chain(loop, loop_sleep(loop, 1), retry_by_chain, tries);
}

static int64_t retry_by_await(loop_t *loop, void *tries) {
    while (++*(int *)tries < ENDLESS) loop_await(loop, loop_sleep(loop, 1));
    return 0;
}

static int64_t retry_in_a_shield(loop_t *loop, void *tries) {
    return loop_shield(loop, retry_by_await, tries);
}

static void consumers_that_retry_for_ever_cannot_hold_it_up(void **state) {
    int tries[4] = {0};
    retry_by_then(*state, 0, &tries[0]);
    assert_ok(loop_detach(*state, retry_by_chain(*state, 0, &tries[1])));
    assert_ok(loop_detach(*state, loop_spawn(*state, retry_by_await, &tries[2])));
    assert_ok(loop_detach(*state, loop_spawn(*state, retry_in_a_shield, &tries[3])));
    free_test_loop(state);
    for (size_t i = 0; i < COUNT_OF(tries); i++) assert_at_most(tries[i], ENDLESS - 1);
    assert_reports(2, -LOOP_EDROPPED);
}

/* ---- Cycles ---- */

struct link {
    loop_future next;
    size_t way;
    int ended;
};

/* The results are on this stack, which must not be written to once it has gone. */
static int64_t await_next_link(loop_t *loop, void *arg) {
    struct link *link = arg;
    int64_t results[2];
    loop_future both[] = {link->next, pending(loop)};
    loop_await(loop, link->way < COMBINATORS ? nth_combinator(link->way)(loop, both, 2, results)
                                             : wrap(loop, link->next, link->way));
    link->ended++;
    return 0;
}

static void rings_of_coroutines_run_to_their_end(void **state) {
    enum { LONGEST = 40 };
    const size_t lengths[] = {1, 2, 3, LONGEST};
    for (size_t i = 0; i < COUNT_OF(lengths) * WRAPPINGS; i++) {
        const size_t length = lengths[i / WRAPPINGS];
        loop_t *loop = new_test_loop((loop_options){0});
        assert_ok(loop_on_error(loop, log_report, &reports));
        struct link ring[LONGEST];
        for (size_t j = 0; j < length; j++) {
            loop_future next = loop_spawn(loop, await_next_link, &ring[(j + 1) % length]);
            ring[j] = (struct link){.next = next, .way = i % WRAPPINGS};
        }
        run_ready(loop);
        assert_ok(loop_free(loop));
        for (size_t j = 0; j < length; j++) assert_int_equal(ring[j].ended, 1);
    }
}

static int64_t join_own_group(loop_t *loop, void *group) {
    int64_t result = loop_await(loop, loop_group_join(loop, *(const loop_id *)group));
    note("ended");
    return result;
}

static void a_member_that_joins_its_own_group_runs_to_its_end(void **state) {
    loop_id group = loop_group_new(*state);
    assert_ok(loop_group_spawn(*state, group, join_own_group, &group));
    run_to_end(*state);
    free_test_loop(state);
    assert_order("ended");
    assert_reports(1, -EDEADLK);
}

static void a_group_that_holds_its_own_join_still_runs_its_callbacks(void **state) {
    struct outcome outcome = {0};
    loop_id group = loop_group_new(*state);
    assert_ok(loop_group_add(*state, group, pending(*state)));
    loop_future join = loop_chain(*state, loop_group_join(*state, group), record_step, &outcome);
    assert_ok(loop_group_add(*state, group, join));
    free_test_loop(state);
    assert_outcome(outcome, -ECANCELED);
}

static loop_future wait_for_target_and_more(loop_t *loop, int64_t result, void *target) {
    return loop_all(loop, (loop_future[]){*(const loop_future *)target, pending(loop)}, 2, NULL);
}

static void a_chain_that_waits_for_itself_through_a_combinator_is_freed(void **state) {
    struct outcome outcome;
    loop_future chain;
    chain = loop_chain(*state, loop_yield(*state), wait_for_target_and_more, &chain);
    observe(*state, loop_share(*state, chain), &outcome);
    run_to_end(*state);
    free_test_loop(state);
    assert_outcome(outcome, -ECANCELED);
    assert_reports(1, -EDEADLK);
}

struct knot {
    loop_future chain;
    struct outcome outcome;
};

static loop_future tie_knot(loop_t *loop, int64_t result, void *arg) {
    struct knot *knot = arg;
    return loop_chain(loop, wrap(loop, knot->chain, RACE), record_step, &knot->outcome);
}

static void a_step_that_waits_for_its_own_chain_still_runs(void **state) {
    struct knot knot = {0};
    knot.chain = loop_chain(*state, loop_yield(*state), tie_knot, &knot);
    run_to_end(*state);
    free_test_loop(state);
    assert_outcome(knot.outcome, -EDEADLK);
    assert_reports(1, -EDEADLK);
}

/* ---- Fork ---- */

static void parent_and_child_each_finish_or_free_what_was_pending(void **state) {
    need_coroutines_after_fork();
    loop_t *loop = *state;
    struct outcome coroutine, readable;
    struct pair pipe = open_pipe();
    observe(loop, loop_spawn(loop, sleep_seconds, as_arg(1)), &coroutine);
    observe(loop, loop_wait_fd(loop, pipe.reader, LOOP_READ), &readable);
    run_ready(loop);
    put_byte(pipe.writer);
    for (int finish = 0; finish < 2; finish++) {
        pid_t child = fork_child();
        if (child == 0) {
            if (finish) run_to_end(loop);
            free_test_loop(state);
            assert_outcome(coroutine, finish ? 0 : -ECANCELED);
            assert_outcome(readable, finish ? (int)LOOP_READ : -ECANCELED);
            exit_child();
        }
        assert_int_equal(wait_for_child(child), 0);
    }
    run_to_end(loop);
    assert_outcome(coroutine, 0);
    assert_outcome(readable, LOOP_READ);
}

static void a_posted_result_stays_with_the_parent(void **state) {
    struct outcome outcome;
    loop_sender *sender = loop_sender_new(*state, false);
    assert_ok(loop_post_settle(sender, observe(*state, pending(*state), &outcome), 7));
    pid_t child = fork_child();
    run_to_end(*state);
    assert_int_equal(outcome.calls, child > 0);
    if (child == 0) exit_child();
    assert_int_equal(wait_for_child(child), 0);
    loop_sender_free(sender);
}

static int64_t fork_and_sleep(loop_t *loop, void *child) {
    *(pid_t *)child = fork_child();
    return loop_await(loop, loop_spawn(loop, sleep_seconds, as_arg(1)));
}

static void a_coroutine_that_forks_goes_on_in_both_processes(void **state) {
    need_coroutines_after_fork();
    pid_t child = -1;
    assert_settles_at(*state, loop_spawn(*state, fork_and_sleep, &child), 0, LOOP_SEC);
    free_test_loop(state);
    if (child == 0) exit_child();
    assert_int_equal(wait_for_child(child), 0);
}

static void add_callbacks(void *loop) {
    assert_int_equal(loop_then(loop, loop_sleep(loop, 0), never_then, NULL), -ECANCELED);
    assert_int_equal(loop_chain(loop, loop_settled(loop, 1), pass_on, NULL).id, -ECANCELED);
    note("released");
}

static void a_callback_that_is_added_after_the_last_turn_is_refused(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_on_end(loop, loop_after(loop, LOOP_SEC, do_nothing, loop), add_callbacks));
    free_test_loop(state);
    assert_order("released");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOOPLESS_TEST(every_operation_is_cancelled_however_far_it_has_got),
        ASYNC_TEST(futures_that_nobody_took_are_freed),
        ASYNC_TEST(a_failure_that_nobody_took_is_reported),
        ASYNC_TEST(results_that_were_ready_are_delivered),
        ASYNC_TEST(on_interrupt_runs_before_the_consumer),
        ASYNC_TEST(a_promise_that_was_interrupted_earlier_is_not_waited_for),
        ASYNC_TEST(a_shield_gives_no_shelter),
        ASYNC_TEST(new_operations_are_refused_and_their_consumers_still_run),
        ASYNC_TEST(a_chain_keeps_the_result_that_its_callback_returns),
        ASYNC_TEST(consumers_that_retry_for_ever_cannot_hold_it_up),
        LOOPLESS_TEST(rings_of_coroutines_run_to_their_end),
        ASYNC_TEST(a_member_that_joins_its_own_group_runs_to_its_end),
        ASYNC_TEST(a_group_that_holds_its_own_join_still_runs_its_callbacks),
        ASYNC_TEST(a_chain_that_waits_for_itself_through_a_combinator_is_freed),
        ASYNC_TEST(a_step_that_waits_for_its_own_chain_still_runs),
        ASYNC_TEST(parent_and_child_each_finish_or_free_what_was_pending),
        ASYNC_TEST(a_posted_result_stays_with_the_parent),
        ASYNC_TEST(a_coroutine_that_forks_goes_on_in_both_processes),
        ASYNC_TEST(a_callback_that_is_added_after_the_last_turn_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
