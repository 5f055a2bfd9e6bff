/* follow FILE: prints what is appended to FILE, as `tail -F` does. The file may be missing at
 * first, and may be truncated or replaced. */
#include <loop/coroutine.h>
#include <loop/file.h>
#include <loop/path_watch.h>
#include <loop/stream.h>
#include <loop/sync.h>

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

struct follower {
    const char *path;
    loop_id output;
    loop_id changed; /* an event */
    int watch_error;
    int fd; /* or negative, while there is no file */
    loop_file_info info;
    int64_t offset;
};

static void on_change(loop_t *loop, int change, const char *name, void *arg) {
    (void)name;
    struct follower *self = arg;
    if (change < 0) self->watch_error = change;
    loop_event_set(loop, self->changed);
}

/* Prints the open file from where it was left. One that has shrunk starts again. One that has been
 * deleted is closed, or it would hold on to its space and its directory. */
static int64_t print_rest(loop_t *loop, struct follower *self) {
    if (self->fd < 0) return 0;
    int64_t result = loop_await(loop, loop_file_stat(loop, self->fd, &self->info));
    if (result < 0) return result;
    if (self->info.size < self->offset) self->offset = 0;

    result =
        loop_await(loop, loop_file_send(loop, self->fd, self->output, self->offset, INT64_MAX));
    if (result > 0) self->offset += result;
    if (self->info.links == 0) {
        close(self->fd);
        self->fd = -1;
    }
    return result;
}

/* Moves on to the start of the file that has the name now, if that is another. */
static int64_t reopen(loop_t *loop, struct follower *self) {
    const int fd = (int)loop_await(loop, loop_file_open(loop, self->path, O_RDONLY, 0));
    if (fd == -ENOENT) return 0;
    loop_file_info info = {0};
    int64_t result = loop_await(loop, loop_file_stat(loop, fd, &info));
    if (result == 0 && info.type == LOOP_FILE_DIRECTORY) result = -EISDIR;
    if (result == 0 && info.type != LOOP_FILE_REGULAR) result = -ESPIPE;

    const bool same =
        self->fd >= 0 && info.inode == self->info.inode && info.device == self->info.device;
    if (result == 0 && !same) result = print_rest(loop, self);
    if (result < 0 || same) {
        if (fd >= 0) close(fd);
        return result;
    }
    if (self->fd >= 0) close(self->fd);
    self->fd = fd;
    self->info = info;
    self->offset = 0;
    return 0;
}

static int64_t start(loop_t *loop, void *arg) {
    struct follower *self = arg;
    self->output = loop_stream_borrow(loop, STDOUT_FILENO);
    self->changed = loop_event_new(loop);

    /* The watch comes first, so that nothing can happen unseen. */
    int64_t result = loop_path_watch(loop, self->path, on_change, self);
    if (result >= 0) result = reopen(loop, self);
    if (result >= 0)
        fprintf(stderr, "%s %s\n", self->fd < 0 ? "waiting for" : "following", self->path);
    self->offset = self->info.size;

    while (result >= 0) {
        result = loop_await(loop, loop_event_wait(loop, self->changed));
        loop_event_clear(loop, self->changed);
        if (result >= 0) result = self->watch_error;
        if (result >= 0) result = reopen(loop, self);
        if (result >= 0) result = print_rest(loop, self);
    }
    if (self->fd >= 0) close(self->fd);
    return result;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: follow FILE\n", stderr);
        return 2;
    }
    struct follower follower = {.path = argv[1], .fd = -1};
    const int64_t result = loop_main(NULL, start, &follower);
    if (result == -EPIPE) return 0; /* whoever read the output has had enough */
    fprintf(stderr, "follow: %s: %s\n", argv[1],
            result == -ESPIPE ? "Not a regular file" : loop_strerror(result));
    return 1;
}
