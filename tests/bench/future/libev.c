/* One-shot waits for descriptors on libev. A watcher that is started again, and not set again,
 * promises that its descriptor is the same open file, and so costs no system call. */
#include <ev.h>

#include "workloads/waits.h"

static struct ev_loop *loop;
static ev_io *watchers;
static size_t started;

static void start_waiting(ev_io *watcher) {
    if (started++ < KERNEL_WAITS) ev_io_start(loop, watcher);
}

static void on_ready(struct ev_loop *same_loop, ev_io *watcher, int events) {
    ev_io_stop(same_loop, watcher);
    done += events == EV_READ;
    start_waiting(watcher);
}

static void wait_fd_round(size_t size) {
    started = 0;
    for (size_t i = 0; i < size; i++) start_waiting(&watchers[i]);
    ev_run(loop, 0);
}

BENCH_WORKLOAD(wait_fd) {
    loop = ev_loop_new(EVBACKEND_EPOLL);
    BENCH_CHECK(loop);
    const int *fds = open_ready_fds(size);
    watchers = bench_allocate(size, sizeof *watchers);
    for (size_t i = 0; i < size; i++) ev_io_init(&watchers[i], on_ready, fds[i], EV_READ);
    measure(wait_fd_round, size, KERNEL_WAITS);
}
