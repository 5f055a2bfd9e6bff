/* The file workloads on libuv. It has no call for a whole file, so each of those is one job. */
#include <stdlib.h>
#include <uv.h>

#include "workloads/blocking.h"
#include "workloads/large.h"
#include "workloads/sending.h"
#include "workloads/small.h"

static uv_loop_t loop;
static struct request {
    union {
        uv_fs_t fs;
        uv_work_t work;
    };
    char *data;
} requests[MOST_LANES];

void open_loop(void) {
    BENCH_CHECK(uv_loop_init(&loop) == 0);
}

static struct lane *lane_of(const void *request) {
    return &lanes[(const struct request *)request - requests];
}

static void go_on(struct lane *lane);

static void on_result(uv_fs_t *request) {
    struct lane *lane = lane_of(request);
    const bool has_size = request->result == 0 && has_status(lane->call);
    lane->result = has_size ? (int64_t)request->statbuf.st_size : request->result;
    uv_fs_req_cleanup(request);
    go_on(lane);
}

static void work(uv_work_t *request) {
    struct lane *lane = lane_of(request);
    lane->result = lane->call == REPLACE
                       ? replace(lane)
                       : read_whole(lane->path, &((struct request *)request)->data);
}

static void after_work(uv_work_t *request, int status) {
    BENCH_CHECK(status == 0);
    free(((struct request *)request)->data);
    go_on(lane_of(request));
}

static int start_call(const struct lane *lane) {
    uv_fs_t *fs = &requests[lane - lanes].fs;
    const uv_buf_t buffer = {lane->buffer, lane->size};
    switch (lane->call) {
    case OPEN:
        return uv_fs_open(&loop, fs, lane->path, O_RDWR, 0, on_result);
    case CLOSE:
        return uv_fs_close(&loop, fs, lane->fd, on_result);
    case READ:
        return uv_fs_read(&loop, fs, lane->fd, &buffer, 1, lane->offset, on_result);
    case WRITE:
        return uv_fs_write(&loop, fs, lane->fd, &buffer, 1, lane->offset, on_result);
    case FSTAT:
        return uv_fs_fstat(&loop, fs, lane->fd, on_result);
    case TRUNCATE:
        return uv_fs_ftruncate(&loop, fs, lane->fd, (int64_t)lane->size, on_result);
    case SYNC:
        return uv_fs_fsync(&loop, fs, lane->fd, on_result);
    case STAT:
        return uv_fs_stat(&loop, fs, lane->path, on_result);
    case RENAME:
        return uv_fs_rename(&loop, fs, lane->path, lane->new_path, on_result);
    case UNLINK:
        return uv_fs_unlink(&loop, fs, lane->path, on_result);
    case MKDIR:
        return uv_fs_mkdir(&loop, fs, lane->path, 0700, on_result);
    case RMDIR:
        return uv_fs_rmdir(&loop, fs, lane->path, on_result);
    case LSTAT:
        return uv_fs_lstat(&loop, fs, lane->path, on_result);
    case CHMOD:
        return uv_fs_chmod(&loop, fs, lane->path, 0600, on_result);
    case SYMLINK:
        return uv_fs_symlink(&loop, fs, lane->new_path, lane->path, 0, on_result);
    case READLINK:
        return uv_fs_readlink(&loop, fs, lane->path, on_result);
    case CHOWN:
        return uv_fs_chown(&loop, fs, lane->path, (uv_uid_t)-1, (uv_gid_t)-1, on_result);
    case UTIME:
        return uv_fs_utime(&loop, fs, lane->path, 1, 1, on_result);
    case LINK:
        return uv_fs_link(&loop, fs, lane->path, lane->new_path, on_result);
    case REALPATH:
        return uv_fs_realpath(&loop, fs, lane->path, on_result);
    case MKSTEMP:
        return uv_fs_mkstemp(&loop, fs, lane->path, on_result);
    case MKDTEMP:
        return uv_fs_mkdtemp(&loop, fs, lane->path, on_result);
    case SYNC_DATA:
        return uv_fs_fdatasync(&loop, fs, lane->fd, on_result);
    case COPY:
        return uv_fs_copyfile(&loop, fs, lane->path, lane->new_path, 0, on_result);
    case LIST:
        return uv_fs_scandir(&loop, fs, lane->path, 0, on_result);
    case READ_WHOLE:
    case REPLACE:
        break;
    }
    return uv_queue_work(&loop, &requests[lane - lanes].work, work, after_work);
}

static void go_on(struct lane *lane) {
    if (advance(lane)) BENCH_CHECK(start_call(lane) == 0);
}

void run_lanes(size_t count) {
    for (size_t i = 0; i < count; i++) go_on(&lanes[i]);
    uv_run(&loop, UV_RUN_DEFAULT);
}

static int sink;

void take_socket(int fd) {
    open_loop();
    sink = fd;
}

static void on_sent(uv_fs_t *request) {
    BENCH_CHECK(request->result > 0);
}

/* The socket blocks, so one request sends all that it can without going back to the loop. */
int64_t send_whole(int file, int64_t size) {
    int64_t sent = 0;
    while (sent < size) {
        uv_fs_t request;
        const size_t rest = (size_t)(size - sent);
        BENCH_CHECK(uv_fs_sendfile(&loop, &request, sink, file, sent, rest, on_sent) == 0);
        uv_run(&loop, UV_RUN_DEFAULT);
        sent += request.result;
        uv_fs_req_cleanup(&request);
    }
    return sent;
}
