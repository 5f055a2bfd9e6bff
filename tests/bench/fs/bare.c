/* The file workloads with system calls alone, one after another on one thread. */
#include "workloads/blocking.h"
#include "workloads/large.h"
#include "workloads/sending.h"
#include "workloads/small.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

void open_loop(void) {}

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

/* It overwrites the old file in place. */
static int64_t copy(const struct lane *lane) {
    const int from = open(lane->path, O_RDONLY);
    const int to = creat(lane->new_path, 0600);
    const bool copied = copy_file_range(from, NULL, to, NULL, lane->size, 0) == (ssize_t)lane->size;
    close(from);
    return close(to) == 0 && copied ? 0 : -1;
}

static int64_t make_temporary(const struct lane *lane) {
    char name[NAME_SIZE];
    (void)snprintf(name, sizeof name, "%s", lane->path);
    if (lane->call == MKSTEMP) return mkstemp(name);
    return mkdtemp(name) ? 0 : -1;
}

static int64_t perform(struct lane *lane) {
    struct stat status;
    switch (lane->call) {
    case OPEN:
        return open(lane->path, O_RDWR);
    case CLOSE:
        return close(lane->fd);
    case READ:
        if (lane->offset < 0) return read(lane->fd, lane->buffer, lane->size);
        return pread(lane->fd, lane->buffer, lane->size, lane->offset);
    case WRITE:
        if (lane->offset < 0) return write(lane->fd, lane->buffer, lane->size);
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
    case RMDIR:
        return rmdir(lane->path);
    case LSTAT:
        return lstat(lane->path, &status) < 0 ? -1 : status.st_size;
    case CHMOD:
        return chmod(lane->path, 0600);
    case SYMLINK:
        return symlink(lane->new_path, lane->path);
    case READLINK:
        return readlink(lane->path, (char[NAME_SIZE]){0}, NAME_SIZE);
    case CHOWN:
        return chown(lane->path, (uid_t)-1, (gid_t)-1);
    case UTIME:
        return utimensat(AT_FDCWD, lane->path, (struct timespec[]){{1, 0}, {1, 0}}, 0);
    case LINK:
        return link(lane->path, lane->new_path);
    case REALPATH:
        return realpath(lane->path, (char[PATH_MAX]){0}) ? 0 : -1;
    case MKSTEMP:
    case MKDTEMP:
        return make_temporary(lane);
    case SYNC_DATA:
        return fdatasync(lane->fd);
    case COPY:
        return copy(lane);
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

void run_lanes(size_t count) {
    (void)count;
    while (advance(lanes)) lanes->result = perform(lanes);
}

static int connection;

void take_socket(int fd) {
    connection = fd;
}

int64_t send_whole(int file, int64_t size) {
    off_t offset = 0;
    while (offset < size && sendfile(connection, file, &offset, (size_t)(size - offset)) > 0)
        continue;
    return offset;
}
