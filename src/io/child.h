/* A child process from its start until it is reaped, for whoever owns it: an id, a command or
 * nobody. Nothing here calls the program. */
#ifndef LOOP_CHILD_H
#define LOOP_CHILD_H

#include "async/future.h"

#include <loop/process.h>

#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

/* ---- child_stdio.c ---- */

enum { LOOP__STDIO_COUNT = 3 };

/* The standard streams of a child that is about to start, by number. A descriptor may be -1. */
struct loop__stdio {
    struct loop__stdio_plan {
        loop_stdio_kind kind; /* never the default */
        int fd;               /* what the child gets a duplicate of; above 2 */
        bool owns_fd;
        int parent_end; /* of a pipe, until the caller takes it */
    } streams[LOOP__STDIO_COUNT];
};

/* Whether or not this succeeds, loop__stdio_close follows it. */
int loop__stdio_open(struct loop__stdio *stdio, const loop_process_options *options);
void loop__stdio_close(struct loop__stdio *stdio);

/* Gives 0 or an errno, as posix_spawn's own calls do. */
int loop__stdio_add_actions(const struct loop__stdio *stdio, posix_spawn_file_actions_t *actions);

/* ---- child_environment.c: a list of variables may be NULL ---- */

bool loop__variables_are_named(const char *const *list, bool need_values);

/* Gives the first in the list that has the same name as `variable`, or NULL. */
const char *loop__find_variable(const char *const *list, const char *variable);

/* Gives a new list, or NULL. `changes` must be a list, and its last change to a name holds. */
const char **loop__change_variables(const loop_t *loop, const char *const *base,
                                    const char *const *changes);

/* ---- child_program.c ---- */

/* Writes the path to run from `directory`, which may be NULL. Gives 0 or -errno. */
int loop__find_program(const char *name, const char *const *environment, const char *directory,
                       char path[PATH_MAX]);

/* ---- child_spawn.c ---- */

bool loop__spawn_is_valid(const char *const argv[], const loop_process_options *options);

/* Gives the new pid, or -errno. */
pid_t loop__spawn(loop_t *loop, const char *const argv[], const loop_process_options *options,
                  const struct loop__stdio *stdio);

/* ---- child.c ---- */

struct loop__child;

/* The child is over, and the owner must not use it again. Gives the result for its future. */
typedef int loop__child_fn(loop_t *loop, struct loop__child *child, int result);

struct loop__child {
    /* The owner sets these, and any may be NULL. The future's data is the child. */
    loop__child_fn *on_over;
    void (*on_gone)(loop_t *loop, void *owner); /* later, once nothing is left to end */
    void *owner;
    struct loop__future *future;

    pid_t pid;
    bool leads_group;
    bool watched, polled, reaped;
    bool inherited; /* it is the child of the process that forked this one */
    int ending;     /* 0, or the error that it is being ended with */

    int handle; /* or -1 */
    struct loop__watcher *watcher;
    struct loop__timer *timer;
    loop_ns grace, kill_time;
    loop_ns last_stirred; /* polls thin out from here */
    struct loop__link link;
};

/* Starts a child. Until it is watched it is not reaped, which keeps its group's number its own. */
int loop__child_start(loop_t *loop, const char *const argv[], const loop_process_options *options,
                      const struct loop__stdio *stdio, struct loop__child **child);

void loop__child_watch(loop_t *loop, struct loop__child *child);

/* The child may be over when either of these returns. The first sees whether it has exited. The
 * second ends it, with that error as its result, unless it is watched and has exited already. */
void loop__child_review(loop_t *loop, struct loop__child *child);
void loop__child_end(loop_t *loop, struct loop__child *child, int error);

int loop__child_signal(loop_t *loop, struct loop__child *child, int signo, bool to_group);

/* Gives true on finding itself in a forked process, where every child is then over. */
static inline bool loop__lost_children(loop_t *loop) {
    const bool forked = loop->fork_count != loop__fork_count;
    loop__check_fork(loop);
    return forked;
}

/* ---- child_linux.c and child_posix.c ---- */

/* A handle is a descriptor that becomes readable when its process exits. Gives -ENOSYS where there
 * will never be one. */
int loop__handle_open(pid_t pid);

/* Whether a forked process has copies of the handles, to close. */
extern const bool loop__handles_are_inherited;

/* Reap and signal through a handle, which cannot name the wrong process. Both give -ENOSYS where
 * that cannot be done. Reaping fills in `info` as waitid with WNOHANG does. */
int loop__handle_reap(int handle, siginfo_t *info);
int loop__handle_signal(int handle, int signo, bool to_group);

/* Lets a pipe hold this much, where the system allows that. All of a user's pipes share an
 * allowance, so it is less than the most that may be had. */
enum { LOOP__WIDE_PIPE = 256 << 10 };
void loop__pipe_widen(int fd);

/* POSIX_SPAWN_SETSID, or 0 where there is none. */
extern const short loop__spawn_new_session;

/* Gives 0 or an errno. */
int loop__spawn_add_chdir(posix_spawn_file_actions_t *actions, const char *directory);

const char *const *loop__own_environment(void);

#endif
