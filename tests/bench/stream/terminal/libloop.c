/* The workloads on a terminal, on libloop. */
#include <loop/terminal.h>

#include "workloads/terminal.h"

static loop_t *the_loop;
static loop_id stream;
static loop_window_size window;
static bool resized;

void take_terminal(int fd) {
    the_loop = loop_new(NULL);
    stream = loop_stream_borrow(the_loop, fd);
    BENCH_CHECK(loop_terminal_size(the_loop, stream, &window) == 0);
}

void set_raw(bool raw) {
    const loop_terminal_mode mode = raw ? LOOP_TERMINAL_RAW : LOOP_TERMINAL_NORMAL;
    BENCH_CHECK(loop_terminal_set_mode(the_loop, stream, mode) == 0);
}

int read_columns(void) {
    BENCH_CHECK(loop_terminal_size(the_loop, stream, &window) == 0);
    return window.columns;
}

static void on_resize(loop_t *loop, int64_t result, void *arg) {
    (void)loop, (void)arg;
    BENCH_CHECK(result == 0);
    resized = true;
}

void expect_resize(void) {
    resized = false;
    loop_then(the_loop, loop_terminal_wait_resize(the_loop, stream, &window), on_resize, NULL);
}

int await_resize(void) {
    while (!resized) loop_run_once(the_loop, LOOP_FOREVER);
    return window.columns;
}
