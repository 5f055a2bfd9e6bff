/* The workloads on watching a tree, over functions that the contender defines. */
#ifndef BENCH_FS_TREE_TREE_H
#define BENCH_FS_TREE_TREE_H

#include "../../workloads/scratch.h"

enum { TREE_FILES = 100000, MOST_DIRECTORIES = 10000, PATH_SIZE = 64 };

void open_loop(void);

/* Begins to watch the tree at `scratch`. The contender sets `is_ready` once all of it is watched,
 * and counts each later write in `delivered`. */
void watch_tree(void);
void cancel_tree(void);

/* Waits until there is something to do, and does some of it. */
void take_turn(void);

extern bool is_ready;
extern size_t delivered;

#endif
