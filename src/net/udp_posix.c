/* The system calls for UDP on macOS and the BSDs, which have no offload. */
#include "net/udp.h"

#include <ifaddrs.h>
#include <net/if.h>

static void grow_buffer(int fd, int name, int least) {
    const int size = loop__get_option(fd, SOL_SOCKET, name);
    if (size >= 0 && size < least) loop__set_option(fd, SOL_SOCKET, name, least);
}

/* A datagram must fit both buffers, whose defaults may be as small as 9,216 and 41,600 bytes. */
void loop__udp_set_defaults(int fd, int family, bool connected) {
    enum { LEAST_TO_SEND = 72 << 10, LEAST_TO_RECEIVE = 192 << 10 };
    (void)family, (void)connected;
    grow_buffer(fd, SO_SNDBUF, LEAST_TO_SEND);
    grow_buffer(fd, SO_RCVBUF, LEAST_TO_RECEIVE);
}

int loop__udp_forbid_fragments(int fd, int family) {
    if (family == AF_INET6) return loop__set_option(fd, IPPROTO_IPV6, IPV6_DONTFRAG, true);
#ifdef IP_DONTFRAG
    return loop__set_option(fd, IPPROTO_IP, IP_DONTFRAG, true);
#else
    return -ENOPROTOOPT;
#endif
}

/* ---- The source of a reply ---- */

/* An IPv6 socket reports an IPv4 address in mapped form. */
int loop__udp_ask_for_sources(int fd, int family) {
    if (family == AF_INET6) return loop__set_option(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, true);
#ifdef IP_RECVDSTADDR
    return loop__set_option(fd, IPPROTO_IP, IP_RECVDSTADDR, true);
#else
    return loop__set_option(fd, IPPROTO_IP, IP_PKTINFO, true);
#endif
}

void loop__udp_read_system_control(const struct cmsghdr *message, struct in6_addr *source,
                                   size_t *segment_size) {
    *segment_size = 0;
#ifdef IP_RECVDSTADDR
    struct in_addr destination;
    if (loop__udp_extract(message, IPPROTO_IP, IP_RECVDSTADDR, &destination, sizeof destination)) {
        *source = loop__mapped(destination);
    }
#else
    struct in_pktinfo info;
    if (loop__udp_extract(message, IPPROTO_IP, IP_PKTINFO, &info, sizeof info)) {
        *source = loop__mapped(info.ipi_addr);
    }
#endif
}

/* These systems report where a datagram was sent to, and only the list of interfaces says whether
 * that was a network's broadcast address. If the list cannot be read, it might have been. */
static bool may_be_broadcast(struct in_addr host) {
    struct ifaddrs *list = NULL;
    if (getifaddrs(&list) < 0) return true;
    bool found = false;
    for (const struct ifaddrs *next = list; next && !found; next = next->ifa_next) {
        const struct sockaddr_in *broadcast = (void *)next->ifa_broadaddr;
        found = next->ifa_flags & IFF_BROADCAST && broadcast && broadcast->sin_family == AF_INET &&
                broadcast->sin_addr.s_addr == host.s_addr;
    }
    freeifaddrs(list);
    return found;
}

static bool can_send_from(struct loop__udp_layer *layer, struct in_addr host) {
    const uint32_t number = ntohl(host.s_addr);
    struct in_addr *known = &layer->known_sources[number % LOOP__KNOWN_SOURCES];
    if (known->s_addr == host.s_addr) return true;
    if (IN_MULTICAST(number) || number == INADDR_BROADCAST || may_be_broadcast(host)) return false;
    *known = host;
    return true;
}

void loop__udp_write_ipv4_source(const struct loop__udp *udp, struct msghdr *header,
                                 struct in_addr source) {
    if (!can_send_from(udp->layer, source)) return;
#ifdef IP_SENDSRCADDR
    loop__udp_attach(header, IPPROTO_IP, IP_SENDSRCADDR, &source, sizeof source);
#else
    const struct in_pktinfo info = {.ipi_spec_dst = source};
    loop__udp_attach(header, IPPROTO_IP, IP_PKTINFO, &info, sizeof info);
#endif
}

/* ---- Batches ---- */

bool loop__udp_can_segment(int fd) {
    (void)fd;
    return false;
}

void loop__udp_write_segment_size(struct msghdr *header, uint16_t size) {
    (void)header, (void)size;
}

bool loop__udp_set_coalescing(int fd, bool on) {
    (void)fd, (void)on;
    return false;
}

/* The kernel reports an error only once, so one that ends a batch is kept for afterwards. */
int loop__receive_messages(struct loop__udp *udp, struct loop__message *messages, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        const ssize_t size = recvmsg(udp->watcher->fd, &messages[i].header, 0);
        if (size < 0 && i > 0 && errno != EAGAIN && errno != EINTR) udp->error = -errno;
        if (size < 0) return i > 0 ? (int)i : -errno;
        messages[i].size = (unsigned)size;
    }
    return (int)count;
}

int loop__send_messages(int fd, struct loop__message *messages, unsigned count) {
    for (unsigned i = 0; i < count; i++) {
        if (sendmsg(fd, &messages[i].header, MSG_NOSIGNAL) < 0) return i > 0 ? (int)i : -errno;
    }
    return (int)count;
}
