/* What files need that is particular to Linux. */
#include "io/disk.h"

#include <sys/sendfile.h>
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

int loop__disk_sync_once(int fd) {
    return (int)loop__checked(fsync(fd));
}

struct timespec loop__modified(const struct stat *status) {
    return status->st_mtim;
}
