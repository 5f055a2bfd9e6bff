/* A terminal's mode, which lasts as long as its stream. */
#include "io/terminal.h"

#include <signal.h>
#include <unistd.h>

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
static void undo(const struct loop__terminal *terminal, struct termios *settings) {
    const struct termios *found = &terminal->found, *made = &terminal->made;
    settings->c_iflag |= found->c_iflag & ~made->c_iflag;
    settings->c_oflag |= found->c_oflag & ~made->c_oflag;
    settings->c_lflag |= found->c_lflag & ~made->c_lflag;
    for (size_t i = 0; i < NCCS; i++) {
        if (settings->c_cc[i] == made->c_cc[i]) settings->c_cc[i] = found->c_cc[i];
    }
}

static bool has_changes(const struct loop__terminal *terminal) {
    return terminal->changed && terminal->fork_count == loop__fork_count;
}

static int change_mode(struct loop__terminal *terminal, loop_terminal_mode mode) {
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
static int restore(struct loop__terminal *terminal) {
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
    struct loop__terminal *terminal = (struct loop__terminal *)attachment;
    restore(terminal); /* it fails only if the terminal has gone */
    loop__waiters_settle(loop, &terminal->waiters, -ECANCELED);
    loop_cancel(loop, terminal->resize_signal);
    loop__deallocate(&loop->allocator, terminal);
}

/* Systems differ in the error for what is no terminal. EIO is one that has hung up. */
int loop__terminal_check(const struct loop__stream *stream) {
    if (!stream->watcher) return -ENOTTY;
    return isatty(stream->watcher->fd) ? 0 : errno == EIO ? -EIO : -ENOTTY;
}

int loop__terminal_find(loop_t *loop, loop_id id, struct loop__stream **stream) {
    const int result = loop__stream_find(loop, id, stream);
    if (result < 0) return result;
    const bool is_known = (*stream)->watcher && (*stream)->extra && (*stream)->extra->terminal;
    return is_known ? 0 : loop__terminal_check(*stream);
}

struct loop__terminal *loop__terminal_of(loop_t *loop, struct loop__stream *stream) {
    struct loop__stream_extra *extra = loop__stream_extend(loop, stream);
    if (!extra) return NULL;
    if (extra->terminal) return (struct loop__terminal *)extra->terminal;

    struct loop__terminal *terminal = loop__allocate(&loop->allocator, sizeof *terminal);
    if (!terminal) return NULL;
    *terminal = (struct loop__terminal){.attachment.end = end, .fd = stream->watcher->fd};
    loop__list_init(&terminal->waiters);
    extra->terminal = &terminal->attachment;
    return terminal;
}

int loop_terminal_set_mode(loop_t *loop, loop_id stream, loop_terminal_mode mode) {
    struct loop__stream *found = NULL;
    const int result = loop__terminal_find(loop, stream, &found);
    if (result < 0) return result;
    if ((unsigned)mode > LOOP_TERMINAL_BINARY) return -EINVAL;
    struct loop__terminal *terminal = loop__terminal_of(loop, found);
    if (!terminal) return -ENOMEM;

    /* What has been written was meant for the earlier mode. */
    if (found->output) {
        loop__send_output(loop, found, NULL, 0);
        loop__stream_update(loop, found);
    }
    return mode == LOOP_TERMINAL_NORMAL ? restore(terminal) : change_mode(terminal, mode);
}
