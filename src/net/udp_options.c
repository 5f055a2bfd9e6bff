/* Checks a UDP socket's options, and passes them to the kernel. */
#include "net/udp.h"

#include "net/bind.h"

#include <limits.h>

int loop__udp_check(const loop_udp_options *options, struct loop__udp_settings *settings) {
    *settings = (struct loop__udp_settings){0};
    if (!options) return 0;
    if (!loop__reserved_is_zero(options->reserved)) return -EINVAL;
    if (options->send_buffer > INT_MAX || options->receive_buffer > INT_MAX) return -EINVAL;
    settings->options = *options;
    settings->options.multicast_interface = NULL;
    if (options->multicast_interface) {
        settings->interface = loop__interface_index(options->multicast_interface);
    }
    return settings->interface < 0 ? settings->interface : 0;
}

/* On Linux, an IPv6 socket needs IPv4's option too, for its IPv4 peers. The BSDs refuse that. */
static int set_for_family(int fd, int family, int ipv4_name, int ipv6_name, int value) {
    const int result = loop__set_option(fd, IPPROTO_IP, ipv4_name, value);
    if (family == AF_INET || (result < 0 && result != -EINVAL && result != -ENOPROTOOPT))
        return result;
    return loop__set_option(fd, IPPROTO_IPV6, ipv6_name, value);
}

static int ask_for_tos(int fd, int family) {
#ifdef IP_RECVTOS
    return set_for_family(fd, family, IP_RECVTOS, IPV6_RECVTCLASS, true);
#else
    return family == AF_INET ? -ENOPROTOOPT
                             : loop__set_option(fd, IPPROTO_IPV6, IPV6_RECVTCLASS, true);
#endif
}

static int set_unless_zero(int fd, int name, size_t value) {
    return value ? loop__set_option(fd, SOL_SOCKET, name, (int)value) : 0;
}

int loop__udp_set_options(int fd, int family, const struct loop__udp_settings *settings) {
    const loop_udp_options *options = &settings->options;
    int result = set_unless_zero(fd, SO_BROADCAST, options->broadcast);
    if (result == 0) result = set_unless_zero(fd, SO_SNDBUF, options->send_buffer);
    if (result == 0) result = set_unless_zero(fd, SO_RCVBUF, options->receive_buffer);
    if (result == 0 && options->tos)
        result = set_for_family(fd, family, IP_TOS, IPV6_TCLASS, options->tos);
    if (result == 0 && options->per_datagram_tos) result = ask_for_tos(fd, family);
    if (result == 0 && options->dont_fragment) result = loop__udp_forbid_fragments(fd, family);
    return result < 0 ? result : loop__set_multicast(fd, family, settings);
}

int loop__udp_configure(int fd, const loop_address *address, bool connects,
                        const struct loop__udp_settings *settings) {
    const loop_udp_options *options = &settings->options;
    const struct loop__socket_hook hook = {options->configure, options->configure_arg};
    loop__udp_set_defaults(fd, address->any.sa_family, connects);
    const int result = loop__udp_set_options(fd, address->any.sa_family, settings);
    return result < 0 ? result : loop__socket_hook_call(hook, fd, address);
}
