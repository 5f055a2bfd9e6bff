/* The workloads on watching paths, over four functions that the contender defines. */
#ifndef BENCH_FS_WATCH_CHANGES_H
#define BENCH_FS_WATCH_CHANGES_H

#include "../../workloads/scratch.h"

enum { MOST_WATCHES = 10000, MOST_ROUNDS = 1000, CHANGES_A_ROUND = 256 };

void open_loop(void);

/* The contender counts each change that it receives in `delivered`. */
void add_watch(size_t index, const char *path);
void cancel_watch(size_t index);

/* Waits until the kernel has changes, and delivers some. */
void deliver_changes(void);

extern size_t delivered;

#endif
