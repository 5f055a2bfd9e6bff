/* The core's workloads on libuv. */
#include <uv.h>

#include "workloads/hooks.h"
#include "workloads/hosted_timeout.h"
#include "workloads/lateness.h"
#include "workloads/lifetime.h"
#include "workloads/objects.h"
#include "workloads/round_trip.h"
#include "workloads/signals.h"
#include "workloads/timed_turn.h"
#include "workloads/timers.h"
#include "workloads/watchers.h"

static uv_loop_t loop;
static uv_timer_t *timers;
static uv_poll_t *watchers;

void open_loop(void) {
    BENCH_CHECK(uv_loop_init(&loop) == 0);
}

void close_loop(void) {
    BENCH_CHECK(uv_loop_close(&loop) == 0);
}

void run_loop(void) {
    uv_run(&loop, UV_RUN_DEFAULT);
}

void run_turn(void) {
    uv_run(&loop, UV_RUN_NOWAIT);
}

static uint64_t milliseconds(int64_t nanoseconds) {
    return (uint64_t)(nanoseconds + BENCH_MS - 1) / BENCH_MS;
}

static void on_timer(uv_timer_t *timer) {
    (void)timer;
    calls++;
}

void open_timer_loop(size_t count, enum origin origin) {
    (void)origin;
    open_loop();
    timers = bench_allocate(count, sizeof *timers);
    for (size_t i = 0; i < count; i++) uv_timer_init(&loop, &timers[i]);
}

void start_turn_clock(void) {
    uv_update_time(&loop);
}

void arm_timer(size_t index, int64_t delay, enum origin origin) {
    if (origin == FROM_CALL) uv_update_time(&loop);
    uv_timer_start(&timers[index], on_timer, milliseconds(delay), 0);
}

void arm_timeout(size_t index) {
    arm_timer(index, TIMEOUT, FROM_TURN);
}

void push_timeout_back(size_t index, enum origin origin) {
    arm_timer(index, TIMEOUT, origin);
}

void move_timer(size_t index, int64_t delay) {
    arm_timer(index, delay, FROM_TURN);
}

void arm_repeating(size_t index, int64_t period) {
    uv_timer_start(&timers[index], on_timer, milliseconds(period), milliseconds(period));
}

void cancel_timer(size_t index) {
    uv_timer_stop(&timers[index]);
}

static void on_precise_timer(uv_timer_t *timer) {
    (void)timer;
    precise_timer_fired();
}

void arm_precise_timer(int64_t delay) {
    uv_timer_start(&timers[0], on_precise_timer, milliseconds(delay), 0);
}

void run_precise_loop(void) {
    open_timer_loop(1, FROM_TURN);
    arm_late();
    run_loop();
}

static void on_ready(uv_poll_t *watcher, int status, int events) {
    (void)watcher, (void)status, (void)events;
    calls++;
}

void open_watchers(size_t count) {
    watchers = bench_allocate(count, sizeof *watchers);
}

void watch_reading(size_t index, int fd) {
    BENCH_CHECK(uv_poll_init(&loop, &watchers[index], fd) == 0);
    BENCH_CHECK(uv_poll_start(&watchers[index], UV_READABLE, on_ready) == 0);
}

void watch_writing_too(size_t index, int fd) {
    (void)fd;
    BENCH_CHECK(uv_poll_start(&watchers[index], UV_READABLE | UV_WRITABLE, on_ready) == 0);
}

void cancel_watcher(size_t index, int fd) {
    (void)fd;
    uv_close((uv_handle_t *)&watchers[index], NULL);
}

int host_timeout(void) {
    return uv_backend_timeout(&loop);
}

int host_descriptor(void) {
    return uv_backend_fd(&loop);
}

static void on_prepare(uv_prepare_t *handle) {
    (void)handle;
    calls++;
}

static void on_check(uv_check_t *handle) {
    (void)handle;
    calls++;
}

void add_hooks(void) {
    static uv_prepare_t prepare;
    static uv_check_t check;
    BENCH_CHECK(uv_prepare_init(&loop, &prepare) == 0 && uv_check_init(&loop, &check) == 0);
    BENCH_CHECK(uv_prepare_start(&prepare, on_prepare) == 0);
    BENCH_CHECK(uv_check_start(&check, on_check) == 0);
}

static void on_signal(uv_signal_t *watcher, int signo) {
    (void)watcher, (void)signo;
    calls++;
}

void watch_signal(int signo) {
    static uv_signal_t watcher;
    BENCH_CHECK(uv_signal_init(&loop, &watcher) == 0);
    BENCH_CHECK(uv_signal_start(&watcher, on_signal, signo) == 0);
}

static struct side {
    _Alignas(128) uv_loop_t loop;
    uv_async_t async;
} pair[2];

static void on_call(uv_async_t *async) {
    side_called(async == &pair[1].async);
}

void open_side(int side) {
    BENCH_CHECK(uv_loop_init(&pair[side].loop) == 0);
    BENCH_CHECK(uv_async_init(&pair[side].loop, &pair[side].async, on_call) == 0);
}

void run_side(int side) {
    uv_run(&pair[side].loop, UV_RUN_DEFAULT);
}

void stop_side(int side) {
    uv_stop(&pair[side].loop);
}

void call_side(int side) {
    BENCH_CHECK(uv_async_send(&pair[side].async) == 0);
}

/* A handle is not free again until the turn after it is closed. */
static void *next_handle(void) {
    enum { MOST_IN_A_TURN = 1000 };
    static union {
        uv_prepare_t prepare;
        uv_signal_t signal;
        uv_async_t async;
        uv_timer_t timer;
    } handles[MOST_IN_A_TURN];
    static size_t taken;
    return &handles[taken++ % MOST_IN_A_TURN];
}

void cycle_hook(void) {
    uv_prepare_t *prepare = next_handle();
    BENCH_CHECK(uv_prepare_init(&loop, prepare) == 0 && uv_prepare_start(prepare, on_prepare) == 0);
    uv_close((uv_handle_t *)prepare, NULL);
}

void cycle_signal_watcher(int signo) {
    uv_signal_t *watcher = next_handle();
    BENCH_CHECK(uv_signal_init(&loop, watcher) == 0);
    BENCH_CHECK(uv_signal_start(watcher, on_signal, signo) == 0);
    uv_close((uv_handle_t *)watcher, NULL);
}

void cycle_sender(void) {
    uv_async_t *async = next_handle();
    BENCH_CHECK(uv_async_init(&loop, async, on_call) == 0);
    uv_close((uv_handle_t *)async, NULL);
}

void cycle_background_timer(void) {
    uv_timer_t *timer = next_handle();
    BENCH_CHECK(uv_timer_init(&loop, timer) == 0);
    BENCH_CHECK(uv_timer_start(timer, on_timer, milliseconds(DAY), 0) == 0);
    uv_unref((uv_handle_t *)timer);
    uv_close((uv_handle_t *)timer, NULL);
}
