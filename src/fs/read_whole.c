/* loop_path_read. A job reads all that it can without waiting for a writer. The loop reads the rest
 * of a pipe or a terminal, so that a slow writer takes no thread. */
#include "fs/request.h"
#include "future/waiter.h"

#include <stdlib.h>
#include <unistd.h>

struct contents {
    char *data;
    size_t size, capacity;
    size_t expected; /* only a guess: files grow, and those in /proc say 0 */
    size_t limit;
};

/* Reads once. Returns 1 if there may be more, 0 at the end, or an error. The buffer has one byte
 * more than the guess, which shows that there is more or else takes the NUL. */
static int read_more(int fd, struct contents *contents) {
    enum { FIRST_GUESS = 4095 };
    if (contents->size == contents->capacity) {
        const size_t first = contents->expected ? contents->expected : FIRST_GUESS;
        const size_t guess = contents->size ? 2 * contents->size : first;
        const size_t capacity = loop__smaller(guess, contents->limit) + 1;
        /* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): the limit is below SIZE_MAX */
        char *grown = realloc(contents->data, capacity);
        if (!grown) return -ENOMEM;
        contents->data = grown;
        contents->capacity = capacity;
    }
    const size_t asked = loop__disk_step(contents->capacity - contents->size);
    const ssize_t count = read(fd, contents->data + contents->size, asked);
    if (count < 0) return errno == EINTR ? 1 : -errno;
    contents->size += (size_t)count;
    if (contents->size > contents->limit) return -EFBIG;
    if (count > 0 && (contents->size != contents->expected || (size_t)count == asked)) return 1;
    contents->data[contents->size] = '\0';
    return 0;
}

/* ---- On the pool ---- */

static int read_available(int fd, struct contents *contents) {
    struct stat status;
    if (fstat(fd, &status) < 0) return -errno;
    if (S_ISDIR(status.st_mode)) return -EISDIR;

    /* Files in /sys claim a page, whatever they hold. */
    const uint64_t size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    if (size > contents->limit && size > (uint64_t)status.st_blksize) return -EFBIG;
    contents->expected = size > contents->limit ? 0 : (size_t)size;

    int result = 1;
    while (result > 0) {
        if (contents->size >= LOOP__DISK_STEP && loop_job_interrupted()) return -ECANCELED;
        result = read_more(fd, contents);
    }
    /* A FIFO reads as empty until its first writer has come. */
    return result == 0 && contents->size == 0 && S_ISFIFO(status.st_mode) ? -EAGAIN : result;
}

static int64_t do_read_whole(struct loop__file_request *request) {
    const int fd = loop__disk_open_in_job(request->path, O_RDONLY, 0);
    if (fd < 0) return fd;
    struct contents contents = {.limit = request->given.size};
    const int result = read_available(fd, &contents);
    request->made.text = contents.data;
    request->made.text_size = contents.size;
    if (result == -EAGAIN) {
        request->made.fd = fd;
    } else {
        close(fd);
    }
    return result < 0 ? result : (int64_t)contents.size;
}

/* ---- On the loop ---- */

struct pipe_read {
    struct contents contents;
    char **output;
    int fd;
    struct loop__watcher *watcher;
    struct loop__timer *retry;
};

/* The job's future becomes this. */
struct pipe_future {
    struct loop__waiter waiter;
    struct pipe_read *pipe;
};
LOOP__ASSERT_FITS(struct pipe_future, LOOP__LARGE_SLOT);

static void finish(loop_t *loop, struct pipe_future *future, int error) {
    struct pipe_read *pipe = future->pipe;
    loop__timer_free(loop, pipe->retry);
    loop__watcher_free(loop, pipe->watcher);
    close(pipe->fd);
    if (error) {
        free(pipe->contents.data);
    } else {
        *pipe->output = pipe->contents.data;
    }
    loop__settle(loop, loop__waiter_leave(&future->waiter),
                 error ? error : (int64_t)pipe->contents.size);
    loop__memory_free(loop, pipe);
}

/* macOS has no event for the end of a named FIFO, and Linux has none if the writer left before the
 * FIFO was opened. So once a writer has been seen, a timer also looks for the end. */
static void retry_later(loop_t *loop, const struct pipe_read *pipe) {
    if (pipe->contents.size > 0) loop__real_timer_set(loop, pipe->retry, 100 * LOOP_MS);
}

static void read_pipe(loop_t *loop, void *arg) {
    enum { MOST_READS = 16 };
    struct pipe_future *future = arg;
    struct pipe_read *pipe = future->pipe;
    const int refusal = loop__watcher_refusal(loop, pipe->watcher);
    int result = refusal ? refusal : 1;
    for (int i = 0; i < MOST_READS && result > 0; i++)
        result = read_more(pipe->fd, &pipe->contents);
    if (result > 0 || result == -EAGAIN) {
        retry_later(loop, pipe);
    } else {
        finish(loop, future, result);
    }
}

static void on_readable(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)fd, (void)events;
    read_pipe(loop, arg);
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    finish(loop, (struct pipe_future *)future, -ECANCELED);
    return NULL;
}

static void describe(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description) {
    (void)loop;
    loop__watcher_describe(((const struct pipe_future *)future)->pipe->watcher, description);
}

static void wait_for_writer(loop_t *loop, struct loop__file_request *request) {
    static const struct loop__operation operation = {
        .name = "reading a whole pipe", .interrupt = interrupt, .describe = describe};
    struct loop__future *base = request->job.future;
    struct pipe_read *pipe = loop__memory_new(loop, sizeof *pipe);
    if (!pipe) {
        close(request->made.fd);
        free(request->made.text);
        loop__settle(loop, base, -ENOMEM);
        return;
    }
    struct pipe_future *future = (struct pipe_future *)base;
    const size_t size = request->made.text_size;
    *pipe = (struct pipe_read){.contents = {.data = request->made.text,
                                            .size = size,
                                            .capacity = size,
                                            .limit = request->given.size},
                               .output = request->given.text,
                               .fd = request->made.fd,
                               .retry = loop__real_timer_new(loop, read_pipe, future)};
    base->operation = &operation;
    future->pipe = pipe;
    loop__waiter_add(loop__file_waiters(loop), base, NULL);

    int result = pipe->retry
                     ? loop__watcher_new(loop, pipe->fd, on_readable, future, &pipe->watcher)
                     : -ENOMEM;
    if (base->state.interrupted) result = -ECANCELED;
    if (result < 0) {
        finish(loop, future, result);
        return;
    }
    loop__watcher_set(loop, pipe->watcher, LOOP_READ);
    retry_later(loop, pipe);
}

loop_future loop_path_read(loop_t *loop, const char *path, char **data, size_t limit) {
    static const struct loop__file_call call = {
        LOOP__FILE_CALL("reading a whole file", do_read_whole), .access = LOOP__READS,
        .resume = wait_for_writer};
    if (data) *data = NULL;
    if (limit > SIZE_MAX / 4) limit = SIZE_MAX / 4;
    return loop__submit_on_path(loop, &call, data ? path : NULL,
                                (struct loop__file_arguments){.text = data, .size = limit});
}
