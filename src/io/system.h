/* What differs between systems' sockets. Those that can fail give -errno. */
#ifndef LOOP_SYSTEM_H
#define LOOP_SYSTEM_H

#include <loop/net.h>

#include <errno.h>
#include <string.h>

static inline int loop__set_option(int fd, int level, int name, int value) {
    return setsockopt(fd, level, name, &value, sizeof value) < 0 ? -errno : 0;
}

static inline void loop__reset_on_close(int fd) {
    const struct linger at_once = {.l_onoff = true};
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

/* Both give a descriptor that is non-blocking, close-on-exec and above 2. With `is_tcp`, the
 * listener must have TCP_NODELAY, and the connection will. */
int loop__open_socket(int family, int type);
int loop__accept(int listener, bool is_tcp);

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

/* Keeps from a socket the multicast of groups that only other sockets have joined. */
void loop__hear_own_groups(int fd, int family);

void loop__address_set_size(loop_address *address, size_t size);

extern const bool loop__has_abstract_names;

/* Whether a socket that has failed to connect is never reported as merely writable. */
extern const bool loop__events_show_failure;

/* Whether a code of getaddrinfo's that POSIX lacks says that the name has no address. */
bool loop__means_no_address(int code);

struct loop__message {
    struct msghdr header;
    unsigned size; /* of what was received */
};

/* Room for the control messages that say where a datagram arrived, or whence it is to leave. */
struct loop__control {
    _Alignas(struct cmsghdr) char bytes[80];
};

/* Has a socket told where each datagram arrived, if the system can. */
int loop__ask_for_sources(int fd, int family);

/* Gives the address from which to reply to what was received, or zeros. */
struct in6_addr loop__read_source(const struct msghdr *header);

/* Has a message leave from such an address, which is not zeros. */
void loop__write_source(struct msghdr *header, struct loop__control *control,
                        const struct in6_addr *source);

/* How many messages one system call can carry. */
extern const unsigned loop__messages_per_call;

/* Each makes one call, and gives how many messages it carried, which is at least 1. */
int loop__receive_messages(int fd, struct loop__message *messages, unsigned count);
int loop__send_messages(int fd, struct loop__message *messages, unsigned count);

#endif
