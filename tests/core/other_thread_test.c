/* What another thread or a signal handler can and cannot do to a loop. */
#include "support/futures.h"

#include <loop/inspect.h>
#include <loop/net.h>
#include <loop/pool.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

static void run_on_thread(void *(*run)(void *arg), void *arg) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run, arg), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
}

struct intruder {
    loop_t *loop;
    loop_id timer, channel;
    loop_future promise;
    size_t first_accepted; /* counted from 1 */
};

static void *call_everything(void *arg) {
    struct intruder *self = arg;
    loop_t *loop = self->loop;
    char item = 0;
    const int64_t results[] = {
        loop_task(loop, never_called, NULL),
        loop_microtask(loop, never_called, NULL),
        loop_after(loop, 0, never_called, NULL),
        loop_reschedule(loop, self->timer, 0),
        loop_cancel(loop, self->timer),
        loop_keep_alive(loop, self->timer, false),
        loop_set_watch(loop, 0, LOOP_READ, never_ready, NULL),
        loop_stop(loop),
        loop_run(loop),
        loop_free(loop),
        loop_now(loop),
        loop_self(loop),
        loop_fd(loop),
        loop_settle(loop, self->promise, 0),
        loop_then(loop, self->promise, never_then, NULL),
        loop_detach(loop, (loop_future){-EIO}),
        loop_await(loop, self->promise),
        loop_settled(loop, 0).id,
        loop_all(loop, &self->promise, 1, NULL).id,
        loop_spawn(loop, return_arg, NULL).id,
        loop_channel_try_send(loop, self->channel, &item),
        loop_set_pool_size(loop, LOOP_LANE_JOBS, 1),
        loop_write(loop, self->channel, "x", 1),
        loop_close(loop, self->channel),
        loop_listen(loop, "127.0.0.1:0", NULL),
        loop_label(loop, self->timer, "mine"),
    };
    for (size_t i = COUNT_OF(results); i > 0; i--) {
        if (results[i - 1] != -LOOP_ETHREAD) self->first_accepted = i;
    }
    return NULL;
}

static int64_t let_intruder_in(loop_t *loop, void *intruder) {
    run_on_thread(call_everything, intruder);
    return loop_cancel(loop, ((const struct intruder *)intruder)->timer);
}

static void a_call_from_another_thread_is_refused_while_the_loop_runs(void **state) {
    loop_t *loop = *state;
    struct intruder intruder = {loop, loop_after(loop, LOOP_SEC, never_called, NULL),
                                loop_channel_new(loop, 1, 1), pending(loop), 0};
    assert_settles_with(loop, loop_spawn(loop, let_intruder_in, &intruder), 0);
    assert_int_equal(intruder.first_accepted, 0);
}

static void *queue_task(void *loop) {
    loop_task(loop, note_arg, "queued");
    return NULL;
}

static void run_inner_loop(loop_t *inner, void *outer) {
    assert_ok(loop_task(outer, note_arg, "outer"));
}

static void run_another_loop(loop_t *loop, void *arg) {
    loop_t *inner = new_test_loop((loop_options){0});
    assert_ok(loop_task(inner, run_inner_loop, loop));
    assert_int_equal(loop_run(inner), 0);
    assert_ok(loop_free(inner));
}

static void any_thread_may_use_an_idle_loop_and_an_inner_loop_the_outer_one(void **state) {
    assert_ok(loop_task(*state, run_another_loop, NULL));
    run_on_thread(queue_task, *state);
    run_to_end(*state);
    assert_order("queued outer");
}

/* ---- loop_wake ---- */

static loop_sender *sender;

static void wake_from_handler(int signo) {
    loop_wake(sender);
}

static void wakeups_from_a_signal_handler_are_merged_and_need_no_memory(void **state) {
    loop_t *loop = *state;
    sender = loop_sender_new(loop, false);
    assert_ok(loop_on_wake(loop, note_and_stop, "first"));
    assert_ok(loop_on_wake(loop, note_arg, "second"));
    const struct sigaction action = {.sa_handler = wake_from_handler};
    struct sigaction earlier;
    assert_ok(sigaction(SIGUSR1, &action, &earlier));
    fail_allocation(1, FAIL_FOR_GOOD);
    for (int i = 0; i < 3; i++) assert_ok(raise(SIGUSR1));
    assert_int_equal(loop_run(loop), 0);
    assert_int_equal(loop_run(loop), 0);
    assert_order("first second");
    assert_ok(sigaction(SIGUSR1, &earlier, NULL));

    assert_ok(loop_wake(sender));
    free_test_loop(state);
    assert_int_equal(loop_wake(sender), -ECANCELED);
    assert_int_equal(loop_wake(NULL), -EINVAL);
    assert_order("");
    loop_sender_free(sender);
}

static atomic_int wakeups_seen;

static void count_wakeup(loop_t *loop, void *arg) {
    wakeups_seen++;
}

/* No timer is set, so a lost wakeup is a hang. The loop is freed under the last calls. */
static void *wake_and_wait(void *rounds) {
    for (int i = 0; i < *(const int *)rounds; i++) {
        loop_wake(sender);
        while (wakeups_seen <= i) sched_yield();
    }
    while (loop_wake(sender) == 0) sched_yield();
    return NULL;
}

static void no_wakeup_from_a_thread_is_lost(void **state) {
    int rounds = scaled(2000);
    sender = loop_sender_new(*state, true);
    assert_ok(loop_on_wake(*state, count_wakeup, NULL));
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, wake_and_wait, &rounds), 0);
    while (wakeups_seen < rounds) assert_int_equal(loop_run_once(*state, LOOP_FOREVER), 1);
    free_test_loop(state);
    assert_int_equal(pthread_join(thread, NULL), 0);
    loop_sender_free(sender);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ASYNC_TEST(a_call_from_another_thread_is_refused_while_the_loop_runs),
        ASYNC_TEST(any_thread_may_use_an_idle_loop_and_an_inner_loop_the_outer_one),
        REAL_TIME_TEST(wakeups_from_a_signal_handler_are_merged_and_need_no_memory),
        REAL_TIME_TEST(no_wakeup_from_a_thread_is_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
