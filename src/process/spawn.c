/* Checks a child's options, and turns them into a plan for starting it. */
#include "process/spawn.h"

#include <limits.h>
#include <unistd.h>

/* More descriptors or groups than any system allows. It keeps sizes from overflowing. */
enum { LARGEST_COUNT = 1 << 24 };

static bool is_array(const void *items, size_t count) {
    return count == 0 || (items && count <= LARGEST_COUNT);
}

static bool is_signal_or_zero(int signo) {
    sigset_t set;
    sigemptyset(&set);
    return signo == 0 || (signo > 0 && sigaddset(&set, signo) == 0);
}

/* To the system, an id of -1 means "unchanged", which would leave the child privileged. */
static bool user_is_valid(const loop_process_user *user) {
    return !user ||
           (user->uid != (uid_t)-1 && user->gid != (gid_t)-1 &&
            is_array(user->groups, user->group_count) && loop__reserved_is_zero(user->reserved));
}

static bool terminal_is_valid(const loop_process_terminal *terminal) {
    return !terminal || ((unsigned)terminal->size.columns <= USHRT_MAX &&
                         (unsigned)terminal->size.rows <= USHRT_MAX &&
                         loop__reserved_is_zero(terminal->reserved));
}

bool loop__spawn_is_valid(const char *const argv[], const loop_process_options *options) {
    return argv && argv[0] && (unsigned)options->grouping <= LOOP_PROCESS_NEW_SESSION &&
           loop__variables_are_named(options->environment, true) &&
           loop__variables_are_named(options->variables, false) &&
           is_array(options->descriptors, options->descriptor_count) &&
           user_is_valid(options->user) && terminal_is_valid(options->terminal) &&
           is_signal_or_zero(options->end_signal) &&
           is_signal_or_zero(options->parent_death_signal) &&
           loop__reserved_is_zero(options->reserved);
}

loop_grouping loop__spawn_grouping(const loop_process_options *options) {
    if (options->terminal) return LOOP_PROCESS_NEW_SESSION;
    const bool needs_group = options->end_group && options->grouping == LOOP_PROCESS_SAME_GROUP;
    return needs_group ? LOOP_PROCESS_NEW_GROUP : options->grouping;
}

static int prepare(const loop_t *loop, struct loop__spawn_plan *plan) {
    const loop_process_user *user = plan->options->user;
    plan->environment = loop__child_environment(loop, plan->options);
    plan->path = plan->environment ? loop__memory_new(loop, loop__search_prepare(plan)) : NULL;
    if (!plan->path) return -ENOMEM;
    if (user) {
        plan->groups = loop__memory_new(loop, (1 + user->group_count) * sizeof *plan->groups);
        if (!plan->groups) return -ENOMEM;
        plan->groups[0] = user->gid;
        for (size_t i = 0; i < user->group_count; i++) plan->groups[1 + i] = user->groups[i];
    }
    sigemptyset(&plan->mask);
    if (plan->options->inherit_signals) pthread_sigmask(SIG_BLOCK, NULL, &plan->mask);
    if (plan->options->parent_death_signal) plan->parent = getpid();
    return 0;
}

pid_t loop__spawn(loop_t *loop, const char *const argv[], const loop_process_options *options,
                  struct loop__fd_map *map) {
    struct loop__spawn_plan plan = {
        .argv = argv, .options = options, .map = map, .grouping = loop__spawn_grouping(options)};
    int result = prepare(loop, &plan);
    if (result == 0) result = loop__spawn_start(&plan);
    loop__memory_free(loop, plan.groups);
    loop__memory_free(loop, plan.path);
    loop__memory_free(loop, (void *)plan.environment);
    return result < 0 ? result : plan.pid;
}
