/* Sockets on Linux. */
#include "io/system.h"

#include "base/descriptor.h"

#include <netdb.h>

/* Linux 4.20 has it, but libc's headers may not. */
#ifndef IPV6_MULTICAST_ALL
#define IPV6_MULTICAST_ALL 29
#endif

const bool loop__has_abstract_names = true;
const bool loop__events_show_failure = true;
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

/* ---- Where a datagram arrived ---- */

int loop__ask_for_sources(int fd, int family) {
    const int result = loop__set_option(fd, IPPROTO_IP, IP_PKTINFO, true);
    if (result < 0 || family == AF_INET) return result;
    return loop__set_option(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, true);
}

/* IPv4's message names a fit source even for a broadcast. IPv6's names only the destination. */
struct in6_addr loop__read_source(const struct msghdr *header) {
    for (size_t offset = 0; offset + sizeof(struct cmsghdr) <= header->msg_controllen;) {
        const struct cmsghdr *message = (void *)((char *)header->msg_control + offset);
        offset += CMSG_ALIGN(message->cmsg_len);
        if (message->cmsg_level == IPPROTO_IP && message->cmsg_type == IP_PKTINFO &&
            message->cmsg_len == CMSG_LEN(sizeof(struct in_pktinfo))) {
            struct in_pktinfo info;
            memcpy(&info, CMSG_DATA(message), sizeof info);
            return info.ipi_spec_dst.s_addr ? loop__mapped(info.ipi_spec_dst) : in6addr_any;
        }
        if (message->cmsg_level == IPPROTO_IPV6 && message->cmsg_type == IPV6_PKTINFO &&
            message->cmsg_len == CMSG_LEN(sizeof(struct in6_pktinfo))) {
            struct in6_addr host;
            memcpy(&host, CMSG_DATA(message), sizeof host);
            if (!IN6_IS_ADDR_V4MAPPED(&host) && !IN6_IS_ADDR_MULTICAST(&host) &&
                !IN6_IS_ADDR_LINKLOCAL(&host)) {
                return host;
            }
        }
    }
    return in6addr_any;
}

static void attach(struct msghdr *header, struct loop__control *control, int level, int type,
                   const void *info, size_t size) {
    *control = (struct loop__control){0};
    struct cmsghdr message = {.cmsg_level = level, .cmsg_type = type};
    message.cmsg_len = (socklen_t)CMSG_LEN(size);
    memcpy(control->bytes, &message, sizeof message);
    memcpy(control->bytes + CMSG_LEN(0), info, size);
    header->msg_control = control;
    header->msg_controllen = (socklen_t)CMSG_SPACE(size);
}

void loop__write_source(struct msghdr *header, struct loop__control *control,
                        const struct in6_addr *source) {
    if (IN6_IS_ADDR_V4MAPPED(source)) {
        struct in_pktinfo info = {0};
        memcpy(&info.ipi_spec_dst, source->s6_addr + LOOP__MAPPED_OFFSET, sizeof info.ipi_spec_dst);
        attach(header, control, IPPROTO_IP, IP_PKTINFO, &info, sizeof info);
    } else {
        const struct in6_pktinfo info = {.ipi6_addr = *source};
        attach(header, control, IPPROTO_IPV6, IPV6_PKTINFO, &info, sizeof info);
    }
}

_Static_assert(CMSG_SPACE(sizeof(struct in_pktinfo)) + CMSG_SPACE(sizeof(struct in6_pktinfo)) <=
                   sizeof(struct loop__control),
               "both messages fit");

/* ---- Batches ---- */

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
