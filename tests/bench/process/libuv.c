/* The workloads on child processes, on libuv. */
#include <uv.h>

#include "workloads.h"

static uv_loop_t loop;
static struct child {
    uv_process_t handle;
    bool closed;
    int status;
} children[MOST_CHILDREN];

static void open_loop(void) {
    BENCH_CHECK(uv_loop_init(&loop) == 0);
}

static void on_closed(uv_handle_t *handle) {
    ((struct child *)handle)->closed = true;
}

static void on_status(uv_process_t *handle, int64_t code, int signo) {
    ((struct child *)handle)->status = signo ? -signo : (int)code;
    uv_close((uv_handle_t *)handle, on_closed);
}

static pid_t start_child(size_t index, const char *program, int input, int output) {
    char *argv[] = {(char *)program, NULL};
    uv_stdio_container_t stdio[] = {{.flags = UV_INHERIT_FD, .data.fd = input},
                                    {.flags = UV_INHERIT_FD, .data.fd = output},
                                    {.flags = UV_INHERIT_FD, .data.fd = STDERR_FILENO}};
    const uv_process_options_t options = {
        .exit_cb = on_status, .file = program, .args = argv, .stdio_count = 3, .stdio = stdio};
    children[index].closed = false;
    BENCH_CHECK(uv_spawn(&loop, &children[index].handle, &options) == 0);
    return children[index].handle.pid;
}

static int await_child(size_t index) {
    while (!children[index].closed) uv_run(&loop, UV_RUN_ONCE);
    return children[index].status;
}
