/* The workloads on watching a tree. Every directory has the same number of files, and up to eight
 * subdirectories. */
#include "tree.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { FAN_OUT = 8, MOST_ROUNDS = 1000 };

bool is_ready;
size_t delivered;
static char directories[MOST_DIRECTORIES][PATH_SIZE] = {"."};

/* Returns the descriptor of a file in the deepest directory. */
static int make_tree(size_t count) {
    char path[2 * PATH_SIZE] = "";
    BENCH_CHECK(count > 0 && count <= MOST_DIRECTORIES);
    enter_scratch();
    for (size_t i = 0; i < count; i++) {
        if (i > 0) {
            BENCH_CHECK(snprintf(directories[i], PATH_SIZE, "%.40s/d%zu",
                                 directories[(i - 1) / FAN_OUT], i) < PATH_SIZE);
            BENCH_CHECK(mkdir(directories[i], 0700) == 0);
        }
        for (size_t k = 0; k < TREE_FILES / count; k++) {
            (void)snprintf(path, sizeof path, "%s/source-%zu.c", directories[i], k);
            BENCH_CHECK(mknod(path, S_IFREG | 0600, 0) == 0);
        }
    }
    return open(path, O_WRONLY);
}

/* The time that this thread has run, which leaves out its waits. */
static int64_t thread_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * BENCH_SEC + time.tv_nsec;
}

static int64_t longest_step_until_ready(void) {
    int64_t longest = 0;
    is_ready = false;
    for (void (*step)(void) = watch_tree; !is_ready; step = take_turn) {
        const int64_t start = thread_time();
        step();
        const int64_t taken = thread_time() - start;
        if (taken > longest) longest = taken;
    }
    return longest;
}

BENCH_WORKLOAD(scan) {
    static double longest[MOST_ROUNDS];
    const int fd = make_tree(size);
    open_loop();
    size_t rounds = 0;
    for (; bench_round(); rounds++) {
        bench_start();
        longest[rounds % MOST_ROUNDS] = (double)longest_step_until_ready() / BENCH_US;
        bench_stop(TREE_FILES);

        delivered = 0;
        BENCH_CHECK(pwrite(fd, "x", 1, 0) == 1);
        while (delivered == 0) take_turn();
        cancel_tree();
    }
    bench_report("longest_us",
                 bench_quantile(longest, rounds < MOST_ROUNDS ? rounds : MOST_ROUNDS, 0.5));
}
