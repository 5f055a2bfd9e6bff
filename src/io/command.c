/* Runs a command: feeds it from the caller's memory and reads its output straight into that.
 *
 * The child is not watched until its output has ended. So if it exits and leaves others holding the
 * pipes, it is still unreaped, and an interrupt can safely signal its group. */
#include "base/sigpipe.h"
#include "io/child.h"

#include <string.h>
#include <unistd.h>

enum {
    SCRAP_SIZE = 16 << 10,
    /* What one event may cost, so that a command that floods its output cannot starve the loop. */
    LARGEST_TRANSFER = LOOP__WIDE_PIPE,
    /* What a pipe can hold if the child widens it, or if pages are 64 KB. */
    WIDEST_PIPE = 1 << 20,
};

struct command {
    struct loop__child *child;
    loop_process_io *io; /* NULL once the caller has the result */
    size_t fed;
    struct loop__watcher *pipes[LOOP__STDIO_COUNT]; /* by the child's number; NULL once closed */
};

static loop_capture *capture_of(loop_process_io *io, int number) {
    return number == STDOUT_FILENO ? &io->output : &io->errors;
}

static void close_pipe(loop_t *loop, struct command *command, int number) {
    if (!command->pipes[number]) return;
    const int fd = command->pipes[number]->fd;
    loop__watcher_free(loop, command->pipes[number]);
    command->pipes[number] = NULL;
    close(fd);
}

static void free_command(loop_t *loop, void *command) {
    for (int number = 0; number < LOOP__STDIO_COUNT; number++) close_pipe(loop, command, number);
    loop__deallocate(&loop->allocator, command);
}

/* ---- Moving bytes: each gives 0 when its pipe is done with, -EAGAIN, or an error ---- */

static size_t bounded(size_t size) {
    return size < LARGEST_TRANSFER ? size : LARGEST_TRANSFER;
}

/* More room in a pipe that has carried much will save many switches between the processes. */
static void advance(size_t *total, size_t count, int fd) {
    enum { BUSY_PIPE = 512 << 10 };
    if (*total < BUSY_PIPE && *total + count >= BUSY_PIPE) loop__pipe_widen(fd);
    *total += count;
}

static int feed(struct command *command, int fd) {
    const loop_process_io *io = command->io;
    struct loop__sigpipe_guard guard;
    loop__sigpipe_block(&guard);
    const size_t size = bounded(io->input_size - command->fed);
    const ssize_t count = write(fd, (const char *)io->input + command->fed, size);
    loop__sigpipe_unblock(&guard, count != (ssize_t)size);
    if (count < 0) return errno == EPIPE ? 0 : errno == EINTR ? -EAGAIN : -errno;
    advance(&command->fed, (size_t)count, fd);
    return command->fed < io->input_size ? -EAGAIN : 0;
}

/* Reads until it has spent more than the budget. A read costs its bytes, and at least a scrap. */
static int collect(loop_capture *capture, int fd, size_t budget) {
    for (size_t spent = 0; spent <= budget;) {
        char scrap[SCRAP_SIZE];
        const size_t room = bounded(capture->capacity - 1 - capture->size);
        const ssize_t count =
            read(fd, room ? capture->data + capture->size : scrap, room ? room : sizeof scrap);
        if (count <= 0) return count == 0 ? 0 : errno == EINTR ? -EAGAIN : -errno;
        spent += count > SCRAP_SIZE ? (size_t)count : SCRAP_SIZE;
        if (room) {
            advance(&capture->size, (size_t)count, fd);
            capture->data[capture->size] = '\0';
        } else {
            capture->overflowed = true;
            if (!capture->truncate) return -EMSGSIZE;
        }
    }
    return -EAGAIN;
}

static bool is_collecting(const struct command *command) {
    return command->pipes[STDOUT_FILENO] || command->pipes[STDERR_FILENO];
}

/* The rest of a group that is being ended would lose its grace period to SIGPIPE. */
static void discard(loop_t *loop, struct command *command, int number) {
    const struct loop__watcher *pipe = command->pipes[number];
    loop_capture nowhere = {.capacity = 1, .truncate = true};
    if (loop__watcher_refusal(loop, pipe) ||
        collect(&nowhere, pipe->fd, LARGEST_TRANSFER) != -EAGAIN) {
        close_pipe(loop, command, number);
    }
}

static void on_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)events;
    if (loop__lost_children(loop)) return;
    struct command *command = arg;
    int number = 0;
    while (!command->pipes[number] || command->pipes[number]->fd != fd) number++;
    if (!command->io) {
        discard(loop, command, number);
        return;
    }

    /* A filter would run out of input while its output was chased. */
    const size_t budget = command->pipes[STDIN_FILENO] ? 0 : LARGEST_TRANSFER;
    int result = loop__watcher_refusal(loop, command->pipes[number]);
    if (result == 0) {
        result = number == STDIN_FILENO ? feed(command, fd)
                                        : collect(capture_of(command->io, number), fd, budget);
    }
    if (result == -EAGAIN) return;

    /* After a failure the input stays open, or the child would take a part for the whole. */
    if (result < 0 && number == STDIN_FILENO) {
        loop__watcher_set(loop, command->pipes[number], 0);
    } else {
        close_pipe(loop, command, number);
    }
    if (result < 0) {
        loop__child_end(loop, command->child, result);
    } else if (!is_collecting(command)) {
        loop__child_watch(loop, command->child);
        loop__child_review(loop, command->child);
    }
}

/* ---- Ending ---- */

/* Takes what is in the pipes now, and closes those that have ended. */
static void catch_up(loop_t *loop, struct command *command) {
    const size_t budget = WIDEST_PIPE + 2 * SCRAP_SIZE; /* two of the reads may be short */
    for (int number = STDOUT_FILENO; number < LOOP__STDIO_COUNT; number++) {
        const struct loop__watcher *pipe = command->pipes[number];
        if (pipe && collect(capture_of(command->io, number), pipe->fd, budget) == 0) {
            close_pipe(loop, command, number);
        }
    }
}

/* A child that was ended may have left last words in its pipes. */
static int on_over(loop_t *loop, struct loop__child *child, int result) {
    struct command *command = child->owner;
    if (child->inherited) return result;
    catch_up(loop, command);
    if (command->pipes[STDIN_FILENO]) loop__watcher_set(loop, command->pipes[STDIN_FILENO], 0);
    command->io = NULL;
    return result;
}

/* A command that has finished keeps its status, even if the loop has yet to hear of that. */
static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    if (loop__lost_children(loop)) return NULL;
    struct loop__child *child = future->data;
    catch_up(loop, child->owner);
    if (!is_collecting(child->owner)) loop__child_watch(loop, child);
    loop__child_end(loop, child, -ECANCELED);
    return NULL;
}

/* ---- Starting ---- */

static bool reset(loop_capture *capture) {
    capture->size = 0;
    capture->overflowed = false;
    if (capture->data && capture->capacity) capture->data[0] = '\0';
    return !capture->data == !capture->capacity;
}

static bool route(loop_stdio *stream, bool served) {
    if (served && stream->kind == LOOP_STDIO_DEFAULT) stream->kind = LOOP_STDIO_PIPE;
    return served == (stream->kind == LOOP_STDIO_PIPE);
}

/* Gives false if the options and `io` are at odds. */
static bool arrange(loop_process_options *options, loop_process_io *io) {
    const bool output_fits = reset(&io->output), errors_fit = reset(&io->errors);
    if (!io->input && options->input.kind == LOOP_STDIO_DEFAULT) {
        options->input.kind = LOOP_STDIO_NULL;
    }
    return output_fits && errors_fit && (io->input || !io->input_size) &&
           route(&options->input, io->input) && route(&options->output, io->output.data) &&
           route(&options->errors, io->errors.data) &&
           loop__is_zeroed(io->reserved, sizeof io->reserved);
}

static int watch_pipes(loop_t *loop, struct command *command, struct loop__stdio *stdio) {
    for (int number = 0; number < LOOP__STDIO_COUNT; number++) {
        int *fd = &stdio->streams[number].parent_end;
        if (*fd < 0) continue;
        const int result = loop__watcher_new(loop, *fd, on_ready, command, &command->pipes[number]);
        if (result < 0) return result;
        *fd = -1;
        loop__watcher_set(loop, command->pipes[number],
                          number == STDIN_FILENO ? LOOP_WRITE : LOOP_READ);
    }
    return 0;
}

static int start(loop_t *loop, const char *const argv[], const loop_process_options *options,
                 loop_process_io *io, struct loop__future *future) {
    struct command *command = loop__allocate(&loop->allocator, sizeof *command);
    if (!command) return -ENOMEM;
    *command = (struct command){.io = io};

    struct loop__stdio stdio;
    int result = loop__stdio_open(&stdio, options);
    if (result == 0) result = watch_pipes(loop, command, &stdio);
    if (result == 0) result = loop__child_start(loop, argv, options, &stdio, &command->child);
    loop__stdio_close(&stdio);
    if (result != 0) {
        free_command(loop, command);
        return result;
    }

    command->child->on_over = on_over;
    command->child->on_gone = free_command;
    command->child->owner = command;
    command->child->future = future;
    future->data = command->child;
    if (!is_collecting(command)) loop__child_watch(loop, command->child);
    return 0;
}

loop_future loop_process_run(loop_t *loop, const char *const argv[],
                             const loop_process_options *options, loop_process_io *io) {
    static const struct loop__operation operation = {.name = "running a command",
                                                     .interrupt = interrupt};
    loop_process_options arranged = options ? *options : (loop_process_options){0};
    const bool valid = arrange(&arranged, io ? io : &(loop_process_io){0}) &&
                       loop__spawn_is_valid(argv, &arranged);
    struct loop__future *future = NULL;
    int result = valid ? loop__future_begin(loop, &operation, NULL, &future) : -EINVAL;
    if (result < 0) return loop__failed(result);

    loop__check_fork(loop);
    result = start(loop, argv, &arranged, io, future);
    if (result < 0) {
        loop__future_free(loop, future);
        return loop__failed(result);
    }
    loop__set_active(loop, &future->object, true);
    return loop__handle_of(future);
}
