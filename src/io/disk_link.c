/* Follows one symbolic link. It is apart from disk.c so that a path watch does not link the pool.
 */
#include "io/disk.h"

#include <string.h>
#include <unistd.h>

int loop__disk_follow(int directory, char path[PATH_MAX]) {
    char target[PATH_MAX];
    const ssize_t size = readlinkat(directory, path, target, sizeof target);
    if (size <= 0) return size < 0 ? -errno : -ENOENT;

    char *slash = *target == '/' ? NULL : strrchr(path, '/');
    char *place = slash ? slash + 1 : path;
    if (size >= path + PATH_MAX - place) return -ENAMETOOLONG;
    memcpy(place, target, (size_t)size);
    place[size] = '\0';
    return 0;
}
