/* The workloads on watching a tree, on libloop. */
#include <loop/path_watch.h>

#include "workloads/tree.h"

static loop_t *the_loop;
static loop_id watch;

void open_loop(void) {
    the_loop = loop_new(NULL);
    BENCH_CHECK(the_loop);
}

static void on_change(loop_t *loop, int change, const char *name, void *arg) {
    (void)loop, (void)name, (void)arg;
    BENCH_CHECK(change > 0);
    is_ready |= change == LOOP_PATH_READY;
    delivered += change == LOOP_PATH_CHANGED;
}

void watch_tree(void) {
    watch = loop_path_watch_tree(the_loop, scratch, NULL, on_change, NULL);
    BENCH_CHECK(watch > 0);
}

/* A new loop leaves behind the notices that inotify queues for the removals. */
void cancel_tree(void) {
    BENCH_CHECK(loop_cancel(the_loop, watch) == 0);
    BENCH_CHECK(loop_free(the_loop) == 0);
    open_loop();
}

void take_turn(void) {
    loop_run_once(the_loop, LOOP_FOREVER);
}
