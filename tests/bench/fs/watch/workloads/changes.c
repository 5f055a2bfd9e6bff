/* The workloads on watching paths. */
#include "changes.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

size_t delivered;
static char paths[MOST_WATCHES][sizeof scratch + NAME_SIZE];

static void prepare(size_t files) {
    BENCH_CHECK(files <= MOST_WATCHES);
    enter_scratch();
    for (size_t i = 0; i < files; i++) {
        (void)snprintf(paths[i], sizeof *paths, "%s/source-%zu.c", scratch, i);
        make_file(paths[i], "x", 1);
    }
    open_loop();
}

static int open_file(size_t index) {
    const int fd = open(paths[index], O_WRONLY);
    BENCH_CHECK(fd >= 0);
    return fd;
}

static void change_file(int fd) {
    BENCH_CHECK(pwrite(fd, "x", 1, 0) == 1);
}

static void await_changes(size_t changes) {
    while (delivered < changes) deliver_changes();
    BENCH_CHECK(delivered == changes);
    delivered = 0;
}

/* The longest call is one of the first round, in which any table grows. */
static void add_for_the_first_time(size_t count) {
    int64_t longest = 0;
    for (size_t i = 0; i < count; i++) {
        const int64_t start = bench_now();
        add_watch(i, paths[i]);
        const int64_t taken = bench_now() - start;
        if (taken > longest) longest = taken;
    }
    bench_report("longest_us", (double)longest / BENCH_US);
}

BENCH_WORKLOAD(add) {
    static double cancelling[MOST_ROUNDS];
    prepare(size);
    add_for_the_first_time(size);
    const int fd = open_file(0);
    size_t rounds = 0;
    for (; bench_round(); rounds++) {
        const int64_t start = bench_now();
        for (size_t i = 0; i < size; i++) cancel_watch(i);
        cancelling[rounds % MOST_ROUNDS] = (double)(bench_now() - start) / (double)size;

        bench_start();
        for (size_t i = 0; i < size; i++) add_watch(i, paths[i]);
        bench_stop(size);
        change_file(fd);
        await_changes(1);
    }
    bench_report("cancel_ns",
                 bench_quantile(cancelling, rounds < MOST_ROUNDS ? rounds : MOST_ROUNDS, 0.5));
}

BENCH_WORKLOAD(change) {
    static int fds[MOST_WATCHES];
    prepare(size);
    for (size_t i = 0; i < size; i++) fds[i] = open_file(i);
    for (size_t i = 0; i < size; i++) add_watch(i, paths[i]);
    while (bench_round()) {
        bench_start();
        for (int i = 0; i < CHANGES_A_ROUND; i++) {
            change_file(fds[bench_random(size)]);
            await_changes(1);
        }
        bench_stop(CHANGES_A_ROUND);
    }
}

BENCH_WORKLOAD(burst) {
    static int fds[MOST_WATCHES];
    prepare(size);
    for (size_t i = 0; i < size; i++) fds[i] = open_file(i);
    add_watch(0, scratch);
    while (bench_round()) {
        for (size_t i = 0; i < size; i++) change_file(fds[i]);
        bench_start();
        await_changes(size);
        bench_stop(size);
    }
}
