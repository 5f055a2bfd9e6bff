/* Opens a socket on a local address. */
#include "io/socket.h"
#include "io/system.h"

#include <sys/stat.h>
#include <unistd.h>

/* A datagram socket asks, because any socket that is bound to the file then gives EPROTOTYPE. So a
 * live server sees no connection, and is not taken for dead while its backlog is full. Gives 0 if
 * the file is stale. */
static int check_stale(const loop_address *address) {
    struct stat file;
    if (lstat(address->local.sun_path, &file) < 0) return errno == ENOENT ? -EADDRINUSE : -errno;
    if (!S_ISSOCK(file.st_mode)) return -EADDRINUSE;
    const int probe = loop__open_socket(AF_UNIX, SOCK_DGRAM);
    if (probe < 0) return probe;
    const bool refused = connect(probe, &address->any, address->size) < 0 && errno == ECONNREFUSED;
    close(probe);
    return refused ? 0 : -EADDRINUSE;
}

static int try_bind(int fd, const loop_address *address) {
    return bind(fd, &address->any, address->size) < 0 ? -errno : 0;
}

static int bind_path(int fd, const loop_address *address) {
    int result = try_bind(fd, address);
    if (result != -EADDRINUSE) return result;
    result = check_stale(address);
    if (result < 0) return result;
    if (unlink(address->local.sun_path) < 0 && errno != ENOENT) return -errno;
    return try_bind(fd, address);
}

static int bind_port(int fd, const loop_address *address, struct loop__binding binding,
                     bool needs_both) {
    if (address->any.sa_family == AF_INET6 &&
        loop__set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, false) < 0 && needs_both) {
        return -EAFNOSUPPORT;
    }
    int result = binding.reuse_address ? loop__set_option(fd, SOL_SOCKET, SO_REUSEADDR, true) : 0;
    if (result == 0 && binding.reuse_port) result = loop__share_port(fd);
    return result < 0 ? result : try_bind(fd, address);
}

static int open_bound(const loop_address *address, struct loop__binding binding, bool needs_both) {
    const int fd = loop__open_socket(address->any.sa_family, binding.type);
    if (fd < 0) return fd;
    const int result = loop__is_local(address) ? bind_path(fd, address)
                                               : bind_port(fd, address, binding, needs_both);
    if (result == 0) return fd;
    close(fd);
    return result;
}

int loop__bind(const struct loop__target *target, struct loop__binding binding,
               loop_address *address) {
    if (target->host == LOOP__ANY_HOST) {
        loop__address_make(address, AF_INET6, NULL, target->port);
        const int fd = open_bound(address, binding, true);
        if (fd != -EAFNOSUPPORT && fd != -EPROTONOSUPPORT && fd != -EADDRNOTAVAIL) return fd;
        loop__address_make(address, AF_INET, NULL, target->port);
    }
    return open_bound(address, binding, false);
}
