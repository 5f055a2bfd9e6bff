/* Passes a descriptor between a UDP socket and the program. */
#include "net/inherit.h"
#include "net/udp.h"

#include <poll.h>

loop_id loop_udp_adopt(loop_t *loop, int fd, const loop_udp_options *options) {
    struct loop__udp_settings settings;
    loop_address own = {0}, peer;
    int result = loop__admit(loop, true);
    if (result == 0) result = loop__udp_check(options, &settings);
    if (result == 0) result = loop__inherited_check(loop, fd, SOCK_DGRAM, &own);
    if (result != 0) return result;
    if (loop__is_local(&own)) return -EAFNOSUPPORT;

    const int family = own.any.sa_family;
    result = loop__socket_address(fd, true, &peer);
    const bool connected = result == 0;
    if (result == -ENOTCONN)
        result = loop__is_wildcard(&own) ? loop__udp_ask_for_sources(fd, family) : 0;
    if (result == 0) loop__udp_set_defaults(fd, family, connected);
    if (result == 0) result = loop__udp_set_options(fd, family, &settings);
    if (result == 0) result = loop__inherited_set_flags(fd);
    if (result < 0) return result;
    const loop_id id = loop__udp_new(loop, fd, family, connected, &settings.options);
    if (id > 0) loop__udp_mark_shared((struct loop__udp *)loop__object_of(loop, id));
    return id;
}

/* Once coalescing is off, a message that the kernel still holds would pass for one long datagram.
 */
static bool stop_coalescing(int fd) {
    if (!loop__udp_set_coalescing(fd, false)) return false;
    struct pollfd input = {.fd = fd, .events = POLLIN};
    if (poll(&input, 1, 0) >= 0 && !(input.revents & POLLIN)) return true;
    loop__udp_set_coalescing(fd, true);
    return false;
}

int loop_udp_disown(loop_t *loop, loop_id socket) {
    struct loop__udp *udp = NULL;
    const int result = loop__udp_find(loop, socket, &udp);
    if (result != 0) return result;
    if (udp->unsent || udp->backlog || udp->in_batch) return -EBUSY;
    const int fd = udp->watcher->fd;
    if (udp->coalescing == LOOP__COALESCING && !stop_coalescing(fd)) return -EBUSY;
    loop__watcher_free(loop, udp->watcher);
    udp->watcher = NULL;
    loop_cancel(loop, socket);
    return fd;
}
