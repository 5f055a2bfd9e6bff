/* Opens a listener's sockets, on addresses that need no look-up. */
#include "net/bind.h"
#include "net/listener.h"
#include "net/socket_file.h"
#include "net/system.h"

#include <sys/stat.h>
#include <unistd.h>

/* Each system lowers this to its own limit. Linux once kept the number in 16 bits. */
enum { LONGEST_BACKLOG = UINT16_MAX };

/* How many ports the kernel may pick before one of them is free on all of the addresses. */
enum { PORT_ATTEMPTS = 16 };

static struct loop__binding binding_of(const loop_listen_options *options) {
    return (struct loop__binding){.type = SOCK_STREAM,
                                  .reuse_address = true,
                                  .reuse_port = options->reuse_port,
                                  .ipv6_only = options->ipv6_only,
                                  .hook = {options->configure, options->configure_arg}};
}

/* Takes a bound socket or an error, and returns the socket once it is listening. */
static int start(int fd, const loop_listen_options *options) {
    if (fd < 0 || listen(fd, options->backlog ? options->backlog : LONGEST_BACKLOG) == 0) return fd;
    const int error = -errno;
    close(fd);
    return error;
}

static loop_id listen_on_unix(loop_t *loop, const loop_address *address,
                              const loop_listen_options *options) {
    const char *path = loop__socket_path(address);
    if (options->permissions && !path) return -EINVAL;
    if (options->reuse_port) return -ENOTSUP;
    int fd = loop__bind_address(address, binding_of(options));
    if (fd < 0) return fd;

    /* Nobody can connect before `listen`, so the file's first permissions let nobody in. */
    if (options->permissions && chmod(path, (mode_t)options->permissions) < 0) {
        const int error = -errno;
        close(fd);
        fd = error;
    }
    fd = start(fd, options);
    const loop_id listener = fd < 0 ? fd : loop__listener_own(loop, &fd, 1, options, path);
    if (listener < 0 && path) unlink(path);
    return listener;
}

/* ---- Several addresses ---- */

/* Port 0 stands for *picked, which the kernel chooses if that is still 0. */
static int open_one(loop_address address, bool has_others, const loop_listen_options *options,
                    uint16_t *picked) {
    loop__address_unmap(&address);
    if (options->ipv6_only && address.any.sa_family != AF_INET6) return -EAFNOSUPPORT;
    struct loop__binding binding = binding_of(options);
    binding.ipv6_only |= has_others; /* or [::] would take the port from 0.0.0.0 */
    const bool any_port = loop__address_port(&address) == 0;
    if (any_port) loop__address_set_port(&address, *picked);

    const int fd = start(loop__bind_address(&address, binding), options);
    if (fd < 0 || !any_port || !has_others) return fd;
    const int result = loop__socket_address(fd, false, &address);
    if (result < 0) close(fd);
    *picked = loop__address_port(&address);
    return result < 0 ? result : fd;
}

/* Returns how many sockets it has stored. It skips an address that this host does not have. */
static int open_all(const loop_address *addresses, size_t count, const loop_listen_options *options,
                    int *fds, uint16_t *picked) {
    size_t opened = 0;
    int fd = 0;
    for (size_t i = 0; i < count; i++) {
        fd = open_one(addresses[i], count > 1, options, picked);
        if (fd >= 0) {
            fds[opened++] = fd;
        } else if (!loop__is_out_of_reach(fd)) {
            loop__close_all(fds, opened);
            return fd;
        }
    }
    return opened > 0 ? (int)opened : fd;
}

loop_id loop_listen_addresses(loop_t *loop, const loop_address *addresses, size_t count,
                              const loop_listen_options *options) {
    int result = loop__listen_admit(loop, &options);
    if (result == 0) result = loop__addresses_check(addresses, count);
    if (result < 0) return result;
    if (loop__is_local(addresses)) {
        const loop_address address = loop__address_terminated(addresses);
        if (address.size == 0) return -ENAMETOOLONG;
        return options->ipv6_only ? -EAFNOSUPPORT : listen_on_unix(loop, &address, options);
    }

    int fds[LOOP_MOST_ADDRESSES];
    for (int attempt = 0; attempt < PORT_ATTEMPTS; attempt++) {
        uint16_t picked = 0;
        result = open_all(addresses, count, options, fds, &picked);
        if (result != -EADDRINUSE || !picked) break;
    }
    return result < 0 ? result : loop__listener_own(loop, fds, (size_t)result, options, NULL);
}

loop_id loop_listen(loop_t *loop, const char *address, const loop_listen_options *options) {
    int fds[LOOP_MOST_ADDRESSES];
    int result = loop__listen_admit(loop, &options);
    if (result == 0) result = loop__parse_descriptors(address, fds, LOOP_MOST_ADDRESSES);
    if (result > 0) return loop_listener_adopt(loop, fds, (size_t)result, options);

    struct loop__target target;
    loop_address addresses[2];
    if (result == 0) result = loop__parse_numeric(&target, address, SOCK_STREAM, addresses);
    if (result != 0) return result;
    if (target.host != LOOP__ANY_HOST) {
        const size_t count = loop__target_expand(&target, addresses, 2);
        return loop_listen_addresses(loop, addresses, count, options);
    }
    const int fd = start(loop__bind(&target, binding_of(options), addresses), options);
    return fd < 0 ? fd : loop__listener_own(loop, &fd, 1, options, NULL);
}
