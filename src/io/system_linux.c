/* Sockets on Linux. */
#include "io/system.h"

#include "base/descriptor.h"

#include <netdb.h>

/* Linux 4.20 has it, but libc's headers may not. */
#ifndef IPV6_MULTICAST_ALL
#define IPV6_MULTICAST_ALL 29
#endif

const bool loop__has_abstract_names = true;
const unsigned loop__messages_per_call = 1024;

int loop__open_socket(int family, int type) {
    return loop__own_descriptor(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

/* A connection inherits TCP_NODELAY. */
int loop__accept(int listener, bool is_tcp) {
    (void)is_tcp;
    return loop__own_descriptor(accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
}

int loop__share_port(int fd) {
    return loop__set_option(fd, SOL_SOCKET, SO_REUSEPORT, true);
}

void loop__hear_own_groups(int fd, int family) {
    loop__set_option(fd, IPPROTO_IP, IP_MULTICAST_ALL, false);
    if (family == AF_INET6) loop__set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_ALL, false);
}

void loop__address_set_size(loop_address *address, size_t size) {
    address->size = (socklen_t)size;
}

bool loop__means_no_address(int code) {
    return code == EAI_NODATA || code == EAI_ADDRFAMILY;
}

_Static_assert(sizeof(struct loop__message) == sizeof(struct mmsghdr) &&
                   offsetof(struct loop__message, size) == offsetof(struct mmsghdr, msg_len),
               "a message is an mmsghdr");

int loop__receive_messages(int fd, struct loop__message *messages, unsigned count) {
    const int received = recvmmsg(fd, (struct mmsghdr *)messages, count, 0, NULL);
    return received < 0 ? -errno : received;
}

int loop__send_messages(int fd, struct loop__message *messages, unsigned count) {
    const int sent = sendmmsg(fd, (struct mmsghdr *)messages, count, MSG_NOSIGNAL);
    return sent < 0 ? -errno : sent;
}
