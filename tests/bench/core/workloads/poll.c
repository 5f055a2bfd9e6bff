/* The workloads on the backend that uses poll. */
#include "poll.h"

BENCH_WORKLOAD(ten_among_idle_by_poll) {
    choose_poll();
    watch_eventfds(10, size);
    measure_turns(10, false);
}

BENCH_WORKLOAD(watch_add_by_poll) {
    choose_poll();
    measure_watcher_step(size, watch_reading);
}

BENCH_WORKLOAD(watch_change_by_poll) {
    choose_poll();
    measure_watcher_step(size, watch_writing_too);
}

BENCH_WORKLOAD(watch_cancel_by_poll) {
    choose_poll();
    measure_watcher_step(size, cancel_watcher);
}
