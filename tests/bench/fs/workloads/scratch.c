/* Files for a workload, which are gone once the process has exited. */
#include "scratch.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

char scratch[NAME_SIZE] = "/dev/shm/loop-bench-XXXXXX";

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_scratch(void) {
    nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void enter_scratch(void) {
    BENCH_CHECK(mkdtemp(scratch) && chdir(scratch) == 0 && atexit(remove_scratch) == 0);
}

void make_file(const char *path, const void *data, size_t size) {
    const int fd = creat(path, 0600);
    BENCH_CHECK(write(fd, data, size) == (ssize_t)size && close(fd) == 0);
}

int open_on_disk(void) {
    char path[] = "/var/tmp/loop-bench-XXXXXX";
    const int fd = mkstemp(path);
    BENCH_CHECK(fd >= 0 && unlink(path) == 0);
    return fd;
}
