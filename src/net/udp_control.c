/* Reads and writes the control messages that carry a datagram's local address and TOS. */
#include "net/udp.h"

/* IPv4's TOS is received under one type on Linux and another on the BSDs. FreeBSD insists on
 * sending it as a byte, and macOS as an int. NetBSD has no such message. */
#if defined(__linux__) || !defined(IP_RECVTOS)
enum { RECEIVED_TOS = IP_TOS };
#else
enum { RECEIVED_TOS = IP_RECVTOS };
#endif

#ifdef __FreeBSD__
typedef uint8_t sent_tos;
#else
typedef int sent_tos;
#endif

/* A reply cannot come from a group, nor from a link-local address without its interface. IPv4 has
 * a control message of its own on Linux, which takes precedence. */
static void read_ipv6_source(const struct in6_addr *destination, struct in6_addr *source) {
    if (IN6_IS_ADDR_UNSPECIFIED(source) && !IN6_IS_ADDR_MULTICAST(destination) &&
        !IN6_IS_ADDR_LINKLOCAL(destination)) {
        *source = *destination;
    }
}

size_t loop__udp_read_control(const struct msghdr *header, loop_datagram *datagram) {
    size_t segment_size = 0;
    datagram->source = (struct in6_addr){0};
    datagram->tos = 0;

    /* musl's CMSG_NXTHDR does not compile without warnings. */
    for (size_t offset = 0; offset + CMSG_LEN(0) <= header->msg_controllen;) {
        const struct cmsghdr *message = (void *)((char *)header->msg_control + offset);
        if (message->cmsg_len < CMSG_LEN(0) || offset + message->cmsg_len > header->msg_controllen)
            break;
        offset += CMSG_SPACE(message->cmsg_len - CMSG_LEN(0));

        struct in6_pktinfo info;
        int traffic_class = 0;
        if (loop__udp_extract(message, IPPROTO_IPV6, IPV6_PKTINFO, &info, sizeof info)) {
            read_ipv6_source(&info.ipi6_addr, &datagram->source);
        } else if (loop__udp_extract(message, IPPROTO_IPV6, IPV6_TCLASS, &traffic_class,
                                     sizeof traffic_class)) {
            datagram->tos = (uint8_t)traffic_class;
        } else if (!loop__udp_extract(message, IPPROTO_IP, RECEIVED_TOS, &datagram->tos, 1)) {
            loop__udp_read_system_control(message, &datagram->source, &segment_size);
        }
    }
    return segment_size;
}

void loop__udp_attach(struct msghdr *header, int level, int type, const void *value, size_t size) {
    LOOP__ASSERT(header->msg_controllen + CMSG_SPACE(size) <= sizeof(struct loop__control));
    char *end = (char *)header->msg_control + header->msg_controllen;
    struct cmsghdr *message = memset(end, 0, CMSG_SPACE(size));
    message->cmsg_len = (socklen_t)CMSG_LEN(size);
    message->cmsg_level = level;
    message->cmsg_type = type;
    memcpy(end + CMSG_LEN(0), value, size);
    header->msg_controllen += (socklen_t)CMSG_SPACE(size);
}

void loop__udp_write_control(const struct loop__udp *udp, struct msghdr *header,
                             const struct loop__envelope *envelope) {
    if (IN6_IS_ADDR_V4MAPPED(&envelope->source)) {
        struct in_addr source;
        memcpy(&source, envelope->source.s6_addr + LOOP__MAPPED_OFFSET, sizeof source);
        loop__udp_write_ipv4_source(udp, header, source);
    } else if (!IN6_IS_ADDR_UNSPECIFIED(&envelope->source)) {
        const struct in6_pktinfo info = {.ipi6_addr = envelope->source};
        loop__udp_attach(header, IPPROTO_IPV6, IPV6_PKTINFO, &info, sizeof info);
    }
    if (!envelope->tos) return;

    /* An IPv6 socket may be sending over IPv4. The kernel ignores whichever does not apply. */
    const sent_tos tos = (sent_tos)envelope->tos;
    const int traffic_class = envelope->tos;
    loop__udp_attach(header, IPPROTO_IP, IP_TOS, &tos, sizeof tos);
    if (udp->family == AF_INET6)
        loop__udp_attach(header, IPPROTO_IPV6, IPV6_TCLASS, &traffic_class, sizeof traffic_class);
}
