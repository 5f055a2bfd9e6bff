/* Opens a socket on a local address. */
#include "net/bind.h"

#include "net/socket_file.h"
#include "net/system.h"

#include <netinet/tcp.h>
#include <unistd.h>

int loop__socket_hook_call(struct loop__socket_hook hook, int fd, const loop_address *address) {
    if (!hook.fn) return 0;
    errno = 0;
    const int result = hook.fn(fd, address, hook.arg);
    if (result == -1 && errno) return -errno;
    return result < 0 ? result : 0;
}

static int set_ip_options(int fd, int family, struct loop__binding binding, bool needs_both) {
    int result = 0;
    if (family == AF_INET6) {
        result = loop__set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, binding.ipv6_only);
        /* OpenBSD has no sockets of both families. */
        if (result < 0 && !binding.ipv6_only) result = needs_both ? -EAFNOSUPPORT : 0;
    }
    if (result == 0 && binding.type == SOCK_STREAM) {
        result = loop__set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
    }
    if (result == 0 && binding.reuse_address) {
        result = loop__set_option(fd, SOL_SOCKET, SO_REUSEADDR, true);
    }
    if (result == 0 && binding.reuse_address && binding.type == SOCK_DGRAM &&
        loop__datagrams_need_reuse_port) {
        result = loop__set_option(fd, SOL_SOCKET, SO_REUSEPORT, true);
    }
    return result == 0 && binding.reuse_port ? loop__share_port(fd) : result;
}

static int try_bind(int fd, const loop_address *address) {
    return bind(fd, &address->any, address->size) < 0 ? -errno : 0;
}

static int bind_replacing_stale_file(int fd, const loop_address *address) {
    int result = try_bind(fd, address);
    if (result != -EADDRINUSE || !loop__is_local(address)) return result;
    result = loop__socket_file_remove_stale(address);
    return result < 0 ? result : try_bind(fd, address);
}

static int open_bound(const loop_address *address, struct loop__binding binding, bool needs_both) {
    const int family = address->any.sa_family;
    const int fd = loop__open_socket(family, binding.type);
    if (fd < 0) return fd;
    int result = family == AF_UNIX ? 0 : set_ip_options(fd, family, binding, needs_both);
    if (result == 0) result = loop__socket_hook_call(binding.hook, fd, address);
    if (result == 0) result = bind_replacing_stale_file(fd, address);
    if (result == 0) return fd;
    close(fd);
    return result;
}

int loop__bind_address(const loop_address *address, struct loop__binding binding) {
    return open_bound(address, binding, false);
}

int loop__bind(struct loop__target *target, struct loop__binding binding, loop_address *address) {
    const int result = loop__target_restrict(target, binding.ipv6_only ? AF_INET6 : AF_UNSPEC);
    if (result < 0) return result;
    loop__target_expand(target, address, 1);
    if (target->host == LOOP__ANY_HOST) {
        loop__address_make(address, AF_INET6, NULL, target->port);
        const int fd = open_bound(address, binding, true);
        if (binding.ipv6_only || !loop__is_out_of_reach(fd)) return fd;
        loop__address_make(address, AF_INET, NULL, target->port);
    }
    return open_bound(address, binding, false);
}
