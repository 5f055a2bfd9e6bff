/* A one-shot wait for a signal, on libuv. */
#include <uv.h>

#include "workloads/waits.h"

static uv_loop_t loop;
static uv_signal_t watcher;

static void on_signal(uv_signal_t *same_watcher, int signo);

static void wait_for_signal(void) {
    BENCH_CHECK(uv_signal_start_oneshot(&watcher, on_signal, SIGUSR1) == 0);
    send_signal();
}

static void on_signal(uv_signal_t *same_watcher, int signo) {
    (void)same_watcher;
    done += signo == SIGUSR1;
}

/* The watcher stops after its callback, so it cannot be started again from there. */
static void wait_signal_round(size_t size) {
    (void)size;
    while (done < KERNEL_WAITS) {
        wait_for_signal();
        uv_run(&loop, UV_RUN_DEFAULT);
    }
}

BENCH_WORKLOAD(wait_signal) {
    BENCH_CHECK(uv_loop_init(&loop) == 0 && uv_signal_init(&loop, &watcher) == 0);
    measure(wait_signal_round, size, KERNEL_WAITS);
}
