/* The workloads on many small files. A contender defines the four calls that are declared here, and
 * calls file_done with each file's size. */
#ifndef BENCH_FILES_H
#define BENCH_FILES_H

#include "bench.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { FILES = 10000, LARGEST_FILE = 4000, NAME_SIZE = 16 };

static void open_loop(size_t in_flight);
static void start_read(size_t lane, const char *path);
static void start_stat(size_t lane, const char *path);
static void run_loop(void);

static char names[FILES][NAME_SIZE];
static size_t started;
static int64_t bytes_seen;
static void (*start_one)(size_t lane, const char *path);

static void file_done(size_t lane, int64_t size) {
    BENCH_CHECK(size > 0);
    bytes_seen += size;
    if (started < FILES) start_one(lane, names[started++]);
}

/* Gives their total size. */
static int64_t make_files(void) {
    static const char contents[LARGEST_FILE];
    int64_t total = 0;
    for (size_t i = 0; i < FILES; i++) {
        (void)snprintf(names[i], NAME_SIZE, "%zu", i);
        const int fd = open(names[i], O_WRONLY | O_CREAT, 0600);
        total += write(fd, contents, 1 + bench_random(LARGEST_FILE));
        BENCH_CHECK(close(fd) == 0);
    }
    return total;
}

static void visit_files(void (*start)(size_t lane, const char *path), size_t in_flight) {
    char directory[] = "/dev/shm/loop-bench-XXXXXX";
    BENCH_CHECK(mkdtemp(directory) && chdir(directory) == 0);
    const int64_t total = make_files();
    open_loop(in_flight);
    start_one = start;
    while (bench_round()) {
        bytes_seen = 0;
        bench_start();
        for (started = 0; started < in_flight; started++) start(started, names[started]);
        run_loop();
        bench_stop(FILES);
        BENCH_CHECK(bytes_seen == total);
    }
    for (size_t i = 0; i < FILES; i++) unlink(names[i]);
    rmdir(directory);
}

BENCH_WORKLOAD(read_small_files) {
    visit_files(start_read, size);
}

BENCH_WORKLOAD(stat_files) {
    visit_files(start_stat, size);
}

#endif
