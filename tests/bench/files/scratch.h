/* A directory in memory for a workload to run in, which is removed when the process exits. */
#ifndef BENCH_SCRATCH_H
#define BENCH_SCRATCH_H

#include "bench.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { NAME_SIZE = 32 };

static char scratch[] = "/dev/shm/loop-bench-XXXXXX";

static void remove_scratch(void) {
    DIR *directory = opendir(scratch);
    /* cppcheck-suppress readdirCalled */
    for (const struct dirent *entry = NULL; (entry = readdir(directory));) remove(entry->d_name);
    closedir(directory);
    rmdir(scratch);
}

static void enter_scratch(void) {
    BENCH_CHECK(mkdtemp(scratch) && chdir(scratch) == 0 && atexit(remove_scratch) == 0);
}

static void make_file(const char *path, const void *data, size_t size) {
    const int fd = creat(path, 0600);
    BENCH_CHECK(write(fd, data, size) == (ssize_t)size && close(fd) == 0);
}

#endif
