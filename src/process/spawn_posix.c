/* The steps of starting a child that are particular to macOS and the BSDs. */
#include "process/spawn.h"

#include <fcntl.h>
#include <grp.h>
#include <spawn.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __FreeBSD__
#include <sys/procctl.h>
#endif

#if LOOP__SPAWNS_LIKE_MACOS

#ifndef __APPLE__
#define POSIX_SPAWN_CLOEXEC_DEFAULT 0
#define posix_spawn_file_actions_addinherit_np(actions, fd) \
    posix_spawn_file_actions_adddup2(actions, fd, fd)
#endif

/* Like posix_spawn's own calls, these two return 0 or an errno. */
static int set_attributes(posix_spawnattr_t *attributes, const struct loop__spawn_plan *plan) {
    int flags = POSIX_SPAWN_SETSIGMASK;
    if (plan->grouping == LOOP_PROCESS_NEW_GROUP) flags |= POSIX_SPAWN_SETPGROUP;
    if (plan->grouping == LOOP_PROCESS_NEW_SESSION) flags |= POSIX_SPAWN_SETSID;
    if (plan->options->close_others) flags |= POSIX_SPAWN_CLOEXEC_DEFAULT;
    if (!plan->options->inherit_signals) flags |= POSIX_SPAWN_SETSIGDEF;
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGKILL);
    sigdelset(&all, SIGSTOP);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setsigmask(attributes, &plan->mask);
    return posix_spawnattr_setflags(attributes, (short)flags);
}

static int add_actions(posix_spawn_file_actions_t *actions, const struct loop__spawn_plan *plan) {
    const char *directory = plan->options->directory;
    int error = directory ? posix_spawn_file_actions_addchdir_np(actions, directory) : 0;
    for (size_t i = 0; i < plan->map->count && !error; i++) {
        const struct loop__fd_move *move = &plan->map->moves[i];
        error = move->from == move->to
                    ? posix_spawn_file_actions_addinherit_np(actions, move->to)
                    : posix_spawn_file_actions_adddup2(actions, move->from, move->to);
    }
    return error;
}

static int try_path(struct loop__spawn_plan *plan, const char *path) {
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    int error = posix_spawnattr_init(&attributes);
    if (error) return -error;
    error = posix_spawn_file_actions_init(&actions);
    if (!error) {
        error = set_attributes(&attributes, plan);
        if (!error) error = add_actions(&actions, plan);
        if (!error) {
            error = posix_spawn(&plan->pid, path, &actions, &attributes, (char *const *)plan->argv,
                                (char *const *)plan->environment);
        }
        posix_spawn_file_actions_destroy(&actions);
    }
    posix_spawnattr_destroy(&attributes);
    return -error;
}

int loop__spawn_start(struct loop__spawn_plan *plan) {
    const loop_process_options *options = plan->options;
    if (options->user || options->terminal || options->parent_death_signal ||
        (options->close_others && !POSIX_SPAWN_CLOEXEC_DEFAULT)) {
        return loop__fork_exec(plan);
    }
    /* The search would take a bad directory for a missing program. */
    struct stat directory;
    if (options->directory && stat(options->directory, &directory) < 0) return -errno;
    if (options->directory && !S_ISDIR(directory.st_mode)) return -ENOTDIR;
    return loop__search(plan, try_path);
}

#else

int loop__spawn_start(struct loop__spawn_plan *plan) {
    return loop__fork_exec(plan);
}

#endif

int loop__close_others_on_exec(void) {
#ifdef CLOSE_RANGE_CLOEXEC
    if (close_range(LOOP__STDIO_COUNT, ~0U, CLOSE_RANGE_CLOEXEC) == 0) return 0;
#endif
#ifdef F_MAXFD
    const int limit = fcntl(0, F_MAXFD) + 1;
#else
    const int limit = getdtablesize();
#endif
    for (int fd = LOOP__STDIO_COUNT; fd < limit; fd++) fcntl(fd, F_SETFD, FD_CLOEXEC);
    return 0;
}

/* macOS and FreeBSD keep the effective group in the list's first place. */
int loop__set_groups(const struct loop__spawn_plan *plan) {
    const size_t count = 1 + plan->options->user->group_count;
#ifdef __linux__
    return setgroups(count, plan->groups) < 0 ? -errno : 0;
#else
    return setgroups((int)count, plan->groups) < 0 ? -errno : 0;
#endif
}

int loop__set_user(const loop_process_user *user) {
    return setgid(user->gid) < 0 || setuid(user->uid) < 0 ? -errno : 0;
}

int loop__set_parent_death_signal(int signo) {
#ifdef PROC_PDEATHSIG_CTL
    return procctl(P_PID, 0, PROC_PDEATHSIG_CTL, &signo) < 0 ? -errno : 0;
#else
    (void)signo;
    return -ENOTSUP;
#endif
}
