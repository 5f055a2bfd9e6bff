/* What the pool does when a thread cannot be started, or the loop cannot be woken. */
/* wrap: pthread_create write */
#include "support/jobs.h"

#include <pthread.h>
#include <unistd.h>

__typeof__(pthread_create) __real_pthread_create, __wrap_pthread_create;
__typeof__(write) __real_write, __wrap_write;

static int threads, threads_allowed = -1;
static atomic_int writes_to_fail;

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*fn)(void *),
                          void *arg) {
    if (threads == threads_allowed) return EAGAIN;
    threads++;
    return __real_pthread_create(thread, attributes, fn, arg);
}

ssize_t __wrap_write(int fd, const void *bytes, size_t size) {
    if (writes_to_fail == 0) return __real_write(fd, bytes, size);
    writes_to_fail--;
    errno = EPERM;
    return -1;
}

static void threads_start_only_for_jobs_that_need_them(void **state) {
    threads = 0;
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 8));
    assert_settles_with(*state, loop_spawn(*state, sleep_seconds, as_arg(1)), 0);
    assert_int_equal(threads, 0);
    for (int i = 0; i < 20; i++) assert_settles_with(*state, loop_job(*state, give_arg, NULL), 0);
    assert_int_equal(threads, 1);
}

static void a_lane_with_no_thread_refuses_a_job_and_recovers(void **state) {
    threads_allowed = threads;
    const loop_future refused = loop_job(*state, give_arg, NULL);
    threads_allowed = -1;
    assert_int_equal(refused.id, -EAGAIN);
    run_to_end(*state);
    assert_settles_with(*state, loop_job(*state, give_arg, as_arg(1)), 1);
}

static void a_lane_makes_do_with_the_threads_that_it_has(void **state) {
    atomic_int runs = 0;
    threads_allowed = threads + 1;
    for (int i = 0; i < 10; i++) start_job(*state, count_run, &runs);
    threads_allowed = -1;
    run_to_end(*state);
    assert_int_equal(runs, 10);
}

static void a_size_that_cannot_apply_is_an_error(void **state) {
    struct gate gate = {0};
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, 1));
    for (int i = 0; i < 4; i++) start_job(*state, pass_gate, &gate);
    threads_allowed = threads + 1;
    const int result = loop_set_pool_size(*state, LOOP_LANE_JOBS, 4);
    threads_allowed = -1;
    start_job(*state, pass_gate, &gate);
    wait_until(&gate.entered, 1);
    stall(2 * LOOP_MS);
    const int entered = gate.entered;
    gate.open = true;
    run_to_end(*state);
    assert_int_equal(result, -EAGAIN);
    assert_int_equal(entered, 1);
}

static int64_t give_the_loop_time_to_sleep(void *arg) {
    stall(2 * LOOP_MS);
    return 1;
}

/* Only a loop that is asleep is written to, so this goes on until the writes have failed. */
static void a_result_arrives_though_waking_the_loop_fails(void **state) {
    writes_to_fail = 3;
    for (int tries = 0; writes_to_fail > 0 && tries < 1000; tries++) {
        assert_settles_with(*state, loop_job(*state, give_the_loop_time_to_sleep, NULL), 1);
    }
    assert_int_equal(atomic_exchange(&writes_to_fail, 0), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(threads_start_only_for_jobs_that_need_them),
        ASYNC_TEST(a_lane_with_no_thread_refuses_a_job_and_recovers),
        ASYNC_TEST(a_lane_makes_do_with_the_threads_that_it_has),
        ASYNC_TEST(a_size_that_cannot_apply_is_an_error),
        REAL_TIME_TEST(a_result_arrives_though_waking_the_loop_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
