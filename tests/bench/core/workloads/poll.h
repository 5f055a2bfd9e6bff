/* The workload on the backend that uses poll. */
#include "watchers.h"

static void choose_poll(void); /* for the loops that are opened afterwards */

BENCH_WORKLOAD(ten_among_idle_by_poll) {
    choose_poll();
    watch_eventfds(10, size);
    measure_turns(10, false);
}
