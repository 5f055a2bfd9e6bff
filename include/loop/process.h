/* Child processes: start one, talk to it, signal it, and wait for it.
 *
 *     const char *argv[] = {"make", "-j4", NULL};
 *     loop_id make = loop_process_start(loop, argv, NULL, NULL);
 *     int64_t status = loop_await(loop, loop_timeout(loop, loop_process_wait(loop, make), limit));
 *
 * To *end* a child is to send it SIGTERM, and SIGKILL if it is still there after its grace period.
 * If it was started in a group or session of its own, both go to that whole group. Interrupting a
 * wait ends the child, and so do loop_cancel on its id and loop_free. A child that has exited by
 * itself needs no ending, so what it left running is left alone.
 *
 * The loop reaps each of its children, waited for or not, and no others. It sets no signal handler.
 * A child is work until it has been reaped; while there is a wait, that is the work instead.
 *
 * After fork, the children stay with the parent: in the new process they are never signalled, and
 * waiting for them gives -ECANCELED.
 */
#ifndef LIBLOOP_PROCESS_H
#define LIBLOOP_PROCESS_H

#include <loop/future.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A child's status is its exit code, from 0 to 255, or this plus the signal that ended it. */
#define LOOP_PROCESS_SIGNALED 256

typedef enum loop_stdio_kind {
    LOOP_STDIO_DEFAULT, /* inherited, except as loop_process_run says */
    LOOP_STDIO_INHERIT, /* this process's own, or /dev/null if that is closed or close-on-exec */
    LOOP_STDIO_NULL,    /* /dev/null */
    LOOP_STDIO_PIPE,    /* a new pipe, whose other end is a stream */
    LOOP_STDIO_FD,      /* a duplicate of `fd`, which stays the caller's and keeps its flags */
    LOOP_STDIO_OUTPUT   /* for `errors` only: wherever the child's output goes */
} loop_stdio_kind;

/* What one of a child's standard streams is. An `fd` other than 0 needs LOOP_STDIO_FD. */
typedef struct loop_stdio {
    loop_stdio_kind kind;
    int fd;
} loop_stdio;

typedef enum loop_grouping {
    LOOP_PROCESS_SAME_GROUP, /* so Ctrl-C at a terminal reaches the child too */
    LOOP_PROCESS_NEW_GROUP,
    LOOP_PROCESS_NEW_SESSION /* a new group with no controlling terminal; -ENOTSUP on FreeBSD */
} loop_grouping;

/* Fill this with designated initialisers. Zero means the default. Nothing that it points to is
 * needed once the call has returned. */
typedef struct loop_process_options {
    /* What to run. The default is argv[0]. A name with no slash is looked for in the child's PATH,
     * or else this process's, or else /usr/bin:/bin. */
    const char *program;

    /* The child's working directory. A relative program or PATH entry starts from there. */
    const char *directory;

    /* All of the child's variables, as "NAME=value", up to a NULL. The default is this process's.
     */
    const char *const *environment;

    /* Changes to those, up to a NULL: "NAME=value" sets a variable, and "NAME" removes it. */
    const char *const *variables;

    /* Descriptors 0, 1 and 2. The child also inherits any other that is not close-on-exec. */
    loop_stdio input, output, errors;

    loop_grouping grouping;

    /* The child keeps this thread's signal mask and the signals that are ignored. By default it has
     * none blocked or ignored. */
    bool inherit_signals;

    /* The time from SIGTERM to SIGKILL. The default is 5 s, and a negative one is none. */
    loop_ns grace;

    /* Room to grow. Leave it zero. */
    void *reserved[8];
} loop_process_options;

/* ---- Starting ---- */

/* Starts a program with these arguments, up to a NULL, and no shell. Options may be NULL. The id
 * lasts until loop_process_wait settles, or until loop_process_detach or loop_cancel.
 *
 * `pipes` may be NULL if none is asked for. Otherwise it gets, by descriptor number, a stream for
 * each LOOP_STDIO_PIPE and 0 for the rest, or the error three times. The streams are the caller's
 * to close, and outlast the child: its exit and the end of its output are separate events.
 *
 * If the program cannot be started, there is no child, and the error is the system's: -ENOENT for
 * a missing program or directory, -EACCES, -ENOEXEC, -E2BIG, -EAGAIN, -EMFILE and so on. */
LOOP_API loop_id loop_process_start(loop_t *loop, const char *const argv[],
                                    const loop_process_options *options, loop_id pipes[3]);

/* The child's process id, which is also that of its group if it has its own. Once the child has
 * been reaped, the number may be another's, and this gives -ESRCH. */
LOOP_API int loop_process_pid(loop_t *loop, loop_id process);

/* Send a signal to the child, or to all of its own group; without one that is -EINVAL. Both give
 * -ESRCH once the child has been reaped. */
LOOP_API int loop_process_signal(loop_t *loop, loop_id process, int signo);
LOOP_API int loop_process_signal_group(loop_t *loop, loop_id process, int signo);

/* ---- Finishing ---- */

/* Gives the child's status, which is a value even if it is not 0. A second call is -EBUSY.
 *
 * An interrupt ends the child, and gives -ECANCELED once it has been reaped, or -EPERM if the
 * system refuses to kill it. The rest of its group keeps the grace period, and is work until it has
 * gone or been killed. A child that had exited already keeps its status. To stop waiting and leave
 * the child running, interrupt a loop_share of this future.
 *
 * If the host ignores SIGCHLD or reaps the child itself, the status may be lost: -ECHILD. If there
 * is no memory for the wait, the process is cancelled. */
LOOP_FUTURE_API loop_future loop_process_wait(loop_t *loop, loop_id process);

/* Gives up the id and lets the child run on, even after loop_free. It is no longer work, and is
 * still reaped. Gives -EBUSY while it is waited for. */
LOOP_API int loop_process_detach(loop_t *loop, loop_id process);

/* ---- Running a command and collecting its output ---- */

typedef struct loop_capture {
    /* The caller's buffer, which gets up to capacity - 1 bytes and a NUL. */
    char *data;
    size_t capacity;

    /* Discard what does not fit. By default that ends the child, and the run gives -EMSGSIZE. */
    bool truncate;

    /* Set by the run, even one that fails: the bytes in `data`, and whether there were more. */
    bool overflowed;
    size_t size;
} loop_capture;

/* What a command is given and what it gives back. Zero means the default. */
typedef struct loop_process_io {
    /* Its input, of which it need not read all. Without any, the default is /dev/null. */
    const void *input;
    size_t input_size;

    /* Without a buffer, the default is to inherit. */
    loop_capture output, errors;

    /* Room to grow. Leave it zero. */
    void *reserved[4];
} loop_process_io;

/* Starts a program, feeds it and collects its output, and gives its status once it has exited and
 * that output has ended. It fails and is interrupted as loop_process_start and loop_process_wait
 * are. `io` may be NULL; it and its buffers must last until the future settles.
 *
 * A standard stream that `io` serves is a pipe. It is -EINVAL for the options to make it anything
 * else, or to ask for another pipe. Until the output has ended, an interrupt ends the child's own
 * group even if the child has exited. What that group writes after the result is discarded. */
LOOP_FUTURE_API loop_future loop_process_run(loop_t *loop, const char *const argv[],
                                             const loop_process_options *options,
                                             loop_process_io *io);

#ifdef __cplusplus
}
#endif

#endif
