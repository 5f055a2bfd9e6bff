/* Sockets on macOS and the BSDs. */
#include "net/system.h"

#include "base/descriptor.h"

#include <fcntl.h>
#include <netdb.h>
#include <unistd.h>

const bool loop__has_abstract_names = false;
const bool loop__datagrams_need_reuse_port = true;
const bool loop__events_show_failure = false;
const bool loop__accept_may_drop = true;

#ifdef SOCK_CLOEXEC

int loop__open_socket(int family, int type) {
    return loop__own_descriptor(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

int loop__accept(int listener) {
    return loop__own_descriptor(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

#else

static int set_flags(int fd) {
    if (fd < 0 || (fcntl(fd, F_SETFD, FD_CLOEXEC) == 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0)) {
        return loop__own_descriptor(fd);
    }
    const int error = -errno;
    close(fd);
    return error;
}

int loop__open_socket(int family, int type) {
    return set_flags(socket(family, type, 0));
}

int loop__accept(int listener) {
    return set_flags(accept(listener, NULL, NULL));
}

#endif

int loop__share_port(int fd) {
#ifdef SO_REUSEPORT_LB
    return loop__set_option(fd, SOL_SOCKET, SO_REUSEPORT_LB, true);
#else
    return loop__set_option(fd, SOL_SOCKET, SO_REUSEPORT, true);
#endif
}

void loop__address_set_size(loop_address *address, size_t size) {
    address->size = (socklen_t)size;
#ifdef SIN6_LEN
    address->any.sa_len = (uint8_t)size;
#endif
}

bool loop__means_no_address(int code) {
#if defined(EAI_NODATA) && defined(EAI_ADDRFAMILY)
    return code == EAI_NODATA || code == EAI_ADDRFAMILY;
#else
    (void)code;
    return false;
#endif
}
