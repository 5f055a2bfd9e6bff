/* What differs between systems' sockets. Those that can fail return -errno. */
#ifndef LOOP_SYSTEM_H
#define LOOP_SYSTEM_H

#include <loop/net.h>

#include <errno.h>
#include <string.h>

static inline int loop__set_option(int fd, int level, int name, int value) {
    return setsockopt(fd, level, name, &value, sizeof value) < 0 ? -errno : 0;
}

/* For an option whose value is never negative. */
static inline int loop__get_option(int fd, int level, int name) {
    int value = 0;
    socklen_t size = sizeof value;
    return getsockopt(fd, level, name, &value, &size) < 0 ? -errno : value;
}

/* Both return a descriptor that is non-blocking, close-on-exec and above 2. */
int loop__open_socket(int family, int type);
int loop__accept(int listener);

/* Where IPv4's bytes lie in a mapped address. */
enum { LOOP__MAPPED_OFFSET = 12 };

static inline struct in6_addr loop__mapped(struct in_addr host) {
    struct in6_addr mapped = {0};
    mapped.s6_addr[LOOP__MAPPED_OFFSET - 2] = mapped.s6_addr[LOOP__MAPPED_OFFSET - 1] = UINT8_MAX;
    memcpy(mapped.s6_addr + LOOP__MAPPED_OFFSET, &host, sizeof host);
    return mapped;
}

/* Lets sockets share a port, and its load if the system can do that. */
int loop__share_port(int fd);

void loop__address_set_size(loop_address *address, size_t size);

extern const bool loop__has_abstract_names;

/* Whether SO_REUSEADDR is not enough for two datagram sockets to bind the same address. */
extern const bool loop__datagrams_need_reuse_port;

/* Whether a socket that has failed to connect is never reported as merely writable. */
extern const bool loop__events_show_failure;

/* Whether an accept that finds no free descriptor may drop the connection, as on macOS. */
extern const bool loop__accept_may_drop;

/* Whether a code of getaddrinfo's that POSIX lacks says that the name has no address. */
bool loop__means_no_address(int code);

#endif
