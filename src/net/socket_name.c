/* The descriptor and the addresses of any socket. */
#include "net/listener.h"
#include "net/udp.h"

int loop_socket_fd(loop_t *loop, loop_id socket) {
    const struct loop__listener *listener = loop__find(loop, socket, LOOP__LISTENER_TAG);
    if (listener) return listener->sockets->watcher->fd;

    const struct loop__udp *found = loop__find(loop, socket, LOOP__UDP_TAG);
    if (!found) return loop_stream_fd(loop, socket);
    return found->closing ? -EBADF : found->watcher->fd;
}

static int describe(loop_t *loop, loop_id socket, bool peer, char *buffer, size_t size) {
    if (buffer && size > 0) buffer[0] = '\0';
    const int fd = loop_socket_fd(loop, socket);
    if (fd < 0) return fd;

    loop_address address;
    const int result = loop__socket_address(fd, peer, &address);
    return result < 0 ? result : loop_address_format(&address, buffer, size);
}

int loop_local_address(loop_t *loop, loop_id socket, char *buffer, size_t size) {
    return describe(loop, socket, false, buffer, size);
}

int loop_peer_address(loop_t *loop, loop_id socket, char *buffer, size_t size) {
    return describe(loop, socket, true, buffer, size);
}
