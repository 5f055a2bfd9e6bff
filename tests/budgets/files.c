/* A read of cached bytes, and a change to a watched file. */
#include "meter.h"

#include <loop/file.h>
#include <loop/path_watch.h>

#include <stdlib.h>
#include <unistd.h>

static int file;

/* This device serves reads without waiting, whatever file systems the machine has. */
static void open_zeroes(loop_t *loop) {
    (void)loop;
    file = open("/dev/zero", O_RDONLY);
}

static void read_next(loop_t *loop, int64_t count, void *arg) {
    static char byte;
    done += (size_t)count;
    CHECK(count >= 0);
    if (done < OPERATIONS) loop_then(loop, loop_file_read(loop, file, &byte, 1, 0), read_next, arg);
}

static void reads(loop_t *loop) {
    read_next(loop, 0, NULL);
    loop_run(loop);
}

static void on_change(loop_t *loop, int change, const char *name, void *arg) {
    (void)name, (void)arg;
    CHECK(change == LOOP_PATH_CHANGED);
    if (++done < OPERATIONS) {
        CHECK(pwrite(file, "x", 1, 0) == 1);
    } else {
        loop_stop(loop);
    }
}

static char path[] = "/tmp/loop-budget-XXXXXX";

static void watch_a_file(loop_t *loop) {
    file = mkstemp(path);
    CHECK(file >= 0 && loop_path_watch(loop, path, on_change, NULL) > 0);
}

static void changes(loop_t *loop) {
    CHECK(pwrite(file, "x", 1, 0) == 1);
    loop_run(loop);
}

void meter_files(void) {
    meter("cached_read", open_zeroes, reads);
    meter("path_change", watch_a_file, changes);
    CHECK(unlink(path) == 0);
}
