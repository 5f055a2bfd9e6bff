/* The size of a terminal's window, and waiting for it to change. */
#include "stream/terminal.h"

#include <limits.h>
#include <signal.h>
#include <sys/ioctl.h>

struct resize {
    struct loop__waiter waiter;
    struct loop__terminal *terminal;
    loop_window_size *size;
};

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

int loop_terminal_set_size(loop_t *loop, loop_id stream, loop_window_size size) {
    struct loop__stream *found = NULL;
    const bool fits = (unsigned)size.columns <= USHRT_MAX && (unsigned)size.rows <= USHRT_MAX;
    const int result = fits ? loop__terminal_find(loop, stream, &found) : -EINVAL;
    if (result < 0) return result;
    struct winsize window = {.ws_col = (unsigned short)size.columns,
                             .ws_row = (unsigned short)size.rows};
    return ioctl(found->watcher->fd, TIOCSWINSZ, &window) < 0 ? -errno : 0;
}

static void stop_waiting(loop_t *loop, struct resize *waiter, int result) {
    struct loop__terminal *terminal = waiter->terminal;
    loop__settle(loop, loop__waiter_leave(&waiter->waiter), result);
    if (!loop__list_empty(&terminal->waiters)) return;
    loop__cancel(loop, terminal->resize_signal);
    terminal->resize_signal = 0;
}

static void compare(loop_t *loop, struct resize *waiter) {
    const struct loop__terminal *terminal = waiter->terminal;
    loop_window_size *size = waiter->size;
    const loop_window_size known = *size;
    const int result = measure(terminal->mode.fd, size);
    if (result < 0 || size->columns != known.columns || size->rows != known.rows) {
        stop_waiting(loop, waiter, result);
    }
}

static void on_resize(loop_t *loop, int signo, void *arg) {
    (void)signo;
    const struct loop__link *waiters = &((struct loop__terminal *)arg)->waiters;
    for (struct loop__link *link = waiters->next, *next = NULL; link != waiters; link = next) {
        next = link->next;
        compare(loop, LOOP__CONTAINER_OF(link, struct resize, waiter.link));
    }
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    stop_waiting(loop, (struct resize *)future, -ECANCELED);
    return NULL;
}

/* The signal is watched before the size is read, so no resize falls between the two. */
static void start_waiting(loop_t *loop, struct loop__terminal *terminal, struct resize *waiter) {
    waiter->terminal = terminal;
    if (!terminal->resize_signal) {
        terminal->resize_signal = loop_signal(loop, SIGWINCH, on_resize, terminal);
        if (terminal->resize_signal > 0) loop__make_internal(loop, terminal->resize_signal);
    }
    if (terminal->resize_signal < 0) {
        stop_waiting(loop, waiter, (int)terminal->resize_signal);
    } else {
        loop__set_active(loop, &waiter->waiter.future.object, true);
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
    result = terminal ? loop__future_begin(loop, &operation, &future) : -ENOMEM;
    if (result < 0) return loop__failed(result);

    loop__waiter_add(&terminal->waiters, future, NULL);
    ((struct resize *)future)->size = size;
    start_waiting(loop, terminal, (struct resize *)future);
    return loop__started(loop, future);
}
