/* Starts a child with vfork, whose cost does not depend on the parent's size. posix_spawn has no
 * way to set a user, a controlling terminal or a signal for the parent's death.
 *
 * Until it executes its program, the child uses the parent's memory while the parent's other
 * threads keep running. So it must not allocate, take a lock or run a signal handler. */
#include "base/descriptor.h"
#include "process/spawn.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

/* Each child sets this, but the parent sees that only if they share memory. On macOS, and under
 * valgrind, qemu-user and ThreadSanitizer, they do not, so an error has to come through a pipe. */
static atomic_bool child_shares_memory;

/* ---- In the child: each step returns 0 or -errno ---- */

static int checked(int result) {
    return result < 0 ? -errno : 0;
}

static void reset_signals(bool keep_ignored) {
    for (int signo = 1; signo < LOOP__SIGNAL_LIMIT; signo++) {
        struct sigaction action = {.sa_handler = SIG_DFL};
        if (keep_ignored && sigaction(signo, NULL, &action) < 0) continue;
        if (action.sa_handler != SIG_IGN) {
            sigaction(signo, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        }
    }
}

static int join_group(const struct loop__spawn_plan *plan) {
    if (plan->grouping == LOOP_PROCESS_SAME_GROUP) return 0;
    if (plan->grouping == LOOP_PROCESS_NEW_GROUP) return checked(setpgid(0, 0));
    if (setsid() < 0) return -errno;
    return plan->options->terminal ? checked(ioctl(plan->map->terminal, TIOCSCTTY, NULL)) : 0;
}

static int move_descriptors(const struct loop__spawn_plan *plan) {
    int result = plan->options->close_others ? loop__close_others_on_exec() : 0;
    for (size_t i = 0; i < plan->map->count && result == 0; i++) {
        const struct loop__fd_move *move = &plan->map->moves[i];
        result = checked(move->from == move->to ? fcntl(move->to, F_SETFD, 0)
                                                : dup2(move->from, move->to));
    }
    return result;
}

/* Setting groups needs privilege, even if there are none to drop. */
static int become_user(const struct loop__spawn_plan *plan) {
    const loop_process_user *user = plan->options->user;
    gid_t only = user->gid;
    const bool is_set = user->group_count == 0 && getgroups(1, &only) >= 0 && only == user->gid;
    const int result = loop__set_groups(plan);
    return result == 0 || (result == -EPERM && is_set) ? loop__set_user(user) : result;
}

/* A parent that died before this call sends no signal. One in another pid namespace shows as 0. */
static int follow_parent(const struct loop__spawn_plan *plan) {
    const int result = loop__set_parent_death_signal(plan->options->parent_death_signal);
    const pid_t parent = getppid();
    return result == 0 && parent != plan->parent && parent != 0 ? -ESRCH : result;
}

static int execute(struct loop__spawn_plan *plan, const char *path) {
    return checked(execve(path, (char *const *)plan->argv, (char *const *)plan->environment));
}

/* A change of user clears the signal for the parent's death, so that is set afterwards. */
static LOOP__NOINLINE _Noreturn void run_child(struct loop__spawn_plan *plan) {
    const loop_process_options *options = plan->options;
    atomic_store_explicit(&child_shares_memory, true, memory_order_relaxed);
    reset_signals(options->inherit_signals);
    int result = join_group(plan);
    if (result == 0) result = move_descriptors(plan);
    if (result == 0 && options->user) result = become_user(plan);
    if (result == 0 && options->directory) result = checked(chdir(options->directory));
    if (result == 0 && options->parent_death_signal) result = follow_parent(plan);
    if (result == 0) result = -pthread_sigmask(SIG_SETMASK, &plan->mask, NULL);
    if (result == 0) result = loop__search(plan, execute);

    plan->error = result;
    if (plan->error_pipe >= 0) (void)!write(plan->error_pipe, &result, sizeof result);
    _exit(EXIT_FAILURE);
}

/* ---- In the parent ---- */

/* vfork returns twice on one stack, so this function keeps nothing in its frame. */
static LOOP__NOINLINE pid_t fork_child(struct loop__spawn_plan *plan) {
#if LOOP__SPAWNS_LIKE_MACOS
    const pid_t pid = fork();
#else
    const pid_t pid = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
#endif
    if (pid == 0) run_child(plan); // NOLINT(clang-analyzer-unix.Vfork)
    return pid < 0 ? -errno : pid;
}

/* The child has the calling thread's state, so it must not see a signal or a cancellation. */
static pid_t fork_undisturbed(struct loop__spawn_plan *plan) {
    sigset_t all, mask;
    int cancel_state = 0;
    sigfillset(&all);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    const pid_t pid = fork_child(plan);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    pthread_setcancelstate(cancel_state, NULL);
    return pid;
}

/* The pipe ends without data once the child has executed its program. */
static void read_error(struct loop__spawn_plan *plan, int fd) {
    int error = 0;
    size_t size = 0;
    fcntl(fd, F_SETFL, 0);
    while (size < sizeof error) {
        const ssize_t count = read(fd, (char *)&error + size, sizeof error - size);
        if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN)) return;
        if (count > 0) size += (size_t)count;
    }
    plan->error = error;
}

/* vfork returns slightly before the child has let go of the parent's memory, and the pipe ends
 * after that. So a child with another user always has the pipe: see spawn_linux.c. */
int loop__fork_exec(struct loop__spawn_plan *plan) {
    int ends[2] = {-1, -1}, copy = -1, result = 0;
    plan->error_pipe = -1;
    if (plan->options->user || !atomic_load_explicit(&child_shares_memory, memory_order_relaxed)) {
        result = loop__open_pipe(ends);
        if (result < 0) return result;
        result = plan->error_pipe = loop__fd_map_protect(plan->map, ends[1], &copy);
    }
    if (result >= 0) result = plan->pid = fork_undisturbed(plan);
    loop__close_descriptor(&ends[1]);
    loop__close_descriptor(&copy);
    if (result > 0 && ends[0] >= 0) read_error(plan, ends[0]);
    loop__close_descriptor(&ends[0]);
    if (result < 0) return result;

    while (plan->error && waitpid(plan->pid, NULL, 0) < 0 && errno == EINTR) continue;
    return plan->error;
}
