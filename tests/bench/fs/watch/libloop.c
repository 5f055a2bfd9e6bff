/* The workloads on watching paths, on libloop. */
#include <loop/path_watch.h>

#include "workloads/changes.h"

static loop_t *the_loop;
static loop_id watches[MOST_WATCHES];

void open_loop(void) {
    the_loop = loop_new(NULL);
    BENCH_CHECK(the_loop);
}

static void on_change(loop_t *loop, int change, const char *name, void *arg) {
    (void)loop, (void)name, (void)arg;
    delivered += change == LOOP_PATH_CHANGED;
}

void add_watch(size_t index, const char *path) {
    watches[index] = loop_path_watch(the_loop, path, on_change, NULL);
    BENCH_CHECK(watches[index] > 0);
}

void cancel_watch(size_t index) {
    BENCH_CHECK(loop_cancel(the_loop, watches[index]) == 0);
}

void deliver_changes(void) {
    loop_run_once(the_loop, LOOP_FOREVER);
}
