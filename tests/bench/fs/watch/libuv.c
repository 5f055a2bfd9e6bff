/* The workloads on watching paths, on libuv. It follows files, not names. */
#include <uv.h>

#include "workloads/changes.h"

static uv_loop_t loop;
static uv_fs_event_t watches[MOST_WATCHES];

void open_loop(void) {
    BENCH_CHECK(uv_loop_init(&loop) == 0);
    for (size_t i = 0; i < MOST_WATCHES; i++) uv_fs_event_init(&loop, &watches[i]);
}

static void on_change(uv_fs_event_t *watch, const char *name, int events, int status) {
    (void)watch, (void)name, (void)status;
    delivered += events == UV_CHANGE;
}

void add_watch(size_t index, const char *path) {
    BENCH_CHECK(uv_fs_event_start(&watches[index], on_change, path, 0) == 0);
}

void cancel_watch(size_t index) {
    BENCH_CHECK(uv_fs_event_stop(&watches[index]) == 0);
}

void deliver_changes(void) {
    uv_run(&loop, UV_RUN_ONCE);
}
