/* Blocking work on files. It knows no loop, and gives -errno for any failure. */
#ifndef LOOP_DISK_H
#define LOOP_DISK_H

#include <errno.h>
#include <limits.h>
#include <loop/file.h>
#include <sys/stat.h>

static inline int64_t loop__checked(int64_t result) {
    return result < 0 ? -errno : result;
}

/* ---- disk.c ---- */

/* Opens without waiting, and leaves the descriptor non-blocking. */
int loop__disk_open(int directory, const char *path, int flags, unsigned permissions);

/* The same, within a job, except that it waits while another process has a lease on the file. */
int loop__disk_open_in_job(const char *path, int flags, unsigned permissions);

int loop__disk_close(int fd);
int loop__disk_truncate(int fd, int64_t size);
int loop__disk_sync(int fd);

/* Stops short only at the end of the file. */
int64_t loop__disk_read(int fd, void *buffer, size_t size, int64_t offset);
int64_t loop__disk_write(int fd, const void *data, size_t size, int64_t offset);

/* Gives the size. Whatever the result, *data is NULL or is for the caller to free. */
int64_t loop__disk_read_whole(const char *path, char **data, size_t limit);

loop_file_type loop__type_of(mode_t mode);
loop_file_info loop__info_of(const struct stat *status);

/* ---- disk_link.c ---- */

enum { LOOP__MOST_LINKS = 40 };

/* Changes the path of a symbolic link to the path that it leads to, from the same directory. Gives
 * -EINVAL if it is no link. */
int loop__disk_follow(int directory, char path[PATH_MAX]);

/* ---- disk_list.c and disk_replace.c: as loop_path_list and loop_path_replace ---- */

int64_t loop__disk_list(int directory, const char *path, loop_path_entry **entries);
int loop__disk_replace(const char *path, const void *data, size_t size);

/* ---- disk_linux.c and disk_posix.c ---- */

int loop__disk_sync_once(int fd);
struct timespec loop__modified(const struct stat *status);

/* Reads as far as it can without waiting for storage, and so may be called on the loop's thread.
 * *done gets the count. Gives true if that is all that loop__disk_read would have read. */
bool loop__disk_read_cached(int fd, void *buffer, size_t size, int64_t offset, size_t *done);

/* Has the kernel copy from a file to a non-blocking descriptor, where it can. */
extern const bool loop__can_send_directly;
int64_t loop__disk_send(int fd, int to, int64_t offset, size_t size);

#endif
