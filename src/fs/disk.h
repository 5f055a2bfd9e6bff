/* Blocking work on files. It never uses the loop, and returns -errno for any failure. */
#ifndef LOOP_DISK_H
#define LOOP_DISK_H

#include <errno.h>
#include <limits.h>
#include <loop/file.h>
#include <sys/stat.h>

static inline int64_t loop__checked(int64_t result) {
    return result < 0 ? -errno : result;
}

/* Well within what every system takes in one call, and soon over if the job is interrupted. */
enum { LOOP__DISK_STEP = 16 << 20 };

static inline size_t loop__disk_step(size_t size) {
    return size < LOOP__DISK_STEP ? size : LOOP__DISK_STEP;
}

enum loop__sync_scope { LOOP__SYNC_DATA, LOOP__SYNC_FILE, LOOP__SYNC_FILE_SYSTEM };

/* ---- disk.c ---- */

/* Opens without waiting, and leaves the descriptor non-blocking. */
int loop__disk_open(int directory, const char *path, int flags, unsigned permissions);

/* The same, within a job, except that it waits while another process has a lease on the file. */
int loop__disk_open_in_job(const char *path, int flags, unsigned permissions);

int loop__disk_close(int fd);
int loop__disk_sync(int fd, enum loop__sync_scope scope);

/* Stops short only at the end of the file. */
int64_t loop__disk_read(int fd, void *buffer, size_t size, int64_t offset);

/* The offset may be LOOP_FILE_CURRENT. */
int64_t loop__disk_write(int fd, const void *data, size_t size, int64_t offset);

/* With a NULL path, it sets the times of fd itself. */
int loop__disk_set_times(int fd, const char *path, int64_t accessed_ns, int64_t modified_ns);

loop_file_type loop__type_of(mode_t mode);

/* Takes the result of a call of the stat family, and fills in `info` if that succeeded. */
int loop__fill_info(loop_file_info *info, const struct stat *status, int result);

/* ---- disk_list.c and disk_replace.c: as the loop_path_ calls of the same names ---- */

enum loop__listing { LOOP__LIST_ALL, LOOP__LIST_DIRECTORIES };

/* If no directories are found, *entries may be left as it was. */
int64_t loop__disk_list(int directory, const char *path, enum loop__listing which,
                        loop_path_entry **entries);

int loop__disk_replace(const char *path, const void *data, size_t size);
int64_t loop__disk_copy(const char *from, const char *to, bool exclusive);

enum { LOOP__MOST_LINKS = 40 };

/* ---- access_linux.c and access_posix.c ---- */

/* A file that is being replaced, and how much of its ownership the new one has. */
struct loop__old_file {
    const char *path;
    struct stat status;
    bool keeps_owner, keeps_group;
};

/* Copies its ACL and extended attributes to fd. Returns more than 0 if that set fd's permissions.
 */
int loop__disk_copy_attributes(const struct loop__old_file *old, int fd);

/* ---- disk_linux.c and disk_posix.c ---- */

/* The flag that opens a directory for looking up names, and needs no permission to read it. */
extern const int loop__open_for_search;

/* It may sync more than `scope` asks. Only Linux can sync a file system; elsewhere the file does.
 */
int loop__disk_sync_once(int fd, enum loop__sync_scope scope);

struct loop__file_times {
    struct timespec accessed, modified, changed;
};

struct loop__file_times loop__times_of(const struct stat *status);

/* Whether an open directory is known, without reading it, to contain no directories. */
bool loop__disk_is_leaf(int fd);

/* Has the kernel copy some bytes between the current offsets of two files. After a result of 0 or
 * less, the caller must copy whatever is left. */
int64_t loop__disk_copy_some(int from, int to);

/* Reads as far as it can without waiting for storage, and so may be called on the loop's thread.
 * *done gets the count. Returns true if that is all that loop__disk_read would have read. */
bool loop__disk_read_cached(int fd, void *buffer, size_t size, int64_t offset, size_t *done);

/* Has the kernel copy from a file to a non-blocking descriptor, where it can. */
extern const bool loop__can_send_directly;
int64_t loop__disk_send(int fd, int to, int64_t offset, size_t size);

#endif
