/* What files need, on macOS and the BSDs. */
#include "io/disk.h"

#include <unistd.h>

const bool loop__can_send_directly = false;

int64_t loop__disk_send(int fd, int to, int64_t offset, size_t size) {
    (void)fd;
    (void)to;
    (void)offset;
    (void)size;
    return -ENOTSUP;
}

bool loop__disk_read_cached(int fd, void *buffer, size_t size, int64_t offset, size_t *done) {
    (void)fd, (void)buffer, (void)size, (void)offset;
    *done = 0;
    return false;
}

#ifdef __APPLE__

/* fsync stops at the drive's cache here, and is all that some file systems have. */
int loop__disk_sync_once(int fd) {
    if (fcntl(fd, F_FULLFSYNC) == 0) return 0;
    if (errno != ENOTSUP && errno != ENOTTY && errno != EINVAL) return -errno;
    return (int)loop__checked(fsync(fd));
}

struct timespec loop__modified(const struct stat *status) {
    return status->st_mtimespec;
}

#else

int loop__disk_sync_once(int fd) {
    return (int)loop__checked(fsync(fd));
}

struct timespec loop__modified(const struct stat *status) {
    return status->st_mtim;
}

#endif
