/* Replaces a file atomically and durably: write a neighbour, sync it, rename it, sync the
 * directory. */
#include "io/disk.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MOST_NAMES_TRIED = 1000, DRAFT_NAME_SIZE = 48 };

/* The file to be replaced, as a name in an open directory. */
struct target {
    int directory;
    const char *name;
    char path[PATH_MAX];
    bool exists;
    struct stat status;
};

/* Moves to the directory that holds target->path, which is relative to the present one. */
static int enter(struct target *target) {
    char *slash = strrchr(target->path, '/');
    target->name = slash ? slash + 1 : target->path;
    if (!*target->name) return slash ? -EISDIR : -ENOENT;
    if (slash) *slash = '\0';

    const char *parent = !slash ? "." : slash == target->path ? "/" : target->path;
    const int fd = loop__disk_open(target->directory, parent, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0) return fd;
    if (target->directory != AT_FDCWD) close(target->directory);
    target->directory = fd;
    return 0;
}

/* Follows symbolic links, even to a file that is not there yet. */
static int locate(struct target *target) {
    for (int links = 0; links <= LOOP__MOST_LINKS; links++) {
        int result = enter(target);
        if (result < 0) return result;
        target->exists =
            fstatat(target->directory, target->name, &target->status, AT_SYMLINK_NOFOLLOW) == 0;
        if (!target->exists) return errno == ENOENT ? 0 : -errno;
        if (S_ISREG(target->status.st_mode)) return 0;
        if (!S_ISLNK(target->status.st_mode)) {
            return S_ISDIR(target->status.st_mode) ? -EISDIR : -EINVAL;
        }

        /* The kernel refuses links that others have planted in directories such as /tmp. */
        if (fstatat(target->directory, target->name, &target->status, 0) < 0 && errno != ENOENT) {
            return -errno;
        }
        memmove(target->path, target->name, strlen(target->name) + 1);
        result = loop__disk_follow(target->directory, target->path);
        if (result < 0) return result;
    }
    return -ELOOP;
}

/* Nobody else may read a draft before it has the old file's permissions. */
static int open_draft(const struct target *target, char name[DRAFT_NAME_SIZE]) {
    static atomic_uint drafts;
    int fd = -EEXIST;
    for (int tried = 0; fd == -EEXIST && tried < MOST_NAMES_TRIED; tried++) {
        (void)snprintf(name, DRAFT_NAME_SIZE, ".loop-%ld-%u.tmp", (long)getpid(), drafts++);
        fd = loop__disk_open(target->directory, name, O_WRONLY | O_CREAT | O_EXCL,
                             target->exists ? 0600 : 0666);
    }
    return fd;
}

/* What the old file granted to its owner or its group must not pass to another. */
static int copy_access(int fd, const struct stat *old) {
    mode_t mode = old->st_mode & 07777;
    const bool keeps_both = fchown(fd, old->st_uid, old->st_gid) == 0;
    if (!keeps_both && fchown(fd, old->st_uid, (gid_t)-1) < 0) mode &= (mode_t)~S_ISUID;
    if (!keeps_both && fchown(fd, (uid_t)-1, old->st_gid) < 0) {
        mode &= (mode_t)(~(unsigned)(S_ISGID | S_IRWXG) | (mode & 07U) << 3);
    }
    return (int)loop__checked(fchmod(fd, mode));
}

static int fill(const struct target *target, int fd, const void *data, size_t size) {
    int64_t result = loop__disk_write(fd, data, size, 0);
    if (result >= 0 && target->exists) result = copy_access(fd, &target->status);
    if (result >= 0) result = loop__disk_sync(fd);
    const int closed = loop__disk_close(fd);
    return result < 0 ? (int)result : closed;
}

static int replace(const struct target *target, const void *data, size_t size) {
    char draft[DRAFT_NAME_SIZE];
    const int fd = open_draft(target, draft);
    if (fd < 0) return fd;

    int result = fill(target, fd, data, size);
    if (result == 0 && renameat(target->directory, draft, target->directory, target->name) < 0) {
        result = -errno;
    }
    if (result < 0) {
        unlinkat(target->directory, draft, 0);
        return result;
    }
    /* EINVAL says that this file system has no such thing for directories. */
    result = loop__disk_sync(target->directory);
    return result == -EINVAL ? 0 : result;
}

int loop__disk_replace(const char *path, const void *data, size_t size) {
    struct target target = {.directory = AT_FDCWD};
    if (strlen(path) >= sizeof target.path) return -ENAMETOOLONG;
    memcpy(target.path, path, strlen(path) + 1);

    int result = locate(&target);
    if (result == 0) result = replace(&target, data, size);
    if (target.directory != AT_FDCWD) close(target.directory);
    return result;
}
