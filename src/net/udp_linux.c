/* The system calls for UDP on Linux. */
#include "net/udp.h"

#include <netinet/udp.h>

/* Linux 5.0 has these, but libc's headers may not. */
#ifndef IPV6_MULTICAST_ALL
#define IPV6_MULTICAST_ALL 29
#endif
#ifndef UDP_SEGMENT
#define UDP_SEGMENT 103
#endif
#ifndef UDP_GRO
#define UDP_GRO 104
#endif

/* By default, a socket also receives the groups that only other sockets have joined. */
void loop__udp_set_defaults(int fd, int family, bool connected) {
    if (connected) return;
    loop__set_option(fd, IPPROTO_IP, IP_MULTICAST_ALL, false);
    if (family == AF_INET6) loop__set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_ALL, false);
}

/* Probing ignores what ICMP has said about the path, so that the program can measure it. */
int loop__udp_forbid_fragments(int fd, int family) {
    int result = loop__set_option(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
    if (result < 0 || family == AF_INET) return result;
    result = loop__set_option(fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
    return result < 0 ? result : loop__set_option(fd, IPPROTO_IPV6, IPV6_DONTFRAG, true);
}

/* ---- Control messages ---- */

int loop__udp_ask_for_sources(int fd, int family) {
    const int result = loop__set_option(fd, IPPROTO_IP, IP_PKTINFO, true);
    if (result < 0 || family == AF_INET) return result;
    return loop__set_option(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, true);
}

/* `ipi_spec_dst` is one of the host's own addresses, even for a broadcast. */
void loop__udp_read_system_control(const struct cmsghdr *message, struct in6_addr *source,
                                   size_t *segment_size) {
    struct in_pktinfo info;
    int size = 0;
    if (loop__udp_extract(message, IPPROTO_IP, IP_PKTINFO, &info, sizeof info)) {
        *source = info.ipi_spec_dst.s_addr ? loop__mapped(info.ipi_spec_dst) : in6addr_any;
    } else if (loop__udp_extract(message, IPPROTO_UDP, UDP_GRO, &size, sizeof size)) {
        *segment_size = (size_t)size;
    }
}

void loop__udp_write_ipv4_source(const struct loop__udp *udp, struct msghdr *header,
                                 struct in_addr source) {
    (void)udp;
    const struct in_pktinfo info = {.ipi_spec_dst = source};
    loop__udp_attach(header, IPPROTO_IP, IP_PKTINFO, &info, sizeof info);
}

/* ---- Offload ---- */

/* Trying it is no test: kernels before 4.18 and some sandboxes ignore the control message, and send
 * one long datagram. A program that has set the option itself is left to do its own segmenting. */
bool loop__udp_can_segment(int fd) {
    int size = -1;
    socklen_t length = sizeof size;
    return getsockopt(fd, IPPROTO_UDP, UDP_SEGMENT, &size, &length) == 0 && size == 0;
}

void loop__udp_write_segment_size(struct msghdr *header, uint16_t size) {
    loop__udp_attach(header, IPPROTO_UDP, UDP_SEGMENT, &size, sizeof size);
}

bool loop__udp_set_coalescing(int fd, bool on) {
    return loop__set_option(fd, IPPROTO_UDP, UDP_GRO, on) == 0;
}

/* ---- Batches ---- */

_Static_assert(sizeof(struct loop__message) == sizeof(struct mmsghdr) &&
                   offsetof(struct loop__message, size) == offsetof(struct mmsghdr, msg_len),
               "a message is an mmsghdr");

int loop__receive_messages(struct loop__udp *udp, struct loop__message *messages, unsigned count) {
    const int received = recvmmsg(udp->watcher->fd, (struct mmsghdr *)messages, count, 0, NULL);
    return received < 0 ? -errno : received;
}

int loop__send_messages(int fd, struct loop__message *messages, unsigned count) {
    const int sent = sendmmsg(fd, (struct mmsghdr *)messages, count, MSG_NOSIGNAL);
    return sent < 0 ? -errno : sent;
}
