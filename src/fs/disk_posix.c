/* What files need, on macOS and the BSDs. */
#include "fs/disk.h"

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

#if defined O_SEARCH
const int loop__open_for_search = O_SEARCH;
#elif defined O_PATH
const int loop__open_for_search = O_PATH;
#else
const int loop__open_for_search = O_RDONLY;
#endif

bool loop__disk_is_leaf(int fd) {
    (void)fd;
    return false;
}

int64_t loop__disk_copy_some(int from, int to) {
#ifdef __FreeBSD__
    return copy_file_range(from, NULL, to, NULL, LOOP__DISK_STEP, 0);
#else
    (void)from, (void)to;
    return 0;
#endif
}

#ifdef __APPLE__

/* fsync stops at the drive's cache here, but some file systems have nothing else. */
int loop__disk_sync_once(int fd, enum loop__sync_scope scope) {
    (void)scope;
    if (fcntl(fd, F_FULLFSYNC) == 0) return 0;
    if (errno != ENOTSUP && errno != ENOTTY && errno != EINVAL) return -errno;
    return (int)loop__checked(fsync(fd));
}

struct loop__file_times loop__times_of(const struct stat *status) {
    return (struct loop__file_times){status->st_atimespec, status->st_mtimespec,
                                     status->st_ctimespec};
}

#else

int loop__disk_sync_once(int fd, enum loop__sync_scope scope) {
    return (int)loop__checked(scope == LOOP__SYNC_DATA ? fdatasync(fd) : fsync(fd));
}

struct loop__file_times loop__times_of(const struct stat *status) {
    return (struct loop__file_times){status->st_atim, status->st_mtim, status->st_ctim};
}

#endif
