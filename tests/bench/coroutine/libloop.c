/* The workloads on coroutines. */
#include "../future/libloop/setup.h"
#include "libloop/stacks.h"

#include <errno.h>

static loop_future others_promise;

static int64_t take_turns(loop_t *loop, void *arg) {
    (void)arg;
    for (size_t i = 0; i < wanted / 2; i++) {
        if (others_promise.id) loop_settle(loop, others_promise, 1);
        others_promise = loop_promise(loop, NULL, NULL);
        const int64_t result = loop_await(loop, others_promise);
        done += (size_t)result;
    }
    if (others_promise.id) loop_settle(loop, others_promise, 1);
    others_promise.id = 0;
    return 0;
}

static void await_promise_round(size_t size) {
    (void)size;
    start(take_turns, NULL);
    start(take_turns, NULL);
    run_loop();
}

BENCH_WORKLOAD(await_promise) {
    open_loop(size);
    measure(await_promise_round, size, size);
}

static loop_coroutine_fn *body;

static void body_round(size_t size) {
    (void)size;
    start(body, NULL);
    run_loop();
}

static void measure_body(loop_coroutine_fn *fn, size_t size, size_t operations) {
    open_loop(size);
    body = fn;
    measure(body_round, size, operations);
}

static int64_t keep_yielding(loop_t *loop, void *arg) {
    (void)arg;
    for (size_t left = YIELDS / wanted; left > 0; left--) {
        const int64_t result = loop_await(loop, loop_yield(loop));
        done += result == 0;
    }
    return 0;
}

static void yield_round(size_t size) {
    for (size_t i = 0; i < size; i++) start(keep_yielding, NULL);
    run_loop();
}

BENCH_WORKLOAD(yield) {
    open_loop(size);
    measure(yield_round, size, YIELDS);
}

static int64_t return_one(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
    return 1;
}

static int64_t keep_spawning(loop_t *loop, void *arg) {
    (void)arg;
    for (size_t spawned = 0; spawned < SPAWNS; spawned += wanted) {
        for (size_t i = 0; i < wanted; i++) futures[i] = loop_spawn(loop, return_one, NULL);
        for (size_t i = 0; i < wanted; i++) done += (size_t)loop_await(loop, futures[i]);
    }
    return 0;
}

BENCH_WORKLOAD(spawn) {
    measure_body(keep_spawning, size, SPAWNS);
}

static int64_t count_one(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
    done++;
    return 0;
}

static int64_t keep_grouping(loop_t *loop, void *arg) {
    for (size_t spawned = 0; spawned < SPAWNS; spawned += wanted) {
        const loop_id group = loop_group_new(loop);
        for (size_t i = 0; i < wanted; i++) loop_group_spawn(loop, group, count_one, arg);
        BENCH_CHECK(loop_await(loop, loop_group_join(loop, group)) == 0);
    }
    return 0;
}

BENCH_WORKLOAD(group) {
    measure_body(keep_grouping, size, SPAWNS);
}

static loop_id shared_object;

static int64_t keep_locking(loop_t *loop, void *arg) {
    (void)arg;
    for (size_t left = WAITS / wanted; left > 0; left--) {
        BENCH_CHECK(loop_await(loop, loop_semaphore_acquire(loop, shared_object)) == shared_object);
        done++;
        loop_semaphore_release(loop, shared_object);
    }
    return 0;
}

/* The permit comes once all are waiting, so each release hands it to another. */
static int64_t contend(loop_t *loop, void *arg) {
    shared_object = loop_semaphore_new(loop, 0);
    for (size_t i = 0; i < wanted; i++) futures[i] = loop_spawn(loop, keep_locking, arg);
    loop_await(loop, loop_yield(loop));
    loop_semaphore_release(loop, shared_object);
    BENCH_CHECK(loop_await(loop, loop_all(loop, futures, wanted, NULL)) == 0);
    return loop_cancel(loop, shared_object);
}

BENCH_WORKLOAD(semaphore) {
    measure_body(contend, size, WAITS);
}

static int64_t keep_listening(loop_t *loop, void *arg) {
    (void)arg;
    for (size_t left = WAITS / wanted; left > 0; left--) {
        const int64_t result = loop_await(loop, loop_event_wait(loop, shared_object));
        done += result == 0;
    }
    return 0;
}

static int64_t keep_announcing(loop_t *loop, void *arg) {
    shared_object = loop_event_new(loop);
    for (size_t i = 0; i < wanted; i++) start(keep_listening, arg);
    while (done < WAITS) {
        loop_await(loop, loop_yield(loop));
        loop_event_set(loop, shared_object);
        loop_event_clear(loop, shared_object);
    }
    return loop_cancel(loop, shared_object);
}

BENCH_WORKLOAD(event) {
    measure_body(keep_announcing, size, WAITS);
}

static int64_t keep_sleeping(loop_t *loop, void *arg) {
    (void)arg;
    for (int i = 0; i < SLEEPS; i++) {
        const int64_t result = loop_await(loop, loop_sleep(loop, LOOP_MS));
        done += result == 0;
    }
    return 0;
}

static void sleep_round(size_t size) {
    for (size_t i = 0; i < size; i++) start(keep_sleeping, NULL);
    run_loop();
}

BENCH_WORKLOAD(sleep) {
    open_loop(size);
    measure(sleep_round, size, size * SLEEPS);
}

static loop_id there, back;

static int64_t answer(loop_t *loop, void *arg) {
    (void)arg;
    for (size_t i = 0, number = 0; i < wanted; i++) {
        BENCH_CHECK(loop_await(loop, loop_channel_receive(loop, there, &number)) >= 0);
        number++;
        BENCH_CHECK(loop_await(loop, loop_channel_send(loop, back, &number)) >= 0);
    }
    return 0;
}

static int64_t ask(loop_t *loop, void *arg) {
    (void)arg;
    there = loop_channel_new(loop, 1, sizeof done);
    back = loop_channel_new(loop, 1, sizeof done);
    const loop_future answerer = loop_spawn(loop, answer, NULL);
    for (size_t i = 0; i < wanted; i++) {
        BENCH_CHECK(loop_await(loop, loop_channel_send(loop, there, &done)) >= 0);
        BENCH_CHECK(loop_await(loop, loop_channel_receive(loop, back, &done)) >= 0);
    }
    BENCH_CHECK(loop_await(loop, answerer) == 0);
    loop_cancel(loop, there);
    return loop_cancel(loop, back);
}

BENCH_WORKLOAD(channel) {
    measure_body(ask, size, size);
}

static void complete(loop_t *loop, void *promise) {
    loop_settle(loop, *(loop_future *)promise, 0);
}

static int64_t keep_timing_out(loop_t *loop, void *arg) {
    (void)arg;
    for (size_t i = 0; i < wanted; i++) {
        loop_future operation = loop_promise(loop, NULL, NULL);
        loop_task(loop, complete, &operation);
        done += loop_await(loop, loop_timeout(loop, operation, 10 * LOOP_SEC)) == 0;
    }
    return 0;
}

BENCH_WORKLOAD(timeout) {
    measure_body(keep_timing_out, size, size);
}

static int64_t clean_up(loop_t *loop, void *arg) {
    (void)arg;
    return loop_await(loop, loop_yield(loop));
}

static int64_t keep_shielding(loop_t *loop, void *arg) {
    for (size_t i = 0; i < wanted; i++) done += loop_shield(loop, clean_up, arg) == 0;
    return 0;
}

BENCH_WORKLOAD(shield) {
    measure_body(keep_shielding, size, size);
}

static int64_t sleep_until_interrupted(loop_t *loop, void *arg) {
    (void)arg;
    return loop_await(loop, loop_sleep_until(loop, loop_now(loop) + 10 * LOOP_SEC));
}

static int64_t keep_interrupting(loop_t *loop, void *arg) {
    for (size_t spawned = 0; spawned < SPAWNS; spawned += wanted) {
        for (size_t i = 0; i < wanted; i++)
            futures[i] = loop_spawn(loop, sleep_until_interrupted, arg);
        loop_await(loop, loop_yield(loop));
        for (size_t i = 0; i < wanted; i++) loop_interrupt(loop, futures[i]);
        for (size_t i = 0; i < wanted; i++) done += loop_await(loop, futures[i]) == -ECANCELED;
    }
    return 0;
}

BENCH_WORKLOAD(interrupt_coroutine) {
    measure_body(keep_interrupting, size, SPAWNS);
}

static void main_round(size_t size) {
    for (size_t i = 0; i < size; i++) done += (size_t)loop_main(NULL, return_one, NULL);
}

BENCH_WORKLOAD(main) {
    measure(main_round, size, size);
}
