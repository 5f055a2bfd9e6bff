/* Starting a program. The parent prepares everything that needs memory in a plan. A new process,
 * which may share the parent's memory, then carries the plan out with system calls alone. */
#ifndef LOOP_SPAWN_H
#define LOOP_SPAWN_H

#include "core/layer.h"

#include <loop/process.h>

#include <signal.h>

enum { LOOP__STDIO_COUNT = 3 };

/* macOS has no true vfork. It uses posix_spawn for each plan that this can express, and otherwise
 * fork. The simulation of kqueue on Linux does the same, so that this is tested. */
#if defined __APPLE__ || (defined __linux__ && !defined LOOP_HAVE_EPOLL)
#define LOOP__SPAWNS_LIKE_MACOS 1
#else
#define LOOP__SPAWNS_LIKE_MACOS 0
#endif

/* ---- descriptor_map.c ---- */

/* The child's descriptor `to` becomes a duplicate of `from`. */
struct loop__fd_move {
    int from, to;
    int opened, copy; /* descriptors that were made for this move, or -1 */
};

/* No move overwrites the source of another, so they can be made in any order. */
struct loop__fd_map {
    struct loop__fd_move *moves; /* sorted by `to`, so the standard streams come first */
    size_t count;
    int next_spare; /* where the search for an unused number goes on */

    /* Each is -1 if there is none. The caller may take a pipe's end or the master. */
    int parent_ends[LOOP__STDIO_COUNT];
    int master, terminal;
};

/* Whether or not this succeeds, loop__fd_map_close follows it. */
int loop__fd_map_open(loop_t *loop, struct loop__fd_map *map, const loop_process_options *options);
void loop__fd_map_close(loop_t *loop, struct loop__fd_map *map);

/* Returns `fd`, or if a move would overwrite that, a duplicate which it also stores in *copy. */
int loop__fd_map_protect(struct loop__fd_map *map, int fd, int *copy);

/* ---- environment.c: a list of variables may be NULL ---- */

const char *const *loop__own_environment(void);

bool loop__variables_are_named(const char *const *list, bool need_values);

/* Returns the first in the list that has the same name as `variable`, or NULL. */
const char *loop__find_variable(const char *const *list, const char *variable);

/* Returns the child's variables in one block for loop__memory_free, or NULL. */
const char **loop__child_environment(const loop_t *loop, const loop_process_options *options);

/* ---- spawn.c ---- */

struct loop__spawn_plan {
    const char *const *argv;
    const loop_process_options *options;
    struct loop__fd_map *map;
    const char **environment;
    loop_grouping grouping;

    const char *program, *search_path;
    char *path; /* room for the program in any entry of the search path */

    gid_t *groups; /* the user's group, and then the supplementary ones */
    sigset_t mask; /* the child's */
    pid_t parent, pid;

    /* The child stores its error here, and writes it to the pipe if there is one. */
    volatile int error;
    int error_pipe;
};

bool loop__spawn_is_valid(const char *const argv[], const loop_process_options *options);

/* Returns the grouping that the options ask for or imply. */
loop_grouping loop__spawn_grouping(const loop_process_options *options);

/* Returns the new pid, or -errno. */
pid_t loop__spawn(loop_t *loop, const char *const argv[], const loop_process_options *options,
                  struct loop__fd_map *map);

/* ---- path_search.c ---- */

/* Sets the plan's program and search path, and returns the size that its `path` needs. */
size_t loop__search_prepare(struct loop__spawn_plan *plan);

/* Calls `attempt`, which returns 0 or -errno, for each file that the program may be. */
int loop__search(struct loop__spawn_plan *plan,
                 int (*attempt)(struct loop__spawn_plan *plan, const char *path));

/* ---- fork_exec.c ---- */

/* Carries out any plan, and sets its pid. Returns 0 or -errno. */
int loop__fork_exec(struct loop__spawn_plan *plan);

/* ---- spawn_linux.c and spawn_posix.c: each returns 0 or -errno ---- */

/* The same, in the system's fastest way. */
int loop__spawn_start(struct loop__spawn_plan *plan);

/* These run in the child. The first makes every descriptor above 2 close-on-exec. */
int loop__close_others_on_exec(void);
int loop__set_groups(const struct loop__spawn_plan *plan);
int loop__set_user(const loop_process_user *user);
int loop__set_parent_death_signal(int signo);

#endif
