/* The pool: results, order, size, interrupts, the end of the loop, and fork. */
#include "support/jobs.h"
#include "support/processes.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

/* ---- Running ---- */

static void a_job_settles_with_what_it_returns(void **state) {
    assert_settles_with(*state, loop_job(*state, give_arg, as_arg(42)), 42);
    assert_settles_with(*state, loop_job(*state, give_arg, as_arg(-EIO)), -EIO);
    assert_ok(loop_detach(*state, loop_job(*state, give_arg, as_arg(-EIO))));
    run_to_end(*state);
    assert_reports(1, -EIO);
    assert_string_equal(reports.source, "job");
}

/* It touches the frame from the top down, so a stack that is too small faults at its guard. */
static int64_t use_a_large_frame(void *arg) {
    volatile char frame[1 << 20];
    for (size_t i = sizeof frame; i > 0; i -= 1024) frame[i - 1] = 1;
    return frame[1023];
}

static void a_job_has_a_large_stack(void **state) {
    assert_settles_with(*state, loop_job(*state, use_a_large_frame, NULL), 1);
}

static void misuse_is_an_error(void **state) {
    assert_int_equal(loop_job(NULL, give_arg, NULL).id, -EINVAL);
    assert_int_equal(loop_job(*state, NULL, NULL).id, -EINVAL);
    assert_int_equal(loop_set_pool_size(NULL, LOOP_LANE_JOBS, 1), -EINVAL);
    assert_int_equal(loop_set_pool_size(*state, LOOP_LANE_JOBS, 1025), -EINVAL);
    assert_int_equal(loop_set_pool_size(*state, (loop_lane)3, 1), -EINVAL);
    assert_int_equal(loop_set_pool_size(*state, (loop_lane)-1, 1), -EINVAL);
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_LOOKUPS, 1024));
    assert_false(loop_job_interrupted());
}

static int64_t count_unblocked_signals(void *arg) {
    const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGCHLD, SIGUSR1, SIGALRM};
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    int64_t count = 0;
    for (size_t i = 0; i < COUNT_OF(signals); i++) count += !sigismember(&mask, signals[i]);
    return count;
}

static int64_t is_blocked(void *signo) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, (int)(intptr_t)signo);
}

static void a_job_runs_with_the_signal_mask_of_the_loops_thread(void **state) {
    const int64_t before = assert_at_least(count_unblocked_signals(NULL), 1);
    assert_settles_with(*state, loop_job(*state, count_unblocked_signals, NULL), before);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGUSR1);
    for (int blocked = 1; blocked >= 0; blocked--) {
        assert_int_equal(pthread_sigmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &only, NULL), 0);
        assert_settles_with(*state, loop_job(*state, is_blocked, as_arg(SIGUSR1)), blocked);
    }
    assert_int_equal(count_unblocked_signals(NULL), before);
}

static void jobs_start_without_the_loop_turning(void **state) {
    atomic_int runs = 0;
    for (int i = 1; i <= 20; i++) {
        start_job(*state, count_run, &runs);
        wait_until(&runs, i);
    }
    run_to_end(*state);
}

static void jobs_start_in_the_order_given(void **state) {
    enum { COUNT = 600 };
    loop_future futures[COUNT];
    int64_t results[COUNT];
    atomic_int runs = 0;
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 1));
    for (int i = 0; i < COUNT; i++) futures[i] = loop_job(*state, count_run, &runs);
    assert_settles_with(*state, loop_all(*state, futures, COUNT, results), 0);
    for (int i = 0; i < COUNT; i++) assert_int_equal(results[i], i);
}

static void open_gate_then(loop_t *loop, int64_t result, void *gate) {
    open_gate(loop, gate);
}

static void a_result_does_not_wait_for_the_threads_next_job(void **state) {
    struct gate gate = {0};
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 1));
    assert_ok(loop_then(*state, loop_job(*state, give_arg, NULL), open_gate_then, &gate));
    assert_settles_with(*state, loop_job(*state, pass_gate, &gate), 0);
}

static void a_job_holds_virtual_time(void **state) {
    struct gate gate = {0};
    struct outcome job;
    observe(*state, loop_job(*state, pass_gate, &gate), &job);
    assert_ok(loop_after(*state, LOOP_SEC, note_arg, "timer"));
    assert_int_equal(loop_run_once(*state, 2 * LOOP_MS), 1);
    assert_int_equal(loop_clock(*state), 0);
    gate.open = true;
    run_to_end(*state);
    assert_outcome(job, 0);
    assert_int_equal(job.time, 0);
    assert_order("timer");
}

static void an_exempt_job_does_not_keep_the_loop_alive(void **state) {
    struct gate gate = {0};
    struct outcome job;
    const loop_future future = observe(*state, loop_job(*state, pass_gate, &gate), &job);
    assert_ok(loop_keep_alive(*state, future.id, false));
    const int has_work = loop_run_once(*state, 0);
    gate.open = true;
    assert_ok(loop_keep_alive(*state, future.id, true));
    run_to_end(*state);
    assert_int_equal(has_work, 0);
    assert_outcome(job, 0);
}

static void a_result_wakes_a_host(void **state) {
    if (backend_is("poll")) skip();
    struct gate gate = {0};
    struct outcome job;
    const int fd = (int)assert_ok(loop_fd(*state));
    observe(*state, loop_job(*state, pass_gate, &gate), &job);
    assert_int_equal(loop_run_once(*state, 0), 1);
    gate.open = true;
    while (job.calls == 0) {
        await_readable(fd);
        assert_ok(loop_run_once(*state, 0));
    }
    assert_outcome(job, 0);
}

/* ---- Size ---- */

/* Asserts that this many jobs come to the gate, and allows time for one more to arrive. */
static void assert_exactly_enter(const struct gate *gate, int count) {
    wait_until(&gate->entered, count);
    stall(2 * LOOP_MS);
    assert_int_equal(gate->entered, count);
}

static void start_at_gate(loop_t *loop, struct gate *gate, int count) {
    for (int i = 0; i < count; i++) start_job(loop, pass_gate, gate);
}

static void at_least_four_jobs_run_at_once_by_default(void **state) {
    for (int round = 0; round < 3; round++) { /* with new threads, and then with idle ones */
        struct gate gate = {0};
        start_at_gate(*state, &gate, 4);
        wait_until(&gate.entered, 4);
        gate.open = true;
        run_to_end(*state);
    }
}

static void the_size_can_rise_before_and_after_the_first_job(void **state) {
    struct gate gate = {0};
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 2));
    start_at_gate(*state, &gate, 12);
    assert_exactly_enter(&gate, 2);
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 8));
    assert_exactly_enter(&gate, 8);
    gate.open = true;
    run_to_end(*state);
    assert_int_equal(gate.left, 12);
}

static void a_smaller_size_lets_running_jobs_finish(void **state) {
    struct gate first = {0}, second = {0};
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 3));
    start_at_gate(*state, &first, 3);
    start_at_gate(*state, &second, 4);
    assert_exactly_enter(&first, 3);
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 1));
    first.open = true;
    assert_exactly_enter(&second, 1);
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 0));
    assert_exactly_enter(&second, 4);
    second.open = true;
    run_to_end(*state);
}

/* ---- Interrupts ---- */

static void a_job_interrupted_before_it_starts_never_runs(void **state) {
    struct gate gate = {0};
    atomic_int runs = 0;
    struct outcome outcomes[3];
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 1));
    start_at_gate(*state, &gate, 1);
    observe(*state, loop_job(*state, count_run, &runs), &outcomes[0]);
    const loop_future middle = observe(*state, loop_job(*state, count_run, &runs), &outcomes[1]);
    observe(*state, loop_job(*state, count_run, &runs), &outcomes[2]);
    interrupted(*state, middle);
    run_ready(*state);
    assert_outcome(outcomes[1], -ECANCELED);

    gate.open = true;
    run_to_end(*state);
    assert_outcome(outcomes[0], 0);
    assert_outcome(outcomes[2], 1);
    assert_int_equal(runs, 2);
}

static int64_t give_whether_interrupted(void *arg) {
    return loop_job_interrupted();
}

static void a_running_job_sees_the_interrupt_and_keeps_its_result(void **state) {
    atomic_int runs = 0;
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 1));
    const loop_future job = loop_job(*state, run_until_interrupted, &runs);
    wait_until(&runs, 1);
    assert_settles_with(*state, interrupted(*state, job), 7);
    assert_settles_with(*state, loop_job(*state, give_whether_interrupted, NULL), false);
}

static void a_timeout_waits_for_a_running_job(void **state) {
    struct gate gate = {0};
    const loop_future job = loop_job(*state, pass_gate, &gate);
    wait_until(&gate.entered, 1);
    const loop_future timed = loop_timeout(*state, job, 0);
    assert_ok(loop_after(*state, LOOP_MS, open_gate, &gate));
    assert_settles_with(*state, timed, 0);
    assert_int_equal(gate.left, 1);
}

static void withdrawn_jobs_hold_no_memory(void **state) {
    struct gate gate = {0};
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 1));
    start_at_gate(*state, &gate, 1);
    const size_t before = live_bytes();
    for (int i = 0; i < scaled(20000); i++) {
        assert_ok(loop_detach(*state, interrupted(*state, loop_job(*state, give_arg, NULL))));
        run_ready(*state);
    }
    const size_t held = live_bytes() - before;
    gate.open = true;
    run_to_end(*state);
    assert_at_most(held, 40000);
}

/* ---- The end of the loop ---- */

static void try_another_job(loop_t *loop, int64_t result, void *error) {
    *(int64_t *)error = loop_job(loop, give_arg, NULL).id;
}

static void loop_free_waits_for_running_jobs_and_cancels_the_rest(void **state) {
    atomic_int runs = 0;
    struct outcome running, waiting;
    int64_t refusal = 0;
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 1));
    const loop_future job =
        observe(*state, loop_job(*state, run_until_interrupted, &runs), &running);
    assert_ok(loop_keep_alive(*state, job.id, false));
    assert_ok(loop_then(*state, loop_share(*state, job), try_another_job, &refusal));
    observe(*state, loop_job(*state, give_arg, NULL), &waiting);
    wait_until(&runs, 1);
    free_test_loop(state);
    assert_outcome(running, 7);
    assert_outcome(waiting, -ECANCELED);
    assert_int_equal(refusal, -ECANCELED);
}

static void loop_free_starts_no_waiting_job(void **state) {
    enum { COUNT = 3000 };
    atomic_int first = 0, runs = 0;
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 1));
    start_job(*state, run_until_interrupted, &first);
    for (int i = 0; i < COUNT; i++) start_job(*state, count_run, &runs);
    wait_until(&first, 1);
    free_test_loop(state);
    assert_int_equal(runs, 0);
}

static pthread_key_t thread_key;

static void count_ended_thread(void *counter) {
    count_run(counter);
}

static int64_t watch_thread(void *counter) {
    return pthread_setspecific(thread_key, counter);
}

static void threads_end_with_the_loop(void **state) {
    atomic_int ended = 0;
    assert_int_equal(pthread_key_create(&thread_key, count_ended_thread), 0);
    assert_settles_with(*state, loop_job(*state, watch_thread, &ended), 0);
    assert_int_equal(ended, 0);
    free_test_loop(state);
    assert_int_equal(ended, 1);
    assert_int_equal(pthread_key_delete(thread_key), 0);
}

/* ---- Fork ---- */

static void a_child_cancels_its_parents_jobs_and_runs_its_own(void **state) {
    struct gate gate = {0};
    struct outcome returned, running, waiting;
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 1));
    observe(*state, loop_job(*state, give_arg, as_arg(1)), &returned);
    observe(*state, loop_job(*state, pass_gate, &gate), &running);
    const loop_future last = observe(*state, loop_job(*state, give_arg, as_arg(3)), &waiting);
    wait_until(&gate.entered, 1);

    /* qemu-user cannot start one in the child of a process that has several. */
    const bool can_start_threads = !may_be_emulated();

    /* Whichever of these comes first in the child has to notice the fork. */
    for (int first_call = 0; first_call < 4; first_call++) {
        const pid_t child = fork_child();
        if (child > 0) {
            assert_int_equal(wait_for_child(child), 0);
            continue;
        }
        if (first_call == 0) run_to_end(*state);
        if (first_call == 1) interrupted(*state, last);
        if (first_call <= 2 && can_start_threads)
            assert_settles_with(*state, loop_job(*state, give_arg, as_arg(4)), 4);
        free_test_loop(state);
        assert_outcome(returned, -ECANCELED);
        assert_outcome(running, -ECANCELED);
        assert_outcome(waiting, -ECANCELED);
        assert_int_equal(live_blocks(), 0);
        exit_child();
    }
    gate.open = true;
    run_to_end(*state);
    assert_outcome(returned, 1);
    assert_outcome(running, 0);
    assert_outcome(waiting, 3);
}

static void a_fork_just_before_results_are_delivered_cancels_them(void **state) {
    struct gate gate = {0};
    struct outcome returned;
    pid_t child = -1;
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 1));
    observe(*state, loop_job(*state, give_arg, as_arg(1)), &returned);
    start_at_gate(*state, &gate, 1);
    wait_until(&gate.entered, 1);
    gate.open = true;
    assert_ok(loop_task(*state, fork_here, &child));
    run_to_end(*state);
    assert_outcome(returned, child == 0 ? -ECANCELED : 1);
    free_test_loop(state);
    if (child == 0) exit_child();
    assert_int_equal(wait_for_child(child), 0);
}

static void exit_at_once(void *arg) {
    exit(0);
}

static void exit_during_a_job(void *arg) {
    static struct gate gate;
    static loop_t *loop;
    loop = new_test_loop((loop_options){0});
    start_at_gate(loop, &gate, 1);
    wait_until(&gate.entered, 1);
    exit(0);
}

static void exit_joins_nothing(void **state) {
    assert_passes_in_child(exit_during_a_job, NULL);
    assert_settles_with(*state, loop_job(*state, give_arg, NULL), 0);
    assert_passes_in_child(exit_at_once, NULL);
}

/* ---- Memory, and races ---- */

static void run_batch(loop_t *loop) {
    for (int i = 0; i < 1000; i++) start_job(loop, give_arg, NULL);
    run_to_end(loop);
}

static void the_steady_state_allocates_nothing(void **state) {
    run_batch(*state);
    run_batch(*state);
    const size_t before = allocation_count();
    for (int i = 0; i < 3; i++) run_batch(*state);
    assert_int_equal(allocation_count(), before);
}

static int64_t run_many(loop_t *loop, void *arg) {
    atomic_int runs = 0;
    int started = 0;
    int64_t result = loop_set_pool_size(loop, LOOP_LANE_JOBS, 2);
    while (started < 300 && result >= 0) {
        const loop_future job = loop_job(loop, count_run, &runs);
        result = job.id < 0 ? job.id : loop_detach(loop, job);
        started += result >= 0;
    }
    run_to_end(loop);
    assert_int_equal(runs, started);
    return result;
}

static void any_allocation_may_fail(void **state) {
    sweep_allocation_failures((loop_options){0}, run_many, NULL);
}

/* It is not atomic, so a sanitizer sees any hand-over that does not order memory. */
static int64_t increment(void *number) {
    return ++*(int *)number;
}

static int64_t churn(loop_t *loop, void *arg) {
    struct rng *rng = arg;
    for (int left = scaled(3000), number = 0, expected = 0; left > 0; left--) {
        const loop_future job = loop_job(loop, increment, &number);
        if (rng_one_in(rng, 4)) assert_ok(loop_await(loop, loop_yield(loop)));
        if (rng_one_in(rng, 8)) interrupted(loop, job);
        if (rng_one_in(rng, 500)) {
            assert_ok(loop_set_pool_size(loop, LOOP_LANE_JOBS, 1 + (unsigned)rng_below(rng, 5)));
        }
        const int64_t result = loop_await(loop, job);
        if (result != -ECANCELED) assert_int_equal(result, ++expected);
        assert_int_equal(number, expected);
    }
    return 0;
}

/* There is no timer, so a lost wake-up is a hang. */
static void no_wake_up_is_lost(void **state) {
    struct rng rng = rng_for_test();
    loop_future futures[8];
    for (size_t count = 1; count <= COUNT_OF(futures); count *= 2) {
        for (size_t i = 0; i < count; i++) futures[i] = loop_spawn(*state, churn, &rng);
        assert_settles_with(*state, loop_all(*state, futures, count, NULL), 0);
    }
}

static void a_loop_can_be_freed_at_any_point_in_its_jobs(void **state) {
    for (int round = 0; round < scaled(200); round++) {
        struct outcome outcomes[3];
        int numbers[3] = {0};
        *state = new_test_loop((loop_options){0});
        for (int i = 0; i < 3; i++)
            observe(*state, loop_job(*state, increment, &numbers[i]), &outcomes[i]);
        for (int turns = round % 3; turns > 0; turns--)
            assert_ok(loop_run_once(*state, LOOP_FOREVER));
        free_test_loop(state);
        for (int i = 0; i < 3; i++) assert_outcome(outcomes[i], numbers[i] ? 1 : -ECANCELED);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_job_settles_with_what_it_returns),
        ASYNC_TEST(misuse_is_an_error),
        ASYNC_TEST(a_job_runs_with_the_signal_mask_of_the_loops_thread),
        ASYNC_TEST(jobs_start_without_the_loop_turning),
        ASYNC_TEST(jobs_start_in_the_order_given),
        ASYNC_TEST(a_result_does_not_wait_for_the_threads_next_job),
        ASYNC_TEST(a_job_holds_virtual_time),
        REAL_TIME_TEST(an_exempt_job_does_not_keep_the_loop_alive),
        REAL_TIME_TEST(a_result_wakes_a_host),
        ASYNC_TEST(a_job_has_a_large_stack),
        ASYNC_TEST(at_least_four_jobs_run_at_once_by_default),
        ASYNC_TEST(the_size_can_rise_before_and_after_the_first_job),
        ASYNC_TEST(a_smaller_size_lets_running_jobs_finish),
        ASYNC_TEST(a_job_interrupted_before_it_starts_never_runs),
        ASYNC_TEST(a_running_job_sees_the_interrupt_and_keeps_its_result),
        REAL_TIME_TEST(a_timeout_waits_for_a_running_job),
        ASYNC_TEST(withdrawn_jobs_hold_no_memory),
        ASYNC_TEST(loop_free_waits_for_running_jobs_and_cancels_the_rest),
        ASYNC_TEST(loop_free_starts_no_waiting_job),
        ASYNC_TEST(threads_end_with_the_loop),
        ASYNC_TEST(a_child_cancels_its_parents_jobs_and_runs_its_own),
        ASYNC_TEST(a_fork_just_before_results_are_delivered_cancels_them),
        ASYNC_TEST(exit_joins_nothing),
        ASYNC_TEST(the_steady_state_allocates_nothing),
        LOOPLESS_TEST(any_allocation_may_fail),
        REAL_TIME_TEST(no_wake_up_is_lost),
        LOOPLESS_TEST(a_loop_can_be_freed_at_any_point_in_its_jobs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
