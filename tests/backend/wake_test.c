/* What a post does when the write that wakes the loop fails. */
/* wrap: write */
#include "support/support.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

ssize_t __real_write(int fd, const void *bytes, size_t size);
ssize_t __wrap_write(int fd, const void *bytes, size_t size);

static atomic_int next_write_error, writes;

/* EAGAIN says that a wake-up is already waiting, so that one is made true. */
ssize_t __wrap_write(int fd, const void *bytes, size_t size) {
    writes++;
    int error = atomic_exchange(&next_write_error, 0);
    if (error == 0) return __real_write(fd, bytes, size);
    if (error == EAGAIN && __real_write(fd, bytes, size) < 0) return -1;
    errno = error;
    return -1;
}

struct attempt {
    loop_sender *sender;
    int error;
    int result; /* of the post whose write failed */
    int accepted, ran;
};

/* A post writes only if the loop is asleep, so this tries until one does. Then it stops the loop.
 */
static void *post_until_a_write_fails(void *arg) {
    struct attempt *attempt = arg;
    next_write_error = attempt->error;
    for (int tries = 0; next_write_error && tries < 5000; tries++) {
        stall(LOOP_MS);
        attempt->result = loop_post(attempt->sender, count_call, &attempt->ran);
        if (attempt->result == 0) attempt->accepted++;
    }
    loop_post(attempt->sender, stop_loop, NULL);
    return NULL;
}

static int result_of_post(loop_t *loop, int write_error) {
    struct attempt attempt = {.sender = loop_sender_new(loop, true), .error = write_error};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, post_until_a_write_fails, &attempt), 0);
    assert_int_equal(loop_run(loop), 1);
    assert_int_equal(pthread_join(thread, NULL), 0);
    loop_sender_free(attempt.sender);
    assert_int_equal(next_write_error, 0);
    assert_int_equal(attempt.ran, attempt.accepted);
    return attempt.result;
}

static void a_post_that_cannot_wake_the_loop_fails_and_never_runs(void **state) {
    loop_t *loop = *state;
    assert_int_equal(result_of_post(loop, EPERM), -EPERM);
}

static void a_full_wake_descriptor_is_harmless(void **state) {
    loop_t *loop = *state;
    assert_int_equal(result_of_post(loop, EAGAIN), 0);
}

static void an_interrupted_wake_is_tried_again(void **state) {
    loop_t *loop = *state;
    assert_int_equal(result_of_post(loop, EINTR), 0);
}

static void a_burst_of_posts_costs_one_write_at_most(void **state) {
    loop_t *loop = *state;
    loop_sender *sender = loop_sender_new(loop, true);
    assert_int_equal(loop_run_once(loop, LOOP_US), 1);

    /* A post writes only to a loop that is asleep, as one that a host waits for is. */
    const bool hosted = !backend_is("poll");
    if (hosted) assert_ok(loop_fd(loop));
    writes = 0;
    for (int i = 0; i < 1000; i++) assert_ok(loop_post(sender, do_nothing, NULL));
    assert_int_equal(writes, hosted);
    loop_sender_free(sender);
}

static void the_loop_sleeps_again_after_a_wake_up(void **state) {
    loop_t *loop = *state;
    assert_int_equal(result_of_post(loop, EINTR), 0);
    int turns = 0;
    assert_ok(loop_watch(loop, open_pipe().reader, LOOP_READ, never_ready, NULL));
    assert_ok(loop_after_wait(loop, count_call, &turns));
    assert_ok(loop_after(loop, 5 * LOOP_MS, stop_loop, NULL));
    assert_int_equal(loop_run(loop), 1);
    assert_between(turns, 1, 3);
}

/* A loop that a host waits for counts as asleep, so the handler writes. */
static void the_signal_handler_preserves_errno(void **state) {
    loop_t *loop = *state;
    if (backend_is("poll")) skip();
    assert_ok(loop_signal(loop, SIGUSR1, note_signal, "signal"));
    assert_ok(loop_fd(loop));
    next_write_error = EINTR;
    errno = EDOM;
    int result = raise(SIGUSR1);
    assert_int_equal(errno, EDOM);
    assert_int_equal(result, 0);
    assert_int_equal(next_write_error, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(a_post_that_cannot_wake_the_loop_fails_and_never_runs),
        REAL_TIME_TEST(a_full_wake_descriptor_is_harmless),
        REAL_TIME_TEST(an_interrupted_wake_is_tried_again),
        REAL_TIME_TEST(a_burst_of_posts_costs_one_write_at_most),
        REAL_TIME_TEST(the_loop_sleeps_again_after_a_wake_up),
        REAL_TIME_TEST(the_signal_handler_preserves_errno),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
