/* The state that a stream keeps once it is used as a terminal. */
#include "stream/terminal.h"

#include <unistd.h>

static void end(loop_t *loop, struct loop__attachment *attachment) {
    struct loop__terminal *terminal = (struct loop__terminal *)attachment;
    loop__mode_end(&terminal->mode);
    loop__waiters_settle(loop, &terminal->waiters, -ECANCELED);
    loop__cancel(loop, terminal->resize_signal);
    loop__memory_free(loop, terminal);
}

/* Systems differ in the error for a descriptor that is not a terminal. EIO means a hang-up. */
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

    struct loop__terminal *terminal = loop__memory_new(loop, sizeof *terminal);
    if (!terminal) return NULL;
    *terminal = (struct loop__terminal){.attachment.end = end, .mode.fd = stream->watcher->fd};
    terminal->mode.is_master = loop__is_terminal_master(terminal->mode.fd);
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
    loop__output_flush(loop, found);
    loop__output_retry(loop, found);
    loop__stream_changed(loop, found);
    return loop__mode_set(&terminal->mode, mode);
}
