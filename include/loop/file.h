/* Files, as futures on the pool's own lane for them.
 *
 * Each call does what the system call of its name does, and gives its error. Paths are copied, and
 * a relative one is resolved when the call runs. Calls that are in flight together run in any
 * order. One that is interrupted before it starts does nothing. One that has started keeps its
 * result, but for a listing, a read past its first 16 MB and a wait for another process's lease,
 * which give -ECANCELED. For any other call, use loop_job.
 *
 * An open file is a plain descriptor. Keep it open until the futures that use it have settled. A
 * negative descriptor is taken for an earlier error, and is passed on.
 */
#ifndef LIBLOOP_FILE_H
#define LIBLOOP_FILE_H

#include <loop/future.h>

#include <fcntl.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum loop_file_type {
    LOOP_FILE_OTHER,
    LOOP_FILE_REGULAR,
    LOOP_FILE_DIRECTORY,
    LOOP_FILE_LINK
} loop_file_type;

/* What struct stat says, in a form that does not depend on the program's feature macros. */
typedef struct loop_file_info {
    loop_file_type type;
    unsigned permissions; /* such as 0644 */
    int64_t size;
    int64_t modified_ns; /* since 1970 */
    uint64_t device, inode, links;
    uint32_t user, group;
} loop_file_info;

/* ---- By descriptor ---- */

/* Gives a descriptor, which is close-on-exec, and is closed if nobody receives it. It never waits
 * for the other end of a FIFO, and never becomes the controlling terminal. */
LOOP_FUTURE_API loop_future loop_file_open(loop_t *loop, const char *path, int flags,
                                           unsigned permissions);

/* Closes fd whatever happens, even if it is interrupted or the loop is being freed. */
LOOP_FUTURE_API loop_future loop_file_close(loop_t *loop, int fd);

/* Gives the number of bytes read, which is less than size only at the end of the file. On Linux, a
 * read of up to 64 KB that the system has cached is made at once, without the pool. */
LOOP_FUTURE_API loop_future loop_file_read(loop_t *loop, int fd, void *buffer, size_t size,
                                           int64_t offset);

/* Writes all of data, which must last until the future settles, and gives size. */
LOOP_FUTURE_API loop_future loop_file_write(loop_t *loop, int fd, const void *data, size_t size,
                                            int64_t offset);

LOOP_FUTURE_API loop_future loop_file_stat(loop_t *loop, int fd, loop_file_info *info);
LOOP_FUTURE_API loop_future loop_file_truncate(loop_t *loop, int fd, int64_t size);

/* Gives 0 once the file is on the storage itself, on macOS too. */
LOOP_FUTURE_API loop_future loop_file_sync(loop_t *loop, int fd);

/* Sends up to size bytes of a file to a stream, after what has been written to it. Gives how many
 * once the kernel has them all; that is less than size only at the end of the file.
 *
 * Meanwhile writing to the stream is -EBUSY, and closing it aborts it. If the sending fails or is
 * interrupted part of the way, the stream fails too. The kernel may send from the file's own pages,
 * so a change to those bytes can reach the peer until it has read them: use loop_path_replace. */
LOOP_FUTURE_API loop_future loop_file_send(loop_t *loop, int fd, loop_id stream, int64_t offset,
                                           int64_t size);

/* ---- By path ---- */

/* It follows symbolic links. */
LOOP_FUTURE_API loop_future loop_path_stat(loop_t *loop, const char *path, loop_file_info *info);

LOOP_FUTURE_API loop_future loop_path_rename(loop_t *loop, const char *from, const char *to);
LOOP_FUTURE_API loop_future loop_path_unlink(loop_t *loop, const char *path);
LOOP_FUTURE_API loop_future loop_path_mkdir(loop_t *loop, const char *path, unsigned permissions);

/* Reads a whole file and gives its size. *data is then its bytes with a NUL after them, for the
 * caller to pass to free, and is NULL after a failure. A file of more than `limit` bytes is -EFBIG.
 * A FIFO or device that has nothing to give at once is -EAGAIN. */
LOOP_FUTURE_API loop_future loop_path_read(loop_t *loop, const char *path, char **data,
                                           size_t limit);

/* Replaces a file's contents, or makes the file, so that a reader or a crash sees all of the old or
 * all of the new. Gives 0 once the new is durable; data must last until then. The file keeps its
 * permissions and, where that is allowed, its owner. A symbolic link is followed, and other hard
 * links keep the old contents. Anything but a regular file is -EISDIR or -EINVAL. */
LOOP_FUTURE_API loop_future loop_path_replace(loop_t *loop, const char *path, const void *data,
                                              size_t size);

typedef struct loop_path_entry {
    const char *name;
    loop_file_type type; /* a symbolic link is not followed */
    uint64_t inode;
} loop_path_entry;

/* Lists a directory, without "." and "..", in strcmp order, and gives the count. *entries is then
 * one block, names included, for the caller to pass to free, and is NULL after a failure. */
LOOP_FUTURE_API loop_future loop_path_list(loop_t *loop, const char *path,
                                           loop_path_entry **entries);

#ifdef __cplusplus
}
#endif

#endif
