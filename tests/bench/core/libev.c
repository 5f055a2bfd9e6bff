/* The core's workloads on libev. */
#include <ev.h>

#include "workloads/hooks.h"
#include "workloads/lateness.h"
#include "workloads/lifetime.h"
#include "workloads/objects.h"
#include "workloads/poll.h"
#include "workloads/round_trip.h"
#include "workloads/signals.h"
#include "workloads/timed_turn.h"
#include "workloads/timers.h"
#include "workloads/watchers.h"

static unsigned backend = EVBACKEND_EPOLL;
static struct ev_loop *loop;
static ev_timer *timers;
static ev_io *watchers;

void open_loop(void) {
    loop = ev_loop_new(backend | EVFLAG_NOENV | EVFLAG_SIGNALFD);
    BENCH_CHECK(loop);
}

void close_loop(void) {
    ev_loop_destroy(loop);
}

void run_loop(void) {
    ev_run(loop, 0);
}

void run_turn(void) {
    ev_run(loop, EVRUN_NOWAIT);
}

static ev_tstamp seconds(int64_t nanoseconds) {
    return (ev_tstamp)nanoseconds * 1e-9;
}

static void on_timer(struct ev_loop *caller, ev_timer *timer, int events) {
    (void)caller, (void)timer, (void)events;
    calls++;
}

void open_timer_loop(size_t count, enum origin origin) {
    (void)origin;
    open_loop();
    timers = bench_allocate(count, sizeof *timers);
    for (size_t i = 0; i < count; i++) ev_init(&timers[i], on_timer);
}

void start_turn_clock(void) {
    ev_now_update(loop);
}

void arm_timer(size_t index, int64_t delay, enum origin origin) {
    if (origin == FROM_CALL) ev_now_update(loop);
    ev_timer_set(&timers[index], seconds(delay), 0);
    ev_timer_start(loop, &timers[index]);
}

void arm_timeout(size_t index) {
    move_timer(index, TIMEOUT);
}

void push_timeout_back(size_t index, enum origin origin) {
    if (origin == FROM_CALL) ev_now_update(loop);
    ev_timer_again(loop, &timers[index]);
}

void move_timer(size_t index, int64_t delay) {
    timers[index].repeat = seconds(delay);
    ev_timer_again(loop, &timers[index]);
}

void arm_repeating(size_t index, int64_t period) {
    move_timer(index, period);
}

void cancel_timer(size_t index) {
    ev_timer_stop(loop, &timers[index]);
}

static void on_precise_timer(struct ev_loop *caller, ev_timer *timer, int events) {
    (void)caller, (void)timer, (void)events;
    precise_timer_fired();
}

void arm_precise_timer(int64_t delay) {
    arm_timer(0, delay, FROM_TURN);
}

void run_precise_loop(void) {
    open_timer_loop(1, FROM_TURN);
    ev_set_cb(&timers[0], on_precise_timer);
    arm_late();
    run_loop();
}

static void on_ready(struct ev_loop *caller, ev_io *watcher, int events) {
    (void)caller, (void)watcher, (void)events;
    calls++;
}

void open_watchers(size_t count) {
    watchers = bench_allocate(count, sizeof *watchers);
}

void watch_reading(size_t index, int fd) {
    ev_io_init(&watchers[index], on_ready, fd, EV_READ);
    ev_io_start(loop, &watchers[index]);
}

void watch_writing_too(size_t index, int fd) {
    cancel_watcher(index, fd);
    ev_io_modify(&watchers[index], EV_READ | EV_WRITE);
    ev_io_start(loop, &watchers[index]);
}

void cancel_watcher(size_t index, int fd) {
    (void)fd;
    ev_io_stop(loop, &watchers[index]);
}

void choose_poll(void) {
    backend = EVBACKEND_POLL;
}

static void on_prepare(struct ev_loop *caller, ev_prepare *watcher, int events) {
    (void)caller, (void)watcher, (void)events;
    calls++;
}

static void on_check(struct ev_loop *caller, ev_check *watcher, int events) {
    (void)caller, (void)watcher, (void)events;
    calls++;
}

void add_hooks(void) {
    static ev_prepare prepare;
    static ev_check check;
    ev_prepare_init(&prepare, on_prepare);
    ev_prepare_start(loop, &prepare);
    ev_check_init(&check, on_check);
    ev_check_start(loop, &check);
}

static void on_signal(struct ev_loop *caller, ev_signal *watcher, int events) {
    (void)caller, (void)watcher, (void)events;
    calls++;
}

void watch_signal(int signo) {
    static ev_signal watcher;
    ev_signal_init(&watcher, on_signal, signo);
    ev_signal_start(loop, &watcher);
}

static struct side {
    _Alignas(128) ev_async async;
    struct ev_loop *loop;
} pair[2];

static void on_call(struct ev_loop *caller, ev_async *watcher, int events) {
    (void)watcher, (void)events;
    side_called(caller == pair[1].loop);
}

void open_side(int side) {
    open_loop();
    pair[side].loop = loop;
    ev_async_init(&pair[side].async, on_call);
    ev_async_start(loop, &pair[side].async);
}

void run_side(int side) {
    ev_run(pair[side].loop, 0);
}

void stop_side(int side) {
    ev_break(pair[side].loop, EVBREAK_ONE);
}

void call_side(int side) {
    ev_async_send(pair[side].loop, &pair[side].async);
}

void cycle_hook(void) {
    ev_prepare prepare;
    ev_prepare_init(&prepare, on_prepare);
    ev_prepare_start(loop, &prepare);
    ev_prepare_stop(loop, &prepare);
}

void cycle_signal_watcher(int signo) {
    ev_signal watcher;
    ev_signal_init(&watcher, on_signal, signo);
    ev_signal_start(loop, &watcher);
    ev_signal_stop(loop, &watcher);
}

void cycle_sender(void) {
    ev_async async;
    ev_async_init(&async, on_call);
    ev_async_start(loop, &async);
    ev_async_stop(loop, &async);
}

void cycle_background_timer(void) {
    ev_timer timer;
    ev_timer_init(&timer, on_timer, seconds(DAY), 0);
    ev_timer_start(loop, &timer);
    ev_unref(loop);
    ev_ref(loop);
    ev_timer_stop(loop, &timer);
}
