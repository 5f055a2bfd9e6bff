/* Shows each byte that the keyboard sends, and each new size of the window, until q or Ctrl-C. */
#include <loop/coroutine.h>
#include <loop/terminal.h>

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum { CTRL_C = 3 };

struct console {
    loop_id keyboard, screen;
};

static int64_t show_keys(loop_t *loop, void *arg) {
    const struct console *console = arg;
    for (;;) {
        unsigned char key;
        int64_t result = loop_await(loop, loop_read(loop, console->keyboard, &key, 1));
        if (result <= 0 || key == 'q' || key == CTRL_C) return result;
        loop_printf(loop, console->screen, isgraph(key) ? "key %c\n" : "key 0x%02x\n", key);
        result = loop_await(loop, loop_drain(loop, console->screen));
        if (result < 0) return result;
    }
}

static int64_t show_sizes(loop_t *loop, void *arg) {
    const struct console *console = arg;
    loop_window_size size;
    int64_t result = loop_terminal_size(loop, console->keyboard, &size);
    while (result == 0) {
        loop_printf(loop, console->screen, "size %dx%d\n", size.columns, size.rows);
        result = loop_await(loop, loop_terminal_wait_resize(loop, console->keyboard, &size));
    }
    return result;
}

/* However this returns, freeing the loop puts the terminal's mode back. */
static int64_t run(loop_t *loop, void *arg) {
    struct console *console = arg;
    console->keyboard = loop_stream_borrow(loop, STDIN_FILENO);
    console->screen = loop_stream_borrow(loop, STDOUT_FILENO);
    int result = loop_terminal_set_mode(loop, console->keyboard, LOOP_TERMINAL_RAW);
    if (result < 0) return result;

    loop_future ends[] = {loop_spawn(loop, show_sizes, console),
                          loop_spawn(loop, show_keys, console), loop_wait_signal(loop, SIGTERM)};
    return loop_await(loop, loop_race(loop, ends, sizeof ends / sizeof *ends, NULL));
}

int main(void) {
    if (!isatty(STDIN_FILENO)) {
        fprintf(stderr, "keys: standard input is not a terminal\n");
        return 2;
    }
    struct console console;
    int64_t result = loop_main(NULL, run, &console);
    if (result < 0) fprintf(stderr, "keys: %s\n", loop_strerror(result));
    return result < 0;
}
