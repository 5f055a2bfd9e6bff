/* The core's workloads on libloop. */
#include <loop.h>

#include "libloop/alone.h"
#include "workloads/budget.h"
#include "workloads/frames.h"
#include "workloads/hooks.h"
#include "workloads/hosted_timeout.h"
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

static loop_ns turn_time;

void count_call(loop_t *caller, void *arg) {
    (void)caller, (void)arg;
    calls++;
}

void open_loop(void) {
    loop = loop_new(&options);
    BENCH_CHECK(loop);
}

void close_loop(void) {
    BENCH_CHECK(loop_free(loop) == 0);
}

void run_loop(void) {
    BENCH_CHECK(loop_run(loop) == 0);
}

void run_turn(void) {
    BENCH_CHECK(loop_run_once(loop, 0) >= 0);
}

/* ---- Tasks and posts ---- */

void open_tasks(size_t count) {
    (void)count;
}

void queue_task(size_t index) {
    (void)index;
    loop_task(loop, count_call, NULL);
}

static void on_link(loop_t *caller, void *arg) {
    (void)caller, (void)arg;
    link_ran();
}

void queue_link(void) {
    loop_task(loop, on_link, NULL);
}

void open_shared_loop(void) {
    open_loop();
}

void open_sender(void) {
    producer.sender = loop_sender_new(loop, true);
}

void post_task(void) {
    BENCH_CHECK(loop_post(producer.sender, count_call, NULL) == 0);
}

void close_sender(void) {
    loop_sender_free(producer.sender);
}

void run_with_budget(int64_t budget) {
    BENCH_CHECK(loop_run_for(loop, budget) == 0);
}

static struct side {
    loop_t *loop;
    loop_sender *sender;
} pair[2];

void open_side(int side) {
    pair[side].loop = loop_new(NULL);
    pair[side].sender = loop_sender_new(pair[side].loop, true);
    BENCH_CHECK(pair[side].sender);
}

void run_side(int side) {
    BENCH_CHECK(loop_run(pair[side].loop) == 1);
}

void stop_side(int side) {
    loop_stop(pair[side].loop);
}

static void on_call(loop_t *caller, void *arg) {
    (void)arg;
    side_called(caller == pair[1].loop);
}

void call_side(int side) {
    BENCH_CHECK(loop_post(pair[side].sender, on_call, NULL) == 0);
}

/* ---- Timers ---- */

void open_timer_loop(size_t count, enum origin origin) {
    id_bytes = sizeof *ids;
    (void)origin;
    open_loop();
    ids = bench_allocate(count, sizeof *ids);
}

/* In a callback loop_now is the turn's time. Out here it would read the clock at every call. */
void start_turn_clock(void) {
    turn_time = loop_now(loop);
}

void arm_timer(size_t index, int64_t delay, enum origin origin) {
    ids[index] = origin == FROM_TURN ? loop_at(loop, turn_time + delay, count_call, NULL)
                                     : loop_after(loop, delay, count_call, NULL);
}

void arm_timeout(size_t index) {
    arm_timer(index, TIMEOUT, FROM_TURN);
}

void push_timeout_back(size_t index, enum origin origin) {
    int rc = origin == FROM_TURN ? loop_reschedule_at(loop, ids[index], turn_time + TIMEOUT)
                                 : loop_reschedule(loop, ids[index], TIMEOUT);
    BENCH_CHECK(rc == 0);
}

void move_timer(size_t index, int64_t delay) {
    BENCH_CHECK(loop_reschedule_at(loop, ids[index], turn_time + delay) == 0);
}

void arm_repeating(size_t index, int64_t period) {
    ids[index] = loop_every(loop, period, count_call, NULL);
}

void cancel_timer(size_t index) {
    BENCH_CHECK(loop_cancel(loop, ids[index]) == 0);
}

static void on_precise_timer(loop_t *caller, void *arg) {
    (void)caller, (void)arg;
    precise_timer_fired();
}

void arm_precise_timer(int64_t delay) {
    loop_after(loop, delay, on_precise_timer, NULL);
}

void run_precise_loop(void) {
    open_loop();
    arm_late();
    run_loop();
}

/* ---- Frames, under a flood of tasks ---- */

static void on_flood(loop_t *caller, void *arg) {
    bench_spin_until(bench_now() + 100 * BENCH_US);
    if (frames_remain()) loop_task(caller, on_flood, arg);
}

static void on_frame(loop_t *caller, void *arg) {
    if (!frame_ran()) return;
    next_frame();
    loop_frame(caller, on_frame, arg);
}

void run_frames(int64_t period) {
    options.frame_period = period;
    open_loop();
    for (int i = 0; i < 100; i++) loop_task(loop, on_flood, NULL);
    next_frame();
    loop_frame(loop, on_frame, NULL);
    run_loop();
}

/* ---- Descriptors and signals ---- */

void on_ready(loop_t *caller, int fd, unsigned events, void *arg) {
    (void)caller, (void)fd, (void)events, (void)arg;
    calls++;
}

void open_watchers(size_t count) {
    watchers = bench_allocate(count, sizeof *watchers);
}

void watch_reading(size_t index, int fd) {
    watchers[index] = loop_watch(loop, fd, LOOP_READ, on_ready, NULL);
    BENCH_CHECK(watchers[index] > 0);
}

void watch_writing_too(size_t index, int fd) {
    (void)fd;
    BENCH_CHECK(loop_rewatch(loop, watchers[index], LOOP_READ | LOOP_WRITE) == 0);
}

void cancel_watcher(size_t index, int fd) {
    (void)fd;
    BENCH_CHECK(loop_cancel(loop, watchers[index]) == 0);
}

void choose_poll(void) {
    options.backend = "poll";
}

int host_timeout(void) {
    return -1;
}

int host_descriptor(void) {
    return loop_fd(loop);
}

void add_hooks(void) {
    BENCH_CHECK(loop_before_wait(loop, count_call, NULL) > 0);
    BENCH_CHECK(loop_after_wait(loop, count_call, NULL) > 0);
}

static void on_signal(loop_t *caller, int signo, void *arg) {
    (void)caller, (void)signo, (void)arg;
    calls++;
}

void watch_signal(int signo) {
    BENCH_CHECK(loop_signal(loop, signo, on_signal, NULL) > 0);
}

/* ---- Making and ending ---- */

void cycle_hook(void) {
    BENCH_CHECK(loop_cancel(loop, loop_before_wait(loop, count_call, NULL)) == 0);
}

void cycle_signal_watcher(int signo) {
    BENCH_CHECK(loop_cancel(loop, loop_signal(loop, signo, on_signal, NULL)) == 0);
}

void cycle_sender(void) {
    open_sender();
    BENCH_CHECK(producer.sender);
    close_sender();
}

void cycle_background_timer(void) {
    if (!turn_time) start_turn_clock();
    const loop_id timer = loop_at(loop, turn_time + DAY, count_call, NULL);
    BENCH_CHECK(loop_keep_alive(loop, timer, false) == 0 && loop_cancel(loop, timer) == 0);
}
