/* The workloads of quick calls, where the way to the pool and back can be most of the cost. */
#ifndef BENCH_SMALL_H
#define BENCH_SMALL_H

#include "calls.h"
#include "scratch.h"

enum { FILES = 10000, LARGEST_FILE = 4000 };

static struct file {
    char name[NAME_SIZE];
    int64_t size;
} files[FILES];

static void visit_next_file(struct lane *lane) {
    BENCH_CHECK(!lane->made || lane->result == ((const struct file *)lane->path)->size);
    lane->path = files[calls_left % FILES].name;
}

static void visit_files(enum call call, size_t in_flight) {
    static const char contents[LARGEST_FILE];
    enter_scratch();
    for (size_t i = 0; i < FILES; i++) {
        (void)snprintf(files[i].name, NAME_SIZE, "%zu", i);
        files[i].size = 1 + (int64_t)bench_random(LARGEST_FILE);
        make_file(files[i].name, contents, (size_t)files[i].size);
    }
    for (size_t i = 0; i < in_flight; i++) lanes[i].call = call;
    play(visit_next_file, in_flight, FILES, FILES);
}

BENCH_WORKLOAD(read_small_files) {
    visit_files(READ_WHOLE, size);
}

BENCH_WORKLOAD(stat_files) {
    visit_files(STAT, size);
}

static void use_a_file(struct lane *lane) {
    static const enum call calls[] = {OPEN, FSTAT, TRUNCATE, SYNC, CLOSE};
    if (lane->call == OPEN) lane->fd = (int)lane->result;
    if (lane->call == FSTAT) BENCH_CHECK(lane->result == 1);
    lane->call = calls[lane->made % 5];
}

BENCH_WORKLOAD(open_to_close) {
    enter_scratch();
    make_file("file", "x", 1);
    lanes[0] = (struct lane){.path = "file", .size = 1};
    play(use_a_file, 1, 500, 500);
}

/* libloop has no rmdir, so each directory is renamed over the last, which removes that. */
static void change_names(struct lane *lane) {
    static const struct lane calls[] = {{.call = MKDIR, .path = "new"},
                                        {.call = RENAME, .path = "new", .new_path = "old"},
                                        {.call = UNLINK, .path = "link"}};
    const struct lane *next = &calls[lane->made % 3];
    lane->call = next->call;
    lane->path = next->path;
    lane->new_path = next->new_path;
    if (lane->call == UNLINK) BENCH_CHECK(link("file", "link") == 0);
}

BENCH_WORKLOAD(change_names) {
    enter_scratch();
    make_file("file", "x", 1);
    play(change_names, 1, 300, 300);
}

#endif
