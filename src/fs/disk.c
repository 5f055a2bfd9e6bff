/* Opens, reads, writes and examines files, continuing after short or interrupted calls. */
#include "fs/disk.h"

#include "base/descriptor.h"

#include <loop/pool.h>
#include <time.h>
#include <unistd.h>

int loop__disk_open(int directory, const char *path, int flags, unsigned permissions) {
    flags |= O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    int fd = 0;
    do fd = loop__own_descriptor(openat(directory, path, flags, permissions));
    while (fd == -EINTR);
    return fd;
}

/* O_NONBLOCK also declines to wait for a lease, such as a file server holds, or for a lock that the
 * flags ask for. The attempt has asked the holder to release it. */
int loop__disk_open_in_job(const char *path, int flags, unsigned permissions) {
    for (;;) {
        const int fd = loop__disk_open(AT_FDCWD, path, flags, permissions);
        struct stat status;
        if (fd != -EAGAIN || flags & O_NONBLOCK || stat(path, &status) < 0 ||
            !S_ISREG(status.st_mode)) {
            return fd;
        }
        if (loop_job_interrupted()) return -ECANCELED;
        nanosleep(&(struct timespec){.tv_nsec = 10 * LOOP_MS}, NULL);
    }
}

int loop__disk_sync(int fd, enum loop__sync_scope scope) {
    int result = 0;
    do result = loop__disk_sync_once(fd, scope);
    while (result == -EINTR);
    return result;
}

/* After EINTR the descriptor is closed all the same. */
int loop__disk_close(int fd) {
    return close(fd) < 0 && errno != EINTR ? -errno : 0;
}

int64_t loop__disk_read(int fd, void *buffer, size_t size, int64_t offset) {
    size_t done = 0;
    while (done < size) {
        if (done >= LOOP__DISK_STEP && loop_job_interrupted()) return -ECANCELED;
        const ssize_t count =
            pread(fd, (char *)buffer + done, loop__disk_step(size - done), offset + (int64_t)done);
        if (count == 0) break;
        if (count < 0 && errno != EINTR) return -errno;
        if (count > 0) done += (size_t)count;
    }
    return (int64_t)done;
}

int64_t loop__disk_write(int fd, const void *data, size_t size, int64_t offset) {
    size_t done = 0;
    while (done < size) {
        const char *rest = (const char *)data + done;
        const size_t step = loop__disk_step(size - done);
        const ssize_t count = offset == LOOP_FILE_CURRENT
                                  ? write(fd, rest, step)
                                  : pwrite(fd, rest, step, offset + (int64_t)done);
        if (count == 0) return -EIO;
        if (count < 0 && errno != EINTR) return -errno;
        if (count > 0) done += (size_t)count;
    }
    return (int64_t)done;
}

/* Returns false if time_t cannot hold it. */
static bool to_timespec(int64_t ns, struct timespec *time) {
    if (ns == LOOP_TIME_NOW || ns == LOOP_TIME_KEEP) {
        *time = (struct timespec){.tv_nsec = ns == LOOP_TIME_NOW ? UTIME_NOW : UTIME_OMIT};
        return true;
    }
    const bool borrows = ns % LOOP_SEC < 0;
    const int64_t seconds = ns / LOOP_SEC - borrows;
    *time = (struct timespec){.tv_sec = (time_t)seconds,
                              .tv_nsec = (long)(ns % LOOP_SEC + borrows * LOOP_SEC)};
    return time->tv_sec == seconds;
}

int loop__disk_set_times(int fd, const char *path, int64_t accessed_ns, int64_t modified_ns) {
    struct timespec times[2];
    if (!to_timespec(accessed_ns, &times[0]) || !to_timespec(modified_ns, &times[1]))
        return -EOVERFLOW;
    return (int)loop__checked(path ? utimensat(fd, path, times, 0) : futimens(fd, times));
}

loop_file_type loop__type_of(mode_t mode) {
    if (S_ISREG(mode)) return LOOP_FILE_REGULAR;
    if (S_ISDIR(mode)) return LOOP_FILE_DIRECTORY;
    return S_ISLNK(mode) ? LOOP_FILE_LINK : LOOP_FILE_OTHER;
}

static int64_t to_ns(struct timespec time) {
    const int64_t most = INT64_MAX / LOOP_SEC - 1; /* the year 2262 */
    const int64_t seconds = time.tv_sec;
    const int64_t bounded = seconds > most ? most : seconds < -most ? -most : seconds;
    return bounded * LOOP_SEC + time.tv_nsec;
}

int loop__fill_info(loop_file_info *info, const struct stat *status, int result) {
    if (result < 0) return -errno;
    const struct loop__file_times times = loop__times_of(status);
    *info = (loop_file_info){
        .type = loop__type_of(status->st_mode),
        .permissions = status->st_mode & 07777U,
        .size = status->st_size,
        .modified_ns = to_ns(times.modified),
        .device = (uint64_t)status->st_dev,
        .inode = status->st_ino,
        .links = status->st_nlink,
        .user = status->st_uid,
        .group = status->st_gid,
        .accessed_ns = to_ns(times.accessed),
        .changed_ns = to_ns(times.changed),
    };
    return 0;
}
