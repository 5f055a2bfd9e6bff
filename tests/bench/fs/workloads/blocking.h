/* Reading and replacing whole files with system calls alone. */
#ifndef BENCH_FS_BLOCKING_H
#define BENCH_FS_BLOCKING_H

#include "calls.h"

/* *data is for the caller to free. */
int64_t read_whole(const char *path, char **data);

/* It is atomic and durable and keeps the permissions, but follows no link and keeps no owner. */
int64_t replace(const struct lane *lane);

#endif
