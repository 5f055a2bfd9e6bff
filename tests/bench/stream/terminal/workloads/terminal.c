/* The workloads on a pseudo-terminal. */
#include "terminal.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>

enum { CALLS_A_ROUND = 256 };

int terminal;

static void open_terminal(void) {
    const int master = posix_openpt(O_RDWR | O_NOCTTY);
    BENCH_CHECK(master >= 0 && unlockpt(master) == 0);
    terminal = open(ptsname(master), O_RDWR | O_NOCTTY);
    BENCH_CHECK(ioctl(terminal, TIOCSWINSZ, &(struct winsize){.ws_col = 80}) == 0);
    take_terminal(terminal);
}

static bool is_raw(void) {
    struct termios settings;
    BENCH_CHECK(tcgetattr(terminal, &settings) == 0);
    return !(settings.c_lflag & ICANON);
}

BENCH_WORKLOAD(set_mode) {
    open_terminal();
    for (bool raw = false; bench_round();) {
        bench_start();
        for (int i = 0; i <= CALLS_A_ROUND; i++) set_raw(raw = !raw);
        bench_stop(CALLS_A_ROUND + 1);
        BENCH_CHECK(is_raw() == raw);
    }
}

BENCH_WORKLOAD(window_size) {
    open_terminal();
    while (bench_round()) {
        bench_start();
        for (int i = 0; i < CALLS_A_ROUND; i++) BENCH_CHECK(read_columns() == 80);
        bench_stop(CALLS_A_ROUND);
    }
}

/* It is not this process's controlling terminal, so the signal is raised here. */
BENCH_WORKLOAD(resize) {
    open_terminal();
    while (bench_round()) {
        bench_start();
        for (int columns = 1; columns <= CALLS_A_ROUND; columns++) {
            const struct winsize window = {.ws_col = (unsigned short)columns};
            expect_resize();
            BENCH_CHECK(ioctl(terminal, TIOCSWINSZ, &window) == 0);
            BENCH_CHECK(raise(SIGWINCH) == 0 && await_resize() == columns);
        }
        bench_stop(CALLS_A_ROUND);
    }
}
