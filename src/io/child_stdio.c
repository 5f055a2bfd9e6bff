/* Arranges a child's standard streams. Every source is above 2, so no move overwrites another. */
#include "base/descriptor.h"
#include "io/child.h"

#include <fcntl.h>
#include <unistd.h>

static int choose(struct loop__stdio_plan *plan, loop_stdio wish, int number) {
    const loop_stdio_kind last = number == STDERR_FILENO ? LOOP_STDIO_OUTPUT : LOOP_STDIO_FD;
    if ((unsigned)wish.kind > last || (wish.fd && wish.kind != LOOP_STDIO_FD)) return -EINVAL;
    plan->kind = wish.kind;
    if (wish.kind == LOOP_STDIO_FD) {
        plan->fd = wish.fd;
        const int flags = fcntl(wish.fd, F_GETFD);
        if (flags == 0 && wish.fd == number) plan->kind = LOOP_STDIO_INHERIT;
        return flags < 0 ? -EBADF : 0;
    }
    /* A child that started without one would take the first file that it opened for it. */
    if (wish.kind <= LOOP_STDIO_INHERIT) {
        plan->kind = fcntl(number, F_GETFD) == 0 ? LOOP_STDIO_INHERIT : LOOP_STDIO_NULL;
    }
    return 0;
}

static int open_source(struct loop__stdio_plan *plan, int number) {
    if (plan->kind == LOOP_STDIO_PIPE) {
        int ends[2];
        const int result = loop__open_pipe(ends);
        if (result < 0) return result;
        plan->fd = ends[number != STDIN_FILENO];
        plan->parent_end = ends[number == STDIN_FILENO];
        plan->owns_fd = true;
        fcntl(plan->fd, F_SETFL, 0); /* programs expect to block; each end has its own flags */
    } else if (plan->kind == LOOP_STDIO_FD && plan->fd <= STDERR_FILENO) {
        plan->fd = loop__own_descriptor(fcntl(plan->fd, F_DUPFD_CLOEXEC, 0));
        if (plan->fd < 0) return plan->fd;
        plan->owns_fd = true;
    }
    return 0;
}

/* All are checked before any is opened, which might take the number of one that is closed. */
int loop__stdio_open(struct loop__stdio *stdio, const loop_process_options *options) {
    const loop_stdio wishes[LOOP__STDIO_COUNT] = {options->input, options->output, options->errors};
    int result = 0;
    for (int number = 0; number < LOOP__STDIO_COUNT; number++) {
        stdio->streams[number] = (struct loop__stdio_plan){.fd = -1, .parent_end = -1};
        if (result == 0) result = choose(&stdio->streams[number], wishes[number], number);
    }
    for (int number = 0; number < LOOP__STDIO_COUNT && result == 0; number++) {
        result = open_source(&stdio->streams[number], number);
    }
    return result;
}

void loop__stdio_close(struct loop__stdio *stdio) {
    for (int number = 0; number < LOOP__STDIO_COUNT; number++) {
        struct loop__stdio_plan *plan = &stdio->streams[number];
        if (plan->owns_fd) loop__close_descriptor(&plan->fd);
        loop__close_descriptor(&plan->parent_end);
    }
}

int loop__stdio_add_actions(const struct loop__stdio *stdio, posix_spawn_file_actions_t *actions) {
    int error = 0;
    for (int number = 0; number < LOOP__STDIO_COUNT && !error; number++) {
        const struct loop__stdio_plan *plan = &stdio->streams[number];
        if (plan->kind == LOOP_STDIO_NULL) {
            const int access = number == STDIN_FILENO ? O_RDONLY : O_WRONLY;
            error = posix_spawn_file_actions_addopen(actions, number, "/dev/null", access, 0);
        } else if (plan->kind != LOOP_STDIO_INHERIT) {
            const int source = plan->kind == LOOP_STDIO_OUTPUT ? STDOUT_FILENO : plan->fd;
            error = posix_spawn_file_actions_adddup2(actions, source, number);
        }
    }
    return error;
}
