/* The workloads on the pool, on libuv. */
#include <uv.h>

#include "workloads/jobs.h"

static uv_loop_t loop;
static uv_work_t *requests;

void open_pool(size_t in_flight) {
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

void start_job(size_t index) {
    requests[index].data = NULL;
    uv_queue_work(&loop, &requests[index], work, on_job);
}

void run_loop(void) {
    uv_run(&loop, UV_RUN_DEFAULT);
}
