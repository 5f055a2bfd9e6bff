/* The workloads on child processes, on libuv. */
#include <uv.h>

#include "workloads/children.h"

static uv_loop_t loop;
static unsigned spawn_flags;
static struct child {
    uv_process_t handle;
    bool closed;
    int status;
} children[MOST_CHILDREN];

void open_loop(void) {
    BENCH_CHECK(uv_loop_init(&loop) == 0);
}

static void on_closed(uv_handle_t *handle) {
    ((struct child *)handle)->closed = true;
}

static void on_status(uv_process_t *handle, int64_t code, int signo) {
    ((struct child *)handle)->status = signo ? -signo : (int)code;
    uv_close((uv_handle_t *)handle, on_closed);
}

static uv_stdio_container_t inherit(int fd) {
    return (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = fd};
}

static pid_t spawn(size_t index, const char *const argv[], int input, int output) {
    uv_stdio_container_t stdio[] = {inherit(input), inherit(output), inherit(STDERR_FILENO)};
    const uv_process_options_t options = {.exit_cb = on_status,
                                          .flags = spawn_flags,
                                          .uid = NOBODY,
                                          .gid = NOBODY,
                                          .file = argv[0],
                                          .args = (char **)argv,
                                          .stdio_count = 3,
                                          .stdio = stdio};
    children[index].closed = false;
    BENCH_CHECK(uv_spawn(&loop, &children[index].handle, &options) == 0);
    return children[index].handle.pid;
}

pid_t start_child(size_t index, const char *program, int input, int output) {
    return spawn(index, (const char *[]){program, NULL}, input, output);
}

int await_child(size_t index) {
    while (!children[index].closed) uv_run(&loop, UV_RUN_ONCE);
    return children[index].status;
}

BENCH_WORKLOAD(spawn_isolated) {
    spawn_flags =
        UV_PROCESS_DETACHED | (geteuid() == 0 ? UV_PROCESS_SETUID | UV_PROCESS_SETGID : 0);
    start_from_large_parent(size);
}

/* ---- A command: its output is read straight into the caller's buffer ---- */

static uv_buf_t room;

static void adopt(uv_pipe_t *pipe, int fd) {
    BENCH_CHECK(uv_pipe_init(&loop, pipe, 0) == 0 && uv_pipe_open(pipe, fd) == 0);
}

static void give_room(uv_handle_t *pipe, size_t suggested, uv_buf_t *buffer) {
    (void)pipe, (void)suggested;
    *buffer = room;
}

static void on_output(uv_stream_t *pipe, ssize_t count, const uv_buf_t *buffer) {
    if (count < 0) uv_close((uv_handle_t *)pipe, NULL);
    if (count > 0) room = (uv_buf_t){buffer->base + count, buffer->len - (size_t)count};
}

static void on_fed(uv_write_t *request, int status) {
    BENCH_CHECK(status == 0);
    uv_close((uv_handle_t *)request->handle, NULL);
}

/* Plain pipes are faster than the sockets that UV_CREATE_PIPE makes. */
size_t run_command(const char *const argv[], const char *input, char *output, size_t size) {
    int to[2] = {STDIN_FILENO, -1}, from[2];
    open_pipe(from, size);
    if (input) open_pipe(to, size);
    spawn(0, argv, to[0], from[1]);
    close(from[1]);

    uv_pipe_t feeder, collector;
    uv_write_t feeding;
    if (input) {
        close(to[0]);
        adopt(&feeder, to[1]);
        uv_write(&feeding, (uv_stream_t *)&feeder, &(uv_buf_t){(char *)input, size}, 1, on_fed);
    }
    adopt(&collector, from[0]);
    room = (uv_buf_t){output, size + 1};
    uv_read_start((uv_stream_t *)&collector, give_room, on_output);
    uv_run(&loop, UV_RUN_DEFAULT);
    BENCH_CHECK(await_child(0) == 0);
    return (size_t)(room.base - output);
}
