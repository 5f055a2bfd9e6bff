/* Makes a UDP socket that talks to one peer. */
#include "io/dial.h"
#include "io/udp.h"

struct request {
    struct loop__dial dial;
    struct loop__udp_settings settings;
};

static loop_id open_to(loop_t *loop, const struct request *request, const loop_address *peer) {
    if (loop__is_local(peer)) return -EAFNOSUPPORT;
    const int family = peer->any.sa_family;
    const int fd = loop__open_socket(family, SOCK_DGRAM);
    return fd < 0 ? fd : loop__udp_open(loop, fd, family, &request->settings, peer);
}

/* While a socket that has met itself holds the peer's port, a second must be given another. */
static loop_id attempt(loop_t *loop, const struct request *request, const loop_address *peer) {
    const loop_id first = open_to(loop, request, peer);
    if (first < 0 || !loop__meets_itself(loop_socket_fd(loop, first), peer)) return first;
    const loop_id second = open_to(loop, request, peer);
    loop_cancel(loop, first);
    return second;
}

/* Nothing says which address the peer answers on, so a mere shortage must not change the choice. */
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
    return result < 0 ? loop__failed(result) : loop__dial(loop, &type, address, &request);
}
