/* The core's workloads on libloop. */
#include <loop.h>

#define ID_BYTES sizeof(loop_id)

#include "workloads/budget.h"
#include "workloads/frames.h"
#include "workloads/hooks.h"
#include "workloads/hosted.h"
#include "workloads/lateness.h"
#include "workloads/lifetime.h"
#include "workloads/objects.h"
#include "workloads/poll.h"
#include "workloads/posts.h"
#include "workloads/round_trip.h"
#include "workloads/signals.h"
#include "workloads/tasks.h"
#include "workloads/timed_turn.h"
#include "workloads/timers.h"
#include "workloads/watchers.h"

/* The posting thread reads `sender`, so it must not share a cache line with `calls`. */
static struct { _Alignas(128) loop_sender *sender; } producer;

static loop_options options;
static loop_t *loop;
static loop_id *ids;
static loop_ns turn_time;

static void count_call(loop_t *caller, void *arg) {
    (void)caller, (void)arg;
    calls++;
}

static void open_loop(void) {
    loop = loop_new(&options);
    BENCH_CHECK(loop);
}

static void close_loop(void) {
    BENCH_CHECK(loop_free(loop) == 0);
}

static void run_loop(void) {
    BENCH_CHECK(loop_run(loop) == 0);
}

static void run_turn(void) {
    BENCH_CHECK(loop_run_once(loop, 0) >= 0);
}

/* ---- Tasks and posts ---- */

static void open_tasks(size_t count) {
    (void)count;
}

static void queue_task(size_t index) {
    (void)index;
    loop_task(loop, count_call, NULL);
}

static void on_link(loop_t *caller, void *arg) {
    (void)caller, (void)arg;
    link_ran();
}

static void queue_link(void) {
    loop_task(loop, on_link, NULL);
}

static void open_shared_loop(void) {
    open_loop();
}

static void open_sender(void) {
    producer.sender = loop_sender_new(loop, true);
}

static void post_task(void) {
    BENCH_CHECK(loop_post(producer.sender, count_call, NULL) == 0);
}

static void close_sender(void) {
    loop_sender_free(producer.sender);
}

static void run_with_budget(int64_t budget) {
    BENCH_CHECK(loop_run_for(loop, budget) == 0);
}

static struct side {
    loop_t *loop;
    loop_sender *sender;
} pair[2];

static void open_side(int side) {
    pair[side].loop = loop_new(NULL);
    pair[side].sender = loop_sender_new(pair[side].loop, true);
    BENCH_CHECK(pair[side].sender);
}

static void run_side(int side) {
    BENCH_CHECK(loop_run(pair[side].loop) == 1);
}

static void stop_side(int side) {
    loop_stop(pair[side].loop);
}

static void on_call(loop_t *caller, void *arg) {
    (void)arg;
    side_called(caller == pair[1].loop);
}

static void call_side(int side) {
    BENCH_CHECK(loop_post(pair[side].sender, on_call, NULL) == 0);
}

/* ---- Timers ---- */

static void open_timer_loop(size_t count, enum origin origin) {
    (void)origin;
    open_loop();
    ids = bench_allocate(count, sizeof *ids);
}

/* In a callback loop_now is the turn's time. Out here it would read the clock at every call. */
static void start_turn_clock(void) {
    turn_time = loop_now(loop);
}

static void arm_timer(size_t index, int64_t delay, enum origin origin) {
    ids[index] = origin == FROM_TURN ? loop_at(loop, turn_time + delay, count_call, NULL)
                                     : loop_after(loop, delay, count_call, NULL);
}

static void arm_timeout(size_t index) {
    arm_timer(index, TIMEOUT, FROM_TURN);
}

static void push_timeout_back(size_t index, enum origin origin) {
    int rc = origin == FROM_TURN ? loop_reschedule_at(loop, ids[index], turn_time + TIMEOUT)
                                 : loop_reschedule(loop, ids[index], TIMEOUT);
    BENCH_CHECK(rc == 0);
}

static void move_timer(size_t index, int64_t delay) {
    BENCH_CHECK(loop_reschedule_at(loop, ids[index], turn_time + delay) == 0);
}

static void arm_repeating(size_t index, int64_t period) {
    ids[index] = loop_every(loop, period, count_call, NULL);
}

static void cancel_timer(size_t index) {
    BENCH_CHECK(loop_cancel(loop, ids[index]) == 0);
}

static void on_precise_timer(loop_t *caller, void *arg) {
    (void)caller, (void)arg;
    precise_timer_fired();
}

static void arm_precise_timer(int64_t delay) {
    loop_after(loop, delay, on_precise_timer, NULL);
}

static void run_precise_loop(void) {
    open_loop();
    arm_late();
    run_loop();
}

/* ---- Frames, under a flood of tasks ---- */

static void on_flood(loop_t *caller, void *arg) {
    bench_spin_until(bench_now() + 100 * BENCH_US);
    if (frames.count < FRAMES) loop_task(caller, on_flood, arg);
}

static void on_frame(loop_t *caller, void *arg) {
    if (!frame_ran()) return;
    next_frame();
    loop_frame(caller, on_frame, arg);
}

static void run_frames(int64_t period) {
    options.frame_period = period;
    open_loop();
    for (int i = 0; i < 100; i++) loop_task(loop, on_flood, NULL);
    next_frame();
    loop_frame(loop, on_frame, NULL);
    run_loop();
}

/* ---- Descriptors and signals ---- */

static void on_ready(loop_t *caller, int fd, unsigned events, void *arg) {
    (void)caller, (void)fd, (void)events, (void)arg;
    calls++;
}

static void open_watchers(size_t count) {
    ids = bench_allocate(count, sizeof *ids);
}

static void watch_reading(size_t index, int fd) {
    ids[index] = loop_watch(loop, fd, LOOP_READ, on_ready, NULL);
    BENCH_CHECK(ids[index] > 0);
}

static void watch_writing_too(size_t index, int fd) {
    (void)fd;
    BENCH_CHECK(loop_rewatch(loop, ids[index], LOOP_READ | LOOP_WRITE) == 0);
}

static void cancel_watcher(size_t index, int fd) {
    (void)fd;
    BENCH_CHECK(loop_cancel(loop, ids[index]) == 0);
}

static void choose_poll(void) {
    options.backend = "poll";
}

static int host_descriptor(void) {
    return loop_fd(loop);
}

static void add_hooks(void) {
    BENCH_CHECK(loop_before_wait(loop, count_call, NULL) > 0);
    BENCH_CHECK(loop_after_wait(loop, count_call, NULL) > 0);
}

static void on_signal(loop_t *caller, int signo, void *arg) {
    (void)caller, (void)signo, (void)arg;
    calls++;
}

static void watch_signal(int signo) {
    BENCH_CHECK(loop_signal(loop, signo, on_signal, NULL) > 0);
}

/* ---- Making and ending ---- */

static void cycle_hook(void) {
    BENCH_CHECK(loop_cancel(loop, loop_before_wait(loop, count_call, NULL)) == 0);
}

static void cycle_signal_watcher(int signo) {
    BENCH_CHECK(loop_cancel(loop, loop_signal(loop, signo, on_signal, NULL)) == 0);
}

static void cycle_sender(void) {
    open_sender();
    BENCH_CHECK(producer.sender);
    close_sender();
}

static void cycle_background_timer(void) {
    if (!turn_time) start_turn_clock();
    const loop_id timer = loop_at(loop, turn_time + DAY, count_call, NULL);
    BENCH_CHECK(loop_keep_alive(loop, timer, false) == 0 && loop_cancel(loop, timer) == 0);
}

/* ---- Figures that only libloop has ---- */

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
    BENCH_CHECK(loop_keep_alive(loop, ids[0], false) == 0);
    while (bench_round()) {
        calls = 0;
        loop_after(loop, (loop_ns)size * LOOP_MS, count_call, NULL);
        bench_start();
        run_loop();
        bench_stop(1);
        BENCH_CHECK(calls == 1);
    }
}
