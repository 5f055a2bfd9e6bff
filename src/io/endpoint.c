/* The descriptor and the addresses of any socket. */
#include "io/socket.h"

int loop_socket_fd(loop_t *loop, loop_id socket) {
    /* Naming the kinds would link listeners and UDP into every program that asks. */
    const struct loop__object *object = loop ? loop__slots_find(&loop->slots, socket) : NULL;
    if (!object || loop->kinds[object->tag]->wind_down != loop__socket_wind_down) {
        return loop_stream_fd(loop, socket);
    }
    const struct loop__socket *found = (const struct loop__socket *)object;
    return loop__socket_is(found, LOOP__SOCKET_CLOSING) ? -EBADF : found->watcher->fd;
}

static int describe(loop_t *loop, loop_id socket, bool peer, char *buffer, size_t size) {
    if (buffer && size > 0) buffer[0] = '\0';
    const int fd = loop_socket_fd(loop, socket);
    if (fd < 0) return fd;

    loop_address address = {.size = sizeof address.local};
    const int result = peer ? getpeername(fd, &address.any, &address.size)
                            : getsockname(fd, &address.any, &address.size);
    if (result < 0) return -errno;

    /* Systems disagree on the size of a Unix address that has no name, or fills its struct. */
    if (address.size == 0 || address.any.sa_family == AF_UNSPEC) {
        address = (loop_address){.size = LOOP__PATH_OFFSET};
        address.any.sa_family = AF_UNIX;
    }
    if (address.size > sizeof address.local) address.size = sizeof address.local;
    return loop_address_format(&address, buffer, size);
}

int loop_local_address(loop_t *loop, loop_id socket, char *buffer, size_t size) {
    return describe(loop, socket, false, buffer, size);
}

int loop_peer_address(loop_t *loop, loop_id socket, char *buffer, size_t size) {
    return describe(loop, socket, true, buffer, size);
}
