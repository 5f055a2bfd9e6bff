/* The workloads that read and write a file on a disk, whose pages are in the cache. */
#ifndef BENCH_FS_POSITIONAL_H
#define BENCH_FS_POSITIONAL_H

#include "calls.h"
#include "scratch.h"

enum { SMALLEST_SPAN = 1 << 20 };

void transfer(enum call call, size_t size);

#endif
