/* Checks a socket that was opened elsewhere, before a listener or a UDP socket takes it. */
#include "net/inherit.h"

#include "net/listener.h"
#include "net/system.h"
#include "net/udp.h"

#include <fcntl.h>
#include <unistd.h>

static bool owns(const struct loop__object *object, int fd) {
    if (object->tag == LOOP__UDP_TAG) return ((const struct loop__udp *)object)->watcher->fd == fd;
    if (object->tag != LOOP__LISTENER_TAG) return false;
    const struct loop__listener *listener = (const struct loop__listener *)object;
    for (size_t i = 0; i < listener->socket_count; i++) {
        if (listener->sockets[i].watcher->fd == fd) return true;
    }
    return false;
}

int loop__inherited_check(loop_t *loop, int fd, int type, loop_address *address) {
    const int actual = loop__get_option(fd, SOL_SOCKET, SO_TYPE);
    if (actual != type) return actual < 0 ? actual : -EPROTOTYPE;
    const int result = loop__socket_address(fd, false, address);
    if (result < 0) return result;
    if (!loop__address_is_valid(address)) return -EAFNOSUPPORT;

    /* If nothing was inherited, "fd:5" may well name one of the program's own sockets. */
    size_t position = 0;
    for (const struct loop__object *object = NULL; (object = loop__next_object(loop, &position));) {
        if (owns(object, fd)) return -EBUSY;
    }
    return 0;
}

int loop__inherited_set_flags(int fd) {
    const int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0) return -errno;
    return fd > STDERR_FILENO && fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 ? -errno : 0;
}
