/* The core's workloads on system calls alone: the floor under every loop. */
#include <sys/epoll.h>
#include <sys/select.h>

#include "workloads/frames.h"
#include "workloads/hosted.h"
#include "workloads/lateness.h"
#include "workloads/lifetime.h"
#include "workloads/watchers.h"

static int epoll;

static void open_loop(void) {
    epoll = epoll_create1(EPOLL_CLOEXEC);
    BENCH_CHECK(epoll >= 0);
}

static void close_loop(void) {
    BENCH_CHECK(close(epoll) == 0);
}

static void run_turn(void) {
    static struct epoll_event events[4096];
    int count = epoll_wait(epoll, events, sizeof events / sizeof *events, 0);
    for (int i = 0; i < count; i++) calls += events[i].events & EPOLLIN;
}

static int host_descriptor(void) {
    return epoll;
}

static void open_watchers(size_t count) {
    (void)count;
}

static void control(int operation, int fd, uint32_t events) {
    struct epoll_event event = {.events = events, .data.fd = fd};
    BENCH_CHECK(epoll_ctl(epoll, operation, fd, &event) == 0);
}

static void watch_reading(size_t index, int fd) {
    (void)index;
    control(EPOLL_CTL_ADD, fd, EPOLLIN);
}

static void watch_writing_too(size_t index, int fd) {
    (void)index;
    control(EPOLL_CTL_MOD, fd, EPOLLIN | EPOLLOUT);
}

static void cancel_watcher(size_t index, int fd) {
    (void)index;
    control(EPOLL_CTL_DEL, fd, 0);
}

/* The kernel gives pselect the same slack as epoll_pwait2, and every kernel has it. */
static void wait_for(int64_t delay) {
    struct timespec timeout = {delay / BENCH_SEC, delay % BENCH_SEC};
    if (delay > 0) BENCH_CHECK(pselect(0, NULL, NULL, NULL, &timeout, NULL) == 0);
}

static void arm_precise_timer(int64_t delay) {
    wait_for(delay);
}

static void run_loop(void) {
    while (lateness.count < lateness.wanted) precise_timer_fired();
}

static void run_precise_loop(void) {
    arm_late();
    run_loop();
}

static void run_frames(int64_t period) {
    (void)period;
    do {
        int64_t due = next_frame();
        wait_for(due - bench_now());
    } while (frame_ran());
}
