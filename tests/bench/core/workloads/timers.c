/* The workloads on timers. */
#include "timers.h"

#include <stdlib.h>

size_t id_bytes;

/* A small size is repeated with other numbers, which a branch predictor cannot learn by heart. */
enum { MIN_RANDOM_NUMBERS = 100000 };

static size_t batches_of(size_t size) {
    return (MIN_RANDOM_NUMBERS + size - 1) / size;
}

static int64_t *random_numbers(size_t count, int64_t least, int64_t bound) {
    int64_t *numbers = (int64_t *)bench_allocate(count, sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        numbers[i] = least + (int64_t)bench_random((uint64_t)(bound - least));
    return numbers;
}

/* Timeouts are pushed back in random order, with a turn of the loop after every thousand. */
static inline void measure_push_back(size_t size, enum origin origin) {
    enum { PER_TURN = 1000 };
    size_t count = size > MIN_RANDOM_NUMBERS ? size / 4 : (size_t)MIN_RANDOM_NUMBERS;
    open_timer_loop(size, origin);
    start_turn_clock();
    for (size_t i = 0; i < size; i++) arm_timeout(i);
    while (bench_round()) {
        int64_t *picks = random_numbers(count, 0, (int64_t)size);
        bench_start();
        for (size_t turn = 0; turn < count / PER_TURN; turn++) {
            run_turn();
            start_turn_clock();
            for (size_t i = turn * PER_TURN; i < (turn + 1) * PER_TURN; i++)
                push_timeout_back((size_t)picks[i], origin);
        }
        bench_stop(count / PER_TURN * PER_TURN);
        free(picks);
    }
    BENCH_CHECK(calls == 0);
}

BENCH_WORKLOAD(push_back) {
    measure_push_back(size, FROM_TURN);
}

BENCH_WORKLOAD(push_back_from_call) {
    measure_push_back(size, FROM_CALL);
}

/* Between two turns the program goes through more memory than the processor's own caches hold. */
BENCH_WORKLOAD(push_back_cold) {
    enum { OTHER_MEMORY = 16 << 20, CACHE_LINE = 64, PER_TURN = 20 };
    volatile char *other = (char *)bench_allocate(OTHER_MEMORY, 1);
    open_timer_loop(size, FROM_TURN);
    start_turn_clock();
    for (size_t i = 0; i < size; i++) arm_timeout(i);
    while (bench_round()) {
        for (size_t i = 0; i < OTHER_MEMORY; i += CACHE_LINE) other[i] = 1;
        int64_t *picks = random_numbers(PER_TURN, 0, (int64_t)size);
        bench_start();
        run_turn();
        start_turn_clock();
        for (size_t i = 0; i < PER_TURN; i++) push_timeout_back((size_t)picks[i], FROM_TURN);
        bench_stop(PER_TURN);
        free(picks);
    }
    BENCH_CHECK(calls == 0);
    free((char *)other);
}

static size_t *order_of(size_t size, bool shuffled) {
    size_t *order = (size_t *)bench_allocate(size, sizeof *order);
    for (size_t i = 0; i < size; i++) {
        size_t other = shuffled ? (size_t)bench_random(i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

static int64_t *timeout_delays(size_t count) {
    return random_numbers(count, 10 * BENCH_SEC, 70 * BENCH_SEC);
}

/* Each power of two from a microsecond to three days is as likely as the next. */
static int64_t *delays_of_every_scale(size_t count) {
    int64_t *delays = random_numbers(count, BENCH_US, 2 * BENCH_US);
    for (size_t i = 0; i < count; i++) delays[i] *= INT64_C(1) << (int)bench_random(38);
    return delays;
}

/* Timers are armed, the loop takes a turn unless some would fire in it, and all are cancelled. */
static inline void measure_arm_cancel(size_t size, enum origin origin, bool shuffled,
                                      bool every_scale) {
    size_t count = batches_of(size) * size;
    int64_t *delays = every_scale ? delays_of_every_scale(count) : timeout_delays(count);
    size_t *order = order_of(size, shuffled);
    open_timer_loop(size, origin);
    while (bench_round()) {
        bench_start();
        for (size_t first = 0; first < count; first += size) {
            start_turn_clock();
            for (size_t i = 0; i < size; i++) arm_timer(i, delays[first + i], origin);
            if (!every_scale) run_turn();
            for (size_t i = 0; i < size; i++) cancel_timer(order[i]);
            run_loop();
        }
        bench_stop(count);
        BENCH_CHECK(calls == 0);
    }
    free(order);
    free(delays);
}

BENCH_WORKLOAD(arm_cancel) {
    measure_arm_cancel(size, FROM_TURN, true, false);
}

BENCH_WORKLOAD(arm_cancel_in_order) {
    measure_arm_cancel(size, FROM_TURN, false, false);
}

BENCH_WORKLOAD(arm_cancel_from_call) {
    measure_arm_cancel(size, FROM_CALL, true, false);
}

BENCH_WORKLOAD(arm_cancel_any_delay) {
    measure_arm_cancel(size, FROM_TURN, true, true);
}

/* Every timer is moved, in random order, from a time tomorrow to one today. */
BENCH_WORKLOAD(bring_forward) {
    size_t *order = order_of(size, true);
    open_timer_loop(size, FROM_TURN);
    while (bench_round()) {
        int64_t *delays = random_numbers(size, TIMEOUT, DAY);
        start_turn_clock();
        for (size_t i = 0; i < size; i++) arm_timer(i, DAY + delays[i], FROM_TURN);
        bench_start();
        for (size_t i = 0; i < size; i++) move_timer(order[i], delays[i]);
        run_turn();
        bench_stop(size);
        for (size_t i = 0; i < size; i++) cancel_timer(i);
        run_loop();
        BENCH_CHECK(calls == 0);
        free(delays);
    }
    free(order);
}

/* Timers are armed, moved twice to random deadlines, and cancelled. Each of the last three steps
 * has a random order of its own, and the loop takes a turn after each step. */
BENCH_WORKLOAD(arm_move_cancel) {
    enum { STEPS = 3 };
    const size_t batches = batches_of(size);
    int64_t *delays = timeout_delays(STEPS * batches * size);
    size_t *orders[STEPS];
    for (int step = 0; step < STEPS; step++) orders[step] = order_of(size, true);
    open_timer_loop(size, FROM_TURN);
    while (bench_round()) {
        const int64_t *delay = delays;
        bench_start();
        for (size_t batch = 0; batch < batches; batch++) {
            start_turn_clock();
            for (size_t i = 0; i < size; i++) arm_timer(i, *delay++, FROM_TURN);
            for (int step = 0; step < STEPS - 1; step++) {
                run_turn();
                start_turn_clock();
                for (size_t i = 0; i < size; i++) move_timer(orders[step][i], *delay++);
            }
            run_turn();
            for (size_t i = 0; i < size; i++) cancel_timer(orders[STEPS - 1][i]);
            run_loop();
        }
        bench_stop(batches * size);
        BENCH_CHECK(calls == 0);
    }
    for (int step = 0; step < STEPS; step++) free(orders[step]);
    free(delays);
}

/* The periods are whole milliseconds, from 5 to 50, and a turn comes each millisecond. */
BENCH_WORKLOAD(repeating) {
    open_timer_loop(size, FROM_TURN);
    start_turn_clock();
    for (size_t i = 0; i < size; i++) arm_repeating(i, (int64_t)(5 + bench_random(46)) * BENCH_MS);
    while (bench_round()) {
        for (int turn = 0; turn < 10; turn++) {
            bench_spin_until(bench_now() + BENCH_MS);
            calls = 0;
            start_turn_clock();
            bench_start();
            run_turn();
            bench_stop(calls);
        }
    }
}

struct firing {
    int64_t span, grain; /* delays are random multiples of the grain, below the span */
    int64_t step;        /* the time between turns, which is not measured */
};

static inline void measure_arm_fire(size_t size, enum origin origin, struct firing firing) {
    open_timer_loop(size, origin);
    while (bench_round()) {
        int64_t *delays = random_numbers(size, 0, firing.span);
        for (size_t i = 0; i < size; i++) delays[i] -= delays[i] % firing.grain;
        calls = 0;
        bench_start();
        start_turn_clock();
        for (size_t i = 0; i < size; i++) arm_timer(i, delays[i], origin);
        bench_stop(size);
        for (int64_t give_up = bench_now() + 30 * BENCH_SEC; calls < size;) {
            BENCH_CHECK(bench_now() < give_up);
            bench_spin_until(bench_now() + firing.step);
            bench_start();
            run_turn();
            bench_stop(0);
        }
        BENCH_CHECK(calls == size);
        free(delays);
    }
}

static const struct firing in_one_turn = {10 * BENCH_MS, 1, 10 * BENCH_MS};
static const struct firing with_ties = {10 * BENCH_MS, BENCH_MS, 10 * BENCH_MS};
static const struct firing gradually = {100 * BENCH_MS, 1, BENCH_MS};

BENCH_WORKLOAD(arm_fire) {
    measure_arm_fire(size, FROM_TURN, in_one_turn);
}

BENCH_WORKLOAD(arm_fire_from_call) {
    measure_arm_fire(size, FROM_CALL, in_one_turn);
}

BENCH_WORKLOAD(arm_fire_tied) {
    measure_arm_fire(size, FROM_TURN, with_ties);
}

BENCH_WORKLOAD(arm_fire_gradually) {
    measure_arm_fire(size, FROM_TURN, gradually);
}

/* This counts the loop and the handles, but not an id or a pointer that the program may keep. */
BENCH_WORKLOAD(timer_memory) {
    int64_t *delays = timeout_delays(size);
    size_t before = bench_heap_bytes();
    open_timer_loop(size, FROM_TURN);
    start_turn_clock();
    for (size_t i = 0; i < size; i++) arm_timer(i, delays[i], FROM_TURN);
    run_turn();
    BENCH_CHECK(calls == 0);
    bench_report("bytes", (double)(bench_heap_bytes() - before - size * id_bytes) / (double)size);
    free(delays);
}
