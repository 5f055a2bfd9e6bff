/* Looks for a child's program by trying to run each candidate, so the child's own user and
 * directory decide. execvp would search the parent's PATH, and pass unknown files to a shell. */
#include "process/spawn.h"

#include <string.h>

size_t loop__search_prepare(struct loop__spawn_plan *plan) {
    const char *variable = loop__find_variable(plan->environment, "PATH");
    if (!variable) variable = loop__find_variable(loop__own_environment(), "PATH");
    const char *equals = variable ? strchr(variable, '=') : NULL;
    plan->search_path = equals ? equals + 1 : "/usr/bin:/bin";
    plan->program = plan->options->program ? plan->options->program : plan->argv[0];
    return strlen(plan->search_path) + strlen(plan->program) + sizeof "./";
}

/* After any other error, going on might run a different program from the one that was meant. */
static bool is_absent(int result) {
    return result == -ENOENT || result == -ENOTDIR || result == -ELOOP || result == -ENAMETOOLONG ||
           result == -ESTALE || result == -ENODEV || result == -ETIMEDOUT;
}

/* Like execvp, it takes an empty entry for the working directory, and skips a file that may not be
 * run. */
int loop__search(struct loop__spawn_plan *plan,
                 int (*attempt)(struct loop__spawn_plan *plan, const char *path)) {
    enum { LONGEST_NAME = 255 };
    const size_t size = strlen(plan->program) + 1;
    if (size == 1) return -ENOENT;
    if (strchr(plan->program, '/')) return attempt(plan, plan->program);
    if (size > LONGEST_NAME + 1) return -ENAMETOOLONG;

    int failure = -ENOENT;
    for (const char *entry = plan->search_path;; entry++) {
        const size_t length = strcspn(entry, ":"), prefix = length ? length : 1;
        memcpy(plan->path, length ? entry : ".", prefix);
        plan->path[prefix] = '/';
        memcpy(plan->path + prefix + 1, plan->program, size);
        const int result = attempt(plan, plan->path);
        if (result == -EACCES) {
            failure = result;
        } else if (!is_absent(result)) {
            return result;
        }
        entry += length;
        if (!*entry) return failure;
    }
}
