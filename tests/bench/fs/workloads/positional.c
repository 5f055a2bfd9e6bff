/* The workloads that read and write a file on a disk, whose pages are in the cache. */
#include "positional.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static size_t span; /* the file's size */

static void move_along(struct lane *lane) {
    BENCH_CHECK(!lane->made || lane->result == (int64_t)lane->size);
    lane->offset = (lane->offset + (int64_t)lane->size) % (int64_t)span;
}

void transfer(enum call call, size_t size) {
    span = size > SMALLEST_SPAN ? size : SMALLEST_SPAN;
    char *buffer = memset(bench_allocate(span, 1), 1, span);
    const int fd = open_on_disk();
    BENCH_CHECK(write(fd, buffer, span) == (ssize_t)span);
    lanes[0] = (struct lane){.call = call, .fd = fd, .buffer = buffer, .size = size};
    const size_t calls = size < SMALLEST_SPAN ? 256 : 1;
    play(move_along, 1, calls, calls);
}

BENCH_WORKLOAD(read_at) {
    transfer(READ, size);
}
