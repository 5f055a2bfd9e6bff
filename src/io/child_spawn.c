/* Turns a child's options into a call of posix_spawn: its environment, program and attributes. */
#include "io/child.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- The environment: lists of variables, any of which may be NULL ---- */

static size_t count_of(const char *const *list) {
    size_t count = 0;
    while (list && list[count]) count++;
    return count;
}

/* Gives the first in the list that has the same name as `variable`, or NULL. */
static const char *find_variable(const char *const *list, const char *variable) {
    const size_t length = strcspn(variable, "=");
    for (; list && *list; list++) {
        if (strncmp(*list, variable, length) == 0 && strcspn(*list, "=") == length) return *list;
    }
    return NULL;
}

/* A variable's place in its list. */
typedef const char *const *place;

static int by_name(const void *a, const void *b) {
    const char *first = **(const place *)a, *second = **(const place *)b;
    const size_t length = strcspn(first, "="), other = strcspn(second, "=");
    return length == other ? memcmp(first, second, length) : length < other ? -1 : 1;
}

/* Gives how many are left once each name has only its last place, sorted by name. */
static size_t index_changes(place *index, const char *const *changes, size_t count) {
    for (size_t i = 0; i < count; i++) index[i] = &changes[i];
    qsort((void *)index, count, sizeof *index, by_name);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || by_name(&index[i], &index[kept - 1]) != 0) {
            index[kept++] = index[i];
        } else if (index[i] > index[kept - 1]) {
            index[kept - 1] = index[i];
        }
    }
    return kept;
}

/* Gives a new list, or NULL. The last change to a name is the one that holds. */
static const char **change_variables(const loop_t *loop, const char *const *base,
                                     const char *const *changes) {
    const size_t change_count = count_of(changes);
    const size_t room = count_of(base) + change_count + 1;
    const char **merged = (const char **)loop__allocate(
        &loop->allocator, room * sizeof *base + change_count * sizeof(place));
    if (!merged) return NULL;
    place *index = (place *)(merged + room);
    const size_t names = index_changes(index, changes, change_count);

    size_t count = 0;
    for (; base && *base; base++) {
        if (!bsearch(&base, index, names, sizeof *index, by_name)) merged[count++] = *base;
    }
    for (; *changes; changes++) {
        const place *last = bsearch(&changes, index, names, sizeof *index, by_name);
        if (*last == changes && strchr(*changes, '=')) merged[count++] = *changes;
    }
    merged[count] = NULL;
    return merged;
}

static bool are_named(const char *const *list, bool need_values) {
    for (; list && *list; list++) {
        const size_t length = strcspn(*list, "=");
        if (length == 0 || (need_values && !(*list)[length])) return false;
    }
    return true;
}

bool loop__spawn_is_valid(const char *const argv[], const loop_process_options *options) {
    return argv && argv[0] && (unsigned)options->grouping <= LOOP_PROCESS_NEW_SESSION &&
           are_named(options->environment, true) && are_named(options->variables, false) &&
           loop__is_zeroed(options->reserved, sizeof options->reserved);
}

/* ---- The program ----
 *
 * It is found here since posix_spawnp would search the wrong PATH, and on some systems would hand
 * a file that is no program to a shell. Checking first also keeps the usual errors exact where
 * posix_spawn cannot report them, as under valgrind and qemu. */

static int check_file(const char *path, bool is_directory) {
    struct stat file;
    if (stat(path, &file) < 0) return -errno;
    if (is_directory && !S_ISDIR(file.st_mode)) return -ENOTDIR;
    if (!is_directory && !S_ISREG(file.st_mode)) return -EACCES;
    return faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) < 0 ? -errno : 0;
}

static int check_program(const char *directory, const char *path) {
    if (!directory || *path == '/') return check_file(path, false);
    char joined[PATH_MAX];
    const int length = snprintf(joined, sizeof joined, "%s/%s", directory, path);
    return (size_t)length < sizeof joined ? check_file(joined, false) : -ENAMETOOLONG;
}

static const char *search_path(const char *const *environment) {
    const char *variable = find_variable(environment, "PATH");
    if (!variable) variable = find_variable(loop__own_environment(), "PATH");
    const char *equals = variable ? strchr(variable, '=') : NULL;
    return equals ? equals + 1 : "/usr/bin:/bin";
}

/* As execvp does, it takes an empty entry for the working directory, and goes on past a file that
 * may not be run, but not past one that could not be examined: that might run another program. */
static int search(const char *name, const char *entries, const char *directory,
                  char path[PATH_MAX]) {
    int failure = -ENOENT;
    for (const char *entry = entries;; entry++) {
        const size_t length = strcspn(entry, ":");
        if (length + strlen(name) + sizeof "./" <= PATH_MAX) {
            (void)snprintf(path, PATH_MAX, "%.*s/%s", length ? (int)length : 1,
                           length ? entry : ".", name);
            const int result = check_program(directory, path);
            if (result == 0 || result == -ENOMEM || result == -EIO) return result;
            if (result == -EACCES) failure = result;
        }
        entry += length;
        if (!*entry) return failure;
    }
}

static int find_program(const char *name, const char *const *environment, const char *directory,
                        char path[PATH_MAX]) {
    const size_t size = strlen(name) + 1;
    if (size == 1) return -ENOENT;
    if (size > PATH_MAX) return -ENAMETOOLONG;
    const int result = directory ? check_file(directory, true) : 0;
    if (result < 0) return result;
    if (!strchr(name, '/')) return search(name, search_path(environment), directory, path);
    memcpy(path, name, size);
    return check_program(directory, path);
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
        environment = changed = change_variables(loop, environment, options->variables);
        if (!changed) return -ENOMEM;
    }

    char path[PATH_MAX];
    pid_t pid = 0;
    const char *name = options->program ? options->program : argv[0];
    int result = find_program(name, environment, options->directory, path);
    if (result == 0) {
        result = -launch(&pid, path, argv, environment ? environment : none, options, stdio);
    }
    loop__deallocate(&loop->allocator, (void *)changed);
    return result < 0 ? result : pid;
}
