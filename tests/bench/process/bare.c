/* The workloads on child processes, with posix_spawn and a blocking waitpid. */
#include "workloads/children.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

static pid_t pids[MOST_CHILDREN];

void open_loop(void) {}

static pid_t spawn(size_t index, const char *const argv[], int input, int output) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    BENCH_CHECK(posix_spawn(&pids[index], argv[0], &actions, NULL, (char **)argv, environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    return pids[index];
}

pid_t start_child(size_t index, const char *program, int input, int output) {
    return spawn(index, (const char *[]){program, NULL}, input, output);
}

int await_child(size_t index) {
    int status = 0;
    BENCH_CHECK(waitpid(pids[index], &status, 0) == pids[index]);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

/* Once there is nothing left to feed, it blocks in read. */
size_t run_command(const char *const argv[], const char *input, char *output, size_t size) {
    int to[2] = {STDIN_FILENO, -1}, from[2];
    open_pipe(from, size);
    if (input) open_pipe(to, size);
    if (input) BENCH_CHECK(!fcntl(to[1], F_SETFL, O_NONBLOCK));
    spawn(0, argv, to[0], from[1]);
    close(from[1]);
    if (input) close(to[0]);

    size_t collected = 0;
    for (size_t fed = input ? 0 : size;;) {
        struct pollfd ends[] = {{to[1], POLLOUT, 0}, {from[0], POLLIN, POLLIN}};
        if (fed < size) poll(ends, 2, -1);
        if (ends[0].revents) fed += (size_t)write(to[1], input + fed, size - fed);
        if (ends[0].revents && fed == size) close(to[1]);
        if (!ends[1].revents) continue;
        const ssize_t count = read(from[0], output + collected, size + 1 - collected);
        if (count <= 0) break;
        collected += (size_t)count;
    }
    BENCH_CHECK(close(from[0]) == 0 && await_child(0) == 0);
    return collected;
}
