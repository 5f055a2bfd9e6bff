/* Multicast: joining groups, and the options for sending to them. */
#include "net/udp.h"

static int set(int fd, int level, int name, const void *value, socklen_t size) {
    return setsockopt(fd, level, name, value, size) < 0 ? -errno : 0;
}

static int set_byte(int fd, int name, unsigned char value) {
    return set(fd, IPPROTO_IP, name, &value, sizeof value);
}

/* Sets an IPv4 option that names an interface, and perhaps a group. NetBSD has no ip_mreqn, and
 * takes an address in 0.0.0.0/8 as an interface's index. */
static int set_interface(int fd, int name, struct in_addr group, int index) {
#ifdef __NetBSD__
    const struct ip_mreq request = {group, {htonl((uint32_t)index)}};
    if (name == IP_MULTICAST_IF) {
        return set(fd, IPPROTO_IP, name, &request.imr_interface, sizeof request.imr_interface);
    }
#else
    const struct ip_mreqn request = {.imr_multiaddr = group, .imr_ifindex = index};
#endif
    return set(fd, IPPROTO_IP, name, &request, sizeof request);
}

/* ---- Sending ---- */

static int set_for_ipv4(int fd, const struct loop__udp_settings *settings) {
    const loop_udp_options *options = &settings->options;
    int result = 0;
    if (settings->interface)
        result = set_interface(fd, IP_MULTICAST_IF, (struct in_addr){0}, settings->interface);
    if (result == 0 && options->no_multicast_loop) result = set_byte(fd, IP_MULTICAST_LOOP, false);
    if (result < 0 || !options->multicast_hops) return result;
    return set_byte(fd, IP_MULTICAST_TTL, options->multicast_hops);
}

static int set_for_ipv6(int fd, const struct loop__udp_settings *settings) {
    const loop_udp_options *options = &settings->options;
    int result = 0;
    if (settings->interface) {
        result = loop__set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_IF, settings->interface);
    }
    if (result == 0 && options->no_multicast_loop) {
        result = loop__set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_LOOP, false);
    }
    if (result < 0 || !options->multicast_hops) return result;
    return loop__set_option(fd, IPPROTO_IPV6, IPV6_MULTICAST_HOPS, options->multicast_hops);
}

/* Only some systems let a socket of both families have IPv4's options. */
int loop__set_multicast(int fd, int family, const struct loop__udp_settings *settings) {
    const int result = set_for_ipv4(fd, settings);
    return family == AF_INET ? result : set_for_ipv6(fd, settings);
}

/* ---- Membership ---- */

/* Stores the group, and returns the index of its interface, which may be 0. */
static int parse_group(const char *text, const char *interface, loop_address *group) {
    struct loop__target target;
    const int result = loop__target_parse(&target, text, false);
    if (result < 0) return result;
    if (target.host == LOOP__NAMED_HOST) return -LOOP_ENOTNUMERIC;

    *group = target.literal;
    const bool is_ipv6 = group->any.sa_family == AF_INET6;
    if (is_ipv6 ? !IN6_IS_ADDR_MULTICAST(&group->ipv6.sin6_addr)
                : group->any.sa_family != AF_INET ||
                      !IN_MULTICAST(ntohl(group->ipv4.sin_addr.s_addr))) {
        return -EINVAL;
    }
    const int zone = is_ipv6 ? (int)group->ipv6.sin6_scope_id : 0;
    return interface ? loop__interface_index(interface) : zone;
}

/* macOS and FreeBSD take an index only with MCAST_JOIN_GROUP, but refuse the index 0 there. gVisor
 * and NetBSD lack that option. */
static int change_ipv4(int fd, const struct sockaddr_in *group, int index, bool join) {
#if defined(__APPLE__) || defined(__FreeBSD__)
    if (index > 0) {
        struct group_req request = {.gr_interface = (uint32_t)index};
        memcpy(&request.gr_group, group, sizeof *group);
        return set(fd, IPPROTO_IP, join ? MCAST_JOIN_GROUP : MCAST_LEAVE_GROUP, &request,
                   sizeof request);
    }
#endif
    return set_interface(fd, join ? IP_ADD_MEMBERSHIP : IP_DROP_MEMBERSHIP, group->sin_addr, index);
}

static int change(loop_t *loop, loop_id id, const char *text, const char *interface, bool join) {
    struct loop__udp *udp = NULL;
    const int result = loop__udp_find(loop, id, &udp);
    if (result != 0) return result;
    loop_address group = {0};
    const int index = parse_group(text, interface, &group);
    if (index < 0) return index;

    const int fd = udp->watcher->fd;
    if (group.any.sa_family == AF_INET) return change_ipv4(fd, &group.ipv4, index, join);
    if (udp->family == AF_INET) return -EAFNOSUPPORT;
    const struct ipv6_mreq request = {group.ipv6.sin6_addr, (unsigned)index};
    return set(fd, IPPROTO_IPV6, join ? IPV6_JOIN_GROUP : IPV6_LEAVE_GROUP, &request,
               sizeof request);
}

int loop_udp_join(loop_t *loop, loop_id socket, const char *group, const char *interface) {
    return change(loop, socket, group, interface, true);
}

int loop_udp_leave(loop_t *loop, loop_id socket, const char *group, const char *interface) {
    return change(loop, socket, group, interface, false);
}
