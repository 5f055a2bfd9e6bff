/* What files need that is particular to Linux. */
#include "io/disk.h"

#include <sys/sendfile.h>
#include <unistd.h>

const bool loop__can_send_directly = true;

int64_t loop__disk_send(int fd, int to, int64_t offset, size_t size) {
    off_t position = offset;
    return loop__checked(sendfile(to, fd, &position, size));
}

int loop__disk_sync_once(int fd) {
    return (int)loop__checked(fsync(fd));
}

struct timespec loop__modified(const struct stat *status) {
    return status->st_mtim;
}
