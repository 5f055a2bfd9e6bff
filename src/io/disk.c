/* Opening, reading and writing files, to the end and through interruptions. */
#include "io/disk.h"

#include "base/descriptor.h"

#include <loop/pool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* Well within what every system takes in one call, and soon over if the job is interrupted. */
enum { STEP = 16 << 20 };

static size_t step_of(size_t size) {
    return size < STEP ? size : STEP;
}

int loop__disk_open(int directory, const char *path, int flags, unsigned permissions) {
    flags |= O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    int fd = 0;
    do fd = loop__own_descriptor(openat(directory, path, flags, permissions));
    while (fd == -EINTR);
    return fd;
}

/* O_NONBLOCK also declines to wait for a lease, such as a file server holds, or for a lock that the
 * flags ask for. The attempt has told the holder to let go. */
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

int loop__disk_truncate(int fd, int64_t size) {
    while (ftruncate(fd, size) < 0) {
        if (errno != EINTR) return -errno;
    }
    return 0;
}

int loop__disk_sync(int fd) {
    int result = 0;
    do result = loop__disk_sync_once(fd);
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
        if (done >= STEP && loop_job_interrupted()) return -ECANCELED;
        const ssize_t count =
            pread(fd, (char *)buffer + done, step_of(size - done), offset + (int64_t)done);
        if (count == 0) break;
        if (count < 0 && errno != EINTR) return -errno;
        if (count > 0) done += (size_t)count;
    }
    return (int64_t)done;
}

int64_t loop__disk_write(int fd, const void *data, size_t size, int64_t offset) {
    size_t done = 0;
    while (done < size) {
        const ssize_t count =
            pwrite(fd, (const char *)data + done, step_of(size - done), offset + (int64_t)done);
        if (count == 0) return -EIO;
        if (count < 0 && errno != EINTR) return -errno;
        if (count > 0) done += (size_t)count;
    }
    return (int64_t)done;
}

/* The size that stat gives is only a guess: files grow, and those in /proc say 0. The buffer has
 * one byte more than the guess, which shows that there is more or else takes the NUL. */
static int64_t read_rest(int fd, char **data, size_t expected, size_t limit) {
    enum { FIRST_GUESS = 4095 };
    size_t done = 0;
    size_t room = 0;
    for (;;) {
        if (done > limit) return -EFBIG;
        if (done >= STEP && loop_job_interrupted()) return -ECANCELED;
        if (done == room) {
            const size_t guess = room ? 2 * room : expected ? expected : FIRST_GUESS;
            room = (guess < limit ? guess : limit) + 1;
            char *grown = realloc(*data, room);
            if (!grown) return -ENOMEM;
            *data = grown;
        }

        const size_t asked = step_of(room - done);
        const ssize_t count = read(fd, *data + done, asked);
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) return -errno;
        done += (size_t)count;
        if (count == 0 || (done == expected && (size_t)count < asked)) break;
    }
    (*data)[done] = '\0';
    return (int64_t)done;
}

int64_t loop__disk_read_whole(const char *path, char **data, size_t limit) {
    if (limit > SIZE_MAX / 4) limit = SIZE_MAX / 4;
    const int fd = loop__disk_open_in_job(path, O_RDONLY, 0);
    if (fd < 0) return fd;

    struct stat status;
    int64_t result = loop__checked(fstat(fd, &status));
    if (result == 0 && S_ISDIR(status.st_mode)) result = -EISDIR;
    if (result == 0) {
        /* Files in /sys claim a page, whatever they hold. */
        const uint64_t size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
        const bool too_large = size > limit && size > (uint64_t)status.st_blksize;
        result = too_large ? -EFBIG : read_rest(fd, data, size > limit ? 0 : (size_t)size, limit);
    }
    close(fd);
    return result;
}

loop_file_type loop__type_of(mode_t mode) {
    if (S_ISREG(mode)) return LOOP_FILE_REGULAR;
    if (S_ISDIR(mode)) return LOOP_FILE_DIRECTORY;
    return S_ISLNK(mode) ? LOOP_FILE_LINK : LOOP_FILE_OTHER;
}

loop_file_info loop__info_of(const struct stat *status) {
    const struct timespec time = loop__modified(status);
    const int64_t most = INT64_MAX / LOOP_SEC - 1; /* the year 2262 */
    const int64_t seconds = time.tv_sec;
    const int64_t bounded = seconds > most ? most : seconds < -most ? -most : seconds;
    return (loop_file_info){
        .type = loop__type_of(status->st_mode),
        .permissions = status->st_mode & 07777U,
        .size = status->st_size,
        .modified_ns = bounded * LOOP_SEC + time.tv_nsec,
        .device = (uint64_t)status->st_dev,
        .inode = status->st_ino,
        .links = status->st_nlink,
        .user = status->st_uid,
        .group = status->st_gid,
    };
}
