/* Starts child processes and checks how they end. */
#include "processes.h"

void assert_childless(void) {
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    assert_int_equal(errno, ECHILD);
}

int tear_down_childless(void **state) {
    tear_down(state);
    assert_childless();
    return 0;
}

void assert_start_fails(loop_t *loop, const char *const argv[], const loop_process_options *options,
                        int error) {
    loop_id pipes[3];
    assert_int_equal(loop_process_start(loop, argv, options, pipes), error);
    for (int i = 0; i < 3; i++) assert_int_equal(pipes[i], error);
    assert_settles_with(loop, loop_process_run(loop, argv, options, NULL), error);
    assert_childless();
}

int64_t status_of(loop_t *loop, loop_id process) {
    return result_of(loop, loop_process_wait(loop, process));
}

int64_t interrupted_status_of(loop_t *loop, loop_id process) {
    return result_of(loop, interrupted(loop, loop_process_wait(loop, process)));
}

const char *output_of(loop_t *loop, const char *const argv[], const loop_process_options *options) {
    static char text[4096];
    loop_process_io io = {.output = {.data = text, .capacity = sizeof text}};
    assert_int_equal(result_of(loop, loop_process_run(loop, argv, options, &io)), 0);
    return text;
}

void assert_next_line(loop_t *loop, loop_id stream, const char *expected) {
    char line[256];
    assert_ok(result_of(loop, loop_read_line(loop, stream, line, sizeof line)));
    assert_string_equal(line, expected);
}

struct shell start_shell(loop_t *loop, const char *script, loop_grouping grouping, loop_ns grace) {
    loop_id pipes[3];
    const loop_process_options options = {.input.kind = LOOP_STDIO_PIPE,
                                          .output.kind = LOOP_STDIO_PIPE,
                                          .errors.kind = LOOP_STDIO_NULL,
                                          .grouping = grouping,
                                          .grace = grace};
    const loop_id process = assert_ok(loop_process_start(loop, SHELL(script), &options, pipes));
    const pid_t pid = (pid_t)assert_ok(loop_process_pid(loop, process));
    assert_next_line(loop, pipes[1], "\n");
    return (struct shell){process, pipes[0], pipes[1], pid};
}

struct shell start_reader(loop_t *loop) {
    return start_shell(loop, "echo; read line; exit 7", LOOP_PROCESS_SAME_GROUP, 0);
}

void await_zombie(pid_t pid) {
    siginfo_t info;
    assert_ok(waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT));
}

bool may_be_emulated(void) {
    return number_from_environment("LOOP_TEST_SLOW", 0) && !counts_coverage();
}

void need_threads_after_fork(void) {
    if (may_be_emulated()) skip();
}
