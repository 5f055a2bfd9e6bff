/* Makes and ends a listener, and its socket file. */
#include "io/listener.h"
#include "io/system.h"

#include <limits.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each system lowers this to its own limit. Linux once kept the number in 16 bits. */
enum { LONGEST_BACKLOG = UINT16_MAX };

/* The socket is still open, so no other file can have been given its inode. */
static void remove_file(const struct loop__listener *listener) {
    struct stat file;
    if (listener->path[0] && listener->fork_count == loop__fork_count &&
        lstat(listener->path, &file) == 0 && file.st_dev == listener->device &&
        file.st_ino == listener->inode) {
        unlink(listener->path);
    }
}

static void end(loop_t *loop, struct loop__object *object) {
    struct loop__socket *socket = (struct loop__socket *)object;
    loop__listener_dismiss(loop, socket, 0);
    loop__timer_free(loop, socket->listener->timer);
    remove_file(socket->listener);
    loop__socket_end(loop, socket);
}

static int close_listener(loop_t *loop, struct loop__object *object) {
    return loop_cancel(loop, loop__id_of(object));
}

const struct loop__kind loop__listener_kind = {.name = "listener",
                                               .wind_down = loop__socket_wind_down,
                                               .end = end,
                                               .close = close_listener,
                                               .describe = loop__socket_describe};

static const char *path_of(const loop_address *address) {
    return loop__is_local(address) ? address->local.sun_path : "";
}

/* The path is kept whole, since the working directory may change. */
static struct loop__listener *new_details(loop_t *loop, const loop_address *address,
                                          const loop_stream_limits *limits) {
    char whole[PATH_MAX];
    const char *path = path_of(address);
    struct stat file = {0};
    if (path[0] && lstat(path, &file) < 0) path = "";
    if (path[0] && path[0] != '/' && realpath(path, whole)) path = whole;

    const size_t size = strlen(path) + 1;
    struct loop__listener *listener = loop__allocate(&loop->allocator, sizeof *listener + size);
    if (!listener) return NULL;
    *listener = (struct loop__listener){
        .is_tcp = !loop__is_local(address),
        .has_limits =
            limits->high_mark || limits->most_unsent || limits->most_unread || limits->idle_timeout,
        .limits = *limits,
        .quiet_until = LOOP__NO_TIME,
        .fork_count = loop__fork_count,
        .device = file.st_dev,
        .inode = file.st_ino,
    };
    memcpy(listener->path, path, size);
    return listener;
}

static loop_id make(loop_t *loop, int fd, const loop_address *address,
                    const loop_stream_limits *limits) {
    struct loop__listener *listener = new_details(loop, address, limits);
    if (!listener) return -ENOMEM;
    listener->timer = loop__timer_new(loop, loop__listener_rested, NULL);

    struct loop__socket *socket = NULL;
    const int result = listener->timer ? loop__socket_new(loop, &loop__listener_kind, fd,
                                                          loop__listener_ready, &socket)
                                       : -ENOMEM;
    if (result < 0) {
        loop__timer_free(loop, listener->timer);
        loop__deallocate(&loop->allocator, listener);
        return result;
    }
    listener->timer->object.arg = socket;
    socket->listener = listener;
    return loop__id_of(&socket->object);
}

/* Nobody can connect before `listen`, so the file's first permissions let nobody in. */
static int start(int fd, const loop_address *address, const loop_listen_options *options) {
    if (!loop__is_local(address)) {
        const int result = loop__set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
        if (result < 0) return result;
    } else if (options->permissions && chmod(path_of(address), (mode_t)options->permissions) < 0) {
        return -errno;
    }
    return listen(fd, options->backlog ? options->backlog : LONGEST_BACKLOG) < 0 ? -errno : 0;
}

static bool are_valid(const loop_listen_options *options, const loop_address *address) {
    if (loop__is_local(address) && options->permissions && !path_of(address)[0]) return false;
    return options->backlog >= 0 && options->permissions <= (S_IRWXU | S_IRWXG | S_IRWXO) &&
           loop__is_zeroed(options->reserved, sizeof options->reserved) &&
           loop__is_zeroed(options->limits.reserved, sizeof options->limits.reserved);
}

loop_id loop_listen(loop_t *loop, const char *address, const loop_listen_options *options) {
    static const loop_listen_options defaults;
    if (!options) options = &defaults;
    struct loop__target target;
    loop_address bound = {0};
    loop_id result = loop__admit(loop, true);
    if (result == 0) result = loop__parse_numeric(&target, address, SOCK_STREAM, &bound);
    if (result < 0) return result;
    if (!are_valid(options, &bound)) return -EINVAL;
    if (options->reuse_port && loop__is_local(&bound)) return -ENOTSUP;

    const struct loop__binding binding = {
        .type = SOCK_STREAM, .reuse_address = true, .reuse_port = options->reuse_port};
    const int fd = loop__bind(&target, binding, &bound);
    if (fd < 0) return fd;
    result = start(fd, &bound, options);
    if (result == 0) result = make(loop, fd, &bound, &options->limits);
    if (result < 0) {
        if (path_of(&bound)[0]) unlink(path_of(&bound));
        close(fd);
    }
    return result;
}
