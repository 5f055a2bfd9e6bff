/* A wake-up from another thread on system calls alone. */
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "workloads/producer.h"

static int epoll, wakeup;

void produce(size_t count) {
    BENCH_CHECK(eventfd_write(wakeup, count) == 0);
}

/* The descriptor is edge-triggered, so it never has to be read. */
static void wake_round(size_t size) {
    for (; done < KERNEL_WAITS; done++) {
        struct epoll_event event;
        ask_producer(size);
        BENCH_CHECK(epoll_wait(epoll, &event, 1, -1) == 1);
    }
}

BENCH_WORKLOAD(post_settle_one) {
    epoll = epoll_create1(EPOLL_CLOEXEC);
    wakeup = eventfd(0, EFD_CLOEXEC);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    BENCH_CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, wakeup, &event) == 0);
    start_producer();
    measure(wake_round, size, KERNEL_WAITS);
}
