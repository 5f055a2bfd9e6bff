/* The workloads on child processes. */
#include "children.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

void open_pipe(int ends[2], size_t size) {
    BENCH_CHECK(!pipe2(ends, O_CLOEXEC));
    if (size >= MEGABYTE) BENCH_CHECK(fcntl(ends[0], F_SETPIPE_SZ, MEGABYTE / 4) > 0);
}

static void start_and_wait(void) {
    while (bench_round()) {
        bench_start();
        for (int i = 0; i < CHILDREN_A_ROUND; i++) {
            start_child(0, "/bin/true", STDIN_FILENO, STDOUT_FILENO);
            BENCH_CHECK(await_child(0) == 0);
        }
        bench_stop(CHILDREN_A_ROUND);
    }
}

BENCH_WORKLOAD(spawn) {
    open_loop();
    start_and_wait();
}

/* The pages are small, as those of a heap of small objects usually are. */
void start_from_large_parent(size_t size) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    /* cppcheck-suppress invalidFunctionArg */
    char *heap = mmap(NULL, size * MEGABYTE, PROT_READ | PROT_WRITE, flags, -1, 0);
    BENCH_CHECK(heap != MAP_FAILED);
    madvise(heap, size * MEGABYTE, MADV_NOHUGEPAGE);
    memset(heap, 1, size * MEGABYTE);
    open_loop();
    start_and_wait();
}

BENCH_WORKLOAD(spawn_from_large) {
    start_from_large_parent(size);
}

/* Runs a workload beside children that wait for input, and so end with this process. */
static void among(size_t count, void (*workload)(void)) {
    int idle[2];
    BENCH_CHECK(count <= MOST_CHILDREN && !pipe2(idle, O_CLOEXEC));
    open_loop();
    for (size_t i = 1; i < count; i++) start_child(i, "/bin/cat", idle[0], STDOUT_FILENO);
    workload();
    close(idle[1]);
    for (size_t i = 1; i < count; i++) BENCH_CHECK(await_child(i) == 0);
}

/* The child has echoed a byte, so it is no longer starting up. */
static void kill_and_wait(void) {
    int to[2], from[2];
    BENCH_CHECK(!pipe2(to, O_CLOEXEC) && !pipe2(from, O_CLOEXEC));
    while (bench_round()) {
        char byte = 0;
        const pid_t pid = start_child(0, "/bin/cat", to[0], from[1]);
        BENCH_CHECK(write(to[1], &byte, 1) == 1 && read(from[0], &byte, 1) == 1);
        bench_start();
        BENCH_CHECK(kill(pid, SIGKILL) == 0 && await_child(0) == -SIGKILL);
        bench_stop(1);
    }
}

BENCH_WORKLOAD(spawn_among) {
    among(size, start_and_wait);
}

BENCH_WORKLOAD(exit_among) {
    among(size, kill_and_wait);
}

static void run_repeatedly(const char *const argv[], const char *input, size_t size) {
    char *output = bench_allocate(size + 1, 1);
    open_loop();
    while (bench_round()) {
        output[size - 1] = 1;
        bench_start();
        BENCH_CHECK(run_command(argv, input, output, size) == size);
        bench_stop(1);
        BENCH_CHECK(output[size - 1] == 0);
    }
    free(output);
}

BENCH_WORKLOAD(capture) {
    char count[24];
    (void)snprintf(count, sizeof count, "%zu", size);
    run_repeatedly((const char *[]){"/usr/bin/head", "-c", count, "/dev/zero", NULL}, NULL, size);
}

BENCH_WORKLOAD(filter) {
    run_repeatedly((const char *[]){"/bin/cat", NULL}, bench_allocate(size, 1), size);
}
