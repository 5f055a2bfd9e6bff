/* The workloads on a terminal, with libc's calls alone. */
#include "workloads.h"

static struct termios modes[2];
static sigset_t resizing;

static void take_terminal(int fd) {
    BENCH_CHECK(tcgetattr(fd, &modes[false]) == 0);
    modes[true] = modes[false];
    cfmakeraw(&modes[true]);
    sigemptyset(&resizing);
    sigaddset(&resizing, SIGWINCH);
    sigprocmask(SIG_BLOCK, &resizing, NULL);
}

static void set_raw(bool raw) {
    BENCH_CHECK(tcsetattr(terminal, TCSANOW, &modes[raw]) == 0);
}

static int read_columns(void) {
    struct winsize window;
    BENCH_CHECK(ioctl(terminal, TIOCGWINSZ, &window) == 0);
    return window.ws_col;
}

static void expect_resize(void) {}

static int await_resize(void) {
    BENCH_CHECK(sigwaitinfo(&resizing, NULL) == SIGWINCH);
    return read_columns();
}
