/* Files: system calls that run on the pool's lane for files, as futures.
 *
 * Each call does what the system call of its name does, and settles with 0 unless it says
 * otherwise, or with the system's error. Paths are copied, and a relative one is resolved when the
 * call runs. For any other call, use loop_job.
 *
 * Calls on one descriptor take effect in call order. The one exception is that a later call does
 * not wait for loop_file_send, unless it is a close.
 *
 * On one path, loop_path_read and the calls that can change the file take effect in call order.
 * That includes loop_file_open with O_CREAT or O_TRUNC, and both paths of a rename, a copy or a
 * hard link. Any other open, and a stat, lstat, readlink, realpath, list, mkstemp or mkdtemp,
 * neither waits for other calls nor holds them up.
 *
 * Nothing else is ordered: not two descriptors of one file, a descriptor and a path, two names of
 * one file, or a directory and the paths in it.
 *
 * A call that is interrupted before it starts does nothing. One that has started keeps its result,
 * except that these settle with -ECANCELED: a listing, a copy, a read past its first 16 MB, and a
 * wait for a pipe's writer or for another process's lease.
 *
 * An open file is a plain descriptor. Close it with loop_file_close, or after the futures that use
 * it have settled. A negative descriptor is treated as the error of an earlier call, and is
 * returned again.
 */
#ifndef LIBLOOP_FILE_H
#define LIBLOOP_FILE_H

#include <loop/future.h>

#include <fcntl.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The type of a file. */
typedef enum loop_file_type {
    LOOP_FILE_OTHER,
    LOOP_FILE_REGULAR,
    LOOP_FILE_DIRECTORY,
    LOOP_FILE_LINK
} loop_file_type;

/* The contents of struct stat, in a form that does not depend on the program's feature macros. */
typedef struct loop_file_info {
    loop_file_type type;
    unsigned permissions; /* such as 0644 */
    int64_t size;
    int64_t modified_ns; /* since 1970 */
    uint64_t device, inode, links;
    uint32_t user, group;
    int64_t accessed_ns, changed_ns; /* changed_ns includes changes of attributes */

    /* Room to grow. */
    void *reserved[4];
} loop_file_info;

/* Pass this as an offset to use the descriptor's own offset, and advance it. If the file was opened
 * with O_APPEND, such a write appends. The call fails with -ESPIPE for a pipe, a socket or a
 * terminal: use a stream for those. */
#define LOOP_FILE_CURRENT INT64_C(-1)

/* Special values for a file's time: the current time, and the time that it already has. */
#define LOOP_TIME_NOW INT64_MAX
#define LOOP_TIME_KEEP INT64_MIN

/* ---- Calls on a descriptor ---- */

/* Opens a file, with the flags of open. Settles with a descriptor, which is close-on-exec, and is
 * closed if nobody receives it. The call never waits for the other end of a FIFO, and a terminal
 * never becomes the controlling terminal. */
LOOP_FUTURE_API loop_future loop_file_open(loop_t *loop, const char *path, int flags,
                                           unsigned permissions);

/* Closes fd after the earlier calls on it, even if it is interrupted or the loop is being freed. */
LOOP_FUTURE_API loop_future loop_file_close(loop_t *loop, int fd);

/* Reads from a file at an offset. Settles with the number of bytes read, which is less than size
 * only at the end of the file. On Linux, a read of up to 64 KB that the system has cached is made
 * at once, without the pool. */
LOOP_FUTURE_API loop_future loop_file_read(loop_t *loop, int fd, void *buffer, size_t size,
                                           int64_t offset);

/* Writes all of `data` at an offset, and settles with `size`. The data must stay valid until the
 * future settles. On Linux, a file that was opened with O_APPEND ignores the offset. */
LOOP_FUTURE_API loop_future loop_file_write(loop_t *loop, int fd, const void *data, size_t size,
                                            int64_t offset);

/* Stores the file's attributes in *info. */
LOOP_FUTURE_API loop_future loop_file_stat(loop_t *loop, int fd, loop_file_info *info);

/* Sets the file's size. */
LOOP_FUTURE_API loop_future loop_file_truncate(loop_t *loop, int fd, int64_t size);

/* Sets the file's permissions, such as 0644. */
LOOP_FUTURE_API loop_future loop_file_chmod(loop_t *loop, int fd, unsigned permissions);

/* Sets the file's owner and group. One that is UINT32_MAX is left unchanged. */
LOOP_FUTURE_API loop_future loop_file_chown(loop_t *loop, int fd, uint32_t user, uint32_t group);

/* Sets the file's times of access and modification. Each is in nanoseconds since 1970, or is
 * LOOP_TIME_NOW or LOOP_TIME_KEEP. */
LOOP_FUTURE_API loop_future loop_file_utime(loop_t *loop, int fd, int64_t accessed_ns,
                                            int64_t modified_ns);

/* Flushes the file, and settles with 0 once all earlier writes have reached the storage device. On
 * macOS it also flushes the device's cache. */
LOOP_FUTURE_API loop_future loop_file_sync(loop_t *loop, int fd);

/* Like loop_file_sync, but it may leave out attributes that reading does not need, as fdatasync
 * does. */
LOOP_FUTURE_API loop_future loop_file_sync_data(loop_t *loop, int fd);

/* Sends up to size bytes of a file to a stream, after the earlier writes to both. Settles with the
 * number of bytes, once the kernel has them all. That is less than size only at the end of the
 * file.
 *
 * Of the later calls on fd, only loop_file_close waits for it. While it runs, a write to the stream
 * fails with -EBUSY, and closing the stream aborts it. If the sending fails or is interrupted part
 * of the way, the stream fails too. The kernel may send from the file's own pages, so a change to
 * those bytes can reach the peer until it has read them. To change a file that may be in transit,
 * use loop_path_replace. */
LOOP_FUTURE_API loop_future loop_file_send(loop_t *loop, int fd, loop_id stream, int64_t offset,
                                           int64_t size);

/* ---- Calls on a path ---- */

/* Stores a file's attributes in *info. It follows a symbolic link. */
LOOP_FUTURE_API loop_future loop_path_stat(loop_t *loop, const char *path, loop_file_info *info);

/* Like loop_path_stat, but describes a symbolic link itself. */
LOOP_FUTURE_API loop_future loop_path_lstat(loop_t *loop, const char *path, loop_file_info *info);

/* Like loop_file_chmod, for a path. It follows a symbolic link. */
LOOP_FUTURE_API loop_future loop_path_chmod(loop_t *loop, const char *path, unsigned permissions);

/* Like loop_file_chown, for a path. It follows a symbolic link. */
LOOP_FUTURE_API loop_future loop_path_chown(loop_t *loop, const char *path, uint32_t user,
                                            uint32_t group);

/* Like loop_file_utime, for a path. It follows a symbolic link. */
LOOP_FUTURE_API loop_future loop_path_utime(loop_t *loop, const char *path, int64_t accessed_ns,
                                            int64_t modified_ns);

/* Renames a file, and replaces `to` if that exists. It does not follow a symbolic link at the end
 * of either path. */
LOOP_FUTURE_API loop_future loop_path_rename(loop_t *loop, const char *from, const char *to);

/* Makes `to` a hard link to `from`. It does not follow a symbolic link at the end of either
 * path. */
LOOP_FUTURE_API loop_future loop_path_link(loop_t *loop, const char *from, const char *to);

/* Makes a symbolic link at `path` that points to `target`. */
LOOP_FUTURE_API loop_future loop_path_symlink(loop_t *loop, const char *target, const char *path);

/* Removes a file's name. For a symbolic link, it removes the link itself. */
LOOP_FUTURE_API loop_future loop_path_unlink(loop_t *loop, const char *path);

/* Makes a directory. Its parent must exist. */
LOOP_FUTURE_API loop_future loop_path_mkdir(loop_t *loop, const char *path, unsigned permissions);

/* Removes an empty directory. It does not follow a symbolic link at the end of the path. */
LOOP_FUTURE_API loop_future loop_path_rmdir(loop_t *loop, const char *path);

/* Reads a symbolic link, and settles with the length of its target. *target is then a string for
 * the caller to pass to free, and is NULL after a failure. */
LOOP_FUTURE_API loop_future loop_path_readlink(loop_t *loop, const char *path, char **target);

/* Resolves a path to an absolute one with no symbolic links, and settles with its length. *resolved
 * is then a string for the caller to pass to free, and is NULL after a failure. */
LOOP_FUTURE_API loop_future loop_path_realpath(loop_t *loop, const char *path, char **resolved);

/* Makes a temporary file that only its owner may use. `pattern` must end with "XXXXXX". Settles
 * with a descriptor for reading and writing, as loop_file_open does. *path is then the file's path,
 * for the caller to pass to free, and is NULL after a failure. */
LOOP_FUTURE_API loop_future loop_path_mkstemp(loop_t *loop, const char *pattern, char **path);

/* Like loop_path_mkstemp, but makes a directory, and settles with 0. */
LOOP_FUTURE_API loop_future loop_path_mkdtemp(loop_t *loop, const char *pattern, char **path);

/* Reads a whole file and settles with its size. *data is then its bytes with a NUL after them, for
 * the caller to pass to free, and is NULL after a failure. Fails with -EFBIG if the file has more
 * than `limit` bytes. A FIFO, pipe or terminal is read to its end, and no thread waits for its
 * writer. */
LOOP_FUTURE_API loop_future loop_path_read(loop_t *loop, const char *path, char **data,
                                           size_t limit);

/* Replaces a file's contents, or makes the file, so that a reader or a crash sees either all of the
 * old contents or all of the new. Settles with 0 once the new contents are durable. The data must
 * stay valid until then.
 *
 * The file keeps its permissions, ACL and extended attributes and, where that is allowed, its owner
 * and group. Nobody gains access to it. A symbolic link is followed, and other hard links keep the
 * old contents. Fails with -EISDIR or -EINVAL if the path is not a regular file. */
LOOP_FUTURE_API loop_future loop_path_replace(loop_t *loop, const char *path, const void *data,
                                              size_t size);

/* The flags of loop_path_copy. */
enum { LOOP_COPY_EXCLUSIVE = 1 /* fail with -EEXIST if `to` exists */ };

/* Copies a regular file, within the kernel where it can, and settles with its size. An existing
 * `to` is replaced as loop_path_replace does, except that nothing is synced. A new one gets the
 * permissions of `from`, less the umask. After a failure, `to` is as it was. */
LOOP_FUTURE_API loop_future loop_path_copy(loop_t *loop, const char *from, const char *to,
                                           int flags);

/* One entry of loop_path_list. */
typedef struct loop_path_entry {
    const char *name;
    loop_file_type type; /* a symbolic link is not followed */
    uint64_t inode;

    /* Room to grow. */
    void *reserved[4];
} loop_path_entry;

/* Lists a directory, without "." and "..", in strcmp order, and settles with the count. *entries is
 * then one block, names included, for the caller to pass to free, and is NULL after a failure. */
LOOP_FUTURE_API loop_future loop_path_list(loop_t *loop, const char *path,
                                           loop_path_entry **entries);

#ifdef __cplusplus
}
#endif

#endif
