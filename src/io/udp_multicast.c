/* Multicast: the groups that a socket hears, and how its own datagrams travel. */
#include "io/udp.h"

static int set_byte(int fd, int name, unsigned char value) {
    return setsockopt(fd, IPPROTO_IP, name, &value, sizeof value) < 0 ? -errno : 0;
}

static int set_for_ipv4(int fd, const struct loop__udp_settings *settings) {
    const loop_udp_options *options = &settings->options;
    const struct ip_mreqn request = {.imr_ifindex = settings->interface};
    if (settings->interface &&
        setsockopt(fd, IPPROTO_IP, IP_MULTICAST_IF, &request, sizeof request) < 0) {
        return -errno;
    }
    const int result = options->no_multicast_loop ? set_byte(fd, IP_MULTICAST_LOOP, false) : 0;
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

static int parse_group(const char *text, const char *interface, struct group_req *request) {
    struct loop__target target;
    const int result = loop__target_parse(&target, text, false);
    if (result < 0) return result;
    if (target.host == LOOP__NAMED_HOST) return -LOOP_ENOTNUMERIC;

    const loop_address *group = &target.literal;
    const bool is_ipv6 = group->any.sa_family == AF_INET6;
    if (is_ipv6 ? !IN6_IS_ADDR_MULTICAST(&group->ipv6.sin6_addr)
                : group->any.sa_family != AF_INET ||
                      !IN_MULTICAST(ntohl(group->ipv4.sin_addr.s_addr))) {
        return -EINVAL;
    }
    const int zone = is_ipv6 ? (int)group->ipv6.sin6_scope_id : 0;
    const int index = interface ? loop__interface_index(interface) : zone;
    if (index < 0) return index;
    *request = (struct group_req){.gr_interface = (uint32_t)index};
    memcpy(&request->gr_group, &group->ipv6, group->size);
    return 0;
}

static int change(loop_t *loop, loop_id id, const char *group, const char *interface, int option) {
    struct loop__socket *socket = NULL;
    struct group_req request;
    int result = loop__socket_find(loop, id, &loop__udp_kind, &socket);
    if (result == 0) result = parse_group(group, interface, &request);
    if (result != 0) return result;

    const bool is_ipv6 = request.gr_group.ss_family == AF_INET6;
    if (is_ipv6 && socket->udp->family == AF_INET) return -EAFNOSUPPORT;
    const int level = is_ipv6 ? IPPROTO_IPV6 : IPPROTO_IP;
    return setsockopt(socket->watcher->fd, level, option, &request, sizeof request) < 0 ? -errno
                                                                                        : 0;
}

int loop_udp_join(loop_t *loop, loop_id socket, const char *group, const char *interface) {
    return change(loop, socket, group, interface, MCAST_JOIN_GROUP);
}

int loop_udp_leave(loop_t *loop, loop_id socket, const char *group, const char *interface) {
    return change(loop, socket, group, interface, MCAST_LEAVE_GROUP);
}
