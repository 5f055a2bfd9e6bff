/* Terminals: the mode and the window size of a stream that is one.
 *
 *     loop_id keyboard = loop_stream_borrow(loop, STDIN_FILENO);
 *     loop_terminal_set_mode(loop, keyboard, LOOP_TERMINAL_RAW);
 *
 * Each call gives -ENOTTY for a stream that is no terminal.
 */
#ifndef LIBLOOP_TERMINAL_H
#define LIBLOOP_TERMINAL_H

#include <loop/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each does what the one before it does, and more. */
typedef enum loop_terminal_mode {
    LOOP_TERMINAL_NORMAL,  /* as it was found */
    LOOP_TERMINAL_NO_ECHO, /* what is typed is not shown, as for a password */
    LOOP_TERMINAL_KEYS,    /* each key comes at once, with no line editing; Ctrl-C still signals */
    LOOP_TERMINAL_RAW,     /* every key comes as it is, even Ctrl-C; "\n" still starts a new line */
    LOOP_TERMINAL_BINARY   /* output goes as it is, too */
} loop_terminal_mode;

/* Sets the mode. What this stream changed is put back when it ends, whether by loop_close,
 * loop_cancel, loop_stream_disown or loop_free, and settings that others have changed meanwhile are
 * left. A forked child never puts back its parent's changes. Nor does a process that exits or is
 * killed without freeing the loop. */
LOOP_API int loop_terminal_set_mode(loop_t *loop, loop_id stream, loop_terminal_mode mode);

/* In characters. A terminal whose size was never set has 0 of both. */
typedef struct loop_window_size {
    int columns, rows;
} loop_window_size;

LOOP_API int loop_terminal_size(loop_t *loop, loop_id stream, loop_window_size *size);

/* Gives 0 once the window's size differs from *size, and stores the new one there. So a resize
 * between two waits is never missed. Ending the stream gives -ECANCELED.
 *
 * It watches SIGWINCH meanwhile, which the system sends only to the terminal's foreground group. */
LOOP_FUTURE_API loop_future loop_terminal_wait_resize(loop_t *loop, loop_id stream,
                                                      loop_window_size *size);

#ifdef __cplusplus
}
#endif

#endif
