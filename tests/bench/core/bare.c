/* The core's workloads on system calls alone: the floor under every loop. */
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>

#include "workloads/frames.h"
#include "workloads/hosted.h"
#include "workloads/lateness.h"
#include "workloads/lifetime.h"
#include "workloads/round_trip.h"
#include "workloads/signals.h"
#include "workloads/watchers.h"

static int epoll;

void open_loop(void) {
    epoll = epoll_create1(EPOLL_CLOEXEC);
    BENCH_CHECK(epoll >= 0);
}

void close_loop(void) {
    BENCH_CHECK(close(epoll) == 0);
}

void run_turn(void) {
    static struct epoll_event events[4096];
    int count = epoll_wait(epoll, events, sizeof events / sizeof *events, 0);
    for (int i = 0; i < count; i++) calls += events[i].events & EPOLLIN;
}

int host_descriptor(void) {
    return epoll;
}

void open_watchers(size_t count) {
    (void)count;
}

static void control(int operation, int fd, uint32_t events) {
    struct epoll_event event = {.events = events, .data.fd = fd};
    BENCH_CHECK(epoll_ctl(epoll, operation, fd, &event) == 0);
}

void watch_reading(size_t index, int fd) {
    (void)index;
    control(EPOLL_CTL_ADD, fd, EPOLLIN);
}

void watch_writing_too(size_t index, int fd) {
    (void)index;
    control(EPOLL_CTL_MOD, fd, EPOLLIN | EPOLLOUT);
}

void cancel_watcher(size_t index, int fd) {
    (void)index;
    control(EPOLL_CTL_DEL, fd, 0);
}

/* The kernel returns pselect the same slack as epoll_pwait2, and every kernel has it. */
static void wait_for(int64_t delay) {
    struct timespec timeout = {delay / BENCH_SEC, delay % BENCH_SEC};
    if (delay > 0) BENCH_CHECK(pselect(0, NULL, NULL, NULL, &timeout, NULL) == 0);
}

void arm_precise_timer(int64_t delay) {
    wait_for(delay);
}

void run_loop(void) {
    while (lateness.count < lateness.wanted) precise_timer_fired();
}

void run_precise_loop(void) {
    arm_late();
    run_loop();
}

void run_frames(int64_t period) {
    (void)period;
    do {
        int64_t due = next_frame();
        wait_for(due - bench_now());
    } while (frame_ran());
}

static void count_signal(int signo) {
    (void)signo;
    calls++;
}

/* A handler that has run by the time that `kill` returns, with the mask that libloop's has. */
void watch_signal(int signo) {
    struct sigaction action = {.sa_handler = count_signal, .sa_flags = SA_RESTART};
    BENCH_CHECK(sigfillset(&action.sa_mask) == 0 && sigaction(signo, &action, NULL) == 0);
}

static struct side {
    _Alignas(128) int epoll;
    int wake;
} pair[2];

void open_side(int side) {
    open_loop();
    pair[side] = (struct side){epoll, eventfd(0, EFD_NONBLOCK)};
    control(EPOLL_CTL_ADD, pair[side].wake, EPOLLIN | EPOLLET);
}

void run_side(int side) {
    for (struct epoll_event event; sides[side].calls_left > 0; side_called(side)) {
        BENCH_CHECK(epoll_wait(pair[side].epoll, &event, 1, -1) == 1);
    }
}

void stop_side(int side) {
    (void)side;
}

void call_side(int side) {
    BENCH_CHECK(eventfd_write(pair[side].wake, 1) == 0);
}
