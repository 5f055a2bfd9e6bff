/* The file workloads with system calls alone, one after another on one thread. */
#include "blocking.h"
#include "large.h"
#include "sending.h"
#include "small.h"

#include <sys/sendfile.h>

static void open_loop(void) {}

/* It only counts the entries: it neither keeps nor sorts them. */
static int64_t list(const char *path) {
    static _Alignas(struct dirent64) char bytes[32768];
    const int fd = open(path, O_RDONLY | O_DIRECTORY);
    int64_t count = 0;
    for (ssize_t size = 0; (size = getdents64(fd, bytes, sizeof bytes)) > 0;) {
        for (ssize_t at = 0; at < size; at += ((struct dirent64 *)(bytes + at))->d_reclen) count++;
    }
    close(fd);
    return count - 2;
}

static int64_t perform(struct lane *lane) {
    struct stat status;
    switch (lane->call) {
    case OPEN:
        return open(lane->path, O_RDWR);
    case CLOSE:
        return close(lane->fd);
    case READ:
        return pread(lane->fd, lane->buffer, lane->size, lane->offset);
    case WRITE:
        return pwrite(lane->fd, lane->buffer, lane->size, lane->offset);
    case FSTAT:
        return fstat(lane->fd, &status) < 0 ? -1 : status.st_size;
    case TRUNCATE:
        return ftruncate(lane->fd, (off_t)lane->size);
    case SYNC:
        return fsync(lane->fd);
    case STAT:
        return stat(lane->path, &status) < 0 ? -1 : status.st_size;
    case RENAME:
        return rename(lane->path, lane->new_path);
    case UNLINK:
        return unlink(lane->path);
    case MKDIR:
        return mkdir(lane->path, 0700);
    case REPLACE:
        return replace(lane);
    case LIST:
        return list(lane->path);
    case READ_WHOLE:
        break;
    }
    char *data = NULL;
    const int64_t size = read_whole(lane->path, &data);
    free(data);
    return size;
}

static void run_lanes(size_t count) {
    (void)count;
    while (advance(lanes)) lanes->result = perform(lanes);
}

static int connection;

static void take_socket(int fd) {
    connection = fd;
}

static int64_t send_whole(int file, int64_t size) {
    off_t offset = 0;
    while (offset < size && sendfile(connection, file, &offset, (size_t)(size - offset)) > 0)
        continue;
    return offset;
}
