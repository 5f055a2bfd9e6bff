/* A child's environment: checks, searches and merges lists of variables. */
#include "io/child.h"

#include <stdlib.h>
#include <string.h>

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

const char **loop__change_variables(const loop_t *loop, const char *const *base,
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

bool loop__variables_are_named(const char *const *list, bool need_values) {
    for (; list && *list; list++) {
        const size_t length = strcspn(*list, "=");
        if (length == 0 || (need_values && !(*list)[length])) return false;
    }
    return true;
}
