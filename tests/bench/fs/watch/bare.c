/* The workloads on watching paths, with inotify alone. It follows files, not names. */
#include "workloads/changes.h"

#include <sys/epoll.h>
#include <sys/inotify.h>
#include <unistd.h>

static int notifier, waiter, numbers[MOST_WATCHES];

void open_loop(void) {
    notifier = inotify_init1(IN_NONBLOCK);
    waiter = epoll_create1(0);
    struct epoll_event interest = {.events = EPOLLIN};
    BENCH_CHECK(epoll_ctl(waiter, EPOLL_CTL_ADD, notifier, &interest) == 0);
}

void add_watch(size_t index, const char *path) {
    numbers[index] = inotify_add_watch(notifier, path, IN_MODIFY);
    BENCH_CHECK(numbers[index] > 0);
}

void cancel_watch(size_t index) {
    BENCH_CHECK(inotify_rm_watch(notifier, numbers[index]) == 0);
}

void deliver_changes(void) {
    static _Alignas(struct inotify_event) char bytes[65536];
    struct epoll_event ready;
    BENCH_CHECK(epoll_wait(waiter, &ready, 1, -1) == 1);
    const ssize_t size = read(notifier, bytes, sizeof bytes);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(bytes + at);
        delivered += (event->mask & IN_MODIFY) != 0;
        at += (ssize_t)(sizeof *event + event->len);
    }
}
