/* File calls as data, so that each workload is written once for every contender.
 *
 * A workload is a script, which checks a lane's last result and sets up its next call. A lane has
 * one call in flight. The contender defines the two functions that are declared here. */
#ifndef BENCH_CALLS_H
#define BENCH_CALLS_H

#include "bench.h"

/* Each gives what libloop's call does, but STAT and FSTAT give the size. */
enum call {
    OPEN, /* for reading and writing */
    CLOSE,
    READ,
    WRITE,
    FSTAT,
    TRUNCATE,
    SYNC,
    STAT,
    RENAME,
    UNLINK,
    MKDIR,
    READ_WHOLE,
    REPLACE,
    LIST
};

enum { MOST_LANES = 1000 };

static struct lane {
    enum call call;
    const char *path, *new_path;
    int fd;
    char *buffer;
    size_t size;
    int64_t offset, result;
    size_t made; /* calls, in this round */
} lanes[MOST_LANES];

static void (*script)(struct lane *lane);

static void open_loop(void);

/* Makes the calls of that many lanes, each for as long as `advance` gives true. */
static void run_lanes(size_t count);

static size_t calls_left; /* in this round */

static bool advance(struct lane *lane) {
    BENCH_CHECK(lane->result >= 0);
    script(lane);
    if (calls_left == 0) return false;
    calls_left--;
    lane->made++;
    return true;
}

/* Times rounds of that many calls, which count as that many operations. */
static void play(void (*chosen)(struct lane *), size_t in_flight, size_t calls, size_t operations) {
    script = chosen;
    open_loop();
    while (bench_round()) {
        for (size_t i = 0; i < in_flight; i++) lanes[i].made = 0;
        calls_left = calls;
        bench_start();
        run_lanes(in_flight);
        bench_stop(operations);
        BENCH_CHECK(calls_left == 0);
    }
}

#endif
