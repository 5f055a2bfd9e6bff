/* Runs a command: feeds it from the caller's memory and reads its output straight into that.
 *
 * The child is not watched until its output has ended. So if it exits and leaves others holding the
 * pipes, it is still unreaped, and an interrupt can safely signal its group. With `end_group`, it
 * is watched from the start, since its exit is what ends those others. */
#include "base/sigpipe.h"
#include "process/child.h"

#include <string.h>
#include <unistd.h>

enum {
    SCRATCH_SIZE = 16 << 10,
    /* What one event may cost, so that a command that floods its output cannot starve the loop. */
    LARGEST_TRANSFER = LOOP__WIDE_PIPE,
    /* What a pipe can hold if the child widens it, or if pages are 64 KB. */
    WIDEST_PIPE = 1 << 20,
};

struct command {
    struct loop__child child;
    loop_process_io *io; /* NULL once the caller has the result */
    size_t fed;
    char scratch[SCRATCH_SIZE]; /* for output that is discarded */
};

static loop_capture *capture_of(loop_process_io *io, int number) {
    return number == STDOUT_FILENO ? &io->output : &io->errors;
}

/* ---- Moving bytes: each returns 0 when its pipe is finished, -EAGAIN, or an error ---- */

static size_t bounded(size_t size) {
    return loop__smaller(size, LARGEST_TRANSFER);
}

/* A wider pipe saves context switches: it makes a large transfer through `cat` 3 times faster. */
static void advance(size_t *total, size_t count, int fd) {
    enum { BUSY_PIPE = 512 << 10 };
    if (*total < BUSY_PIPE && *total + count >= BUSY_PIPE) loop__pipe_widen(fd);
    *total += count;
}

static int feed(struct command *command, int fd) {
    const loop_process_io *io = command->io;
    struct loop__sigpipe_guard guard;
    loop__sigpipe_block(&guard, fd);
    const size_t size = bounded(io->input_size - command->fed);
    const ssize_t count = write(fd, (const char *)io->input + command->fed, size);
    loop__sigpipe_unblock(&guard, count != (ssize_t)size);
    if (count < 0) return errno == EPIPE ? 0 : errno == EINTR ? -EAGAIN : -errno;
    advance(&command->fed, (size_t)count, fd);
    return command->fed < io->input_size ? -EAGAIN : 0;
}

/* Reads until it has exceeded a budget in bytes. Each read counts as at least SCRATCH_SIZE. */
static int collect(struct command *command, loop_capture *capture, int fd, size_t budget) {
    for (size_t spent = 0; spent <= budget;) {
        const size_t room = bounded(capture->capacity - 1 - capture->size);
        const ssize_t count = read(fd, room ? capture->data + capture->size : command->scratch,
                                   room ? room : SCRATCH_SIZE);
        if (count <= 0) return count == 0 ? 0 : errno == EINTR ? -EAGAIN : -errno;
        spent += count > SCRATCH_SIZE ? (size_t)count : SCRATCH_SIZE;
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
    return command->child.pipes[STDOUT_FILENO] || command->child.pipes[STDERR_FILENO];
}

static void on_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)events;
    struct command *command = arg;
    int number = 0;
    while (!command->child.pipes[number] || command->child.pipes[number]->fd != fd) number++;

    /* Read once for each event while the child's input is open, so that writing keeps up. */
    const size_t budget = command->io && command->child.pipes[STDIN_FILENO] ? 0 : LARGEST_TRANSFER;
    loop_capture nowhere = {.capacity = 1, .truncate = true};
    loop_capture *capture = command->io ? capture_of(command->io, number) : &nowhere;
    int result = loop__watcher_refusal(loop, command->child.pipes[number]);
    if (result == 0) {
        const bool is_feeding = command->io && number == STDIN_FILENO;
        result = is_feeding ? feed(command, fd) : collect(command, capture, fd, budget);
    }
    if (result == -EAGAIN) return;

    /* After a failure the input stays open, or the child would take a part for the whole. */
    if (result < 0 && number == STDIN_FILENO) {
        loop__watcher_set(loop, command->child.pipes[number], 0);
    } else {
        loop__child_close_pipe(loop, &command->child, number);
    }
    if (!command->io) return;
    if (result < 0) {
        loop__child_end(loop, &command->child, result);
    } else if (!is_collecting(command)) {
        loop__child_watch(loop, &command->child);
        loop__child_poll(loop, &command->child);
    }
}

/* ---- Ending ---- */

/* Takes what is in the pipes now, and closes those that have ended. Returns 0 or an error. */
static int drain_pipes(loop_t *loop, struct command *command) {
    int error = 0;
    const size_t budget = WIDEST_PIPE + 2 * SCRATCH_SIZE; /* two of the reads may be short */
    for (int number = STDOUT_FILENO; number < LOOP__STDIO_COUNT; number++) {
        const struct loop__watcher *pipe = command->child.pipes[number];
        if (!pipe) continue;
        const int result = collect(command, capture_of(command->io, number), pipe->fd, budget);
        if (result == 0) loop__child_close_pipe(loop, &command->child, number);
        if (result < 0 && result != -EAGAIN) error = result;
    }
    return error;
}

/* A child that was ended may have left output in its pipes. */
static void before_result(loop_t *loop, struct loop__child *child) {
    struct command *command = LOOP__CONTAINER_OF(child, struct command, child);
    const int error = drain_pipes(loop, command);
    if (!child->error) child->error = error;
    if (child->pipes[STDIN_FILENO]) loop__watcher_set(loop, child->pipes[STDIN_FILENO], 0);
    command->io = NULL;
}

/* A command that has finished keeps its status, even if the loop has not noticed that yet. */
static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    struct loop__child *child = ((struct loop__child_wait *)future)->child;
    struct command *command = LOOP__CONTAINER_OF(child, struct command, child);
    const int error = drain_pipes(loop, command);
    if (!is_collecting(command)) loop__child_watch(loop, child);
    loop__child_end(loop, child, error && child->watched ? error : -ECANCELED);
    return NULL;
}

/* ---- Starting ---- */

static bool reset(loop_capture *capture) {
    capture->size = 0;
    capture->overflowed = false;
    if (capture->data && capture->capacity) capture->data[0] = '\0';
    return !capture->data == !capture->capacity && loop__reserved_is_zero(capture->reserved);
}

static bool route(loop_stdio *stream, bool served) {
    if (served && stream->kind == LOOP_STDIO_DEFAULT) stream->kind = LOOP_STDIO_PIPE;
    return served == (stream->kind == LOOP_STDIO_PIPE);
}

/* Returns false if the options contradict `io`. */
static bool arrange(loop_process_options *options, loop_process_io *io) {
    const bool output_fits = reset(&io->output), errors_fit = reset(&io->errors);
    if (!io->input && options->input.kind == LOOP_STDIO_DEFAULT) {
        options->input.kind = LOOP_STDIO_NULL;
    }
    return !options->terminal && output_fits && errors_fit && (io->input || !io->input_size) &&
           route(&options->input, io->input) && route(&options->output, io->output.data) &&
           route(&options->errors, io->errors.data) && loop__reserved_is_zero(io->reserved);
}

static int watch_pipes(loop_t *loop, struct command *command, struct loop__fd_map *map) {
    for (int number = 0; number < LOOP__STDIO_COUNT; number++) {
        int *fd = &map->parent_ends[number];
        if (*fd < 0) continue;
        const int result =
            loop__watcher_new(loop, *fd, on_ready, command, &command->child.pipes[number]);
        if (result < 0) return result;
        *fd = -1;
        loop__watcher_set(loop, command->child.pipes[number],
                          number == STDIN_FILENO ? LOOP_WRITE : LOOP_READ);
    }
    return 0;
}

static int start(loop_t *loop, const char *const argv[], const loop_process_options *options,
                 loop_process_io *io, struct loop__child_wait *wait) {
    struct command *command = loop__child_new(loop, sizeof *command);
    if (!command) return -ENOMEM;
    command->io = io;
    command->fed = 0;

    struct loop__fd_map map;
    int result = loop__fd_map_open(loop, &map, options);
    if (result == 0) result = watch_pipes(loop, command, &map);
    if (result == 0) result = loop__child_start(loop, &command->child, argv, options, &map);
    loop__fd_map_close(loop, &map);
    if (result != 0) {
        loop__child_free(loop, &command->child);
        return result;
    }

    command->child.before_result = before_result;
    command->child.wait = wait;
    wait->child = &command->child;
    wait->status = io ? &io->status : NULL;
    if (!is_collecting(command) || options->end_group) loop__child_watch(loop, &command->child);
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
    int result = valid ? loop__future_begin(loop, &operation, &future) : -EINVAL;
    if (result == 0) result = start(loop, argv, &arranged, io, (struct loop__child_wait *)future);
    if (result != 0) {
        if (future) loop__future_free(loop, future);
        if (io) io->status = result;
        return loop__failed(result);
    }
    loop__set_active(loop, &future->object, true);
    return loop__handle_of(future);
}
