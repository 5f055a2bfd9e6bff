/* The size of a terminal's window, and waiting for it to change. */
#include "io/terminal.h"

#include <signal.h>
#include <sys/ioctl.h>

static int measure(int fd, loop_window_size *size) {
    struct winsize window;
    if (ioctl(fd, TIOCGWINSZ, &window) < 0) return -errno;
    *size = (loop_window_size){.columns = window.ws_col, .rows = window.ws_row};
    return 0;
}

int loop_terminal_size(loop_t *loop, loop_id stream, loop_window_size *size) {
    struct loop__stream *found = NULL;
    int result = size ? loop__stream_find(loop, stream, &found) : -EINVAL;
    if (result < 0) return result;
    result = found->watcher ? measure(found->watcher->fd, size) : -ENOTTY;
    const int refusal = result < 0 ? loop__terminal_check(found) : 0;
    return refusal < 0 ? refusal : result;
}

static void stop_waiting(loop_t *loop, struct loop__waiter *waiter, int result) {
    struct loop__terminal *terminal = waiter->object.arg;
    loop__settle(loop, loop__waiter_leave(loop, waiter), result);
    if (!loop__list_empty(&terminal->waiters)) return;
    loop_cancel(loop, terminal->resize_signal);
    terminal->resize_signal = 0;
}

static void compare(loop_t *loop, struct loop__waiter *waiter) {
    const struct loop__terminal *terminal = waiter->object.arg;
    loop_window_size *size = waiter->target;
    const loop_window_size known = *size;
    const int result = measure(terminal->fd, size);
    if (result < 0 || size->columns != known.columns || size->rows != known.rows) {
        stop_waiting(loop, waiter, result);
    }
}

static void on_resize(loop_t *loop, int signo, void *arg) {
    (void)signo;
    const struct loop__link *line = &((struct loop__terminal *)arg)->waiters;
    for (struct loop__link *link = line->next, *next = NULL; link != line; link = next) {
        next = link->next;
        compare(loop, LOOP__OWNER(link, struct loop__waiter, link));
    }
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    stop_waiting(loop, future->data, -ECANCELED);
    return NULL;
}

/* The signal is watched before the size is read, so no resize falls between the two. */
static void start_waiting(loop_t *loop, struct loop__terminal *terminal,
                          struct loop__waiter *waiter) {
    waiter->object.arg = terminal;
    if (!terminal->resize_signal) {
        terminal->resize_signal = loop_signal(loop, SIGWINCH, on_resize, terminal);
        loop_keep_alive(loop, terminal->resize_signal, false);
    }
    if (terminal->resize_signal < 0) {
        stop_waiting(loop, waiter, (int)terminal->resize_signal);
    } else {
        loop__set_active(loop, &waiter->future->object, true);
        compare(loop, waiter);
    }
}

loop_future loop_terminal_wait_resize(loop_t *loop, loop_id stream, loop_window_size *size) {
    static const struct loop__operation operation = {.name = "waiting for a resize",
                                                     .interrupt = interrupt};
    struct loop__stream *found = NULL;
    int result = size ? loop__terminal_find(loop, stream, &found) : -EINVAL;
    if (result < 0) return loop__failed(result);
    struct loop__terminal *terminal = loop__terminal_of(loop, found);
    struct loop__future *future = NULL;
    result = terminal ? loop__future_begin(loop, &operation, NULL, &future) : -ENOMEM;
    if (result < 0) return loop__failed(result);

    struct loop__waiter *waiter = loop__waiter_add(loop, &terminal->waiters, future);
    if (waiter) {
        waiter->target = size;
        start_waiting(loop, terminal, waiter);
    }
    return loop__started(loop, future);
}
