/* What files need that is particular to Linux. */
#include "fs/disk.h"

#include <sys/sendfile.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

const bool loop__can_send_directly = true;

int64_t loop__disk_send(int fd, int to, int64_t offset, size_t size) {
    off_t position = offset;
    return loop__checked(sendfile(to, fd, &position, size));
}

/* preadv2 and RWF_NOWAIT are newer than many a libc. */
static long read_without_waiting(int fd, struct iovec *part, uint64_t offset) {
    enum { NO_WAIT = 8 };
    return syscall(SYS_preadv2, (long)fd, part, 1L, (unsigned long)offset,
                   (unsigned long)(offset >> 32), (long)NO_WAIT);
}

/* A direct read waits for the device in spite of the flag. Linux 5.9 and 5.10 may give 0 for a
 * block that is not cached, so that is taken for the end only within a block that was just read. */
bool loop__disk_read_cached(int fd, void *buffer, size_t size, int64_t offset, size_t *done) {
    enum { SMALLEST_BLOCK = 512 };
    *done = 0;
    if (size == 0 || fcntl(fd, F_GETFL) & O_DIRECT) return false;
    while (*done < size) {
        const uint64_t position = (uint64_t)offset + *done;
        struct iovec rest = {(char *)buffer + *done, size - *done};
        const long count = read_without_waiting(fd, &rest, position);
        if (count <= 0) return count == 0 && *done > 0 && position % SMALLEST_BLOCK != 0;
        *done += (size_t)count;
    }
    return true;
}

const int loop__open_for_search = O_PATH;

int loop__disk_sync_once(int fd, enum loop__sync_scope scope) {
    if (scope == LOOP__SYNC_FILE_SYSTEM) return (int)loop__checked(syncfs(fd));
    return (int)loop__checked(scope == LOOP__SYNC_DATA ? fdatasync(fd) : fsync(fd));
}

struct loop__file_times loop__times_of(const struct stat *status) {
    return (struct loop__file_times){status->st_atim, status->st_mtim, status->st_ctim};
}

/* These file systems count each subdirectory's ".." as a link. Others, such as CIFS, only seem to.
 */
bool loop__disk_is_leaf(int fd) {
    enum { EXT4 = 0xEF53, XFS = 0x58465342, TMPFS = 0x01021994 };
    struct stat status;
    struct statfs system;
    return fstat(fd, &status) == 0 && status.st_nlink == 2 && fstatfs(fd, &system) == 0 &&
           (system.f_type == EXT4 || system.f_type == XFS || system.f_type == TMPFS);
}

/* copy_file_range shares the blocks where it can, but only sendfile crosses file systems. */
int64_t loop__disk_copy_some(int from, int to) {
    const ssize_t count = copy_file_range(from, NULL, to, NULL, LOOP__DISK_STEP, 0);
    return count >= 0 ? count : sendfile(to, from, NULL, LOOP__DISK_STEP);
}
