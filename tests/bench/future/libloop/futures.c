/* The workloads on futures that callbacks take. */
#include "futures.h"

#include <errno.h>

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

/* Rounds of batches, each of which the one before it starts. */
static void (*start_batch)(void);

static void next_batch(loop_t *loop, void *arg) {
    if (done == STEPS) return;
    start_batch();
    loop_microtask(loop, next_batch, arg);
}

static void batches_round(size_t size) {
    (void)size;
    loop_task(the_loop, next_batch, NULL);
    run_loop();
}

static void measure_batches(void (*batch)(void), size_t size) {
    open_loop(size);
    start_batch = batch;
    measure(batches_round, size, STEPS);
}

static void then_batch(void) {
    for (size_t i = 0; i < wanted; i++) {
        futures[i] = loop_promise(the_loop, NULL, NULL);
        loop_then(the_loop, futures[i], count_result, NULL);
    }
    for (size_t i = 0; i < wanted; i++) loop_settle(the_loop, futures[i], 1);
}

BENCH_WORKLOAD(callback) {
    measure_batches(then_batch, size);
}

static void detach_batch(void) {
    for (size_t i = 0; i < wanted; i++) {
        futures[i] = loop_promise(the_loop, NULL, NULL);
        loop_detach(the_loop, futures[i]);
    }
    for (size_t i = 0; i < wanted; i++) done += loop_settle(the_loop, futures[i], 1) == 0;
}

BENCH_WORKLOAD(detach) {
    measure_batches(detach_batch, size);
}

static void count_cancelled(loop_t *loop, int64_t result, void *arg) {
    (void)loop, (void)arg;
    done += result == -ECANCELED;
}

static void interrupt_batch(void) {
    const loop_ns far = loop_now(the_loop) + 10 * LOOP_SEC;
    for (size_t i = 0; i < wanted; i++) {
        futures[i] = loop_sleep_until(the_loop, far);
        loop_then(the_loop, futures[i], count_cancelled, NULL);
    }
    for (size_t i = 0; i < wanted; i++) loop_interrupt(the_loop, futures[i]);
}

BENCH_WORKLOAD(interrupt) {
    measure_batches(interrupt_batch, size);
}
