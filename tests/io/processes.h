/* What the tests of child processes share. */
#ifndef TEST_PROCESSES_H
#define TEST_PROCESSES_H

#include "async/futures.h"

#include <loop/process.h>
#include <loop/stream.h>

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})
#define SHELL(line) ARGV("/bin/sh", "-c", line)
#define OPTIONS(...) (&(loop_process_options){__VA_ARGS__})

/* It outlasts the test, and so does a test that waits for it. */
#define LONG_SLEEP "sleep 200"

/* A test in real time, which fails if it leaves a child, alive or not. */
#define PROCESS_TEST(test) \
    cmocka_unit_test_setup_teardown(test, set_up_real_time, tear_down_childless)

static inline void assert_childless(void) {
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    assert_int_equal(errno, ECHILD);
}

static inline int tear_down_childless(void **state) {
    tear_down(state);
    assert_childless();
    return 0;
}

/* Takes the future, and runs the loop only until it has settled. */
static inline int64_t result_of(loop_t *loop, loop_future future) {
    struct outcome outcome;
    observe(loop, future, &outcome);
    while (!outcome.calls)
        assert_true(assert_ok(loop_run_once(loop, LOOP_FOREVER)) || outcome.calls);
    return outcome.result;
}

static inline int64_t status_of(loop_t *loop, loop_id process) {
    return result_of(loop, loop_process_wait(loop, process));
}

static inline int64_t interrupted_status_of(loop_t *loop, loop_id process) {
    return result_of(loop, interrupted(loop, loop_process_wait(loop, process)));
}

/* The output of a command that must succeed. It lasts until the next call. */
static inline const char *output_of(loop_t *loop, const char *const argv[],
                                    const loop_process_options *options) {
    static char text[4096];
    loop_process_io io = {.output = {.data = text, .capacity = sizeof text}};
    assert_int_equal(result_of(loop, loop_process_run(loop, argv, options, &io)), 0);
    return text;
}

/* The end of the input is "". */
static inline void assert_next_line(loop_t *loop, loop_id stream, const char *expected) {
    char line[256];
    assert_ok(result_of(loop, loop_read_line(loop, stream, line, sizeof line)));
    assert_string_equal(line, expected);
}

/* A shell with piped input and output. That output ends when all that the shell started has. */
struct shell {
    loop_id process, input, output;
    pid_t pid;
};

/* Returns once the script has printed an empty line. */
static inline struct shell start_shell(loop_t *loop, const char *script, loop_grouping grouping,
                                       loop_ns grace) {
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

/* A shell that exits with 7 when its input is closed. */
static inline struct shell start_reader(loop_t *loop) {
    return start_shell(loop, "echo; read line; exit 7", LOOP_PROCESS_SAME_GROUP, 0);
}

/* Blocks until the child has exited, and leaves it unreaped. */
static inline void await_zombie(pid_t pid) {
    siginfo_t info;
    assert_ok(waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT));
}

/* Under valgrind and qemu, posix_spawn cannot report a failed exec. */
static inline bool may_be_emulated(void) {
    return number_from_environment("LOOP_TEST_SLOW", 0);
}

#endif
