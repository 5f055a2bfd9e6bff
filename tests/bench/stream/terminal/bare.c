/* The workloads on a terminal, with libc's calls alone. */
#include "workloads/terminal.h"

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

static struct termios modes[2];
static sigset_t resizing;

void take_terminal(int fd) {
    BENCH_CHECK(tcgetattr(fd, &modes[false]) == 0);
    modes[true] = modes[false];
    cfmakeraw(&modes[true]);
    sigemptyset(&resizing);
    sigaddset(&resizing, SIGWINCH);
    sigprocmask(SIG_BLOCK, &resizing, NULL);
}

void set_raw(bool raw) {
    BENCH_CHECK(tcsetattr(terminal, TCSANOW, &modes[raw]) == 0);
}

int read_columns(void) {
    struct winsize window;
    BENCH_CHECK(ioctl(terminal, TIOCGWINSZ, &window) == 0);
    return window.ws_col;
}

void expect_resize(void) {}

int await_resize(void) {
    BENCH_CHECK(sigwaitinfo(&resizing, NULL) == SIGWINCH);
    return read_columns();
}
