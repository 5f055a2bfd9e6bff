/* Makes a listener from listening sockets, and ends it. */
#include "net/listener.h"

#include "net/fork.h"
#include "net/socket_file.h"
#include "net/system.h"

#include <netinet/tcp.h>
#include <sys/stat.h>
#include <unistd.h>

void loop__close_all(const int *fds, size_t count) {
    for (size_t i = 0; i < count; i++) close(fds[i]);
}

static void leave_balancer(loop_t *loop, const struct loop__listener *listener) {
    if (listener->balancer) listener->balancer->leave(loop, listener->balancer, false);
}

size_t loop__listener_release_sockets(loop_t *loop, struct loop__listener *listener, int *fds) {
    leave_balancer(loop, listener);
    const size_t count = listener->socket_count;
    for (size_t i = 0; i < count; i++) {
        fds[i] = listener->sockets[i].watcher->fd;
        loop__watcher_free(loop, listener->sockets[i].watcher);
    }
    listener->socket_count = 0;
    return count;
}

static void free_parts(loop_t *loop, struct loop__listener *listener) {
    if (listener->connections) {
        listener->connections->listener = NULL;
        loop__connections_review(loop, listener->connections);
    }
    loop__timer_free(loop, listener->backoff_timer);
    loop__memory_free(loop, listener->sockets);
    loop__memory_free(loop, listener->limits);
    loop__memory_free(loop, listener->file);
}

static void end(loop_t *loop, struct loop__object *object) {
    struct loop__listener *listener = (struct loop__listener *)object;
    loop__listener_drop_consumer(loop, listener, 0);
    leave_balancer(loop, listener);
    if (listener->file) loop__socket_file_remove(listener->file);
    int fds[LOOP_MOST_ADDRESSES];
    const size_t count = loop__listener_release_sockets(loop, listener, fds);
    loop__close_all(fds, count);
    free_parts(loop, listener);
}

static void wind_down(loop_t *loop, struct loop__object *object) {
    loop_accept_stop(loop, loop__id_of(object));
}

static int close_listener(loop_t *loop, struct loop__object *object) {
    return loop__cancel(loop, loop__id_of(object));
}

static void *callback_arg(const struct loop__object *object) {
    return ((const struct loop__listener *)object)->arg;
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    const struct loop__listener *listener = (const struct loop__listener *)object;
    description->fn = (loop__any_fn *)listener->fn;
    if (listener->socket_count) loop__watcher_describe(listener->sockets->watcher, description);
}

static void check(const loop_t *loop, const struct loop__object *object) {
    (void)loop;
    const struct loop__listener *listener = (const struct loop__listener *)object;
    LOOP__ASSERT(!!listener->fn + !!listener->acceptor + !loop__list_empty(&listener->waiters) < 2);
    if (!loop__listener_has_consumer(listener) || listener->backoff) return;
    if (loop__connections_are_full(listener->connections) || listener->balancer) return;
    for (size_t i = 0; i < listener->socket_count; i++) {
        LOOP__ASSERT(listener->sockets[i].watcher->events == LOOP_READ);
    }
}

static const struct loop__kind kind = {.tag = LOOP__LISTENER_TAG,
                                       .name = "listener",
                                       .wind_down = wind_down,
                                       .end = end,
                                       .close = close_listener,
                                       .callback_arg = callback_arg,
                                       .describe = describe,
                                       .check = LOOP__IF_CHECKING(check)};

int loop__listen_admit(loop_t *loop, const loop_listen_options **options) {
    static const loop_listen_options defaults;
    const loop_listen_options *o = *options ? *options : (*options = &defaults);
    return loop__admit(loop, o->backlog >= 0 && o->permissions <= (S_IRWXU | S_IRWXG | S_IRWXO) &&
                                 loop__reserved_is_zero(o->reserved) &&
                                 loop__reserved_is_zero(o->limits.reserved));
}

/* A TCP socket has TCP_NODELAY, unless the program's hook has turned it off. */
static int add_socket(loop_t *loop, struct loop__listener *listener, int fd, bool has_hook) {
    loop_address address;
    int result = loop__socket_address(fd, false, &address);
    if (result < 0) return result;
    const bool is_local = loop__is_local(&address);
    const bool nodelay =
        !is_local && !(has_hook && loop__get_option(fd, IPPROTO_TCP, TCP_NODELAY) == 0);
    struct loop__listening_socket *socket = &listener->sockets[listener->socket_count];
    *socket = (struct loop__listening_socket){
        .listener = listener, .pace.batch = 1, .is_local = is_local, .checks_nodelay = nodelay};
    result = loop__watcher_new(loop, fd, loop__listener_on_readable, socket, &socket->watcher);
    if (result == 0) listener->socket_count++;
    return result;
}

loop_id loop__listener_new(loop_t *loop, const int *fds, size_t count,
                           const loop_listen_options *options, const char *path) {
    struct loop__listener *self =
        loop__net_prepare_for_fork(loop) ? loop__object_new(loop, sizeof *self) : NULL;
    if (!self) return -ENOMEM;
    const bool has_limits = !loop__is_zeroed(&options->limits, sizeof options->limits);
    *self = (struct loop__listener){
        .object = self->object,
        .sockets = loop__memory_new(loop, count * sizeof *self->sockets),
        .limits = has_limits ? loop__memory_new(loop, sizeof *self->limits) : NULL,
        .file = path ? loop__socket_file_record(loop, path) : NULL,
        .backoff_timer = loop__timer_new(loop, loop__listener_on_timer, self),
        .next_report = LOOP__NO_TIME,
    };
    loop__list_init(&self->waiters);
    if (self->limits) *self->limits = options->limits;

    const bool allocated = self->sockets && self->backoff_timer && (self->limits || !has_limits) &&
                           (self->file || !path);
    int result = allocated ? loop__connections_new(loop, self, options->most_connections) : -ENOMEM;
    for (size_t i = 0; result == 0 && i < count; i++)
        result = add_socket(loop, self, fds[i], options->configure != NULL);
    if (result == 0) return loop__object_publish(loop, &self->object, &kind);

    int unused[LOOP_MOST_ADDRESSES];
    loop__listener_release_sockets(loop, self, unused);
    free_parts(loop, self);
    loop__object_free(loop, &self->object);
    return result;
}

loop_id loop__listener_own(loop_t *loop, const int *fds, size_t count,
                           const loop_listen_options *options, const char *path) {
    const loop_id listener = loop__listener_new(loop, fds, count, options, path);
    if (listener < 0) loop__close_all(fds, count);
    return listener;
}
