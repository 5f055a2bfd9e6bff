/* A child process from its start until it is reaped. It belongs to an id, to a command or to
 * nobody. Nothing here calls the program. */
#ifndef LOOP_CHILD_H
#define LOOP_CHILD_H

#include "future/future.h"
#include "process/spawn.h"

#include <sys/wait.h>

/* ---- child.c ---- */

/* What a process id names. It outlives the child if nobody waits for the status. */
struct loop__process {
    struct loop__object object;
    struct loop__child *child; /* NULL once the result is known */
    int result, status;
    bool has_group;
};

/* The future of loop_process_wait and loop_process_run. */
struct loop__child_wait {
    struct loop__future future;
    struct loop__child *child;
    int *status; /* the caller's, or NULL */
};

struct loop__child {
    /* These receive the result, and are then cleared. Each may be NULL. */
    struct loop__process *process;
    struct loop__child_wait *wait;
    void (*before_result)(loop_t *loop, struct loop__child *child);

    /* A command's pipes, by the child's descriptor number. They stay open while the group is being
     * ended, which would otherwise lose its grace period to SIGPIPE. */
    struct loop__watcher *pipes[LOOP__STDIO_COUNT];

    pid_t pid;
    int end_signal;
    bool leads_group, ends_group;
    bool watched, polled, killed, reaped;
    bool ending; /* it keeps the loop alive until it has gone or been killed */
    int error;   /* 0, or the result in place of its status */
    int status;  /* once it has been reaped */

    int handle; /* or a negative number */
    struct loop__watcher *watcher;
    struct loop__timer *timer;
    loop_ns grace, kill_time;
    loop_ns poll_start; /* the interval between polls grows from this time */
    struct loop__link link;
};

/* Returns a struct that begins with a child that has not started, or NULL. */
void *loop__child_new(loop_t *loop, size_t size);
void loop__child_free(loop_t *loop, struct loop__child *child); /* NULL is fine */
void loop__child_close_pipe(loop_t *loop, struct loop__child *child, int number);

/* A child is not reaped until it is watched, so until then its group's id cannot be reused. */
int loop__child_start(loop_t *loop, struct loop__child *child, const char *const argv[],
                      const loop_process_options *options, struct loop__fd_map *map);
void loop__child_watch(loop_t *loop, struct loop__child *child);

/* Both may free the child. The first checks whether it has exited. The second ends it, with that
 * error as its result, but -ECANCELED does not affect a watched child that has exited already. */
void loop__child_poll(loop_t *loop, struct loop__child *child);
void loop__child_end(loop_t *loop, struct loop__child *child, int error);

int loop__child_signal(loop_t *loop, struct loop__child *child, int signo, bool to_group);

/* ---- child_linux.c and child_posix.c ---- */

/* A handle is a descriptor that becomes readable when its process exits. Returns -ENOSYS where
 * there will never be one. */
int loop__handle_open(pid_t pid);

/* Whether a forked process has copies of the handles, to close. */
extern const bool loop__handles_are_inherited;

/* Reap and signal through a handle, which cannot name the wrong process. Both give -ENOSYS where
 * that cannot be done. Reaping fills in `info` as waitid with WNOHANG does. */
int loop__handle_reap(int handle, siginfo_t *info);
int loop__handle_signal(int handle, int signo, bool to_group);

/* Raises a pipe's capacity to this, where the system allows it. It is below the maximum, because
 * all of a user's pipes share one allowance. */
enum { LOOP__WIDE_PIPE = 256 << 10 };
void loop__pipe_widen(int fd);

#endif
