/* Makes a UDP socket that talks to one peer. */
#include "net/dial.h"
#include "net/udp.h"

#include <unistd.h>

struct request {
    struct loop__dial dial;
    struct loop__udp_settings settings;
};

static loop_id open_to(loop_t *loop, const struct request *request, const loop_address *peer) {
    if (loop__is_local(peer)) return -EAFNOSUPPORT;
    const int family = peer->any.sa_family;
    const int fd = loop__open_socket(family, SOCK_DGRAM);
    if (fd < 0) return fd;
    loop_id result = loop__udp_configure(fd, peer, true, &request->settings);
    if (result == 0 && connect(fd, &peer->any, peer->size) < 0) result = -errno;
    if (result == 0) result = loop__udp_new(loop, fd, family, true, &request->settings.options);
    if (result < 0) close(fd);
    return result;
}

/* The kernel may pick the peer's own port, which connects the socket to itself. A second socket is
 * then opened while the first still holds that port. */
static loop_id attempt(loop_t *loop, const struct request *request, const loop_address *peer) {
    const loop_id first = open_to(loop, request, peer);
    if (first < 0 || !loop__meets_itself(loop_socket_fd(loop, first), peer)) return first;
    const loop_id second = open_to(loop, request, peer);
    loop__cancel(loop, first);
    return second;
}

/* UDP cannot tell which address the peer listens on, so only an unreachable one is skipped. */
static void proceed(loop_t *loop, struct loop__dial *dial) {
    for (size_t i = 0; i < dial->count; i++) {
        const loop_id result = attempt(loop, (struct request *)dial, &dial->addresses[i]);
        if (result > 0 || !loop__is_out_of_reach((int)result)) {
            loop__dial_end(loop, dial, result);
            return;
        }
        loop__dial_note(dial, (int)result);
    }
    loop__dial_end(loop, dial, dial->error);
}

loop_future loop_udp_connect(loop_t *loop, const char *address, const loop_udp_options *options) {
    static const struct loop__dial_type type = {
        .operation = {.name = "connecting a UDP socket", .interrupt = loop__dial_interrupt},
        .socket_type = SOCK_DGRAM,
        .size = sizeof(struct request),
        .proceed = proceed,
    };
    struct request request = {0};
    const int result = loop__udp_check(options, &request.settings);
    request.dial.family = request.settings.options.ipv6_only ? AF_INET6 : AF_UNSPEC;
    return result < 0 ? loop__failed(result) : loop__dial(loop, &type, address, &request);
}
