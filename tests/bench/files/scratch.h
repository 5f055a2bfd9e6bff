/* Files for a workload, which are gone once the process has exited. */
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

static inline void remove_scratch(void) {
    DIR *directory = opendir(scratch);
    /* cppcheck-suppress readdirCalled */
    for (const struct dirent *entry = NULL; (entry = readdir(directory));) remove(entry->d_name);
    closedir(directory);
    rmdir(scratch);
}

/* The directory is in memory. */
static inline void enter_scratch(void) {
    BENCH_CHECK(mkdtemp(scratch) && chdir(scratch) == 0 && atexit(remove_scratch) == 0);
}

static inline void make_file(const char *path, const void *data, size_t size) {
    const int fd = creat(path, 0600);
    BENCH_CHECK(write(fd, data, size) == (ssize_t)size && close(fd) == 0);
}

/* Gives a new file that has no name. */
static inline int open_on_disk(void) {
    char path[] = "/var/tmp/loop-bench-XXXXXX";
    const int fd = mkstemp(path);
    BENCH_CHECK(fd >= 0 && unlink(path) == 0);
    return fd;
}

#endif
