/* The core's workloads on libevent, with no locks and with events that the program embeds. */
#include <event2/event.h>
#include <event2/event_struct.h>

#include "workloads/lateness.h"
#include "workloads/lifetime.h"
#include "workloads/poll.h"
#include "workloads/signals.h"
#include "workloads/tasks.h"
#include "workloads/timed_turn.h"
#include "workloads/timers.h"
#include "workloads/watchers.h"

static int flags = EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV;
static bool avoid_epoll;
static struct event_base *base;
static struct event *events;
static const struct timeval *common_timeout;

static void count_call(evutil_socket_t fd, short what, void *arg) {
    (void)fd, (void)what, (void)arg;
    calls++;
}

void open_loop(void) {
    struct event_config *config = event_config_new();
    BENCH_CHECK(config && event_config_set_flag(config, flags) == 0);
    if (avoid_epoll) BENCH_CHECK(event_config_avoid_method(config, "epoll") == 0);
    base = event_base_new_with_config(config);
    BENCH_CHECK(base);
    event_config_free(config);
}

void close_loop(void) {
    event_base_free(base);
}

void run_loop(void) {
    BENCH_CHECK(event_base_dispatch(base) >= 0);
}

void run_turn(void) {
    BENCH_CHECK(event_base_loop(base, EVLOOP_ONCE | EVLOOP_NONBLOCK) >= 0);
}

static void open_events(size_t count, event_callback_fn callback) {
    events = bench_allocate(count, sizeof *events);
    for (size_t i = 0; i < count; i++) event_assign(&events[i], base, -1, 0, callback, NULL);
}

static void on_link(evutil_socket_t fd, short what, void *arg) {
    (void)fd, (void)what, (void)arg;
    link_ran();
}

static struct event link_event;

void open_tasks(size_t count) {
    open_events(count, count_call);
    event_assign(&link_event, base, -1, 0, on_link, NULL);
}

void queue_task(size_t index) {
    event_active(&events[index], 0, 0);
}

void queue_link(void) {
    event_active(&link_event, 0, 0);
}

static struct timeval to_timeval(int64_t nanoseconds) {
    return (struct timeval){nanoseconds / BENCH_SEC, nanoseconds % BENCH_SEC / BENCH_US};
}

/* libevent caches its clock only inside a callback. Out here it reads one at each call: by default
 * the coarse one, which is as cheap and as stale as a cached time. */
void open_timer_loop(size_t count, enum origin origin) {
    if (origin == FROM_CALL) flags |= EVENT_BASE_FLAG_PRECISE_TIMER;
    open_loop();
    struct timeval timeout = to_timeval(TIMEOUT);
    common_timeout = event_base_init_common_timeout(base, &timeout);
    open_events(count, count_call);
}

void start_turn_clock(void) {}

void arm_timer(size_t index, int64_t delay, enum origin origin) {
    (void)origin;
    struct timeval timeout = to_timeval(delay);
    event_add(&events[index], &timeout);
}

void arm_timeout(size_t index) {
    event_add(&events[index], common_timeout);
}

void push_timeout_back(size_t index, enum origin origin) {
    (void)origin;
    arm_timeout(index);
}

void move_timer(size_t index, int64_t delay) {
    arm_timer(index, delay, FROM_TURN);
}

void arm_repeating(size_t index, int64_t period) {
    event_assign(&events[index], base, -1, EV_PERSIST, count_call, NULL);
    arm_timer(index, period, FROM_TURN);
}

void cancel_timer(size_t index) {
    event_del(&events[index]);
}

static void on_precise_timer(evutil_socket_t fd, short what, void *arg) {
    (void)fd, (void)what, (void)arg;
    precise_timer_fired();
}

void arm_precise_timer(int64_t delay) {
    arm_timer(0, delay, FROM_TURN);
}

void run_precise_loop(void) {
    flags |= EVENT_BASE_FLAG_PRECISE_TIMER;
    open_loop();
    open_events(1, on_precise_timer);
    arm_late();
    run_loop();
}

void open_watchers(size_t count) {
    open_events(2 * count, count_call);
}

static void watch(size_t index, int fd, short what) {
    event_assign(&events[index], base, fd, (short)(what | EV_PERSIST), count_call, NULL);
    BENCH_CHECK(event_add(&events[index], NULL) == 0);
}

void watch_reading(size_t index, int fd) {
    watch(2 * index, fd, EV_READ);
}

/* A second event takes one system call, where changing the first would take two. */
void watch_writing_too(size_t index, int fd) {
    watch(2 * index + 1, fd, EV_WRITE);
}

void cancel_watcher(size_t index, int fd) {
    (void)fd;
    BENCH_CHECK(event_del(&events[2 * index]) == 0 && event_del(&events[2 * index + 1]) == 0);
}

void choose_poll(void) {
    avoid_epoll = true;
}

void watch_signal(int signo) {
    open_events(1, count_call);
    watch(0, signo, EV_SIGNAL);
}
