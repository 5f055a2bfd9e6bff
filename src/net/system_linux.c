/* Sockets on Linux. */
#include "net/system.h"

#include "base/descriptor.h"

#include <netdb.h>

const bool loop__has_abstract_names = true;
const bool loop__datagrams_need_reuse_port = false;
const bool loop__events_show_failure = true;
const bool loop__accept_may_drop = false;

int loop__open_socket(int family, int type) {
    return loop__own_descriptor(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

int loop__accept(int listener) {
    return loop__own_descriptor(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

int loop__share_port(int fd) {
    return loop__set_option(fd, SOL_SOCKET, SO_REUSEPORT, true);
}

void loop__address_set_size(loop_address *address, size_t size) {
    address->size = (socklen_t)size;
}

bool loop__means_no_address(int code) {
    return code == EAI_NODATA || code == EAI_ADDRFAMILY;
}
