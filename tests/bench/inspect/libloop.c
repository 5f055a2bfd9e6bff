/* What each tool of the inspection layer adds to a callback, and what writing a trace takes. */
#include "bench.h"

#include <loop/inspect.h>

#include <fcntl.h>
#include <stdlib.h>

static size_t calls, allocations;

static void count_call(loop_t *loop, void *arg) {
    (void)loop, (void)arg;
    calls++;
}

static void *count_allocation(void *context, void *block, size_t size) {
    (void)context;
    allocations += size > 0;
    if (size > 0) return realloc(block, size);
    free(block);
    return NULL;
}

static loop_t *open_loop(void) {
    loop_t *loop = loop_new(&(loop_options){.allocator = count_allocation});
    BENCH_CHECK(loop);
    return loop;
}

static loop_t *open_traced_loop(void) {
    loop_t *loop = open_loop();
    BENCH_CHECK(loop_trace_start(loop, NULL) == 0);
    return loop;
}

/* ---- Bursts, which are timed from the first call to the last callback ---- */

typedef void burst_fn(loop_t *loop, size_t size);

static void run_all(loop_t *loop, size_t size) {
    calls = 0;
    BENCH_CHECK(loop_run(loop) == 0 && calls == size);
}

static void tasks(loop_t *loop, size_t size) {
    for (size_t i = 0; i < size; i++) loop_task(loop, count_call, NULL);
    run_all(loop, size);
}

static void timers(loop_t *loop, size_t size) {
    for (size_t i = 0; i < size; i++) loop_at(loop, (loop_ns)i, count_call, NULL);
    run_all(loop, size);
}

static void clock_pairs(loop_t *loop, size_t size) {
    for (size_t i = 0; i < 2 * size; i++) BENCH_CHECK(loop_clock(loop) > 0);
}

static int64_t time_burst(loop_t *loop, burst_fn *burst, size_t size) {
    const int64_t start = bench_now();
    burst(loop, size);
    return bench_now() - start;
}

/* Each round times the burst with the tool and without, and then two clock readings, so that a
 * change in the machine's speed falls on all three. */
static void measure(loop_t *observed, burst_fn *burst, size_t size) {
    enum { KEPT = 1001 };
    static double added[KEPT], beyond[KEPT];
    loop_t *plain = open_loop();
    size_t rounds = 0;
    for (; bench_round(); rounds++) {
        bench_start();
        const int64_t with = time_burst(observed, burst, size);
        bench_stop(size);
        const int64_t extra = with - time_burst(plain, burst, size);
        added[rounds % KEPT] = (double)extra / (double)size;
        beyond[rounds % KEPT] =
            (double)(extra - time_burst(plain, clock_pairs, size)) / (double)size;
    }
    const size_t count = rounds < KEPT ? rounds : KEPT;
    bench_report("added", bench_quantile(added, count, 0.5));
    bench_report("beyond_clocks", bench_quantile(beyond, count, 0.5));
}

BENCH_WORKLOAD(trace_tasks) {
    measure(open_traced_loop(), tasks, size);
}

BENCH_WORKLOAD(trace_timers) {
    measure(open_traced_loop(), timers, size);
}

BENCH_WORKLOAD(metrics) {
    loop_t *loop = open_loop();
    BENCH_CHECK(loop_metrics_start(loop) == 0);
    measure(loop, tasks, size);
}

BENCH_WORKLOAD(stalls) {
    loop_t *loop = open_loop();
    BENCH_CHECK(loop_stall_start(loop, &(loop_stall_options){.threshold = LOOP_SEC}) == 0);
    measure(loop, tasks, size);
}

BENCH_WORKLOAD(watchdog) {
    loop_t *loop = open_loop();
    const loop_stall_options options = {.threshold = LOOP_SEC, .watchdog = LOOP_SEC};
    BENCH_CHECK(loop_stall_start(loop, &options) == 0);
    measure(loop, tasks, size);
}

BENCH_WORKLOAD(trace_allocations) {
    loop_t *loop = open_traced_loop();
    size_t before = 0;
    for (int round = -2; round < 200; round++) {
        if (round == 0) before = allocations;
        tasks(loop, size);
        timers(loop, size);
    }
    bench_report("allocations", (double)(allocations - before));
}

BENCH_WORKLOAD(write_page) {
    loop_t *loop = open_traced_loop();
    const int fd = open("/dev/null", O_WRONLY);
    BENCH_CHECK(LOOP_LABEL_FUNCTION(loop, count_call) == 0);
    tasks(loop, size);
    while (bench_round()) {
        bench_start();
        BENCH_CHECK(loop_trace_write(loop, fd, LOOP_TRACE_HTML) == 0);
        bench_stop(size);
    }
}

/* ---- Among many objects ---- */

static loop_id add_timer(loop_t *loop, size_t number) {
    return loop_after(loop, 60 * LOOP_SEC + (loop_ns)number * LOOP_US, count_call, NULL);
}

BENCH_WORKLOAD(dump) {
    loop_t *loop = open_loop();
    const int fd = open("/dev/null", O_WRONLY);
    for (size_t i = 0; i < size; i++) add_timer(loop, i);
    while (bench_round()) {
        bench_start();
        BENCH_CHECK(loop_dump(loop, fd) == (int64_t)size);
        bench_stop(size);
    }
}

/* The percentiles are of timers that were up to a millisecond late. */
BENCH_WORKLOAD(read_metrics) {
    enum { READS = 1000, FIRED = 1000 };
    loop_t *loop = open_loop();
    BENCH_CHECK(loop_metrics_start(loop) == 0);
    for (int i = 0; i < FIRED; i++) loop_at(loop, loop_clock(loop) - i * LOOP_US, count_call, NULL);
    run_all(loop, FIRED);
    for (size_t i = 0; i < size; i++) add_timer(loop, i);
    while (bench_round()) {
        loop_metrics metrics;
        bench_start();
        for (int i = 0; i < READS; i++) BENCH_CHECK(loop_metrics_read(loop, &metrics) == 0);
        bench_stop(READS);
        BENCH_CHECK(metrics.callbacks.timers == FIRED);
    }
}

/* It is one pass, since the table's growth is part of the cost. Each call's figure includes a
 * reading of the clock. */
BENCH_WORKLOAD(label) {
    loop_t *loop = open_loop();
    loop_id *timers = bench_allocate(size, sizeof *timers);
    for (size_t i = 0; i < size; i++) timers[i] = add_timer(loop, i);
    const int64_t start = bench_now();
    int64_t last = start, longest = 0;
    for (size_t i = 0; i < size; i++) {
        BENCH_CHECK(loop_label(loop, timers[i], "a connection's idle timer") == 0);
        const int64_t now = bench_now();
        if (now - last > longest) longest = now - last;
        last = now;
    }
    bench_report("ns", (double)(last - start) / (double)size);
    bench_report("longest_us", (double)longest / BENCH_US);
    free(timers);
}
