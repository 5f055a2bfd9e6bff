/* Futures for a time, a turn, a descriptor, a signal and a frame, and fairness among them. */
#include "support/futures.h"
#include "support/watchers.h"

#include <signal.h>
#include <unistd.h>

static void a_sleep_ends_at_its_time(void **state) {
    assert_settles_at(*state, loop_sleep(*state, -5), 0, 0);
    assert_settles_at(*state, loop_sleep(*state, 10), 0, 10);
    assert_settles_at(*state, loop_sleep_until(*state, 15), 0, 15);
    assert_settles_at(*state, loop_sleep_until(*state, INT64_MIN), 0, 15);
}

static void a_sleep_is_never_early(void **state) {
    loop_ns start = monotonic_time();
    assert_settles_with(*state, loop_sleep(*state, 3 * LOOP_MS), 0);
    assert_at_least(monotonic_time() - start, 3 * LOOP_MS);
}

static void sleeps_and_timers_share_one_order(void **state) {
    assert_ok(loop_after(*state, 5, note_arg, "a"));
    assert_ok(loop_then(*state, loop_sleep(*state, 5), note_then, "b"));
    assert_ok(loop_after(*state, 5, note_arg, "c"));
    assert_ok(loop_then(*state, loop_sleep(*state, 4), note_then, "first"));
    run_to_end(*state);
    assert_order("first a b c");
}

enum { WAITS = 5 };
static loop_future long_wait(loop_t *loop, int kind) {
    if (kind == 0) return loop_sleep(loop, INT64_MAX);
    if (kind == 1) return loop_sleep_until(loop, LOOP_FOREVER);
    if (kind == 2) return loop_wait_fd(loop, open_pipe().reader, LOOP_READ);
    return kind == 3 ? loop_wait_signal(loop, SIGUSR1) : loop_wait_frame(loop);
}

static void a_wait_keeps_the_loop_alive_until_it_is_interrupted(void **state) {
    for (int kind = 0; kind < WAITS; kind++) {
        loop_future wait = long_wait(*state, kind);
        assert_int_equal(loop_run_once(*state, 0), 1);
        assert_settles_at(*state, interrupted(*state, wait), -ECANCELED, 0);
    }
}

static void keep_alive_exempts_a_wait(void **state) {
    for (int kind = 0; kind < WAITS; kind++) {
        loop_future wait = long_wait(*state, kind);
        assert_ok(loop_keep_alive(*state, wait.id, false));
        assert_int_equal(loop_run_once(*state, 0), 0);
        assert_ok(loop_keep_alive(*state, wait.id, true));
        assert_int_equal(loop_run_once(*state, 0), 1);
        assert_settles_with(*state, interrupted(*state, wait), -ECANCELED);
    }
}

static void a_yield_follows_the_tasks_that_are_queued_when_it_is_taken(void **state) {
    loop_future yield = loop_yield(*state);
    assert_ok(loop_task(*state, note_arg, "before"));
    assert_ok(loop_then(*state, yield, note_then, "yield"));
    assert_ok(loop_task(*state, note_arg, "after"));
    run_to_end(*state);
    assert_order("before yield after");
}

static void a_yield_inside_another_future_still_lets_tasks_in(void **state) {
    for (size_t way = 0; way < WRAPPINGS; way++) {
        assert_ok(loop_task(*state, note_arg, "task"));
        assert_ok(loop_then(*state, wrap(*state, loop_yield(*state), way), note_then, "yield"));
        run_to_end(*state);
        assert_order("task yield");
    }
}

static void wait_fd_settles_with_the_events(void **state) {
    loop_t *loop = *state;
    struct pair pipe = open_pipe();
    assert_settles_with(loop, loop_wait_fd(loop, pipe.writer, LOOP_WRITE), LOOP_WRITE);
    loop_future readable = loop_wait_fd(loop, pipe.reader, LOOP_READ);
    run_ready(loop);
    put_byte(pipe.writer);
    assert_settles_with(loop, readable, LOOP_READ);
    take_byte(pipe.reader);
    close_now(pipe.writer);
    assert_settles_with(loop, loop_wait_fd(loop, pipe.reader, LOOP_READ), LOOP_READ | LOOP_HANGUP);
}

static void wait_fd_refuses_bad_arguments(void **state) {
    int fd = open_pipe().reader;
    assert_settles_with(*state, loop_wait_fd(*state, fd, 0), -EINVAL);
    assert_settles_with(*state, loop_wait_fd(*state, fd, LOOP_HANGUP), -EINVAL);
    close_now(fd);
    assert_settles_with(*state, loop_wait_fd(*state, fd, LOOP_READ), -EBADF);
}

static void a_descriptor_can_be_closed_as_soon_as_its_wait_is_interrupted(void **state) {
    int fd = open_readable_pipe().reader;
    loop_future old = interrupted(*state, loop_wait_fd(*state, fd, LOOP_READ));
    close_now(fd);
    loop_future idle = loop_wait_fd(*state, open_pipe().reader, LOOP_READ);
    assert_settles_with(*state, loop_timeout(*state, idle, LOOP_SEC), -ETIMEDOUT);
    assert_settles_with(*state, old, -ECANCELED);
}

static void a_descriptor_that_was_waited_for_can_be_waited_for_or_watched_again(void **state) {
    loop_t *loop = *state;
    const int fd = open_readable_pipe().reader;
    for (int round = 0; round < 3; round++) {
        assert_settles_with(loop, loop_wait_fd(loop, fd, LOOP_READ), LOOP_READ);
        assert_settles_with(loop, loop_wait_fd(loop, fd, LOOP_READ), LOOP_READ);
        int calls = 0;
        const loop_id watcher = assert_ok(loop_watch(loop, fd, LOOP_READ, count_ready, &calls));
        for (int turn = 0; turn < 3; turn++) assert_ok(loop_run_once(loop, 0));
        assert_int_equal(calls, 3);
        assert_ok(loop_cancel(loop, watcher));
    }
}

struct joining {
    int fd, calls;
    loop_id watcher;
    loop_future wait;
};

static void join_in(loop_t *loop, void *arg) {
    struct joining *joining = arg;
    joining->watcher = loop_watch(loop, joining->fd, LOOP_READ, count_ready, &joining->calls);
    joining->wait = loop_wait_fd(loop, joining->fd, LOOP_READ);
}

/* The task runs after the kernel has reported the descriptor, and before the wait is called. */
static void others_may_join_a_wait_whose_descriptor_has_been_reported(void **state) {
    loop_t *loop = *state;
    struct joining joining = {.fd = open_readable_pipe().reader};
    const loop_future first = loop_wait_fd(loop, joining.fd, LOOP_READ);
    assert_ok(loop_task(loop, join_in, &joining));
    for (int turn = 0; turn < 4; turn++) assert_ok(loop_run_once(loop, 0));
    assert_int_equal(joining.calls, 3);
    assert_ok(loop_cancel(loop, joining.watcher));
    assert_settles_with(loop, first, LOOP_READ);
    assert_settles_with(loop, joining.wait, LOOP_READ);
}

static void waits_to_read_and_to_write_each_end_in_their_time(void **state) {
    loop_t *loop = *state;
    const struct pair sockets = open_socket_pair();
    const loop_future readable = loop_wait_fd(loop, sockets.reader, LOOP_READ);
    assert_ok(loop_then(loop, loop_wait_fd(loop, sockets.reader, LOOP_WRITE), note_then, "write"));
    for (int turn = 0; turn < 2; turn++) assert_int_equal(loop_run_once(loop, 0), 1);
    assert_order("write");
    put_byte(sockets.writer);
    assert_settles_with(loop, readable, LOOP_READ);
}

static void a_descriptor_can_be_closed_behind_a_duplicate_once_its_wait_is_over(void **state) {
    loop_t *loop = *state;
    const int fd = open_readable_pipe().reader;
    close_later(dup(fd));
    assert_settles_with(loop, loop_wait_fd(loop, fd, LOOP_READ), LOOP_READ);
    const struct pair other = open_pipe();
    assert_int_equal(dup2(other.reader, fd), fd);
    assert_settles_with(loop, loop_timeout(loop, loop_wait_fd(loop, fd, LOOP_READ), LOOP_SEC),
                        -ETIMEDOUT);
    put_byte(other.writer);
    assert_settles_with(loop, loop_wait_fd(loop, fd, LOOP_READ), LOOP_READ);
}

static void a_signal_that_asks_to_end_is_caught_only_while_it_is_awaited(void **state) {
    const int signals[] = {SIGINT, SIGTERM, SIGQUIT};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        void (*before)(int) = signal(signals[i], SIG_IGN);
        loop_future both[] = {loop_wait_signal(*state, signals[i]),
                              loop_wait_signal(*state, signals[i])};
        assert_ok(raise(signals[i]));
        assert_settles_with(*state, both[0], signals[i]);
        assert_true(signal(signals[i], SIG_IGN) == SIG_IGN);
        assert_settles_with(*state, both[1], signals[i]);
        assert_settles_with(*state, interrupted(*state, loop_wait_signal(*state, signals[i])),
                            -ECANCELED);
        assert_true(signal(signals[i], before) == SIG_IGN);
    }
    assert_settles_with(*state, loop_wait_signal(*state, SIGKILL), -EINVAL);
}

static int64_t await_frame(loop_t *loop, void *word) {
    int64_t result = loop_await(loop, loop_wait_frame(loop));
    note(word);
    return result;
}

static void then_runs_within_a_frame_and_a_coroutine_after_it(void **state) {
    loop_future coroutine = loop_spawn(*state, await_frame, "coroutine");
    run_ready(*state);
    assert_ok(loop_then(*state, loop_wait_frame(*state), note_then, "then"));
    assert_ok(loop_frame(*state, note_arg, "frame"));
    struct outcome outcome = outcome_of(*state, coroutine);
    assert_outcome(outcome, 0);
    assert_between(outcome.time, 16 * LOOP_MS, 17 * LOOP_MS);
    assert_order("then frame coroutine");
}

/* ---- A consumer whose operations all complete at once, against a task that ends it ---- */

enum { STREAK = 64, STARVED = 1000 };

struct spin {
    loop_id event; /* which is set */
    size_t way;    /* of wrapping each operation; WRAPPINGS for none */
    int rounds;
    int stops;
};

static loop_future instant_operation(loop_t *loop, struct spin *spin) {
    if (spin->rounds++ == 0) assert_ok(loop_task(loop, count_call, &spin->stops));
    loop_future future = loop_event_wait(loop, spin->event);
    return spin->way < WRAPPINGS ? wrap(loop, future, spin->way) : future;
}

static bool spins_on(const struct spin *spin) {
    return !spin->stops && spin->rounds < STARVED;
}

static void spin_by_then(loop_t *loop, int64_t result, void *spin) {
    if (spins_on(spin))
        assert_ok(loop_then(loop, instant_operation(loop, spin), spin_by_then, spin));
}

static loop_future spin_by_chain(loop_t *loop, int64_t result, void *spin) {
    if (!spins_on(spin)) return loop_settled(loop, 0);
    return loop_chain(loop, instant_operation(loop, spin), spin_by_chain, spin);
}

static int64_t spin_by_await(loop_t *loop, void *spin) {
    while (spins_on(spin)) assert_ok(loop_await(loop, instant_operation(loop, spin)));
    return 0;
}

static void operations_that_complete_at_once_cannot_starve_the_loop(void **state) {
    loop_t *loop = *state;
    loop_id event = loop_event_new(loop);
    assert_ok(loop_event_set(loop, event));
    for (size_t way = 0; way <= WRAPPINGS; way++) {
        for (int style = 0; style < 3; style++) {
            struct spin spin = {.event = event, .way = way};
            if (style == 0) spin_by_then(loop, 0, &spin);
            if (style == 1) assert_ok(loop_detach(loop, spin_by_chain(loop, 0, &spin)));
            if (style == 2) assert_ok(loop_detach(loop, loop_spawn(loop, spin_by_await, &spin)));
            run_to_end(loop);
            if (spin.rounds > STREAK + 1)
                fail_msg("%d rounds, in style %d and wrapping %zu", spin.rounds, style, way);
        }
    }
}

static void retry_a_bad_descriptor(loop_t *loop, int64_t result, void *arg) {
    struct spin *spin = arg;
    spin->rounds++;
    if (spins_on(spin))
        assert_ok(loop_then(loop, loop_wait_fd(loop, -1, LOOP_READ), retry_a_bad_descriptor, spin));
}

static loop_future sleep_on_regardless(loop_t *loop, int64_t result, void *arg) {
    struct spin *spin = arg;
    spin->rounds++;
    if (!spins_on(spin)) return loop_settled(loop, 0);
    return loop_chain(loop, loop_sleep(loop, LOOP_SEC), sleep_on_regardless, spin);
}

static void retrying_what_fails_at_once_cannot_starve_the_loop(void **state) {
    struct spin spins[2] = {{0}};
    for (size_t i = 0; i < 2; i++) assert_ok(loop_task(*state, count_call, &spins[i].stops));
    retry_a_bad_descriptor(*state, 0, &spins[0]);
    assert_settles_with(*state, interrupted(*state, sleep_on_regardless(*state, 0, &spins[1])), 0);
    for (size_t i = 0; i < 2; i++) assert_at_most(spins[i].rounds, STARVED / 2);
}

static void the_first_64_complete_without_a_task(void **state) {
    struct spin spin = {.event = loop_event_new(*state), .way = WRAPPINGS};
    assert_ok(loop_event_set(*state, spin.event));
    assert_settles_with(*state, loop_spawn(*state, spin_by_await, &spin), 0);
    assert_int_equal(spin.rounds, STREAK + 1);
}

static void a_timeout_of_forever_does_not_keep_the_loop_alive(void **state) {
    assert_ok(loop_detach(*state, loop_timeout(*state, pending(*state), LOOP_FOREVER)));
    assert_int_equal(loop_run_once(*state, 0), 0);
}

static loop_future wait_briefly(loop_t *loop, int signo) {
    return loop_timeout(loop, loop_wait_signal(loop, signo), LOOP_SEC);
}

static void a_signal_between_two_waits_goes_to_the_next_one(void **state) {
    loop_t *loop = *state;
    assert_settles_with(loop, wait_briefly(loop, SIGHUP), -ETIMEDOUT);
    for (int i = 0; i < 2; i++) {
        assert_ok(raise(SIGHUP));
        assert_int_equal(loop_run_once(loop, 0), 0);
    }
    assert_settles_with(loop, wait_briefly(loop, SIGHUP), SIGHUP);
    assert_settles_with(loop, wait_briefly(loop, SIGHUP), SIGHUP);
    assert_settles_with(loop, wait_briefly(loop, SIGHUP), -ETIMEDOUT);

    assert_ok(raise(SIGHUP));
    assert_int_equal(loop_run_once(loop, 0), 0);
    const loop_future either[] = {loop_settled(loop, 7), loop_wait_signal(loop, SIGHUP)};
    assert_settles_with(loop, loop_race(loop, either, 2, NULL), 7);
    assert_settles_with(loop, wait_briefly(loop, SIGHUP), SIGHUP);
    free_test_loop(state);
    assert_true(signal(SIGHUP, SIG_DFL) == SIG_DFL);
}

static void expect_no_signal(void *loop) {
    assert_settles_with(loop, loop_timeout(loop, loop_wait_signal(loop, SIGUSR1), LOOP_SEC),
                        -ETIMEDOUT);
}

static void a_signal_that_nobody_has_received_stays_with_the_parent(void **state) {
    loop_t *loop = *state;
    assert_settles_with(loop, interrupted(loop, loop_wait_signal(loop, SIGUSR1)), -ECANCELED);
    assert_ok(raise(SIGUSR1));
    assert_settles_with(loop, loop_sleep(loop, LOOP_SEC), 0);
    assert_passes_in_child(expect_no_signal, loop);
    assert_settles_with(loop, loop_wait_signal(loop, SIGUSR1), SIGUSR1);
}

static void a_signal_that_asks_to_end_stays_caught_for_the_wait_that_remains(void **state) {
    loop_t *loop = *state;
    const loop_future first = loop_wait_signal(loop, SIGTERM);
    const loop_future second = loop_wait_signal(loop, SIGTERM);
    assert_int_equal(result_of(loop, interrupted(loop, first)), -ECANCELED);
    assert_ok(raise(SIGTERM));
    assert_settles_with(loop, second, SIGTERM);
}

static int64_t raise_while_working(loop_t *loop, void *signo) {
    return raise(*(const int *)signo);
}

static void a_signal_that_was_caught_for_the_loser_of_a_race_goes_to_the_next_wait(void **state) {
    loop_t *loop = *state;
    int signals[] = {SIGHUP, SIGINT, SIGTERM, SIGQUIT};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        const loop_future either[] = {loop_wait_signal(loop, signals[i]),
                                      loop_spawn(loop, raise_while_working, &signals[i])};
        assert_settles_with(loop, loop_race(loop, either, 2, NULL), 0);
        assert_settles_with(loop, wait_briefly(loop, signals[i]), signals[i]);
        assert_settles_with(loop, wait_briefly(loop, signals[i]), -ETIMEDOUT);
    }
}

static void one_turn_does_not_wait_after_it_has_delivered_a_signal_from_earlier(void **state) {
    loop_t *loop = *state;
    assert_settles_with(loop, interrupted(loop, loop_wait_signal(loop, SIGUSR1)), -ECANCELED);
    assert_ok(raise(SIGUSR1));
    assert_int_equal(loop_run_once(loop, 0), 0);

    struct outcome outcome;
    assert_ok(loop_after(loop, LOOP_SEC, do_nothing, NULL));
    observe(loop, loop_wait_signal(loop, SIGUSR1), &outcome);
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_outcome(outcome, SIGUSR1);
    assert_int_equal(loop_clock(loop), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_sleep_ends_at_its_time),
        REAL_TIME_TEST(a_sleep_is_never_early),
        ASYNC_TEST(sleeps_and_timers_share_one_order),
        ASYNC_TEST(a_wait_keeps_the_loop_alive_until_it_is_interrupted),
        ASYNC_TEST(keep_alive_exempts_a_wait),
        ASYNC_TEST(a_yield_follows_the_tasks_that_are_queued_when_it_is_taken),
        ASYNC_TEST(a_yield_inside_another_future_still_lets_tasks_in),
        ASYNC_TEST(wait_fd_settles_with_the_events),
        ASYNC_TEST(wait_fd_refuses_bad_arguments),
        ASYNC_TEST(a_descriptor_can_be_closed_as_soon_as_its_wait_is_interrupted),
        ASYNC_TEST(a_descriptor_that_was_waited_for_can_be_waited_for_or_watched_again),
        ASYNC_TEST(others_may_join_a_wait_whose_descriptor_has_been_reported),
        ASYNC_TEST(waits_to_read_and_to_write_each_end_in_their_time),
        ASYNC_TEST(a_descriptor_can_be_closed_behind_a_duplicate_once_its_wait_is_over),
        ASYNC_TEST(a_signal_that_asks_to_end_is_caught_only_while_it_is_awaited),
        ASYNC_TEST(then_runs_within_a_frame_and_a_coroutine_after_it),
        ASYNC_TEST(operations_that_complete_at_once_cannot_starve_the_loop),
        ASYNC_TEST(retrying_what_fails_at_once_cannot_starve_the_loop),
        ASYNC_TEST(the_first_64_complete_without_a_task),
        ASYNC_TEST(a_timeout_of_forever_does_not_keep_the_loop_alive),
        ASYNC_TEST(a_signal_between_two_waits_goes_to_the_next_one),
        ASYNC_TEST(a_signal_that_nobody_has_received_stays_with_the_parent),
        ASYNC_TEST(a_signal_that_asks_to_end_stays_caught_for_the_wait_that_remains),
        ASYNC_TEST(a_signal_that_was_caught_for_the_loser_of_a_race_goes_to_the_next_wait),
        ASYNC_TEST(one_turn_does_not_wait_after_it_has_delivered_a_signal_from_earlier),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
