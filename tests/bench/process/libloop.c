/* The workloads on child processes, on libloop. */
#include <loop/process.h>

#include "workloads/children.h"

static loop_t *loop;
static loop_process_options common;
static struct child {
    bool over;
    int status;
} children[MOST_CHILDREN];

void open_loop(void) {
    loop = loop_new(NULL);
    BENCH_CHECK(loop);
}

static void on_status(__attribute__((unused)) loop_t *from, int64_t status, void *child) {
    BENCH_CHECK(status >= 0);
    *(struct child *)child = (struct child){
        true, (int)(status < LOOP_PROCESS_SIGNALED ? status : LOOP_PROCESS_SIGNALED - status)};
}

pid_t start_child(size_t index, const char *program, int input, int output) {
    const char *argv[] = {program, NULL};
    loop_process_options options = common;
    options.input = (loop_stdio){LOOP_STDIO_FD, input};
    options.output = (loop_stdio){LOOP_STDIO_FD, output};
    const loop_id process = loop_process_start(loop, argv, &options, NULL);
    BENCH_CHECK(process > 0);
    children[index].over = false;
    loop_then(loop, loop_process_wait(loop, process), on_status, &children[index]);
    return loop_process_pid(loop, process);
}

int await_child(size_t index) {
    while (!children[index].over) loop_run_once(loop, LOOP_FOREVER);
    return children[index].status;
}

size_t run_command(const char *const argv[], const char *input, char *output, size_t size) {
    const loop_process_options options = {.input.kind =
                                              input ? LOOP_STDIO_PIPE : LOOP_STDIO_INHERIT};
    loop_process_io io = {.input = input,
                          .input_size = input ? size : 0,
                          .output = {.data = output, .capacity = size + 1}};
    children[0].over = false;
    loop_then(loop, loop_process_run(loop, argv, &options, &io), on_status, &children[0]);
    BENCH_CHECK(await_child(0) == 0);
    return io.output.size;
}

BENCH_WORKLOAD(spawn_isolated) {
    static const loop_process_user nobody = {.uid = NOBODY, .gid = NOBODY};
    common = (loop_process_options){.grouping = LOOP_PROCESS_NEW_SESSION,
                                    .close_others = true,
                                    .user = geteuid() == 0 ? &nobody : NULL};
    start_from_large_parent(size);
}
