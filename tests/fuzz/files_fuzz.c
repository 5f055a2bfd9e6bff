/* Any sequence of file calls, made without waiting for one another and interrupted at any point,
 * has the effect of making the calls that were not cancelled one at a time, in call order. The
 * target replays those with plain system calls in a second directory, and compares results and
 * contents. */
#include "fuzz.h"

#include <loop/file.h>
#include <loop/path_watch.h>
#include <loop/stream.h>

#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_CALLS = 100, LARGEST = 24, SPAN = MOST_CALLS * LARGEST + 64 };
enum action {
    READ,
    WRITE,
    TRUNCATE,
    SYNC,
    SYNC_DATA,
    CHMOD,
    STAT,
    SEND,
    REPLACE,
    COPY,
    RENAME,
    LINK,
    CREATE,
    UNLINK,
    READ_WHOLE,
    OTHER,
    ACTIONS
};

static const char *const names[] = {"a", "b", "c"};

static struct call {
    enum action action;
    const char *path, *source;
    int64_t offset, result;
    size_t size;
    char bytes[LARGEST];
    char *text;
    loop_file_info info;
    loop_future future;
} calls[MOST_CALLS];

/* These only have to end, and leave nothing behind. */
static loop_future start_other(loop_t *loop, struct call *call) {
    switch (call->size % 8) {
    case 0:
        return loop_path_lstat(loop, call->path, &call->info);
    case 1:
        return loop_path_realpath(loop, call->path, &call->text);
    case 2:
        return loop_path_readlink(loop, "link", &call->text);
    case 3:
        return loop_path_symlink(loop, call->path, "link");
    case 4:
        return loop_path_link(loop, "source", "link");
    case 5:
        return loop_path_utime(loop, call->path, call->offset, LOOP_TIME_NOW);
    case 6:
        return loop_path_chown(loop, call->path, UINT32_MAX, UINT32_MAX);
    default:
        return loop_path_rmdir(loop, call->path);
    }
}

static loop_future start(loop_t *loop, int fd, loop_id stream, struct call *call) {
    switch (call->action) {
    case READ:
        return loop_file_read(loop, fd, call->bytes, call->size, call->offset);
    case WRITE:
        return loop_file_write(loop, fd, call->bytes, call->size, call->offset);
    case TRUNCATE:
        return loop_file_truncate(loop, fd, (int64_t)call->size);
    case SYNC:
        return loop_file_sync(loop, fd);
    case SYNC_DATA:
        return loop_file_sync_data(loop, fd);
    case CHMOD:
        return loop_file_chmod(loop, fd, 0600 + (unsigned)call->size);
    case STAT:
        return loop_file_stat(loop, fd, &call->info);
    case SEND:
        return loop_file_send(loop, fd, stream, call->offset + 1, (int64_t)call->size);
    case REPLACE:
        return loop_path_replace(loop, call->path, call->bytes, call->size);
    case COPY:
        return loop_path_copy(loop, call->source, call->path, 0);
    case RENAME:
        return loop_path_rename(loop, call->source, call->path);
    case LINK:
        return loop_path_link(loop, call->source, call->path);
    case CREATE:
        return loop_file_open(loop, call->path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    case UNLINK:
        return loop_path_unlink(loop, call->path);
    case READ_WHOLE:
        return loop_path_read(loop, call->path, &call->text, LARGEST);
    default:
        return start_other(loop, call);
    }
}

/* ---- The model ---- */

static int64_t checked(int64_t result) {
    return result < 0 ? -errno : result;
}

static int64_t get_file(int directory, const char *name, char *bytes, size_t size) {
    const int fd = openat(directory, name, O_RDONLY);
    if (fd < 0) return -errno;
    const ssize_t count = read(fd, bytes, size);
    close(fd);
    return count;
}

static int64_t create_file(int directory, const char *name, const char *bytes, size_t size) {
    const int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0) return -errno;
    require(write(fd, bytes, size) == (ssize_t)size);
    return close(fd);
}

static int64_t replace_file(int directory, const char *name, const char *bytes, size_t size) {
    unlinkat(directory, name, 0);
    return create_file(directory, name, bytes, size);
}

static void replay_on_path(const struct call *call, int model) {
    char bytes[LARGEST];
    int64_t result = 0;
    if (call->action == REPLACE) {
        result = replace_file(model, call->path, call->bytes, call->size);
    } else if (call->action == COPY) {
        result = get_file(model, call->source, bytes, LARGEST);
        if (result >= 0) replace_file(model, call->path, bytes, (size_t)result);
    } else if (call->action == RENAME) {
        result = checked(renameat(model, call->source, model, call->path));
    } else if (call->action == LINK) {
        result = checked(linkat(model, call->source, model, call->path, 0));
    } else if (call->action == CREATE) {
        result = create_file(model, call->path, "", 0);
    } else if (call->action == UNLINK) {
        result = checked(unlinkat(model, call->path, 0));
    } else {
        result = get_file(model, call->path, bytes, LARGEST);
        require(result <= 0 || (call->text && memcmp(call->text, bytes, (size_t)result) == 0));
    }
    require(result == call->result);
}

static void replay_on_fd(const struct call *call, int fd) {
    char bytes[LARGEST];
    struct stat status;
    const bool is_current = call->offset == LOOP_FILE_CURRENT;
    int64_t result = 0;
    if (call->action == READ || call->action == SEND) {
        const int64_t offset = call->action == SEND ? call->offset + 1 : call->offset;
        result = offset < 0 ? read(fd, bytes, call->size) : pread(fd, bytes, call->size, offset);
        require(result >= 0 && memcmp(bytes, call->bytes, (size_t)result) == 0);
    } else if (call->action == WRITE) {
        result = is_current ? write(fd, call->bytes, call->size)
                            : pwrite(fd, call->bytes, call->size, call->offset);
    } else if (call->action == TRUNCATE) {
        result = ftruncate(fd, (off_t)call->size);
    } else if (call->action == CHMOD) {
        result = fchmod(fd, 0600 + (mode_t)call->size);
    } else if (call->action == STAT) {
        require(fstat(fd, &status) == 0 && status.st_size == call->info.size);
        require((status.st_mode & 0777) == call->info.permissions);
    }
    require(result == call->result);
}

/* Compares a file with its model, and removes both. */
static void compare_and_remove(int model, const char *name) {
    char expected[SPAN], got[SPAN];
    const int64_t size = get_file(model, name, expected, SPAN);
    require(get_file(AT_FDCWD, name, got, SPAN) == size);
    require(size < 0 || memcmp(expected, got, (size_t)size) == 0);
    unlinkat(model, name, 0);
    unlink(name);
}

static void check(size_t count, int flags) {
    require(mkdir("model", 0700) == 0);
    const int model = open("model", O_RDONLY);
    const int fd = openat(model, "open", flags, 0600);
    for (const struct call *call = calls; call < calls + count; call++) {
        if (call->result != -ECANCELED && call->action < REPLACE) replay_on_fd(call, fd);
        if (call->result != -ECANCELED && call->action >= REPLACE && call->action < OTHER)
            replay_on_path(call, model);
        free(call->text);
    }
    compare_and_remove(model, "open");
    for (size_t i = 0; i < COUNT_OF(names); i++) compare_and_remove(model, names[i]);
    require(close(fd) == 0 && close(model) == 0 && rmdir("model") == 0);
}

/* ---- The run ---- */

static void on_result(loop_t *loop, int64_t result, void *arg) {
    (void)loop;
    struct call *call = arg;
    const bool is_descriptor = call->action == CREATE && result >= 0;
    call->result = is_descriptor ? close((int)result) : result;
}

static void on_change(loop_t *loop, int change, const char *name, void *arg) {
    (void)loop, (void)arg;
    require(change > 0 && (!name || strcmp(name, "source") != 0));
}

void fuzz(struct input input) {
    char directory[] = "/dev/shm/loop-fuzz-XXXXXX";
    const int home = open(".", O_RDONLY);
    require(mkdtemp(directory) && chdir(directory) == 0);

    loop_t *loop = take_loop(&input, (loop_options){0});
    close(creat("source", 0600));
    const int flags = O_RDWR | O_CREAT | (take_below(&input, 4) == 1 ? O_APPEND : 0);
    const int fd = open("open", flags, 0600);
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    const loop_id stream = loop_stream_adopt(loop, ends[0]);
    if (take_below(&input, 8) == 1)
        require(loop_path_watch_tree(loop, ".", (const char *[]){"s*", NULL}, on_change, NULL) > 0);
    size_t count = 0;
    for (; count < MOST_CALLS && input.size > 0; count++) {
        struct call *call = &calls[count];
        *call = (struct call){.action = take_below(&input, ACTIONS), .result = INT64_MIN};
        call->size = take_below(&input, LARGEST + 1);
        call->offset = (int64_t)take_below(&input, 64) - 1;
        call->path = names[take_below(&input, COUNT_OF(names))];
        call->source = names[take_below(&input, COUNT_OF(names))];
        memset(call->bytes, (int)count + 1, LARGEST);
        call->future = start(loop, fd, stream, call);
        require(loop_then(loop, call->future, on_result, call) == 0);

        /* Later calls do not wait for a send, so the target waits for it. */
        const unsigned choice = call->action == SEND ? 3 : take_below(&input, 8);
        if (choice == 1)
            loop_interrupt(loop, calls[take_below(&input, (unsigned)count + 1)].future);
        if (choice == 2) require(loop_run_once(loop, 0) >= 0);
        while (choice == 3 && call->result == INT64_MIN)
            require(loop_run_once(loop, LOOP_FOREVER) >= 0);
        if (call->action == SEND && call->result > 0)
            require(read(ends[1], call->bytes, LARGEST) == call->result);
    }
    require(loop_free(loop) == 0);
    check(count, flags);
    require(close(fd) == 0 && close(ends[1]) == 0 && unlink("source") == 0);
    unlink("link");
    require(fchdir(home) == 0 && close(home) == 0 && rmdir(directory) == 0); /* no draft is left */
}
