/* File calls as data, so that each workload is written once for every contender.
 *
 * A workload is a script, which checks a lane's last result and sets up its next call. A lane has
 * one call in flight. The contender defines `open_loop` and `run_lanes`. */
#ifndef BENCH_FS_CALLS_H
#define BENCH_FS_CALLS_H

#include "bench.h"

/* Each returns what libloop's call does, but STAT, LSTAT and FSTAT return the size, and COPY 0. */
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
    RMDIR,
    LSTAT,
    CHMOD,
    SYMLINK,
    READLINK,
    CHOWN,
    UTIME,
    LINK,
    REALPATH,
    MKSTEMP,
    MKDTEMP,
    SYNC_DATA,
    COPY,
    READ_WHOLE,
    REPLACE,
    LIST
};

bool has_status(enum call call);

enum { MOST_LANES = 1000 };

struct lane {
    enum call call;
    const char *path, *new_path;
    int fd;
    char *buffer;
    size_t size;
    int64_t offset, result;
    size_t made; /* calls, in this round */
};

extern struct lane lanes[MOST_LANES];

void open_loop(void);

/* Makes the calls of that many lanes, each for as long as `advance` returns true. */
void run_lanes(size_t count);

extern size_t calls_left; /* in this round */

bool advance(struct lane *lane);

/* Times rounds of that many calls, which count as that many operations. */
void play(void (*chosen)(struct lane *), size_t in_flight, size_t calls, size_t operations);

#endif
