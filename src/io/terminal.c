/* A terminal's mode, which lasts as long as its stream, and the size of its window. */
#include "async/waiter.h"
#include "io/stream.h"

#include <loop/terminal.h>

#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

struct terminal {
    struct loop__attachment attachment;
    int fd;

    /* The settings without this stream's mode and with it, and the process that set it. */
    bool changed;
    struct termios found, made;
    unsigned fork_count;

    struct loop__link waiters; /* the target of each is its size, and its arg this terminal */
    loop_id resize_signal;     /* while there are waiters */
};

/* ---- Modes ---- */

static void apply(struct termios *settings, loop_terminal_mode mode) {
    if (mode >= LOOP_TERMINAL_NO_ECHO) settings->c_lflag &= ~(tcflag_t)(ECHO | ECHONL);
    if (mode >= LOOP_TERMINAL_KEYS) {
        settings->c_lflag &= ~(tcflag_t)ICANON;
        settings->c_cc[VMIN] = 1;
        settings->c_cc[VTIME] = 0;
    }
    if (mode >= LOOP_TERMINAL_RAW) {
        settings->c_lflag &= ~(tcflag_t)(ISIG | IEXTEN);
        settings->c_iflag &= ~(tcflag_t)(BRKINT | PARMRK | ISTRIP | INLCR | IGNCR | ICRNL | IXON);
    }
    if (mode >= LOOP_TERMINAL_BINARY) settings->c_oflag &= ~(tcflag_t)OPOST;
}

/* Takes this stream's changes out of the settings. A mode only ever clears flags. */
static void undo(const struct terminal *terminal, struct termios *settings) {
    const struct termios *found = &terminal->found, *made = &terminal->made;
    settings->c_iflag |= found->c_iflag & ~made->c_iflag;
    settings->c_oflag |= found->c_oflag & ~made->c_oflag;
    settings->c_lflag |= found->c_lflag & ~made->c_lflag;
    for (size_t i = 0; i < NCCS; i++) {
        if (settings->c_cc[i] == made->c_cc[i]) settings->c_cc[i] = found->c_cc[i];
    }
}

static bool has_changes(const struct terminal *terminal) {
    return terminal->changed && terminal->fork_count == loop__fork_count;
}

static int change_mode(struct terminal *terminal, loop_terminal_mode mode) {
    struct termios found;
    if (tcgetattr(terminal->fd, &found) < 0) return -errno;
    if (has_changes(terminal)) undo(terminal, &found);
    struct termios made = found;
    apply(&made, mode);
    while (tcsetattr(terminal->fd, TCSANOW, &made) < 0) {
        if (errno != EINTR) return -errno;
    }
    terminal->changed = mode != LOOP_TERMINAL_NORMAL;
    terminal->found = found;
    terminal->made = made;
    terminal->fork_count = loop__fork_count;
    return 0;
}

/* With SIGTTOU blocked, a process that is in the background by now is not stopped for this. */
static int restore(struct terminal *terminal) {
    if (!has_changes(terminal)) return 0;
    sigset_t stop, mask;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &stop, &mask);
    const int result = change_mode(terminal, LOOP_TERMINAL_NORMAL);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return result;
}

/* ---- The state that a stream keeps ---- */

static void end(loop_t *loop, struct loop__attachment *attachment) {
    struct terminal *terminal = (struct terminal *)attachment;
    restore(terminal); /* it fails only if the terminal has gone */
    loop__waiters_settle(loop, &terminal->waiters, -ECANCELED);
    loop_cancel(loop, terminal->resize_signal);
    loop__deallocate(&loop->allocator, terminal);
}

/* Systems differ in the error for what is no terminal. EIO is one that has hung up. */
static int find(loop_t *loop, loop_id id, struct loop__stream **stream) {
    const int result = loop__stream_find(loop, id, stream);
    if (result < 0) return result;
    if (!(*stream)->watcher) return -ENOTTY;
    return isatty((*stream)->watcher->fd) ? 0 : errno == EIO ? -EIO : -ENOTTY;
}

/* Gives the state, made if need be, or NULL. */
static struct terminal *terminal_of(loop_t *loop, struct loop__stream *stream) {
    struct loop__stream_extra *extra = loop__stream_extend(loop, stream);
    if (!extra) return NULL;
    if (extra->terminal) return (struct terminal *)extra->terminal;

    struct terminal *terminal = loop__allocate(&loop->allocator, sizeof *terminal);
    if (!terminal) return NULL;
    *terminal = (struct terminal){.attachment.end = end, .fd = stream->watcher->fd};
    loop__list_init(&terminal->waiters);
    extra->terminal = &terminal->attachment;
    return terminal;
}

int loop_terminal_set_mode(loop_t *loop, loop_id stream, loop_terminal_mode mode) {
    struct loop__stream *found = NULL;
    const int result = find(loop, stream, &found);
    if (result < 0) return result;
    if ((unsigned)mode > LOOP_TERMINAL_BINARY) return -EINVAL;
    struct terminal *terminal = terminal_of(loop, found);
    if (!terminal) return -ENOMEM;

    /* What has been written was meant for the earlier mode. */
    if (found->output) {
        loop__send_output(loop, found, NULL, 0);
        loop__stream_update(loop, found);
    }
    return mode == LOOP_TERMINAL_NORMAL ? restore(terminal) : change_mode(terminal, mode);
}

/* ---- The window ---- */

static int measure(int fd, loop_window_size *size) {
    struct winsize window;
    if (ioctl(fd, TIOCGWINSZ, &window) < 0) return -errno;
    *size = (loop_window_size){.columns = window.ws_col, .rows = window.ws_row};
    return 0;
}

int loop_terminal_size(loop_t *loop, loop_id stream, loop_window_size *size) {
    struct loop__stream *found = NULL;
    const int result = size ? find(loop, stream, &found) : -EINVAL;
    return result < 0 ? result : measure(found->watcher->fd, size);
}

static void stop_waiting(loop_t *loop, struct loop__waiter *waiter, int result) {
    struct terminal *terminal = waiter->object.arg;
    loop__settle(loop, loop__waiter_leave(loop, waiter), result);
    if (!loop__list_empty(&terminal->waiters)) return;
    loop_cancel(loop, terminal->resize_signal);
    terminal->resize_signal = 0;
}

static void compare(loop_t *loop, struct loop__waiter *waiter) {
    const struct terminal *terminal = waiter->object.arg;
    loop_window_size *size = waiter->target;
    const loop_window_size known = *size;
    const int result = measure(terminal->fd, size);
    if (result < 0 || size->columns != known.columns || size->rows != known.rows) {
        stop_waiting(loop, waiter, result);
    }
}

static void on_resize(loop_t *loop, int signo, void *arg) {
    (void)signo;
    const struct loop__link *line = &((struct terminal *)arg)->waiters;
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
static void start_waiting(loop_t *loop, struct terminal *terminal, struct loop__waiter *waiter) {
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
    int result = size ? find(loop, stream, &found) : -EINVAL;
    if (result < 0) return loop__failed(result);
    struct terminal *terminal = terminal_of(loop, found);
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
