/* Passes listening sockets between a listener and the program. */
#include "base/descriptor.h"
#include "net/address.h"
#include "net/inherit.h"
#include "net/listener.h"
#include "net/system.h"

#include <netinet/tcp.h>

static int check(loop_t *loop, const int *fds, size_t index) {
    for (size_t i = 0; i < index; i++) {
        if (fds[i] == fds[index]) return -EBUSY;
    }
    loop_address address;
    const int result = loop__inherited_check(loop, fds[index], SOCK_STREAM, &address);
    if (result < 0) return result;

    /* macOS has no SO_ACCEPTCONN, and gVisor's is 0 for every Unix socket. If a socket that is not
     * listening gets past these checks, its first accept fails. */
    const bool is_tcp = !loop__is_local(&address);
    if (is_tcp && loop__get_option(fds[index], SOL_SOCKET, SO_ACCEPTCONN) == 0)
        return -LOOP_ENOTLISTENING;
    const bool is_connected = !is_tcp && loop__socket_address(fds[index], true, &address) == 0;
    return is_connected ? -LOOP_ENOTLISTENING : 0;
}

static int prepare(int fd, int backlog) {
    loop__set_option(fd, IPPROTO_TCP, TCP_NODELAY, true); /* which a Unix socket refuses */
    return backlog && listen(fd, backlog) < 0 ? -errno : loop__inherited_set_flags(fd);
}

loop_id loop_listener_adopt(loop_t *loop, const int *fds, size_t count,
                            const loop_listen_options *options) {
    int result = loop__listen_admit(loop, &options);
    if (result == 0 && (!fds || count == 0 || count > LOOP_MOST_ADDRESSES)) result = -EINVAL;
    for (size_t i = 0; result == 0 && i < count; i++) result = check(loop, fds, i);
    for (size_t i = 0; result == 0 && i < count; i++) result = prepare(fds[i], options->backlog);
    return result < 0 ? result : loop__listener_new(loop, fds, count, options, NULL);
}

int loop__listener_duplicate(const struct loop__listener *listener, int *fds) {
    for (size_t i = 0; i < listener->socket_count; i++) {
        fds[i] = loop__duplicate(listener->sockets[i].watcher->fd);
        if (fds[i] >= 0) continue;
        loop__close_all(fds, i);
        return fds[i];
    }
    return listener->socket_count;
}

static int find(loop_t *loop, loop_id id, const int *fds, size_t capacity,
                struct loop__listener **listener) {
    *listener = loop__find(loop, id, LOOP__LISTENER_TAG);
    if (!*listener) return loop__find_error(loop, id);
    if (!fds) return -EINVAL;
    return capacity < (*listener)->socket_count ? -EMSGSIZE : 0;
}

int loop_listener_share(loop_t *loop, loop_id listener, int *fds, size_t capacity) {
    struct loop__listener *self = NULL;
    int result = find(loop, listener, fds, capacity, &self);
    if (result == 0) result = loop__listener_duplicate(self, fds);
    if (result > 0) loop__listener_keep_file(loop, self);
    return result;
}

int loop_listener_disown(loop_t *loop, loop_id listener, int *fds, size_t capacity) {
    struct loop__listener *self = NULL;
    const int result = find(loop, listener, fds, capacity, &self);
    if (result != 0) return result;
    loop__listener_keep_file(loop, self);
    const size_t count = loop__listener_release_sockets(loop, self, fds);
    loop_cancel(loop, listener);
    return (int)count;
}
