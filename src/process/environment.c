/* A child's environment: checks, searches and merges lists of variables. */
#include "process/spawn.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A shared library cannot count on linking with `environ` itself. */
#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#elif !defined __linux__
extern char **environ __attribute__((weak));
#endif

const char *const *loop__own_environment(void) {
    return (const char *const *)environ;
}

static size_t count_of(const char *const *list) {
    size_t count = 0;
    while (list && list[count]) count++;
    return count;
}

const char *loop__find_variable(const char *const *list, const char *variable) {
    const size_t length = strcspn(variable, "=");
    for (; list && *list; list++) {
        if (strncmp(*list, variable, length) == 0 && strcspn(*list, "=") == length) return *list;
    }
    return NULL;
}

static int compare_names(const char *first, const char *second) {
    const size_t length = strcspn(first, "="), other = strcspn(second, "=");
    return length == other ? memcmp(first, second, length) : length < other ? -1 : 1;
}

/* Compares two pointers into one list of variables. */
static int by_name_and_position(const void *a, const void *b) {
    const char **first = *(const char **const *)a, **second = *(const char **const *)b;
    const int order = compare_names(*first, *second);
    return order ? order : (first > second) - (first < second);
}

/* Applies the changes in `all`, which follow the base. `sorted` has room for `count` pointers. */
static void apply_changes(const char **all, size_t base_count, size_t count, const char ***sorted) {
    for (size_t i = 0; i < count; i++) sorted[i] = &all[i];
    qsort((void *)sorted, count, sizeof *sorted, by_name_and_position);

    /* Going backwards, a change comes before the entries that it replaces. */
    const char *change = NULL;
    for (size_t i = count; i-- > 0;) {
        const bool replaced = change && compare_names(change, *sorted[i]) == 0;
        if (sorted[i] >= all + base_count) change = *sorted[i];
        if (replaced || !strchr(*sorted[i], '=')) *sorted[i] = NULL;
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (all[i]) all[kept++] = all[i];
    }
    all[kept] = NULL;
}

/* Returns the change that makes PWD name the directory, or else removes it. */
static const char *change_pwd(const char *directory, char *room) {
    memcpy(room, "PWD=", sizeof "PWD=");
    return realpath(directory, room + strlen("PWD=")) ? room : "PWD";
}

const char **loop__child_environment(const loop_t *loop, const loop_process_options *options) {
    const char *const *base = options->environment ? options->environment : loop__own_environment();
    const bool changes_pwd = options->directory && loop__find_variable(base, "PWD");
    const size_t base_count = count_of(base), change_count = count_of(options->variables);
    const size_t count = base_count + changes_pwd + change_count;
    const size_t pwd_size = changes_pwd ? sizeof "PWD=" + PATH_MAX : 0;
    const char **all =
        (const char **)loop__memory_new(loop, (2 * count + 1) * sizeof *all + pwd_size);
    if (!all) return NULL;
    const char ***sorted = (const char ***)(all + count + 1);

    const char **next = all;
    for (size_t i = 0; i < base_count; i++) *next++ = base[i];
    if (changes_pwd) *next++ = change_pwd(options->directory, (char *)(sorted + count));
    for (size_t i = 0; i < change_count; i++) *next++ = options->variables[i];
    *next = NULL;
    if (count > base_count) apply_changes(all, base_count, count, sorted);
    return all;
}

bool loop__variables_are_named(const char *const *list, bool need_values) {
    for (; list && *list; list++) {
        const size_t length = strcspn(*list, "=");
        if (length == 0 || (need_values && !(*list)[length])) return false;
    }
    return true;
}
