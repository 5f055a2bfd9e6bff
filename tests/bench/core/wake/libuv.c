/* Wake-ups and the end of a turn on libuv. */
#include "workloads/wakes.h"

#include <uv.h>

static uv_loop_t loop;
static uv_async_t async;
static uv_check_t check;

static void on_async(uv_async_t *handle) {
    (void)handle;
    calls++;
}

static void on_check(uv_check_t *handle) {
    (void)handle;
    calls++;
}

void open_loop(void) {
    BENCH_CHECK(uv_loop_init(&loop) == 0 && uv_async_init(&loop, &async, on_async) == 0);
}

void add_turn_hook(void) {
    BENCH_CHECK(uv_check_init(&loop, &check) == 0 && uv_check_start(&check, on_check) == 0);
}

void wake(void) {
    uv_async_send(&async);
}

void run_turn(void) {
    uv_run(&loop, UV_RUN_NOWAIT);
}
