/* What the tests of child processes share. */
#ifndef TEST_PROCESSES_H
#define TEST_PROCESSES_H

#include "support/futures.h"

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

void assert_childless(void);

int tear_down_childless(void **state);

/* Both ways of starting a program fail with this error, and leave no child. */
void assert_start_fails(loop_t *loop, const char *const argv[], const loop_process_options *options,
                        int error);

int64_t status_of(loop_t *loop, loop_id process);

int64_t interrupted_status_of(loop_t *loop, loop_id process);

/* The output of a command that must succeed. It lasts until the next call. */
const char *output_of(loop_t *loop, const char *const argv[], const loop_process_options *options);

/* The end of the input is "". */
void assert_next_line(loop_t *loop, loop_id stream, const char *expected);

/* A shell with piped input and output. That output ends when all that the shell started has. */
struct shell {
    loop_id process, input, output;
    pid_t pid;
};

/* Returns once the script has printed an empty line. */
struct shell start_shell(loop_t *loop, const char *script, loop_grouping grouping, loop_ns grace);

/* A shell that exits with 7 when its input is closed. */
struct shell start_reader(loop_t *loop);

/* Blocks until the child has exited, and leaves it unreaped. */
void await_zombie(pid_t pid);

/* Skips the test under an emulator: qemu-user cannot start a thread in the child of a process that
 * has several. */
void need_threads_after_fork(void);

/* Valgrind and qemu have descriptors and limits of their own. */
bool may_be_emulated(void);

#endif
