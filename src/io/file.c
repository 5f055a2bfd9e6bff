/* File operations as jobs. Each is a function for the pool's thread, and a call that sends it. */
#include "async/job.h"
#include "io/disk.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A copy of this much holds the loop for a few microseconds. */
enum { LARGEST_READ_AT_ONCE = 64 << 10 };

struct arguments {
    int fd;
    unsigned permissions;
    union {
        int flags;
        size_t done; /* of a read, before it came to the pool */
    };
    int64_t offset;
    size_t size;
    union {
        const void *data;
        void *buffer;
        loop_file_info *info;
        char **contents;
        loop_path_entry **entries;
    };
};

struct request {
    struct loop__job job;
    struct arguments arguments;
    union { /* what it makes, which is its own until it is given out */
        char *text;
        loop_path_entry *entries;
        int made_fd;
    };
    char paths[]; /* none, one or two */
};

static struct request *request_of(struct loop__job *job) {
    return (struct request *)job;
}

static const struct arguments *arguments_of(struct loop__job *job) {
    return &request_of(job)->arguments;
}

static const char *path_of(struct loop__job *job) {
    return request_of(job)->paths;
}

#define FILE_JOB(description, ...)                      \
    {                                                   \
        .operation = {.name = (description),            \
                      .interrupt = loop__job_interrupt, \
                      .describe = loop__job_describe},  \
        .lane = LOOP_LANE_FILES, __VA_ARGS__            \
    }

static loop_future submit(loop_t *loop, const struct loop__job_type *type,
                          struct arguments arguments, const char *path, const char *other) {
    if (arguments.fd < 0) return loop__failed(arguments.fd == -1 ? -EBADF : arguments.fd);
    if (!path || !other || arguments.offset < 0) return loop__failed(-EINVAL);
    const size_t first = strnlen(path, PATH_MAX) + 1;
    const size_t second = strnlen(other, PATH_MAX) + 1;
    if (first > PATH_MAX || second > PATH_MAX) return loop__failed(-ENAMETOOLONG);

    struct loop__job *job = NULL;
    const int result = loop__job_new(loop, type, sizeof(struct request) + first + second, &job);
    if (result < 0) return loop__failed(result);
    struct request *request = request_of(job);
    request->arguments = arguments;
    request->text = NULL; /* and made_fd is 0, which the library never makes */
    memcpy(request->paths, path, first);
    memcpy(request->paths + first, other, second);
    return loop__job_start(loop, job);
}

static loop_future on_fd(loop_t *loop, const struct loop__job_type *type,
                         struct arguments arguments) {
    return submit(loop, type, arguments, "", "");
}

static loop_future on_path(loop_t *loop, const struct loop__job_type *type, const char *path,
                           struct arguments arguments) {
    return submit(loop, type, arguments, path, "");
}

/* ---- Opening and closing ---- */

static int64_t do_open(struct loop__job *job) {
    const struct arguments *given = arguments_of(job);
    const int fd = loop__disk_open_in_job(path_of(job), given->flags, given->permissions);
    if (fd >= 0 && !(given->flags & O_NONBLOCK)) fcntl(fd, F_SETFL, given->flags);
    if (fd >= 0) request_of(job)->made_fd = fd;
    return fd;
}

/* In a forked child, what a job made may come with -ECANCELED. */
static void give_descriptor(loop_t *loop, struct loop__job *job) {
    if (job->result < 0 && request_of(job)->made_fd) close(request_of(job)->made_fd);
    loop__settle_holding(loop, job->future, job->result, LOOP__HOLDS_DESCRIPTOR);
}

loop_future loop_file_open(loop_t *loop, const char *path, int flags, unsigned permissions) {
    static const struct loop__job_type type =
        FILE_JOB("opening a file", .work = do_open, .finish = give_descriptor);
    return on_path(loop, &type, path,
                   (struct arguments){.flags = flags, .permissions = permissions});
}

static int64_t do_close(struct loop__job *job) {
    const int fd = arguments_of(job)->fd;
    request_of(job)->arguments.fd = -1;
    return loop__disk_close(fd);
}

static void ensure_closed(loop_t *loop, struct loop__job *job) {
    if (arguments_of(job)->fd >= 0) close(arguments_of(job)->fd);
    loop__settle(loop, job->future, job->result);
}

loop_future loop_file_close(loop_t *loop, int fd) {
    static const struct loop__job_type type =
        FILE_JOB("closing a file", .work = do_close, .finish = ensure_closed, .must_run = true);
    const loop_future future = on_fd(loop, &type, (struct arguments){.fd = fd});
    if (future.id > 0 || fd < 0 || !loop) return future;
    return loop_settled(loop, loop__disk_close(fd));
}

/* ---- By descriptor ---- */

/* A bad descriptor is left for `submit` to report. */
static bool is_bad_transfer(int fd, const void *data, size_t size, int64_t offset) {
    return fd >= 0 && ((!data && size > 0) || offset < 0 || size > (uint64_t)(INT64_MAX - offset));
}

static int64_t do_read(struct loop__job *job) {
    const struct arguments *given = arguments_of(job);
    char *rest = given->done > 0 ? (char *)given->buffer + given->done : given->buffer;
    const int64_t count = loop__disk_read(given->fd, rest, given->size - given->done,
                                          given->offset + (int64_t)given->done);
    return count < 0 ? count : (int64_t)given->done + count;
}

loop_future loop_file_read(loop_t *loop, int fd, void *buffer, size_t size, int64_t offset) {
    static const struct loop__job_type type = FILE_JOB("reading a file", .work = do_read);
    if (is_bad_transfer(fd, buffer, size, offset)) return loop__failed(-EINVAL);
    size_t done = 0;
    if (fd >= 0 && size <= LARGEST_READ_AT_ONCE) {
        struct loop__future *future = NULL;
        const int result = loop__future_begin(loop, &loop__no_operation, NULL, &future);
        if (result < 0) return loop__failed(result);
        if (loop__disk_read_cached(fd, buffer, size, offset, &done)) {
            return loop__completed(loop, future, (int64_t)done);
        }
        loop__future_free(loop, future);
    }
    return on_fd(loop, &type,
                 (struct arguments){
                     .fd = fd, .buffer = buffer, .size = size, .offset = offset, .done = done});
}

static int64_t do_write(struct loop__job *job) {
    const struct arguments *given = arguments_of(job);
    return loop__disk_write(given->fd, given->data, given->size, given->offset);
}

loop_future loop_file_write(loop_t *loop, int fd, const void *data, size_t size, int64_t offset) {
    static const struct loop__job_type type = FILE_JOB("writing a file", .work = do_write);
    if (is_bad_transfer(fd, data, size, offset)) return loop__failed(-EINVAL);
    return on_fd(loop, &type,
                 (struct arguments){.fd = fd, .data = data, .size = size, .offset = offset});
}

static int64_t do_truncate(struct loop__job *job) {
    return loop__disk_truncate(arguments_of(job)->fd, arguments_of(job)->offset);
}

loop_future loop_file_truncate(loop_t *loop, int fd, int64_t size) {
    static const struct loop__job_type type = FILE_JOB("truncating a file", .work = do_truncate);
    return on_fd(loop, &type, (struct arguments){.fd = fd, .offset = size});
}

static int64_t do_sync(struct loop__job *job) {
    return loop__disk_sync(arguments_of(job)->fd);
}

loop_future loop_file_sync(loop_t *loop, int fd) {
    static const struct loop__job_type type = FILE_JOB("syncing a file", .work = do_sync);
    return on_fd(loop, &type, (struct arguments){.fd = fd});
}

/* ---- Status ---- */

static int64_t describe(struct loop__job *job, int result, const struct stat *status) {
    if (result == 0) *arguments_of(job)->info = loop__info_of(status);
    return loop__checked(result);
}

static int64_t do_fstat(struct loop__job *job) {
    struct stat status;
    return describe(job, fstat(arguments_of(job)->fd, &status), &status);
}

loop_future loop_file_stat(loop_t *loop, int fd, loop_file_info *info) {
    static const struct loop__job_type type = FILE_JOB("examining a file", .work = do_fstat);
    if (!info) return loop__failed(-EINVAL);
    return on_fd(loop, &type, (struct arguments){.fd = fd, .info = info});
}

static int64_t do_stat(struct loop__job *job) {
    struct stat status;
    return describe(job, stat(path_of(job), &status), &status);
}

loop_future loop_path_stat(loop_t *loop, const char *path, loop_file_info *info) {
    static const struct loop__job_type type = FILE_JOB("examining a path", .work = do_stat);
    return on_path(loop, &type, info ? path : NULL, (struct arguments){.info = info});
}

/* ---- Names ---- */

static int64_t do_rename(struct loop__job *job) {
    const char *from = path_of(job);
    return loop__checked(rename(from, from + strlen(from) + 1));
}

loop_future loop_path_rename(loop_t *loop, const char *from, const char *to) {
    static const struct loop__job_type type = FILE_JOB("renaming a file", .work = do_rename);
    return submit(loop, &type, (struct arguments){0}, from, to);
}

static int64_t do_unlink(struct loop__job *job) {
    return loop__checked(unlink(path_of(job)));
}

loop_future loop_path_unlink(loop_t *loop, const char *path) {
    static const struct loop__job_type type = FILE_JOB("removing a file", .work = do_unlink);
    return on_path(loop, &type, path, (struct arguments){0});
}

static int64_t do_mkdir(struct loop__job *job) {
    return loop__checked(mkdir(path_of(job), (mode_t)arguments_of(job)->permissions));
}

loop_future loop_path_mkdir(loop_t *loop, const char *path, unsigned permissions) {
    static const struct loop__job_type type = FILE_JOB("making a directory", .work = do_mkdir);
    return on_path(loop, &type, path, (struct arguments){.permissions = permissions});
}

/* ---- Whole files and directories, each in one trip to the pool ---- */

static int64_t do_read_whole(struct loop__job *job) {
    return loop__disk_read_whole(path_of(job), &request_of(job)->text, arguments_of(job)->size);
}

static void give_text(loop_t *loop, struct loop__job *job) {
    if (job->result < 0) free(request_of(job)->text);
    if (job->result >= 0) *arguments_of(job)->contents = request_of(job)->text;
    loop__settle(loop, job->future, job->result);
}

loop_future loop_path_read(loop_t *loop, const char *path, char **data, size_t limit) {
    static const struct loop__job_type type =
        FILE_JOB("reading a whole file", .work = do_read_whole, .finish = give_text);
    if (data) *data = NULL;
    return on_path(loop, &type, data ? path : NULL,
                   (struct arguments){.contents = data, .size = limit});
}

static int64_t do_list(struct loop__job *job) {
    return loop__disk_list(AT_FDCWD, path_of(job), &request_of(job)->entries);
}

static void give_entries(loop_t *loop, struct loop__job *job) {
    if (job->result < 0) free(request_of(job)->entries);
    if (job->result >= 0) *arguments_of(job)->entries = request_of(job)->entries;
    loop__settle(loop, job->future, job->result);
}

loop_future loop_path_list(loop_t *loop, const char *path, loop_path_entry **entries) {
    static const struct loop__job_type type =
        FILE_JOB("listing a directory", .work = do_list, .finish = give_entries);
    if (entries) *entries = NULL;
    return on_path(loop, &type, entries ? path : NULL, (struct arguments){.entries = entries});
}

static int64_t do_replace(struct loop__job *job) {
    return loop__disk_replace(path_of(job), arguments_of(job)->data, arguments_of(job)->size);
}

loop_future loop_path_replace(loop_t *loop, const char *path, const void *data, size_t size) {
    static const struct loop__job_type type = FILE_JOB("replacing a file", .work = do_replace);
    return on_path(loop, &type, data || !size ? path : NULL,
                   (struct arguments){.data = data, .size = size});
}
