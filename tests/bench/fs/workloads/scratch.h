/* Files for a workload, which are gone once the process has exited. */
#ifndef BENCH_FS_SCRATCH_H
#define BENCH_FS_SCRATCH_H

#include "bench.h"

enum { NAME_SIZE = 32 };

/* The directory that enter_scratch makes. */
extern char scratch[NAME_SIZE];

/* The directory is in memory. */
void enter_scratch(void);

void make_file(const char *path, const void *data, size_t size);

/* Returns a new file that has no name. */
int open_on_disk(void);

#endif
