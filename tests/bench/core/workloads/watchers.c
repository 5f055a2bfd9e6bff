/* The workloads on descriptor watchers. */
#include "watchers.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

void add_eventfds(size_t ready, size_t idle) {
    open_watchers(ready + idle);
    for (size_t i = 0; i < ready + idle; i++) {
        int fd = eventfd(i < ready, EFD_NONBLOCK);
        BENCH_CHECK(fd >= 0);
        watch_reading(i, fd);
    }
}

void watch_eventfds(size_t ready, size_t idle) {
    open_loop();
    add_eventfds(ready, idle);
}

void measure_turns(size_t ready, bool count_callbacks) {
    enum { TURNS = 100 };
    /* Some loops take a few turns to grow their array of events. */
    for (int i = 0; i < TURNS; i++) run_turn();
    while (bench_round()) {
        calls = 0;
        bench_start();
        for (int i = 0; i < TURNS; i++) run_turn();
        bench_stop(count_callbacks ? calls : (size_t)TURNS);
        BENCH_CHECK(calls == ready * TURNS);
    }
}

BENCH_WORKLOAD(dispatch) {
    watch_eventfds(size, 0);
    measure_turns(size, true);
}

BENCH_WORKLOAD(ten_among_idle) {
    watch_eventfds(10, size);
    measure_turns(10, false);
}

BENCH_WORKLOAD(empty_turn) {
    watch_eventfds(0, size);
    measure_turns(0, false);
}

void measure_watcher_step(size_t size, watcher_step *timed) {
    watcher_step *const steps[] = {watch_reading, watch_writing_too, cancel_watcher};
    int(*pipes)[2] = bench_allocate(size, sizeof *pipes);
    open_loop();
    open_watchers(size);
    while (bench_round()) {
        for (size_t i = 0; i < size; i++) BENCH_CHECK(pipe(pipes[i]) == 0);
        for (size_t step = 0; step < sizeof steps / sizeof *steps; step++) {
            if (steps[step] == timed) bench_start();
            for (size_t i = 0; i < size; i++) steps[step](i, pipes[i][0]);
            run_turn();
            if (steps[step] == timed) bench_stop(size);
        }
        for (size_t i = 0; i < size; i++)
            BENCH_CHECK(close(pipes[i][0]) == 0 && close(pipes[i][1]) == 0);
        BENCH_CHECK(calls == 0);
    }
    free(pipes);
}

BENCH_WORKLOAD(watch_add) {
    measure_watcher_step(size, watch_reading);
}

BENCH_WORKLOAD(watch_change) {
    measure_watcher_step(size, watch_writing_too);
}

BENCH_WORKLOAD(watch_cancel) {
    measure_watcher_step(size, cancel_watcher);
}
