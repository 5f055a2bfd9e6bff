/* The workloads on child processes, with posix_spawn and a blocking waitpid. */
#include "workloads.h"

#include <spawn.h>
#include <sys/wait.h>

static pid_t pids[MOST_CHILDREN];

static void open_loop(void) {}

static pid_t start_child(size_t index, const char *program, int input, int output) {
    char *argv[] = {(char *)program, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    BENCH_CHECK(posix_spawn(&pids[index], program, &actions, NULL, argv, environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    return pids[index];
}

static int await_child(size_t index) {
    int status = 0;
    BENCH_CHECK(waitpid(pids[index], &status, 0) == pids[index]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}
