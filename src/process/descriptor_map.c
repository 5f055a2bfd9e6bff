/* Works out which descriptors a child gets, and opens the pipes and the terminal for them. */
#include "base/descriptor.h"
#include "process/spawn.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

static int by_target(const void *a, const void *b) {
    const struct loop__fd_move *first = a, *second = b;
    return (first->to > second->to) - (first->to < second->to);
}

static bool is_overwritten(const struct loop__fd_map *map, int fd) {
    const struct loop__fd_move *move =
        bsearch(&(struct loop__fd_move){.to = fd}, map->moves, map->count, sizeof *move, by_target);
    return move && move->from != fd;
}

/* Going above the highest target would be simpler, but that may be the last number allowed. */
int loop__fd_map_protect(struct loop__fd_map *map, int fd, int *copy) {
    int safe = fd;
    while (is_overwritten(map, safe)) {
        loop__close_descriptor(copy);
        safe = *copy = fcntl(fd, F_DUPFD_CLOEXEC, map->next_spare);
        if (safe < 0) return errno == EINVAL ? -EMFILE : -errno;
        map->next_spare = safe + 1;
    }
    return safe;
}

/* ---- Checking the options, before anything new can take a closed descriptor's number ---- */

static int check_stdio(loop_stdio *stdio, int number, bool has_terminal) {
    const loop_stdio_kind last = number == STDERR_FILENO ? LOOP_STDIO_OUTPUT : LOOP_STDIO_FD;
    if ((unsigned)stdio->kind > last || (stdio->fd && stdio->kind != LOOP_STDIO_FD)) return -EINVAL;
    if (stdio->kind == LOOP_STDIO_FD) return fcntl(stdio->fd, F_GETFD) < 0 ? -EBADF : 0;

    /* A child that started without a standard stream would use its first file as that stream. */
    if (stdio->kind == LOOP_STDIO_INHERIT || (stdio->kind == LOOP_STDIO_DEFAULT && !has_terminal)) {
        *stdio = fcntl(number, F_GETFD) == 0 ? (loop_stdio){LOOP_STDIO_FD, number}
                                             : (loop_stdio){LOOP_STDIO_NULL, 0};
    }
    return 0;
}

static void add_move(struct loop__fd_map *map, int from, int to) {
    map->moves[map->count++] = (struct loop__fd_move){from, to, .opened = -1, .copy = -1};
}

static int add_others(struct loop__fd_map *map, const loop_process_options *options) {
    for (size_t i = 0; i < options->descriptor_count; i++) {
        const loop_process_fd *other = &options->descriptors[i];
        if (other->child_fd < LOOP__STDIO_COUNT) return -EINVAL;
        if (fcntl(other->fd, F_GETFD) < 0) return -EBADF;
        add_move(map, other->fd, other->child_fd);
    }
    qsort(map->moves, map->count, sizeof *map->moves, by_target);
    for (size_t i = 1; i < map->count; i++) {
        if (map->moves[i].to == map->moves[i - 1].to) return -EINVAL;
    }
    return 0;
}

/* ---- Opening ---- */

/* This lets the child open /dev/stdout and the like. It can run without that, so a failure, as on
 * systems whose pipes have no owner, is ignored. */
static void give_to_user(int fd, const loop_process_user *user) {
    if (user) (void)!fchown(fd, user->uid, (gid_t)-1);
}

static int open_device(const char *path, int access) {
    int fd = -EINTR;
    while (fd == -EINTR) fd = loop__own_descriptor(open(path, access | O_NOCTTY | O_CLOEXEC));
    return fd;
}

static int open_terminal(struct loop__fd_map *map, const loop_process_options *options) {
    char name[128];
    map->master = loop__own_descriptor(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
    if (map->master < 0) return map->master;
    fcntl(map->master, F_SETFD, FD_CLOEXEC); /* not every system honours the flag */
    fcntl(map->master, F_SETFL, O_NONBLOCK);
    if (grantpt(map->master) < 0 || unlockpt(map->master) < 0) return -errno;
    const int error = ptsname_r(map->master, name, sizeof name);
    if (error) return error < 0 ? -errno : -error;
    map->terminal = open_device(name, O_RDWR);
    if (map->terminal < 0) return map->terminal;
    give_to_user(map->terminal, options->user);

    const loop_window_size size = options->terminal->size;
    struct winsize window = {.ws_col = (unsigned short)(size.columns ? size.columns : 80),
                             .ws_row = (unsigned short)(size.rows ? size.rows : 24)};
    return ioctl(map->terminal, TIOCSWINSZ, &window) < 0 ? -errno : 0;
}

/* Returns the source of one standard stream. */
static int open_stdio(struct loop__fd_map *map, loop_stdio stdio, int number,
                      const loop_process_user *user) {
    const bool is_input = number == STDIN_FILENO;
    int *opened = &map->moves[number].opened;
    switch (stdio.kind) {
    case LOOP_STDIO_FD:
        return stdio.fd;
    case LOOP_STDIO_OUTPUT:
        return map->moves[STDOUT_FILENO].from;
    case LOOP_STDIO_NULL:
        *opened = open_device("/dev/null", is_input ? O_RDONLY : O_WRONLY);
        return *opened;
    case LOOP_STDIO_PIPE: {
        int ends[2];
        const int result = loop__open_pipe(ends);
        if (result < 0) return result;
        *opened = ends[!is_input];
        map->parent_ends[number] = ends[is_input];
        fcntl(*opened, F_SETFL, 0); /* programs expect to block; each end has its own flags */
        give_to_user(*opened, user);
        return *opened;
    }
    default:
        return map->terminal;
    }
}

int loop__fd_map_open(loop_t *loop, struct loop__fd_map *map, const loop_process_options *options) {
    *map = (struct loop__fd_map){
        .next_spare = LOOP__STDIO_COUNT, .parent_ends = {-1, -1, -1}, .master = -1, .terminal = -1};
    const size_t count = LOOP__STDIO_COUNT + options->descriptor_count;
    map->moves = loop__memory_new(loop, count * sizeof *map->moves);
    if (!map->moves) return -ENOMEM;

    loop_stdio stdio[LOOP__STDIO_COUNT] = {options->input, options->output, options->errors};
    int result = 0;
    for (int number = 0; number < LOOP__STDIO_COUNT && result == 0; number++) {
        result = check_stdio(&stdio[number], number, options->terminal);
        add_move(map, -1, number);
    }
    if (result == 0) result = add_others(map, options);
    if (result == 0 && options->terminal) result = open_terminal(map, options);
    for (int number = 0; number < LOOP__STDIO_COUNT && result >= 0; number++) {
        result = map->moves[number].from = open_stdio(map, stdio[number], number, options->user);
    }
    for (size_t i = 0; i < map->count && result >= 0; i++) {
        struct loop__fd_move *move = &map->moves[i];
        result = move->from = loop__fd_map_protect(map, move->from, &move->copy);
    }
    return result < 0 ? result : 0;
}

void loop__fd_map_close(loop_t *loop, struct loop__fd_map *map) {
    for (size_t i = 0; i < map->count; i++) {
        loop__close_descriptor(&map->moves[i].opened);
        loop__close_descriptor(&map->moves[i].copy);
    }
    for (int i = 0; i < LOOP__STDIO_COUNT; i++) loop__close_descriptor(&map->parent_ends[i]);
    loop__close_descriptor(&map->master);
    loop__close_descriptor(&map->terminal);
    loop__memory_free(loop, map->moves);
}
