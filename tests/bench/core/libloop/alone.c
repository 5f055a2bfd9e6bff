/* The workloads that no peer has. */
#include "alone.h"

#include <stdlib.h>
#include <sys/eventfd.h>

loop_options options;
loop_t *loop;
loop_id *ids, *watchers;

static size_t allocations;

static void *count_allocation(void *context, void *block, size_t size) {
    (void)context;
    if (size == 0) {
        free(block);
        return NULL;
    }
    allocations++;
    return realloc(block, size);
}

static void run_tasks_and_timers(size_t count) {
    calls = 0;
    start_turn_clock();
    for (size_t i = 0; i < count; i++) {
        queue_task(i);
        arm_timer(i, (int64_t)bench_random(BENCH_MS), FROM_TURN);
    }
    run_loop();
    BENCH_CHECK(calls == 2 * count);
}

BENCH_WORKLOAD(steady_allocations) {
    enum { BURSTS = 20 };
    options.allocator = count_allocation;
    open_timer_loop(size, FROM_TURN);
    for (int i = 0; i < BURSTS; i++) run_tasks_and_timers(size);
    BENCH_CHECK(allocations > 0);
    allocations = 0;
    for (int i = 0; i < BURSTS; i++) run_tasks_and_timers(size);
    bench_report("allocations", (double)allocations);
}

/* After the burst, the loop goes on with a light load. */
BENCH_WORKLOAD(memory_after_burst) {
    open_timer_loop(size, FROM_TURN);
    size_t before = bench_heap_bytes();
    run_tasks_and_timers(size);
    for (int64_t end = bench_now() + 300 * BENCH_MS; bench_now() < end;) run_tasks_and_timers(1);
    bench_report("bytes", (double)(bench_heap_bytes() - before) / (double)size);
}

/* The worst case for the wheel: every timer lies in one bucket, and has been pushed back. */
BENCH_WORKLOAD(longest_pause) {
    open_timer_loop(size, FROM_TURN);
    const loop_ns first = loop_now(loop) + 400 * LOOP_MS;
    for (size_t i = 0; i < size; i++) {
        ids[i] = loop_at(loop, first + (loop_ns)bench_random(LOOP_MS), count_call, NULL);
    }
    for (size_t i = 0; i < size; i++) {
        loop_ns later = first + TIMEOUT + (loop_ns)bench_random(TIMEOUT);
        BENCH_CHECK(loop_reschedule_at(loop, ids[i], later) == 0);
    }
    int64_t longest = 0;
    while (loop_now(loop) <= first + 10 * LOOP_MS) {
        int64_t start = bench_now();
        BENCH_CHECK(loop_run_once(loop, 0) == 1);
        int64_t taken = bench_now() - start;
        if (taken > longest) longest = taken;
    }
    BENCH_CHECK(calls == 0);
    bench_report("longest", (double)longest / BENCH_US);
}

BENCH_WORKLOAD(frames) {
    options.frame_period = 1;
    open_loop();
    while (bench_round()) {
        calls = 0;
        bench_start();
        for (size_t i = 0; i < size; i++) loop_frame(loop, count_call, NULL);
        run_loop();
        bench_stop(size);
        BENCH_CHECK(calls == size);
    }
}

static void count_release(void *arg) {
    count_call(NULL, arg);
}

BENCH_WORKLOAD(timer_with_release) {
    open_timer_loop(size, FROM_TURN);
    start_turn_clock();
    while (bench_round()) {
        calls = 0;
        bench_start();
        for (size_t i = 0; i < size; i++) {
            arm_timeout(i);
            loop_on_end(loop, ids[i], count_release);
        }
        for (size_t i = 0; i < size; i++) cancel_timer(i);
        bench_stop(size);
        BENCH_CHECK(calls == size);
    }
}

/* A library asks to write and then thinks better of it, within one turn. */
BENCH_WORKLOAD(set_watch) {
    const int fd = eventfd(0, EFD_NONBLOCK);
    open_loop();
    while (bench_round()) {
        bench_start();
        for (size_t i = 0; i < size; i++) {
            const unsigned events = i % 2 ? LOOP_READ : LOOP_READ | LOOP_WRITE;
            BENCH_CHECK(loop_set_watch(loop, fd, events, on_ready, NULL) > 0);
        }
        run_turn();
        bench_stop(size);
        BENCH_CHECK(calls == 0);
    }
}

static int64_t longest_step;

static void time_step(void (*step)(size_t index), size_t index) {
    const int64_t start = bench_now();
    step(index);
    const int64_t taken = bench_now() - start;
    if (taken > longest_step) longest_step = taken;
}

static void take_turn(size_t index) {
    (void)index;
    run_turn();
}

/* Memory grows and is given back, twice, so that the pool also learns to keep it and forgets. */
BENCH_WORKLOAD(longest_call) {
    open_timer_loop(size, FROM_TURN);
    start_turn_clock();
    for (int burst = 0; burst < 2; burst++) {
        for (size_t i = 0; i < size; i++) time_step(arm_timeout, i);
        for (size_t i = 0; i < size; i++) time_step(cancel_timer, i);
        time_step(take_turn, 0);
    }
    for (int64_t end = bench_now() + 2100 * BENCH_MS; bench_now() < end;) time_step(take_turn, 0);
    BENCH_CHECK(calls == 0);
    bench_report("longest", (double)longest_step / BENCH_US);
}

/* One timer ends a wait of `size` milliseconds, beside an idle descriptor. */
BENCH_WORKLOAD(idle) {
    watch_eventfds(0, 1);
    BENCH_CHECK(loop_keep_alive(loop, watchers[0], false) == 0);
    while (bench_round()) {
        calls = 0;
        loop_after(loop, (loop_ns)size * LOOP_MS, count_call, NULL);
        bench_start();
        run_loop();
        bench_stop(1);
        BENCH_CHECK(calls == 1);
    }
}
