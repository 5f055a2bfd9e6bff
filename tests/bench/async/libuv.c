/* The workloads on the pool and on a one-shot signal, on libuv. */
#include <uv.h>

#include "jobs.h"
#include "waits.h"

static uv_loop_t loop;
static uv_work_t *requests;

static void open_pool(size_t in_flight) {
    BENCH_CHECK(uv_loop_init(&loop) == 0);
    requests = bench_allocate(in_flight, sizeof *requests);
}

static void work(uv_work_t *request) {
    do_job();
    request->data = request;
}

static void on_job(uv_work_t *request, int status) {
    job_returned((size_t)(request - requests), status == 0 && request->data);
}

static void start_job(size_t index) {
    requests[index].data = NULL;
    uv_queue_work(&loop, &requests[index], work, on_job);
}

static void run_loop(void) {
    uv_run(&loop, UV_RUN_DEFAULT);
}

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
        run_loop();
    }
}

BENCH_WORKLOAD(wait_signal) {
    BENCH_CHECK(uv_loop_init(&loop) == 0 && uv_signal_init(&loop, &watcher) == 0);
    measure(wait_signal_round, size, KERNEL_WAITS);
}
