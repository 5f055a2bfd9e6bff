/* loop_main_threads runs a loop on each thread, and stops them together. */
/* wrap: pthread_create */
#include "support/futures.h"

#include <loop/thread.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { COUNT = 4 };

static int threads_allowed;

int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *arg) {
    return threads_allowed-- > 0 ? __real_pthread_create(thread, attributes, run, arg) : EAGAIN;
}

/* What each thread has seen. cmocka's assertions work on one thread only. */
static struct seen {
    atomic_int started;
    pthread_t threads[COUNT];
    int64_t results[COUNT];
} seen;

static int64_t run_team(unsigned count, loop_coroutine_fn *start, void *arg) {
    const loop_options options = test_options((loop_options){0});
    seen = (struct seen){0};
    return loop_main_threads(&options, count, start, arg);
}

static int allow_threads(void **state) {
    threads_allowed = INT32_MAX;
    return set_up_loopless(state);
}

#define TEAM_TEST(test) cmocka_unit_test_setup_teardown(test, allow_threads, tear_down)

static void assert_others_saw(int except, int64_t result) {
    for (int i = 0; i < COUNT; i++) {
        if (i != except) assert_int_equal(seen.results[i], result);
    }
}

static int64_t await_and_note(loop_t *loop, loop_future future) {
    return seen.results[loop_thread_index(loop)] = loop_await(loop, future);
}

/* It blocks, so it can end only if the loops really run at the same time. */
static void meet_the_others(void) {
    for (seen.started++; seen.started < COUNT;) stall(100 * LOOP_US);
}

static int64_t note_place(loop_t *loop, void *arg) {
    meet_the_others();
    seen.threads[loop_thread_index(loop)] = pthread_self();
    const int64_t result = loop_await(loop, loop_sleep(loop, loop_thread_index(loop) * LOOP_MS));
    seen.results[loop_thread_index(loop)] = result < 0 ? result : loop_thread_count(loop);
    return arg == &seen ? 5 : -EFAULT;
}

static void each_loop_has_its_own_thread_and_a_success_stops_no_other(void **state) {
    assert_int_equal(run_team(COUNT, note_place, &seen), 0);
    assert_others_saw(-1, COUNT);
    assert_true(pthread_equal(seen.threads[0], pthread_self()));
}

static int64_t count_start(loop_t *loop, void *arg) {
    return ++seen.started;
}

static void the_default_count_is_the_processors(void **state) {
    assert_int_equal(run_team(0, count_start, NULL), 0);
    assert_int_equal(seen.started, loop_processor_count());
}

static int64_t fail_in_one(loop_t *loop, void *index) {
    if (loop_thread_index(loop) == *(int *)index) return -EIO;
    await_and_note(loop, loop_sleep(loop, LOOP_FOREVER));
    return -EPIPE;
}

static void the_first_failure_interrupts_the_rest_and_is_the_result(void **state) {
    for (int index = 0; index < COUNT; index++) {
        assert_int_equal(run_team(COUNT, fail_in_one, &index), -EIO);
        assert_others_saw(index, -ECANCELED);
    }
}

static int64_t stop_from_one(loop_t *loop, void *late_failure) {
    if (loop_thread_index(loop) == 2) loop_stop(loop);
    const int64_t result = await_and_note(loop, loop_sleep(loop, LOOP_FOREVER));
    if (!late_failure || loop_thread_index(loop) != 1) return result;
    stall(5 * LOOP_MS);
    return -EIO;
}

static void a_stop_interrupts_all_and_hides_no_failure(void **state) {
    assert_int_equal(run_team(COUNT, stop_from_one, NULL), -ECANCELED);
    assert_others_saw(-1, -ECANCELED);
    assert_int_equal(run_team(COUNT, stop_from_one, &seen), -EIO);
}

static int64_t finish_after_signal(loop_t *loop, void *arg) {
    int64_t result = loop_stop_on_signal(loop, SIGUSR1);
    if (loop_thread_index(loop) == 0) kill(getpid(), SIGUSR1); /* others may not be watching yet */
    if (result >= 0) result = loop_await(loop, loop_wait_stop(loop));
    if (result >= 0) result = loop_await(loop, loop_sleep(loop, LOOP_MS));
    if (result >= 0) result = loop_await(loop, loop_wait_stop(loop));
    seen.started += result == 0;
    return result;
}

static void those_that_wait_for_the_stop_finish_their_work(void **state) {
    for (int i = 0; i < scaled(40); i++) {
        assert_int_equal(run_team(COUNT, finish_after_signal, NULL), 0);
        assert_int_equal(seen.started, COUNT);
    }
}

static int64_t get_stuck_in_one(loop_t *loop, void *arg) {
    const bool stuck = loop_thread_index(loop) == 1;
    return loop_await(loop, stuck ? loop_promise(loop, NULL, NULL) : loop_wait_stop(loop));
}

static void a_loop_that_can_never_continue_fails_the_call(void **state) {
    assert_int_equal(run_team(COUNT, get_stuck_in_one, NULL), -EDEADLK);
}

static void no_start_runs_unless_all_can(void **state) {
    for (int allowed = 0; allowed < COUNT - 1; allowed++) {
        threads_allowed = allowed;
        assert_int_equal(run_team(COUNT, count_start, NULL), -EAGAIN);
        assert_int_equal(seen.started, 0);
    }
    assert_int_equal(loop_main_threads(&(loop_options){.backend = "none"}, 2, count_start, NULL),
                     -ENOTSUP);
    assert_int_equal(run_team(LOOP_MOST_THREADS + 1, count_start, NULL), -EINVAL);
    assert_int_equal(run_team(1, NULL, NULL), -EINVAL);
    assert_int_equal(seen.started, 0);
}

static int64_t wait_for_the_stop(loop_t *loop, void *arg) {
    if (loop_thread_index(loop) == COUNT - 1) loop_stop(loop);
    return loop_await(loop, loop_wait_stop(loop));
}

static void a_lack_of_memory_anywhere_ends_them_all(void **state) {
    int64_t result = -ENOMEM;
    size_t nth = 0;
    while (result == -ENOMEM) {
        fail_allocation(++nth, FAIL_FOR_GOOD);
        result = run_team(COUNT, wait_for_the_stop, NULL);
        allow_allocations();
    }
    assert_int_equal(result, 0);
    assert_at_least(nth, 3 * COUNT);
}

static void fork_and_stop(loop_t *loop, void *child) {
    *(pid_t *)child = fork_child();
    if (*(pid_t *)child > 0) seen.results[0] = wait_for_child(*(pid_t *)child);
    loop_stop(loop);
}

static int64_t fork_from_the_first(loop_t *loop, void *child) {
    meet_the_others();
    if (loop_thread_index(loop) == 0) loop_task(loop, fork_and_stop, child);
    return loop_await(loop, loop_wait_stop(loop));
}

static void a_forked_child_does_not_wait_for_its_parents_threads(void **state) {
    need_coroutines_after_fork();
    pid_t child = -1;
    assert_int_equal(run_team(COUNT, fork_from_the_first, &child), 0);
    if (child == 0) exit_child();
    assert_int_equal(seen.results[0], 0);
}

static void another_loop_is_the_first_of_one(void **state) {
    assert_int_equal(loop_thread_index(*state), 0);
    assert_int_equal(loop_thread_count(*state), 1);
    assert_settles_with(*state, loop_wait_stop(*state), -LOOP_ENOTHREADS);
    assert_int_equal(loop_thread_index(NULL), -EINVAL);
    assert_int_equal(loop_thread_count(NULL), -EINVAL);
    assert_int_equal(loop_wait_stop(NULL).id, -EINVAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEAM_TEST(each_loop_has_its_own_thread_and_a_success_stops_no_other),
        TEAM_TEST(the_default_count_is_the_processors),
        TEAM_TEST(the_first_failure_interrupts_the_rest_and_is_the_result),
        TEAM_TEST(a_stop_interrupts_all_and_hides_no_failure),
        TEAM_TEST(those_that_wait_for_the_stop_finish_their_work),
        TEAM_TEST(a_loop_that_can_never_continue_fails_the_call),
        TEAM_TEST(no_start_runs_unless_all_can),
        TEAM_TEST(a_lack_of_memory_anywhere_ends_them_all),
        TEAM_TEST(a_forked_child_does_not_wait_for_its_parents_threads),
        ASYNC_TEST(another_loop_is_the_first_of_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
