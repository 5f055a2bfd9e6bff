/* The workloads on small files on libuv, which reads a whole file in four requests. */
#include <uv.h>

#include "files.h"

static uv_loop_t loop;
static struct lane {
    uv_fs_t request;
    uv_file file;
    uv_buf_t buffer;
    int64_t size;
} * lanes;

static void open_loop(size_t in_flight) {
    BENCH_CHECK(uv_loop_init(&loop) == 0);
    lanes = bench_allocate(in_flight, sizeof *lanes);
}

static void run_loop(void) {
    uv_run(&loop, UV_RUN_DEFAULT);
}

/* Ends a request, and gives its lane. */
static struct lane *lane_of(uv_fs_t *request) {
    BENCH_CHECK(request->result >= 0);
    uv_fs_req_cleanup(request);
    return (struct lane *)request;
}

static void on_close(uv_fs_t *request) {
    const struct lane *lane = lane_of(request);
    free(lane->buffer.base);
    file_done((size_t)(lane - lanes), lane->size);
}

static void on_read(uv_fs_t *request) {
    struct lane *lane = lane_of(request);
    lane->size = request->result;
    uv_fs_close(&loop, request, lane->file, on_close);
}

static void on_fstat(uv_fs_t *request) {
    struct lane *lane = lane_of(request);
    const size_t size = request->statbuf.st_size;
    lane->buffer = uv_buf_init(malloc(size), (unsigned)size);
    uv_fs_read(&loop, request, lane->file, &lane->buffer, 1, 0, on_read);
}

static void on_open(uv_fs_t *request) {
    struct lane *lane = lane_of(request);
    lane->file = (uv_file)request->result;
    uv_fs_fstat(&loop, request, lane->file, on_fstat);
}

static void start_read(size_t lane, const char *path) {
    uv_fs_open(&loop, &lanes[lane].request, path, O_RDONLY, 0, on_open);
}

static void on_stat(uv_fs_t *request) {
    file_done((size_t)(lane_of(request) - lanes), (int64_t)request->statbuf.st_size);
}

static void start_stat(size_t lane, const char *path) {
    uv_fs_stat(&loop, &lanes[lane].request, path, on_stat);
}
