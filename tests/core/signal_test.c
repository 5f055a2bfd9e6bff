/* Signal watchers. */
#include "support/support.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static void note_name(loop_t *loop, int signo, void *arg) {
    (void)arg;
    note_arg(loop, signo == SIGUSR1 ? "usr1" : signo == SIGUSR2 ? "usr2" : "other");
}

static void note_signal_once(loop_t *loop, int signo, void *arg) {
    note_signal(loop, signo, arg);
    assert_ok(loop_cancel(loop, loop_self(loop)));
}

static void note_signal_and_stop(loop_t *loop, int signo, void *arg) {
    (void)signo;
    note_and_stop(loop, arg);
}

static void raise_usr1(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
    assert_ok(raise(SIGUSR1));
}

static void run_ready(loop_t *loop) {
    assert_ok(loop_run_for(loop, LOOP_FOREVER));
}

static void a_signal_runs_only_its_own_watchers_and_only_from_the_loop(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_signal(loop, SIGUSR1, note_name, NULL));
    assert_ok(loop_signal(loop, SIGUSR2, note_name, NULL));
    assert_ok(raise(SIGUSR2));
    assert_order("");
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_ok(raise(SIGUSR1));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    run_ready(loop);
    assert_order("usr2 usr1");
}

static void each_catch_is_one_call(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_signal(loop, SIGUSR1, note_name, NULL));
    for (int i = 0; i < 3; i++) assert_ok(raise(SIGUSR1));
    run_ready(loop);
    assert_order("usr1 usr1 usr1");
}

static void a_signal_goes_to_every_watcher_in_every_loop(void **state) {
    loop_t *loop = *state;
    loop_t *other = new_test_loop((loop_options){0});
    assert_ok(loop_signal(loop, SIGUSR1, note_signal, "a"));
    assert_ok(loop_signal(loop, SIGUSR1, note_signal, "b"));
    assert_ok(loop_signal(other, SIGUSR1, note_signal, "c"));
    assert_ok(raise(SIGUSR1));
    assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
    assert_int_equal(loop_run_once(other, LOOP_FOREVER), 1);
    assert_order("a b c");

    assert_ok(loop_free(other));
    assert_ok(raise(SIGUSR1));
    run_ready(loop);
    assert_order("a b");
}

static void signals_that_cannot_be_deferred_are_refused(void **state) {
    loop_t *loop = *state;
    const int bad[] = {0, -1, 1000, INT32_MAX, SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(loop_signal(loop, bad[i], note_name, NULL), -EINVAL);
    assert_int_equal(loop_run(loop), 0);
}

static void every_number_is_either_watched_or_refused(void **state) {
    loop_t *loop = *state;
    for (int signo = 1; signo <= 130; signo++) {
        loop_id id = loop_signal(loop, signo, note_name, NULL);
        if (id != -EINVAL) assert_ok(loop_cancel(loop, assert_ok(id)));
    }
    assert_int_equal(loop_run(loop), 0);
}

static void earlier_handler(int signo, siginfo_t *info, void *context) {
    (void)signo, (void)info, (void)context;
}

static bool earlier_handler_is_set(void) {
    struct sigaction action;
    assert_ok(sigaction(SIGUSR2, NULL, &action));
    return action.sa_sigaction == earlier_handler && (action.sa_flags & SA_SIGINFO) &&
           !(action.sa_flags & SA_RESTART) && sigismember(&action.sa_mask, SIGHUP);
}

static void the_whole_earlier_action_returns_when_the_last_watcher_of_all_ends(void **state) {
    loop_t *loop = *state;
    struct sigaction earlier = {.sa_sigaction = earlier_handler, .sa_flags = SA_SIGINFO}, original;
    sigemptyset(&earlier.sa_mask);
    sigaddset(&earlier.sa_mask, SIGHUP);
    assert_ok(sigaction(SIGUSR2, &earlier, &original));

    loop_t *other = new_test_loop((loop_options){0});
    loop_id first = loop_signal(loop, SIGUSR2, note_name, NULL);
    loop_id second = loop_signal(loop, SIGUSR2, note_name, NULL);
    assert_ok(loop_signal(other, SIGUSR2, note_name, NULL));
    assert_ok(loop_cancel(loop, first));
    assert_ok(loop_cancel(loop, second));
    assert_false(earlier_handler_is_set());
    assert_ok(loop_free(other));
    assert_true(earlier_handler_is_set());
    assert_ok(sigaction(SIGUSR2, &original, NULL));
}

static void write_to_a_broken_pipe(void *loop) {
    assert_true(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    assert_ok(loop_cancel(loop, loop_signal(loop, SIGPIPE, note_name, NULL)));
    struct pair pipe = open_pipe();
    close_now(pipe.reader);
    assert_int_equal(write(pipe.writer, "x", 1), -1);
    assert_int_equal(errno, EPIPE);
    assert_ok(loop_free(loop));
}

static void an_ignored_signal_is_ignored_again(void **state) {
    assert_passes_in_child(write_to_a_broken_pipe, *state);
}

static void interrupt_twice(void *loop) {
    assert_true(signal(SIGINT, SIG_DFL) != SIG_ERR);
    assert_ok(loop_signal(loop, SIGINT, note_signal_once, "first"));
    assert_ok(raise(SIGINT));
    assert_int_equal(loop_run(loop), 0);
    assert_order("first");
    assert_ok(raise(SIGINT));
}

static void a_second_interrupt_ends_the_process(void **state) {
    assert_int_equal(run_in_child(interrupt_twice, *state), -SIGINT);
}

static void a_stop_loses_no_signal_and_repeats_none(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_signal(loop, SIGUSR1, note_signal_and_stop, "a"));
    assert_ok(loop_signal(loop, SIGUSR1, note_signal_and_stop, "b"));
    assert_ok(loop_signal(loop, SIGUSR2, note_signal_and_stop, "c"));
    assert_ok(loop_task(loop, note_and_stop, "task"));
    assert_ok(raise(SIGUSR1));
    assert_ok(raise(SIGUSR2));
    for (int run = 0; run < 4; run++) assert_int_equal(loop_run(loop), 1);
    run_ready(loop);
    assert_order("task a b c");
}

static void a_signal_still_pending_when_its_last_watcher_ends_is_discarded(void **state) {
    loop_t *loop = *state;
    loop_id first = loop_signal(loop, SIGUSR1, note_signal, "first");
    assert_ok(raise(SIGUSR1));
    assert_ok(loop_cancel(loop, first));
    assert_ok(loop_signal(loop, SIGUSR1, note_signal, "second"));
    run_ready(loop);
    assert_order("");
}

static void cancel_on_signal(loop_t *loop, int signo, void *target) {
    (void)signo;
    cancel_target(loop, target);
}

static void a_watcher_can_cancel_the_next_one_for_the_same_signal(void **state) {
    loop_t *loop = *state;
    loop_id next;
    assert_ok(loop_signal(loop, SIGUSR1, cancel_on_signal, &next));
    next = loop_signal(loop, SIGUSR1, note_signal, "cancelled");
    assert_ok(loop_signal(loop, SIGUSR1, note_signal, "last"));
    assert_ok(raise(SIGUSR1));
    run_ready(loop);
    assert_order("last");
}

static void raise_again(loop_t *loop, int signo, void *arg) {
    note_signal(loop, signo, arg);
    assert_ok(raise(signo));
}

static void a_watcher_that_raises_its_own_signal_starves_nothing(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_signal(loop, SIGUSR1, raise_again, "signal"));
    assert_ok(raise(SIGUSR1));
    for (int turn = 0; turn < 3; turn++) {
        assert_int_equal(loop_run_once(loop, LOOP_FOREVER), 1);
        assert_order("signal");
    }
}

static void a_signal_caught_just_before_the_wait_ends_it(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_signal(loop, SIGUSR1, note_signal_and_stop, "signal"));
    assert_ok(loop_before_wait(loop, raise_usr1, NULL));
    assert_int_equal(loop_run(loop), 1);
    assert_order("signal");
}

static void a_pending_signal_holds_virtual_time_still(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_signal(loop, SIGUSR1, note_signal_and_stop, "signal"));
    assert_ok(loop_after(loop, LOOP_SEC, never_called, NULL));
    assert_ok(loop_at(loop, 5, raise_usr1, NULL));
    assert_int_equal(loop_run(loop), 1);
    assert_int_equal(loop_clock(loop), 5);
}

static void *raise_on_this_thread(void *arg) {
    stall(2 * LOOP_MS);
    pthread_kill(pthread_self(), SIGUSR1);
    return arg;
}

static void a_signal_caught_by_another_thread_wakes_the_loop(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_signal(loop, SIGUSR1, note_signal_once, "signal"));
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, raise_on_this_thread, NULL), 0);
    assert_int_equal(loop_run(loop), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_order("signal");
}

static void stop_on_signal(loop_t *loop, int signo, void *arg) {
    (void)signo;
    stop_loop(loop, arg);
}

static void *watch_raise_and_free(void *failures) {
    for (int round = 0; round < scaled(300); round++) {
        loop_options options = test_options((loop_options){0});
        loop_t *loop = loop_new(&options);
        if (loop_signal(loop, SIGUSR1, stop_on_signal, NULL) < 0 ||
            pthread_kill(pthread_self(), SIGUSR1) != 0 || loop_run(loop) != 1)
            ++*(atomic_int *)failures;
        loop_free(loop);
    }
    return NULL;
}

static void loops_on_many_threads_come_and_go_while_signals_arrive(void **state) {
    (void)state;
    atomic_int failures = 0;
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, watch_raise_and_free, &failures), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);
    assert_int_equal(failures, 0);
}

static void a_watched_signal_does_not_make_the_hosts_blocking_calls_fail(void **state) {
    loop_t *loop = *state;
    assert_ok(loop_signal(loop, SIGUSR1, note_name, NULL));
    struct sigaction action;
    assert_ok(sigaction(SIGUSR1, NULL, &action));
    assert_true(action.sa_flags & SA_RESTART);
}

static void stop_on_signal_lets_the_loop_end_and_handles_only_the_first(void **state) {
    assert_int_equal(loop_stop_on_signal(*state, SIGKILL), -EINVAL);
    const loop_id watcher = assert_ok(loop_stop_on_signal(*state, SIGUSR1));
    assert_int_equal(loop_run(*state), 0);

    assert_ok(loop_after(*state, LOOP_FOREVER, never_called, NULL));
    assert_int_equal(raise(SIGUSR1), 0);
    assert_int_equal(loop_run(*state), 1);
    assert_int_equal(loop_cancel(*state, watcher), -LOOP_EBADID);
}

static bool handler_asks_for_signal_stack(loop_t *loop, int stack_flags) {
    static char memory[256 << 10];
    const stack_t stack = {.ss_sp = memory, .ss_size = sizeof memory, .ss_flags = stack_flags};
    assert_ok(sigaltstack(&stack, NULL));
    const loop_id watcher = assert_ok(loop_stop_on_signal(loop, SIGUSR1));
    struct sigaction action;
    assert_ok(sigaction(SIGUSR1, NULL, &action));
    assert_ok(loop_cancel(loop, watcher));
    return action.sa_flags & SA_ONSTACK;
}

static void try_both_stacks(void *loop) {
    assert_true(handler_asks_for_signal_stack(loop, 0));
    assert_false(handler_asks_for_signal_stack(loop, SS_DISABLE));
}

static void the_handler_uses_a_signal_stack_only_where_there_is_one(void **state) {
    assert_passes_in_child(try_both_stacks, *state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(the_handler_uses_a_signal_stack_only_where_there_is_one),
        REAL_TIME_TEST(stop_on_signal_lets_the_loop_end_and_handles_only_the_first),
        REAL_TIME_TEST(a_signal_runs_only_its_own_watchers_and_only_from_the_loop),
        REAL_TIME_TEST(each_catch_is_one_call),
        REAL_TIME_TEST(a_signal_goes_to_every_watcher_in_every_loop),
        REAL_TIME_TEST(signals_that_cannot_be_deferred_are_refused),
        REAL_TIME_TEST(every_number_is_either_watched_or_refused),
        REAL_TIME_TEST(the_whole_earlier_action_returns_when_the_last_watcher_of_all_ends),
        REAL_TIME_TEST(an_ignored_signal_is_ignored_again),
        REAL_TIME_TEST(a_second_interrupt_ends_the_process),
        REAL_TIME_TEST(a_stop_loses_no_signal_and_repeats_none),
        REAL_TIME_TEST(a_signal_still_pending_when_its_last_watcher_ends_is_discarded),
        REAL_TIME_TEST(a_watcher_can_cancel_the_next_one_for_the_same_signal),
        REAL_TIME_TEST(a_watcher_that_raises_its_own_signal_starves_nothing),
        REAL_TIME_TEST(a_signal_caught_just_before_the_wait_ends_it),
        VIRTUAL_TIME_TEST(a_pending_signal_holds_virtual_time_still),
        REAL_TIME_TEST(a_signal_caught_by_another_thread_wakes_the_loop),
        LOOPLESS_TEST(loops_on_many_threads_come_and_go_while_signals_arrive),
        REAL_TIME_TEST(a_watched_signal_does_not_make_the_hosts_blocking_calls_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
