/* The workloads of quick calls, where the way to the pool and back can be most of the cost. */
#include "small.h"

#include <stdio.h>
#include <unistd.h>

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

static const struct lane *steps;
static size_t step_count;

static void take_step(struct lane *lane) {
    const struct lane *next = &steps[lane->made % step_count];
    if (lane->call == MKSTEMP) lane->fd = (int)lane->result;
    lane->call = next->call;
    lane->path = next->path;
    lane->new_path = next->new_path;
}

static void repeat_steps(const struct lane *calls, size_t count) {
    enter_scratch();
    make_file("file", "x", 1);
    steps = calls;
    step_count = count;
    play(take_step, 1, 100 * count, 100 * count);
}

BENCH_WORKLOAD(change_names) {
    static const struct lane calls[] = {{.call = MKDIR, .path = "new"},
                                        {.call = RENAME, .path = "new", .new_path = "old"},
                                        {.call = RMDIR, .path = "old"}};
    repeat_steps(calls, sizeof calls / sizeof *calls);
}

BENCH_WORKLOAD(change_attributes) {
    static const struct lane calls[] = {{.call = LINK, .path = "file", .new_path = "link"},
                                        {.call = CHOWN, .path = "link"},
                                        {.call = UTIME, .path = "link"},
                                        {.call = REALPATH, .path = "link"},
                                        {.call = UNLINK, .path = "link"}};
    repeat_steps(calls, sizeof calls / sizeof *calls);
}

BENCH_WORKLOAD(make_temporaries) {
    static const struct lane calls[] = {{.call = MKSTEMP, .path = "fXXXXXX"},
                                        {.call = SYNC_DATA},
                                        {.call = CLOSE},
                                        {.call = MKDTEMP, .path = "dXXXXXX"}};
    repeat_steps(calls, sizeof calls / sizeof *calls);
}

BENCH_WORKLOAD(use_links) {
    static const struct lane calls[] = {{.call = SYMLINK, .path = "link", .new_path = "file"},
                                        {.call = READLINK, .path = "link"},
                                        {.call = LSTAT, .path = "link"},
                                        {.call = CHMOD, .path = "link"},
                                        {.call = UNLINK, .path = "link"}};
    repeat_steps(calls, sizeof calls / sizeof *calls);
}

static void go_through_file(struct lane *lane) {
    BENCH_CHECK(lane->made ? lane->result == (int64_t)lane->size
                           : lseek(lane->fd, 0, SEEK_SET) == 0);
}

static void use_current_offset(enum call call, size_t size) {
    enum { CALLS = 256 };
    char *buffer = bench_allocate(CALLS, size);
    const int fd = open_on_disk();
    BENCH_CHECK(write(fd, buffer, CALLS * size) == (ssize_t)(CALLS * size));
    lanes[0] = (struct lane){.call = call, .fd = fd, .buffer = buffer, .size = size, .offset = -1};
    play(go_through_file, 1, CALLS, CALLS);
}

BENCH_WORKLOAD(read_on) {
    use_current_offset(READ, size);
}

BENCH_WORKLOAD(write_on) {
    use_current_offset(WRITE, size);
}
