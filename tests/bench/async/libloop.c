/* The workloads for futures, coroutines and the pool on libloop. */
#include <loop/coroutine.h>
#include <loop/pool.h>
#include <loop/sync.h>

#include <stdio.h>

#include "jobs.h"
#include "workloads.h"

static loop_t *the_loop;
static size_t wanted;
static loop_future *futures;

static void open_loop(size_t size) {
    the_loop = loop_new(NULL);
    BENCH_CHECK(the_loop);
    wanted = size;
    futures = bench_allocate(size, sizeof *futures);
}

static void run_loop(void) {
    BENCH_CHECK(loop_run(the_loop) == 0);
}

static void start(loop_coroutine_fn *fn, void *arg) {
    BENCH_CHECK(loop_detach(the_loop, loop_spawn(the_loop, fn, arg)) == 0);
}

/* ---- Futures ---- */

static void queue_next(loop_t *loop, void *arg) {
    if (++done < wanted) loop_microtask(loop, queue_next, arg);
}

static void microtask_round(size_t size) {
    (void)size;
    loop_microtask(the_loop, queue_next, NULL);
    run_loop();
}

BENCH_WORKLOAD(microtask) {
    open_loop(size);
    measure(microtask_round, size, size);
}

static int64_t add_one(loop_t *loop, int64_t result, void *arg) {
    (void)loop, (void)arg;
    return result + 1;
}

static void count_result(loop_t *loop, int64_t result, void *arg) {
    (void)loop, (void)arg;
    done += (size_t)result;
}

static void then_chain_round(size_t size) {
    const loop_future first = loop_promise(the_loop, NULL, NULL);
    loop_future last = first;
    for (size_t i = 0; i < size; i++) last = loop_map(the_loop, last, add_one, NULL);
    loop_then(the_loop, last, count_result, NULL);
    loop_settle(the_loop, first, 0);
    run_loop();
}

BENCH_WORKLOAD(then_chain) {
    open_loop(size);
    measure(then_chain_round, size, size);
}

static loop_future add_one_later(loop_t *loop, int64_t result, void *arg) {
    (void)arg;
    return loop_settled(loop, result + 1);
}

static void future_chain_round(size_t size) {
    loop_future last = loop_settled(the_loop, 0);
    for (size_t i = 0; i < size; i++) last = loop_chain(the_loop, last, add_one_later, NULL);
    loop_then(the_loop, last, count_result, NULL);
    run_loop();
}

BENCH_WORKLOAD(future_chain) {
    open_loop(size);
    measure(future_chain_round, size, size);
}

static void race_round(size_t size) {
    for (size_t i = 0; i < size; i++) {
        const loop_future runners[] = {loop_promise(the_loop, NULL, NULL),
                                       loop_promise(the_loop, NULL, NULL)};
        loop_then(the_loop, loop_race(the_loop, runners, 2, NULL), count_result, NULL);
        loop_settle(the_loop, runners[i % 2], 1);
    }
    run_loop();
}

BENCH_WORKLOAD(race) {
    open_loop(size);
    measure(race_round, size, size);
}

static int64_t *results;

static void all_round(size_t size) {
    for (size_t i = 0; i < size; i++) futures[i] = loop_promise(the_loop, NULL, NULL);
    loop_then(the_loop, loop_all(the_loop, futures, size, results), count_result, NULL);
    for (size_t i = 0; i < size; i++) loop_settle(the_loop, futures[i], 1);
    run_loop();
    for (size_t i = 0; i < size; i++) done += (size_t)results[i];
}

BENCH_WORKLOAD(all) {
    open_loop(size);
    results = bench_allocate(size, sizeof *results);
    measure(all_round, size, size);
}

/* ---- Coroutines ---- */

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

static int64_t give_one(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
    return 1;
}

static int64_t keep_spawning(loop_t *loop, void *arg) {
    (void)arg;
    for (size_t spawned = 0; spawned < SPAWNS; spawned += wanted) {
        for (size_t i = 0; i < wanted; i++) futures[i] = loop_spawn(loop, give_one, NULL);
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

static loop_id gate;

static int64_t keep_locking(loop_t *loop, void *arg) {
    (void)arg;
    for (size_t left = WAITS / wanted; left > 0; left--) {
        BENCH_CHECK(loop_await(loop, loop_semaphore_acquire(loop, gate)) == gate);
        done++;
        loop_semaphore_release(loop, gate);
    }
    return 0;
}

/* The permit comes once all are waiting, so each release hands it to another. */
static int64_t contend(loop_t *loop, void *arg) {
    gate = loop_semaphore_new(loop, 0);
    for (size_t i = 0; i < wanted; i++) futures[i] = loop_spawn(loop, keep_locking, arg);
    loop_await(loop, loop_yield(loop));
    loop_semaphore_release(loop, gate);
    BENCH_CHECK(loop_await(loop, loop_all(loop, futures, wanted, NULL)) == 0);
    return loop_cancel(loop, gate);
}

BENCH_WORKLOAD(semaphore) {
    measure_body(contend, size, WAITS);
}

static int64_t keep_listening(loop_t *loop, void *arg) {
    (void)arg;
    for (size_t left = WAITS / wanted; left > 0; left--) {
        const int64_t result = loop_await(loop, loop_event_wait(loop, gate));
        done += result == 0;
    }
    return 0;
}

static int64_t keep_announcing(loop_t *loop, void *arg) {
    gate = loop_event_new(loop);
    for (size_t i = 0; i < wanted; i++) start(keep_listening, arg);
    while (done < WAITS) {
        loop_await(loop, loop_yield(loop));
        loop_event_set(loop, gate);
        loop_event_clear(loop, gate);
    }
    return loop_cancel(loop, gate);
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

/* In kilobytes. */
static double memory_figure(const char *format) {
    FILE *status = fopen("/proc/self/status", "r");
    BENCH_CHECK(status);
    char line[256];
    double figure = -1;
    while (fgets(line, sizeof line, status) && sscanf(line, format, &figure) != 1) continue;
    BENCH_CHECK(fclose(status) == 0 && figure >= 0);
    return figure;
}

/* Page tables count too. */
static double resident_bytes(void) {
    return 1024 * (memory_figure("VmRSS: %lf") + memory_figure("VmPTE: %lf"));
}

static int64_t sleep_long(loop_t *loop, void *arg) {
    (void)arg;
    done++;
    return loop_await(loop, loop_sleep(loop, 100 * LOOP_SEC));
}

BENCH_WORKLOAD(sleepers) {
    open_loop(size);
    const double before = resident_bytes();
    for (size_t i = 0; i < size; i++) start(sleep_long, NULL);
    loop_run_once(the_loop, 0);
    BENCH_CHECK(done == size);
    bench_report("bytes", (resident_bytes() - before) / (double)size);
}

/* ---- The switch, which only the static library shows ---- */

#ifndef BENCH_SHARED
#include "../../../src/async/switch.h"

static struct loop__context here, away;

static void bounce(void *arg) {
    (void)arg;
    for (;;) {
        done += 2;
        loop__switch(&away, &here, 0);
    }
}

static void switch_round(size_t size) {
    for (size_t i = 0; i < size / 2; i++) loop__switch(&here, &away, 0);
}

BENCH_WORKLOAD(stack_switch) {
    static _Alignas(16) char stack[1 << 16];
    loop__context_init(&away, stack, stack + sizeof stack, bounce, NULL);
    measure(switch_round, size, size);
}
#endif

/* ---- The pool ---- */

static void open_pool(size_t in_flight) {
    open_loop(in_flight);
}

static int64_t work(void *arg) {
    (void)arg;
    do_job();
    return 1;
}

static void on_job(loop_t *loop, int64_t result, void *arg) {
    (void)loop, (void)arg;
    job_returned(0, result == 1);
}

static void start_job(size_t index) {
    (void)index;
    loop_then(the_loop, loop_job(the_loop, work, NULL), on_job, NULL);
}
