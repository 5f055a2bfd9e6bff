/* Replaces a file atomically, with given bytes or a copy of another file. The new contents go to a
 * draft in the same directory, which is then renamed. */
#include "base/descriptor.h"
#include "fs/disk.h"

#include <loop/pool.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_NAMES_TRIED = 1000, DRAFT_NAME_SIZE = 48 };

/* The file to be replaced, as a name in an open directory. */
struct target {
    int directory;
    bool directory_is_readable;
    const char *name;
    char path[PATH_MAX];
    bool exists;
    struct loop__old_file old;
};

/* The new contents: a copy of the file `fd`, or if that is -1, `data`. Only data is made durable.
 */
struct source {
    int fd;
    const void *data;
    size_t size;
    unsigned permissions; /* for a file that does not exist yet */
};

/* ---- Finding the target ---- */

/* Moves to the directory that holds target->path, which is relative to the present one. */
static int enter(struct target *target) {
    char *slash = strrchr(target->path, '/');
    target->name = slash ? slash + 1 : target->path;
    if (!*target->name) return slash ? -EISDIR : -ENOENT;
    if (slash) *slash = '\0';

    const char *parent = !slash ? "." : slash == target->path ? "/" : target->path;
    int fd = loop__disk_open(target->directory, parent, O_RDONLY | O_DIRECTORY, 0);
    target->directory_is_readable = fd != -EACCES;
    if (fd == -EACCES)
        fd = loop__disk_open(target->directory, parent, loop__open_for_search | O_DIRECTORY, 0);
    if (fd < 0) return fd;
    if (target->directory != AT_FDCWD) close(target->directory);
    target->directory = fd;
    return 0;
}

static int require_regular(const struct stat *status) {
    return S_ISREG(status->st_mode) ? 0 : S_ISDIR(status->st_mode) ? -EISDIR : -EINVAL;
}

static int follow_link(struct target *target) {
    char text[PATH_MAX];
    const ssize_t length = readlinkat(target->directory, target->name, text, sizeof text);
    if (length < 0) return -errno;
    if (length == PATH_MAX) return -ENAMETOOLONG;
    memcpy(target->path, text, (size_t)length);
    target->path[length] = '\0';
    return 0;
}

/* Follows symbolic links, even to a file that is not there yet. */
static int locate(struct target *target) {
    for (int links = 0; links <= LOOP__MOST_LINKS; links++) {
        int result = enter(target);
        if (result < 0) return result;
        target->exists =
            fstatat(target->directory, target->name, &target->old.status, AT_SYMLINK_NOFOLLOW) == 0;
        if (!target->exists) return errno == ENOENT ? 0 : -errno;
        if (!S_ISLNK(target->old.status.st_mode)) return require_regular(&target->old.status);

        /* The kernel refuses links that others have planted in directories such as /tmp. */
        if (fstatat(target->directory, target->name, &target->old.status, 0) < 0 &&
            errno != ENOENT) {
            return -errno;
        }
        result = follow_link(target);
        if (result < 0) return result;
    }
    return -ELOOP;
}

/* ---- Filling the new file ---- */

static int64_t copy_by_reading(int from, int to) {
    enum { BUFFER_SIZE = 64 << 10 };
    char *buffer = malloc(BUFFER_SIZE);
    int64_t total = 0;
    int64_t count = buffer ? 1 : -ENOMEM;
    while (count > 0 || count == -EINTR) {
        count =
            loop_job_interrupted() ? -ECANCELED : loop__checked(read(from, buffer, BUFFER_SIZE));
        if (count > 0) count = loop__disk_write(to, buffer, (size_t)count, LOOP_FILE_CURRENT);
        if (count > 0) total += count;
    }
    free(buffer);
    return count < 0 ? count : total;
}

/* Reading always has the last word: it finds any real error, and what a file in /proc holds. */
static int64_t copy_contents(int from, int to) {
    int64_t total = 0;
    while (!loop_job_interrupted()) {
        const int64_t count = loop__disk_copy_some(from, to);
        if (count <= 0) break;
        total += count;
    }
    const int64_t rest = copy_by_reading(from, to);
    return rest < 0 ? rest : total + rest;
}

/* What the old file granted to its owner or its group must not pass to another. If the group
 * changes, users move between the group and the others, so both get only the rights that both had.
 */
static mode_t safe_permissions(const struct loop__old_file *old) {
    unsigned mode = old->status.st_mode & 07777U;
    if (!old->keeps_owner) mode &= ~(unsigned)S_ISUID;
    if (old->keeps_group) return (mode_t)mode;
    const unsigned common = mode & mode >> 3 & 07U;
    return (mode_t)((mode & ~(S_ISGID | 077U)) | common << 3 | common);
}

static int copy_access(struct loop__old_file *old, int fd) {
    const bool keeps_both = fchown(fd, old->status.st_uid, old->status.st_gid) == 0;
    old->keeps_owner = keeps_both || fchown(fd, old->status.st_uid, (gid_t)-1) == 0;
    old->keeps_group = keeps_both || fchown(fd, (uid_t)-1, old->status.st_gid) == 0;
    const int acls = loop__disk_copy_attributes(old, fd);
    if (acls < 0) return acls;

    mode_t mode = safe_permissions(old);
    if (acls > 0) { /* which has set the permissions, and which a needless chmod could alter */
        struct stat status;
        if (!(mode & 07000)) return 0;
        if (fstat(fd, &status) < 0) return -errno;
        mode = (mode & 07000) | (status.st_mode & 0777);
    }
    return (int)loop__checked(fchmod(fd, mode));
}

/* Closes fd, and returns how many bytes it has. */
static int64_t fill(int fd, const struct source *source, struct loop__old_file *old) {
    const int64_t size = source->fd < 0 ? loop__disk_write(fd, source->data, source->size, 0)
                                        : copy_contents(source->fd, fd);
    int result = size < 0 ? (int)size : old ? copy_access(old, fd) : 0;
    if (result == 0 && source->fd < 0) result = loop__disk_sync(fd, LOOP__SYNC_FILE);
    const int closed = loop__disk_close(fd);
    return result < 0 ? result : closed < 0 ? closed : size;
}

/* ---- Replacing ---- */

/* Nobody else may read a draft before it has the old file's permissions. */
static int open_draft(const struct target *target, unsigned permissions,
                      char name[DRAFT_NAME_SIZE]) {
    static atomic_uint drafts;
    int fd = -EEXIST;
    for (int tried = 0; fd == -EEXIST && tried < MOST_NAMES_TRIED; tried++) {
        (void)snprintf(name, DRAFT_NAME_SIZE, ".loop-%ld-%u.tmp", (long)getpid(), drafts++);
        fd = loop__disk_open(target->directory, name, O_WRONLY | O_CREAT | O_EXCL,
                             target->exists ? 0600 : permissions);
    }
    return fd;
}

/* A directory that may not be read cannot be synced, so `file` leads to its whole file system.
 * EINVAL means that the file system has no sync for directories. */
static int sync_rename(const struct target *target, int file) {
    if (!target->directory_is_readable)
        return file < 0 ? file : loop__disk_sync(file, LOOP__SYNC_FILE_SYSTEM);
    const int result = loop__disk_sync(target->directory, LOOP__SYNC_FILE);
    return result == -EINVAL ? 0 : result;
}

static int64_t write_and_rename(struct target *target, const struct source *source) {
    char draft[DRAFT_NAME_SIZE];
    const int fd = open_draft(target, source->permissions, draft);
    if (fd < 0) return fd;
    int duplicate = target->directory_is_readable ? -1 : loop__duplicate(fd);

    int64_t result = fill(fd, source, target->exists ? &target->old : NULL);
    if (result >= 0 && renameat(target->directory, draft, target->directory, target->name) < 0)
        result = -errno;
    if (result < 0) {
        unlinkat(target->directory, draft, 0);
    } else if (source->fd < 0) {
        result = sync_rename(target, duplicate);
    }
    loop__close_descriptor(&duplicate);
    return result;
}

static int64_t replace(const char *path, const struct source *source) {
    struct target target = {.directory = AT_FDCWD, .old.path = path};
    if (strlen(path) >= sizeof target.path) return -ENAMETOOLONG;
    memcpy(target.path, path, strlen(path) + 1);

    int64_t result = locate(&target);
    if (result == 0) result = write_and_rename(&target, source);
    if (target.directory != AT_FDCWD) close(target.directory);
    return result;
}

int loop__disk_replace(const char *path, const void *data, size_t size) {
    return (int)replace(
        path, &(struct source){.fd = -1, .data = data, .size = size, .permissions = 0666});
}

static int64_t create(const char *path, const struct source *source) {
    const int fd =
        loop__disk_open(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, source->permissions);
    if (fd < 0) return fd;
    const int64_t result = fill(fd, source, NULL);
    if (result < 0) unlink(path);
    return result;
}

int64_t loop__disk_copy(const char *from, const char *to, bool exclusive) {
    const int fd = loop__disk_open_in_job(from, O_RDONLY, 0);
    if (fd < 0) return fd;
    struct stat status;
    int64_t result = fstat(fd, &status) < 0 ? -errno : require_regular(&status);
    if (result == 0) {
        const struct source source = {.fd = fd, .permissions = status.st_mode & 0777U};
        result = exclusive ? create(to, &source) : replace(to, &source);
    }
    close(fd);
    return result;
}
