/* Finds the file that a child is to run.
 *
 * It is found here since posix_spawnp would search the wrong PATH, and on some systems would hand
 * a file that is no program to a shell. Checking first also keeps the usual errors exact where
 * posix_spawn cannot report them, as under valgrind and qemu. */
#include "io/child.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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
    const char *variable = loop__find_variable(environment, "PATH");
    if (!variable) variable = loop__find_variable(loop__own_environment(), "PATH");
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

int loop__find_program(const char *name, const char *const *environment, const char *directory,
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
