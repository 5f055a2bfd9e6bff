/* Threads hand work to and fro with no timer anywhere, so a lost wake-up is a hang. */
#include "support/futures.h"

#include <loop/pool.h>

#include <pthread.h>
#include <signal.h>

/* A number that only rises, and that any thread may wait for. */
struct tally {
    pthread_mutex_t mutex;
    pthread_cond_t risen;
    int value;
};
#define TALLY_INITIALIZER \
    { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0 }

static int raise_tally(struct tally *tally) {
    pthread_mutex_lock(&tally->mutex);
    const int value = ++tally->value;
    pthread_cond_broadcast(&tally->risen);
    pthread_mutex_unlock(&tally->mutex);
    return value;
}

static void await_tally(struct tally *tally, int value) {
    pthread_mutex_lock(&tally->mutex);
    while (tally->value < value) pthread_cond_wait(&tally->risen, &tally->mutex);
    pthread_mutex_unlock(&tally->mutex);
}

/* A thread that answers each question that the loop asks. */
struct partner {
    struct tally questions;
    int rounds;
    loop_sender *sender; /* without one, it answers by catching a signal */
    loop_future promise;
};

static void *answer(void *arg) {
    struct partner *partner = arg;
    for (int round = 1; round <= partner->rounds; round++) {
        await_tally(&partner->questions, round);
        if (partner->sender) {
            loop_post_settle(partner->sender, partner->promise, round);
        } else {
            pthread_kill(pthread_self(), SIGUSR1);
        }
    }
    return NULL;
}

static int64_t ask(loop_t *loop, void *arg) {
    struct partner *partner = arg;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, answer, partner), 0);
    int wrong = 0;
    for (int round = 1; round <= partner->rounds; round++) {
        const loop_future future =
            partner->sender ? loop_promise(loop, NULL, NULL) : loop_wait_signal(loop, SIGUSR1);
        partner->promise = future;
        raise_tally(&partner->questions);
        wrong += loop_await(loop, future) != (partner->sender ? round : SIGUSR1);
    }
    assert_int_equal(pthread_join(thread, NULL), 0);
    loop_sender_free(partner->sender);
    return wrong;
}

static void each_promise_that_a_thread_settles_wakes_the_loop(void **state) {
    struct partner partners[3];
    loop_future futures[COUNT_OF(partners)];
    for (size_t i = 0; i < COUNT_OF(partners); i++) {
        partners[i] =
            (struct partner){TALLY_INITIALIZER, scaled(1000), loop_sender_new(*state, true), {0}};
        assert_non_null(partners[i].sender);
        futures[i] = loop_spawn(*state, ask, &partners[i]);
    }
    for (size_t i = 0; i < COUNT_OF(futures); i++) assert_settles_with(*state, futures[i], 0);
}

static void each_signal_that_a_thread_catches_wakes_the_loop(void **state) {
    struct partner partner = {TALLY_INITIALIZER, scaled(2000), NULL, {0}};
    assert_settles_with(*state, loop_spawn(*state, ask, &partner), 0);
}

enum { PARTY = 4 };

/* Waits until all of its party have started, and returns the party's number. */
static int64_t meet(void *arrivals) {
    const int party = (raise_tally(arrivals) - 1) / PARTY;
    await_tally(arrivals, (party + 1) * PARTY);
    return party;
}

/* The loop wakes one thread for a burst, so the rest depend on each waking the next. */
static void jobs_that_wait_for_one_another_all_start(void **state) {
    struct tally arrivals = TALLY_INITIALIZER;
    assert_ok(loop_set_pool_size(*state, LOOP_LANE_JOBS, PARTY));
    for (int party = 0; party < scaled(400); party++) {
        loop_future jobs[PARTY];
        for (int i = 0; i < PARTY; i++) jobs[i] = loop_job(*state, meet, &arrivals);
        for (int i = 0; i < PARTY; i++) assert_settles_with(*state, jobs[i], party);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        REAL_TIME_TEST(each_promise_that_a_thread_settles_wakes_the_loop),
        REAL_TIME_TEST(each_signal_that_a_thread_catches_wakes_the_loop),
        REAL_TIME_TEST(jobs_that_wait_for_one_another_all_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
