/* Sockets on macOS and the BSDs. */
#include "io/system.h"

#include "base/descriptor.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <unistd.h>

const bool loop__has_abstract_names = false;
const bool loop__events_show_failure = false;
const unsigned loop__messages_per_call = 1;

#ifdef SOCK_CLOEXEC

int loop__open_socket(int family, int type) {
    return loop__own_descriptor(socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

static int accept_own(int listener) {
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

static int accept_own(int listener) {
    return set_flags(accept(listener, NULL, NULL));
}

#endif

/* The option is refused only if the peer has gone, and the first read will say so. */
int loop__accept(int listener, bool is_tcp) {
    const int fd = accept_own(listener);
    if (fd >= 0 && is_tcp) loop__set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
    return fd;
}

int loop__share_port(int fd) {
#ifdef SO_REUSEPORT_LB
    return loop__set_option(fd, SOL_SOCKET, SO_REUSEPORT_LB, true);
#else
    return loop__set_option(fd, SOL_SOCKET, SO_REUSEPORT, true);
#endif
}

/* These systems have no other way. */
void loop__hear_own_groups(int fd, int family) {
    (void)fd;
    (void)family;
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

/* Here the routes choose a reply's source. */
int loop__ask_for_sources(int fd, int family) {
    (void)fd;
    (void)family;
    return 0;
}

struct in6_addr loop__read_source(const struct msghdr *header) {
    (void)header;
    return in6addr_any;
}

void loop__write_source(struct msghdr *header, struct loop__control *control,
                        const struct in6_addr *source) {
    (void)header;
    (void)control;
    (void)source;
}

int loop__receive_messages(int fd, struct loop__message *messages, unsigned count) {
    (void)count;
    const ssize_t size = recvmsg(fd, &messages->header, 0);
    if (size < 0) return -errno;
    messages->size = (unsigned)size;
    return 1;
}

int loop__send_messages(int fd, struct loop__message *messages, unsigned count) {
    (void)count;
    return sendmsg(fd, &messages->header, MSG_NOSIGNAL) < 0 ? -errno : 1;
}
