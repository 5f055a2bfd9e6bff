/* Turns a child's options into a call of posix_spawn. */
#include "io/child.h"

#include <string.h>

bool loop__spawn_is_valid(const char *const argv[], const loop_process_options *options) {
    return argv && argv[0] && (unsigned)options->grouping <= LOOP_PROCESS_NEW_SESSION &&
           loop__variables_are_named(options->environment, true) &&
           loop__variables_are_named(options->variables, false) &&
           loop__is_zeroed(options->reserved, sizeof options->reserved);
}

/* ---- The call: these give 0 or an errno ---- */

static int set_attributes(posix_spawnattr_t *attributes, const loop_process_options *options) {
    int flags = options->grouping == LOOP_PROCESS_NEW_GROUP ? POSIX_SPAWN_SETPGROUP : 0;
    if (options->grouping == LOOP_PROCESS_NEW_SESSION) {
        if (!loop__spawn_new_session) return ENOTSUP;
        flags = loop__spawn_new_session;
    }
    if (!options->inherit_signals) {
        /* sigfillset leaves out glibc's own signals, which the child would then find ignored. */
        sigset_t signals;
        memset(&signals, 0xff, sizeof signals);
        sigdelset(&signals, SIGKILL);
        sigdelset(&signals, SIGSTOP);
        posix_spawnattr_setsigdefault(attributes, &signals);
        sigemptyset(&signals);
        posix_spawnattr_setsigmask(attributes, &signals);
        flags |= POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK;
    }
    return posix_spawnattr_setflags(attributes, (short)flags);
}

static int launch(pid_t *pid, const char *path, const char *const argv[],
                  const char *const *environment, const loop_process_options *options,
                  const struct loop__stdio *stdio) {
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    int error = posix_spawnattr_init(&attributes);
    if (error) return error;
    error = posix_spawn_file_actions_init(&actions);
    if (!error) {
        error = set_attributes(&attributes, options);
        if (!error) error = loop__stdio_add_actions(stdio, &actions);
        if (!error && options->directory)
            error = loop__spawn_add_chdir(&actions, options->directory);
        if (!error) {
            error = posix_spawn(pid, path, &actions, &attributes, (char *const *)argv,
                                (char *const *)environment);
        }
        posix_spawn_file_actions_destroy(&actions);
    }
    posix_spawnattr_destroy(&attributes);
    return error;
}

pid_t loop__spawn(loop_t *loop, const char *const argv[], const loop_process_options *options,
                  const struct loop__stdio *stdio) {
    static const char *const none[] = {NULL};
    const char *const *environment =
        options->environment ? options->environment : loop__own_environment();
    const char **changed = NULL;
    if (options->variables) {
        environment = changed = loop__change_variables(loop, environment, options->variables);
        if (!changed) return -ENOMEM;
    }

    char path[PATH_MAX];
    pid_t pid = 0;
    const char *name = options->program ? options->program : argv[0];
    int result = loop__find_program(name, environment, options->directory, path);
    if (result == 0) {
        result = -launch(&pid, path, argv, environment ? environment : none, options, stdio);
    }
    loop__deallocate(&loop->allocator, (void *)changed);
    return result < 0 ? result : pid;
}
