/* A lane's call as a future, for both of libloop's contenders. */
#include "setup.h"

#include <stdlib.h>

loop_t *the_loop;

static union output {
    char *data;
    loop_path_entry *entries;
    loop_file_info info;
} outputs[MOST_LANES];

void open_loop(void) {
    the_loop = loop_new(NULL);
    BENCH_CHECK(the_loop);
}

loop_future start_call(loop_t *loop, const struct lane *lane) {
    union output *output = &outputs[lane - lanes];
    switch (lane->call) {
    case OPEN:
        return loop_file_open(loop, lane->path, O_RDWR, 0);
    case CLOSE:
        return loop_file_close(loop, lane->fd);
    case READ:
        return loop_file_read(loop, lane->fd, lane->buffer, lane->size, lane->offset);
    case WRITE:
        return loop_file_write(loop, lane->fd, lane->buffer, lane->size, lane->offset);
    case FSTAT:
        return loop_file_stat(loop, lane->fd, &output->info);
    case TRUNCATE:
        return loop_file_truncate(loop, lane->fd, (int64_t)lane->size);
    case SYNC:
        return loop_file_sync(loop, lane->fd);
    case STAT:
        return loop_path_stat(loop, lane->path, &output->info);
    case RENAME:
        return loop_path_rename(loop, lane->path, lane->new_path);
    case UNLINK:
        return loop_path_unlink(loop, lane->path);
    case MKDIR:
        return loop_path_mkdir(loop, lane->path, 0700);
    case RMDIR:
        return loop_path_rmdir(loop, lane->path);
    case LSTAT:
        return loop_path_lstat(loop, lane->path, &output->info);
    case CHMOD:
        return loop_path_chmod(loop, lane->path, 0600);
    case SYMLINK:
        return loop_path_symlink(loop, lane->new_path, lane->path);
    case READLINK:
        return loop_path_readlink(loop, lane->path, &output->data);
    case CHOWN:
        return loop_path_chown(loop, lane->path, UINT32_MAX, UINT32_MAX);
    case UTIME:
        return loop_path_utime(loop, lane->path, LOOP_SEC, LOOP_SEC);
    case LINK:
        return loop_path_link(loop, lane->path, lane->new_path);
    case REALPATH:
        return loop_path_realpath(loop, lane->path, &output->data);
    case MKSTEMP:
        return loop_path_mkstemp(loop, lane->path, &output->data);
    case MKDTEMP:
        return loop_path_mkdtemp(loop, lane->path, &output->data);
    case SYNC_DATA:
        return loop_file_sync_data(loop, lane->fd);
    case COPY:
        return loop_path_copy(loop, lane->path, lane->new_path, 0);
    case REPLACE:
        return loop_path_replace(loop, lane->path, lane->buffer, lane->size);
    case LIST:
        return loop_path_list(loop, lane->path, &output->entries);
    case READ_WHOLE:
        break;
    }
    return loop_path_read(loop, lane->path, &output->data, SIZE_MAX);
}

void end_call(struct lane *lane, int64_t result) {
    const union output *output = &outputs[lane - lanes];
    const bool has_path = lane->call == REALPATH || lane->call == MKSTEMP || lane->call == MKDTEMP;
    if (lane->call == READ_WHOLE || lane->call == READLINK || has_path) free(output->data);
    if (lane->call == LIST) free(output->entries);
    const bool has_info = result == 0 && has_status(lane->call);
    if (lane->call == COPY && result > 0) result = 0;
    lane->result = has_info ? output->info.size : result;
}
