/* The workloads on a terminal, on libuv. */
#include <uv.h>

#include "workloads/terminal.h"

static uv_loop_t loop;
static uv_tty_t tty;
static uv_signal_t resizing;
static int new_columns;

void set_raw(bool raw) {
    BENCH_CHECK(uv_tty_set_mode(&tty, raw ? UV_TTY_MODE_RAW : UV_TTY_MODE_NORMAL) == 0);
}

int read_columns(void) {
    int columns = 0, rows = 0;
    BENCH_CHECK(uv_tty_get_winsize(&tty, &columns, &rows) == 0);
    return columns;
}

static void on_resize(uv_signal_t *handle, int signo) {
    (void)handle, (void)signo;
    new_columns = read_columns();
}

void take_terminal(int fd) {
    BENCH_CHECK(uv_loop_init(&loop) == 0 && uv_tty_init(&loop, &tty, fd, 0) == 0);
    BENCH_CHECK(uv_signal_init(&loop, &resizing) == 0);
    BENCH_CHECK(uv_signal_start(&resizing, on_resize, SIGWINCH) == 0);
}

void expect_resize(void) {
    new_columns = 0;
}

int await_resize(void) {
    while (!new_columns) uv_run(&loop, UV_RUN_ONCE);
    return new_columns;
}
