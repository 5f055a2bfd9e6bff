/* Child processes: start one, talk to it, signal it, and wait for it.
 *
 *     const char *argv[] = {"make", "-j4", NULL};
 *     loop_id make = loop_process_start(loop, argv, NULL, NULL);
 *     int64_t status = loop_await(loop, loop_timeout(loop, loop_process_wait(loop, make), limit));
 *
 * Ending a child means sending it SIGTERM, or its `end_signal`, and then SIGKILL if it is still
 * running after its grace period. If it has a group or session of its own, both signals go to that
 * whole group. Interrupting a wait ends the child, and so do loop_cancel on its id and loop_free.
 * If a child exits by itself, the rest of its group keeps running unless `end_group` is set.
 *
 * The loop reaps each of its children, whether or not the program waits for it. It sets no signal
 * handler, and reaps no other process, except for the members of a group that it is ending. A child
 * keeps the loop alive until it has been reaped. While the program waits for it, that future keeps
 * the loop alive instead.
 *
 * After fork, the children stay with the parent: in the new process they are never signalled, and
 * a wait for them settles with -ECANCELED.
 */
#ifndef LIBLOOP_PROCESS_H
#define LIBLOOP_PROCESS_H

#include <loop/future.h>
#include <loop/terminal.h>

#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A child's status is its exit code, from 0 to 255, or this plus the signal that ended it. */
#define LOOP_PROCESS_SIGNALED 256

/* What a child's standard input, output or error is connected to. */
typedef enum loop_stdio_kind {
    LOOP_STDIO_DEFAULT, /* inherited; but see `terminal` and loop_process_io */
    LOOP_STDIO_INHERIT, /* this process's own, or /dev/null if that is closed or close-on-exec */
    LOOP_STDIO_NULL,    /* /dev/null */
    LOOP_STDIO_PIPE,    /* a new pipe, whose other end is a stream */
    LOOP_STDIO_FD,      /* a duplicate of `fd`, which stays open and keeps its flags */
    LOOP_STDIO_OUTPUT   /* for `errors` only: wherever the child's output goes */
} loop_stdio_kind;

/* One of a child's standard streams. An `fd` other than 0 needs LOOP_STDIO_FD. */
typedef struct loop_stdio {
    loop_stdio_kind kind;
    int fd;
} loop_stdio;

/* The process group and session that a child starts in. */
typedef enum loop_grouping {
    LOOP_PROCESS_SAME_GROUP, /* so Ctrl-C at a terminal reaches the child too */
    LOOP_PROCESS_NEW_GROUP,
    LOOP_PROCESS_NEW_SESSION /* a new group with no controlling terminal */
} loop_grouping;

/* The child's descriptor `child_fd`, which is 3 or more, is a duplicate of the caller's `fd`. */
typedef struct loop_process_fd {
    int child_fd, fd;
} loop_process_fd;

/* The user that a child runs as. Set both ids, since 0 is root. */
typedef struct loop_process_user {
    uid_t uid;
    gid_t gid;

    /* All of its supplementary groups. It never keeps those of this process. */
    const gid_t *groups;
    size_t group_count;

    /* Room to grow. Leave it zero. */
    void *reserved[4];
} loop_process_user;

/* A new pseudo-terminal for a child. */
typedef struct loop_process_terminal {
    /* The default is 80 columns and 24 rows. loop_terminal_set_size changes it later. */
    loop_window_size size;

    /* Set by loop_process_start, to its error if it fails. Reading this stream returns what the
     * child displays, and the child reads what is written to it as typed input. The caller must
     * close it, which hangs up the terminal. */
    loop_id stream;

    /* Room to grow. Leave it zero. */
    void *reserved[4];
} loop_process_terminal;

/* The options for starting a child. Fill this with designated initialisers. Zero means the default.
 * Nothing that it points to is needed once the call has returned. */
typedef struct loop_process_options {
    /* The program to run. The default is argv[0]. A name with no slash is looked for in the child's
     * PATH, or else this process's, or else /usr/bin:/bin. */
    const char *program;

    /* The child's working directory. A relative program or PATH entry starts from there. PWD is
     * changed to match, unless `variables` sets it. */
    const char *directory;

    /* The child's whole environment, as a NULL-terminated list of "NAME=value". The default is this
     * process's environment. */
    const char *const *environment;

    /* Changes to that environment, as a NULL-terminated list: "NAME=value" sets a variable, and
     * "NAME" removes it. */
    const char *const *variables;

    /* Descriptors 0, 1 and 2. By default the child also inherits any that is not close-on-exec. */
    loop_stdio input, output, errors;

    /* The default is this process's group. */
    loop_grouping grouping;

    /* The child keeps this thread's signal mask and the signals that are ignored. By default it has
     * none blocked or ignored. */
    bool inherit_signals;

    /* The time from the end signal to SIGKILL. The default is 5 s, and a negative value means no
     * delay. */
    loop_ns grace;

    /* The signal that asks the child to end. The default is SIGTERM. */
    int end_signal;

    /* When the child exits, the rest of its group is ended too, and a wait settles only once that
     * has gone or been killed. This implies a new group. */
    bool end_group;

    /* The child inherits no descriptor but 0, 1, 2 and those in `descriptors`. */
    bool close_others;

    /* More descriptors for the child. The caller still owns them, and they keep their flags. */
    const loop_process_fd *descriptors;
    size_t descriptor_count;

    /* The default is this process's user and groups. Another user usually needs root, and otherwise
     * fails with -EPERM. Variables such as HOME are not changed. */
    const loop_process_user *user;

    /* Starts the child in a new session with this controlling terminal, which is also each standard
     * stream that is left as the default. Only loop_process_start takes one. */
    loop_process_terminal *terminal;

    /* A signal for the child when this process dies, even by SIGKILL. Linux sends it when the
     * thread that started the child exits. Only Linux and FreeBSD have this; elsewhere the call
     * fails with -ENOTSUP. */
    int parent_death_signal;

    /* Room to grow. Leave it zero. */
    void *reserved[4];
} loop_process_options;

/* ---- Starting ---- */

/* Starts a program with a NULL-terminated list of arguments, and no shell. Options may be NULL.
 * Returns the child's id, which is valid until loop_process_wait settles, or until
 * loop_process_detach or loop_cancel.
 *
 * `pipes` may be NULL if the options ask for no pipe. Otherwise pipes[n] is set to a stream if
 * descriptor n is LOOP_STDIO_PIPE, and to 0 if it is not. After a failure, all three hold the
 * error. The caller must close the streams, which outlast the child: its exit and the end of its
 * output are separate events.
 *
 * If any step of the start fails, there is no child, and the error is the system's: -ENOENT for
 * a missing program or directory, -EACCES, -EPERM, -ENOEXEC, -E2BIG, -EAGAIN, -EMFILE and so on. */
LOOP_API loop_id loop_process_start(loop_t *loop, const char *const argv[],
                                    const loop_process_options *options, loop_id pipes[3]);

/* Returns the child's process id, which is also that of its group if it has its own. Once the child
 * has been reaped, another process may have that number, so this call fails with -ESRCH. */
LOOP_API int loop_process_pid(loop_t *loop, loop_id process);

/* Sends a signal to the child. Fails with -ESRCH once the child has been reaped. */
LOOP_API int loop_process_signal(loop_t *loop, loop_id process, int signo);

/* Like loop_process_signal, for every process in the child's group. Fails with -EINVAL if the child
 * has no group of its own. */
LOOP_API int loop_process_signal_group(loop_t *loop, loop_id process, int signo);

/* ---- Finishing ---- */

/* Waits for the child to exit, and settles with its status. A status other than 0 is not an error.
 * A second wait fails with -EBUSY.
 *
 * An interrupt ends the child, and settles with -ECANCELED once it has been reaped, or -EPERM if
 * the system refuses to kill it. The rest of its group keeps the grace period, and keeps the loop
 * alive until it has gone or been killed. With `end_group`, the wait lasts until then too. A child
 * that had exited already keeps its status. To stop waiting and leave the child running, interrupt
 * a loop_share of this future.
 *
 * If the host ignores SIGCHLD or reaps the child itself, the status may be lost, and the wait then
 * fails with -ECHILD. If there is no memory for the wait, the process is cancelled. */
LOOP_FUTURE_API loop_future loop_process_wait(loop_t *loop, loop_id process);

/* Like loop_process_wait, and stores the child's status even if the wait is interrupted. If there
 * is no status, it stores the error. *status must stay valid until the future settles. */
LOOP_FUTURE_API loop_future loop_process_wait_status(loop_t *loop, loop_id process, int *status);

/* Releases the id and lets the child keep running, even after loop_free. It no longer keeps the
 * loop alive, and is still reaped. Fails with -EBUSY while a wait for it is pending. */
LOOP_API int loop_process_detach(loop_t *loop, loop_id process);

/* ---- Running a command and collecting its output ---- */

/* A buffer for a command's output. */
typedef struct loop_capture {
    /* The caller's buffer, which receives up to capacity - 1 bytes and a NUL. */
    char *data;
    size_t capacity;

    /* Discard what does not fit. By default that ends the child, and the run fails with -EMSGSIZE.
     */
    bool truncate;

    /* Set by the run, even one that fails: the bytes in `data`, and whether there were more. */
    bool overflowed;
    size_t size;

    /* Room to grow. Leave it zero. */
    void *reserved[4];
} loop_capture;

/* A command's input and output. Zero means the default. */
typedef struct loop_process_io {
    /* The bytes for the command's input. It need not read them all. Without any, its input is
     * /dev/null by default. */
    const void *input;
    size_t input_size;

    /* Where its output and errors go. One that has no buffer is inherited by default. */
    loop_capture output, errors;

    /* Set by the run, even one that is interrupted, as loop_process_wait_status sets it. */
    int status;

    /* Room to grow. Leave it zero. */
    void *reserved[4];
} loop_process_io;

/* Starts a program, writes its input and collects its output, and settles with its status once it
 * has exited and that output has ended. It fails and is interrupted as loop_process_start and
 * loop_process_wait are. `io` may be NULL; it and its buffers must stay valid until the future
 * settles.
 *
 * A standard stream for which `io` has a buffer is a pipe. The call fails with -EINVAL if the
 * options make it anything else, or ask for another pipe. Until the output has ended, an interrupt
 * ends the child's own group even if the child has exited. What that group writes after the result
 * is discarded. */
LOOP_FUTURE_API loop_future loop_process_run(loop_t *loop, const char *const argv[],
                                             const loop_process_options *options,
                                             loop_process_io *io);

#ifdef __cplusplus
}
#endif

#endif
