/* Terminals: the mode and the window size of a stream that is a terminal.
 *
 *     loop_id keyboard = loop_stream_borrow(loop, STDIN_FILENO);
 *     loop_terminal_set_mode(loop, keyboard, LOOP_TERMINAL_RAW);
 *
 * Each call fails with -ENOTTY for a stream that is not a terminal.
 */
#ifndef LIBLOOP_TERMINAL_H
#define LIBLOOP_TERMINAL_H

#include <loop/stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A terminal's mode. Each includes the effects of the one before it. */
typedef enum loop_terminal_mode {
    LOOP_TERMINAL_NORMAL,  /* the settings that the terminal had at first */
    LOOP_TERMINAL_NO_ECHO, /* what is typed is not shown, as for a password */
    LOOP_TERMINAL_KEYS,    /* each key is read at once, unedited; Ctrl-C still signals */
    LOOP_TERMINAL_RAW,     /* even Ctrl-C is read as a byte; "\n" still starts a new line */
    LOOP_TERMINAL_BINARY   /* output is not translated either */
} loop_terminal_mode;

/* Sets the terminal's mode. A process in the background is first stopped until it is in the
 * foreground.
 *
 * The change is undone when the stream ends, when the process calls exit, and when a signal that
 * the program does not handle kills it. It is also undone while the process is stopped by Ctrl-Z,
 * and applied again when it continues. Settings that other programs have changed are left alone,
 * and a forked child never undoes its parent's changes.
 *
 * To do this, until the stream ends, the library catches SIGCONT and each signal that by default
 * stops or kills a process on every system. That leaves out SIGKILL, SIGSTOP, SIGIO and real-time
 * signals. The program can still watch, handle or ignore any signal. */
LOOP_API int loop_terminal_set_mode(loop_t *loop, loop_id stream, loop_terminal_mode mode);

/* The size of a window, in characters. Both numbers are 0 if it was never set. */
typedef struct loop_window_size {
    int columns, rows;
} loop_window_size;

/* Stores the window's current size in *size. */
LOOP_API int loop_terminal_size(loop_t *loop, loop_id stream, loop_window_size *size);

/* Sets the size, usually of a child's terminal. If the size changes, the system sends SIGWINCH to
 * the terminal's foreground group. Each number is from 0 to 65,535. */
LOOP_API int loop_terminal_set_size(loop_t *loop, loop_id stream, loop_window_size size);

/* Settles with 0 once the window's size differs from *size, and stores the new one there. So a
 * resize between two waits is never missed. If the stream ends, it fails with -ECANCELED.
 *
 * While it waits it watches SIGWINCH, which the system sends only to the terminal's foreground
 * group. */
LOOP_FUTURE_API loop_future loop_terminal_wait_resize(loop_t *loop, loop_id stream,
                                                      loop_window_size *size);

#ifdef __cplusplus
}
#endif

#endif
