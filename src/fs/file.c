/* The file calls that take or make a descriptor. */
#include "fs/request.h"

#include <unistd.h>

/* A copy of this much holds the loop for a few microseconds. */
enum { LARGEST_READ_AT_ONCE = 64 << 10 };

/* ---- Opening and closing ---- */

static int64_t do_open(struct loop__file_request *request) {
    const struct loop__file_arguments *given = &request->given;
    const int fd = loop__disk_open_in_job(request->path, given->flags, given->permissions);
    if (fd >= 0 && !(given->flags & O_NONBLOCK)) fcntl(fd, F_SETFL, given->flags);
    return request->made.fd = fd;
}

loop_future loop_file_open(loop_t *loop, const char *path, int flags, unsigned permissions) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("opening a file", do_open)};
    static const struct loop__file_call changing_call = {LOOP__FILE_CALL("opening a file", do_open),
                                                         .access = LOOP__WRITES};
    return loop__submit_on_path(
        loop, flags & (O_CREAT | O_TRUNC) ? &changing_call : &call, path,
        (struct loop__file_arguments){.flags = flags, .permissions = permissions});
}

static int64_t do_close(struct loop__file_request *request) {
    const int fd = request->given.fd;
    request->given.fd = -1;
    return loop__disk_close(fd);
}

loop_future loop_file_close(loop_t *loop, int fd) {
    static const struct loop__file_call call = {
        .job = {LOOP__FILE_JOB_FIELDS("closing a file"), .must_run = true},
        .run = do_close,
        .access = LOOP__CLOSES};
    const loop_future future =
        loop__submit_on_fd(loop, &call, (struct loop__file_arguments){.fd = fd});
    if (future.id > 0 || fd < 0 || loop__check(loop) < 0 || loop__order_close_later(loop, fd))
        return future;
    return loop_settled(loop, loop__disk_close(fd));
}

/* ---- Reading and writing ---- */

static int check_transfer(int fd, const void *data, size_t size, int64_t offset) {
    if (fd < 0) return fd;
    const uint64_t room = (uint64_t)(INT64_MAX - (offset < 0 ? 0 : offset));
    return (data || size == 0) && offset >= LOOP_FILE_CURRENT && size <= room ? 0 : -EINVAL;
}

static int64_t start_of(const struct loop__file_arguments *given) {
    return given->offset == LOOP_FILE_CURRENT ? loop__checked(lseek(given->fd, 0, SEEK_CUR))
                                              : given->offset;
}

/* The file's offset moves only once a read has succeeded, so one that fails has taken nothing. */
static int64_t end_read(const struct loop__file_arguments *given, int64_t count) {
    const bool moves = given->offset == LOOP_FILE_CURRENT && count > 0;
    return moves && lseek(given->fd, count, SEEK_CUR) < 0 ? -errno : count;
}

static int64_t do_read(struct loop__file_request *request) {
    const struct loop__file_arguments *given = &request->given;
    const int64_t start = start_of(given);
    return start < 0
               ? start
               : end_read(given, loop__disk_read(given->fd, given->buffer, given->size, start));
}

/* Returns false if the read must go to the pool. */
static bool read_at_once(const loop_t *loop, const struct loop__file_arguments *given,
                         int64_t *result) {
    if (loop__order_has_writer(loop, given->fd)) return false;
    const int64_t start = start_of(given);
    size_t done = 0;
    if (start < 0 || !loop__disk_read_cached(given->fd, given->buffer, given->size, start, &done))
        return false;
    *result = end_read(given, (int64_t)done);
    return true;
}

loop_future loop_file_read(loop_t *loop, int fd, void *buffer, size_t size, int64_t offset) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("reading a file", do_read),
                                                .access = LOOP__READS, .has_range = true};
    const struct loop__file_arguments given = {
        .fd = fd, .buffer = buffer, .size = size, .offset = offset};
    int64_t result = check_transfer(fd, buffer, size, offset);
    if (result < 0) return loop__failed(result);
    if (size <= LARGEST_READ_AT_ONCE) {
        struct loop__future *future = NULL;
        result = loop__future_begin(loop, &loop__no_operation, &future);
        if (result < 0) return loop__failed(result);
        if (read_at_once(loop, &given, &result)) return loop__completed(loop, future, result);
        loop__future_free(loop, future);
    }
    return loop__submit_on_fd(loop, &call, given);
}

/* Asking for the offset refuses a pipe, which could block the thread for ever or raise SIGPIPE. */
static int64_t do_write(struct loop__file_request *request) {
    const struct loop__file_arguments *given = &request->given;
    const int64_t start = start_of(given);
    return start < 0 ? start : loop__disk_write(given->fd, given->data, given->size, given->offset);
}

loop_future loop_file_write(loop_t *loop, int fd, const void *data, size_t size, int64_t offset) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("writing a file", do_write),
                                                .access = LOOP__WRITES, .has_range = true};
    const int result = check_transfer(fd, data, size, offset);
    if (result < 0) return loop__failed(result);
    return loop__submit_on_fd(
        loop, &call,
        (struct loop__file_arguments){.fd = fd, .data = data, .size = size, .offset = offset});
}

static int64_t do_truncate(struct loop__file_request *request) {
    while (ftruncate(request->given.fd, request->given.offset) < 0) {
        if (errno != EINTR) return -errno;
    }
    return 0;
}

loop_future loop_file_truncate(loop_t *loop, int fd, int64_t size) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("truncating a file", do_truncate),
                                                .access = LOOP__WRITES};
    return loop__submit_on_fd(loop, &call, (struct loop__file_arguments){.fd = fd, .offset = size});
}

static int64_t do_sync(struct loop__file_request *request) {
    return loop__disk_sync(request->given.fd, LOOP__SYNC_FILE);
}

loop_future loop_file_sync(loop_t *loop, int fd) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("syncing a file", do_sync),
                                                .access = LOOP__SYNCS};
    return loop__submit_on_fd(loop, &call, (struct loop__file_arguments){.fd = fd});
}

static int64_t do_sync_data(struct loop__file_request *request) {
    return loop__disk_sync(request->given.fd, LOOP__SYNC_DATA);
}

loop_future loop_file_sync_data(loop_t *loop, int fd) {
    static const struct loop__file_call call = {
        LOOP__FILE_CALL("syncing a file's data", do_sync_data), .access = LOOP__SYNCS};
    return loop__submit_on_fd(loop, &call, (struct loop__file_arguments){.fd = fd});
}

/* ---- Attributes ---- */

static int64_t do_stat(struct loop__file_request *request) {
    struct stat status;
    return loop__fill_info(request->given.info, &status, fstat(request->given.fd, &status));
}

loop_future loop_file_stat(loop_t *loop, int fd, loop_file_info *info) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("examining a file", do_stat),
                                                .access = LOOP__READS};
    if (!info) return loop__failed(-EINVAL);
    return loop__submit_on_fd(loop, &call, (struct loop__file_arguments){.fd = fd, .info = info});
}

static int64_t do_chmod(struct loop__file_request *request) {
    return loop__checked(fchmod(request->given.fd, (mode_t)request->given.permissions));
}

loop_future loop_file_chmod(loop_t *loop, int fd, unsigned permissions) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("changing permissions", do_chmod),
                                                .access = LOOP__WRITES};
    return loop__submit_on_fd(loop, &call,
                              (struct loop__file_arguments){.fd = fd, .permissions = permissions});
}

static int64_t do_chown(struct loop__file_request *request) {
    const struct loop__file_arguments *given = &request->given;
    return loop__checked(fchown(given->fd, given->owner.user, given->owner.group));
}

loop_future loop_file_chown(loop_t *loop, int fd, uint32_t user, uint32_t group) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("changing an owner", do_chown),
                                                .access = LOOP__WRITES};
    return loop__submit_on_fd(loop, &call,
                              (struct loop__file_arguments){.fd = fd, .owner = {user, group}});
}

static int64_t do_utime(struct loop__file_request *request) {
    const struct loop__file_arguments *given = &request->given;
    return loop__disk_set_times(given->fd, NULL, given->times.accessed_ns,
                                given->times.modified_ns);
}

loop_future loop_file_utime(loop_t *loop, int fd, int64_t accessed_ns, int64_t modified_ns) {
    static const struct loop__file_call call = {LOOP__FILE_CALL("changing times", do_utime),
                                                .access = LOOP__WRITES};
    return loop__submit_on_fd(
        loop, &call, (struct loop__file_arguments){.fd = fd, .times = {accessed_ns, modified_ns}});
}
