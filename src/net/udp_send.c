/* Sends datagrams: at once if the kernel has room, and otherwise through a bounded queue. */
#include "net/udp.h"

enum { LARGEST_OVER_IPV4 = 65507, LARGEST_OVER_IPV6 = 65527 };

/* Limits on what a callback's batch collects. Copying a larger datagram costs more than a call. */
enum { LARGEST_COLLECTED = 2048, MOST_COLLECTED = 60 << 10 };

/* ---- The queue ---- */

static void set_blocked(loop_t *loop, struct loop__udp *udp, bool blocked) {
    if (udp->blocked == blocked) return;
    udp->blocked = blocked;
    loop__udp_update(loop, udp);
}

void loop__udp_push(loop_t *loop, struct loop__udp *udp) {
    while (udp->unsent) {
        for (size_t offset = 0; offset < loop__buffer_size(udp->unsent);) {
            const struct loop__record *record = loop__record_at(udp->unsent, offset);
            if (!loop__outbox_add(udp, record->data, record->size, &record->envelope)) break;
            offset += loop__record_span(record->size);
        }
        const int sent = loop__outbox_send(udp);
        if (sent == -EAGAIN) break;
        if (sent < 0 && !udp->error) udp->error = sent;
        for (int done = sent < 0 ? 1 : sent; done > 0; done--) {
            const size_t span = loop__record_span(loop__record_at(udp->unsent, 0)->size);
            loop__buffer_consume(&udp->layer->buffers, &udp->unsent, span);
        }
    }
    set_blocked(loop, udp, udp->unsent != NULL);
}

static int enqueue(struct loop__udp *udp, const loop_datagram *datagram,
                   const struct loop__envelope *to) {
    if (loop__buffer_size(udp->unsent) >= udp->most_unsent) return -ENOBUFS;
    return loop__record_add(udp, &udp->unsent, datagram->data, datagram->size, to) ? 0 : -ENOMEM;
}

/* ---- Sending ---- */

/* Stores a peer in the socket's family. It leaves out `sin_zero`, which may hold anything. */
static LOOP__ALWAYS_INLINE int address(const struct loop__udp *udp, const loop_address *peer,
                                       struct loop__envelope *envelope) {
    const int family = peer->any.sa_family;
    if (LOOP__LIKELY(family == udp->family && family == AF_INET &&
                     peer->size == sizeof peer->ipv4)) {
        memcpy(&envelope->peer, &peer->ipv4, offsetof(struct sockaddr_in, sin_zero));
        envelope->peer_size = sizeof peer->ipv4;
        return 0;
    }
    if (!loop__address_is_valid(peer)) return -EINVAL;
    if (udp->family != AF_INET6 || loop__is_local(peer)) return -EAFNOSUPPORT;
    loop_address mapped;
    if (family == AF_INET) {
        const struct in6_addr host = loop__mapped(peer->ipv4.sin_addr);
        loop__address_make(&mapped, AF_INET6, &host, ntohs(peer->ipv4.sin_port));
        peer = &mapped;
    }
    envelope->peer = peer->ipv6;
    envelope->peer_size = sizeof peer->ipv6;
    return 0;
}

/* Checks a datagram, and fills in its envelope. */
static LOOP__ALWAYS_INLINE int prepare(const struct loop__udp *udp, const loop_datagram *datagram,
                                       struct loop__envelope *envelope) {
    *envelope = (struct loop__envelope){.tos = udp->per_datagram_tos ? datagram->tos : 0};
    if (!datagram->data && datagram->size > 0) return -EINVAL;
    if (!loop__reserved_is_zero(datagram->reserved)) return -EINVAL;
    if (!udp->connected) {
        const int result = address(udp, &datagram->peer, envelope);
        if (result < 0) return result;
        envelope->source = datagram->source;
    }
    const int family = udp->connected ? udp->family : datagram->peer.any.sa_family;
    return datagram->size > (family == AF_INET ? LARGEST_OVER_IPV4 : LARGEST_OVER_IPV6) ? -EMSGSIZE
                                                                                        : 0;
}

/* Sends or queues at least one datagram. Returns how many, or the first one's error. */
static int send_some(loop_t *loop, struct loop__udp *udp, const loop_datagram *datagrams,
                     size_t count) {
    struct loop__envelope first, next;
    int result = prepare(udp, datagrams, &first);
    if (result != 0) return result;
    if (udp->in_batch && count == 1 && datagrams->size <= LARGEST_COLLECTED) {
        if (loop__buffer_size(udp->unsent) >= MOST_COLLECTED && !udp->blocked)
            loop__udp_push(loop, udp);
        if (enqueue(udp, datagrams, &first) == 0) return 1;
    }

    /* Whatever is queued must leave first, to keep the order. */
    if (udp->unsent && !udp->blocked) loop__udp_push(loop, udp);
    if (!udp->unsent) {
        loop__outbox_add(udp, datagrams->data, datagrams->size, &first);
        for (size_t i = 1; i < count && prepare(udp, &datagrams[i], &next) == 0; i++) {
            if (!loop__outbox_add(udp, datagrams[i].data, datagrams[i].size, &next)) break;
        }
        result = loop__outbox_send(udp);
        if (result != -EAGAIN) return result;
    }
    result = enqueue(udp, datagrams, &first);
    if (result == 0) set_blocked(loop, udp, true);
    return result < 0 ? result : 1;
}

int64_t loop_udp_send_many(loop_t *loop, loop_id socket, const loop_datagram *datagrams,
                           size_t count) {
    struct loop__udp *udp = NULL;
    if (!datagrams && count > 0) return -EINVAL;
    int result = loop__udp_find(loop, socket, &udp);
    size_t taken = 0;
    while (result >= 0 && taken < count) {
        result = send_some(loop, udp, datagrams + taken, count - taken);
        if (result > 0) taken += (size_t)result;
    }
    return taken > 0 ? (int64_t)taken : result;
}

int loop_udp_send(loop_t *loop, loop_id socket, const void *data, size_t size,
                  const loop_address *to) {
    struct loop__udp *udp = NULL;
    int result = loop__udp_find(loop, socket, &udp);
    if (result != 0) return result;
    if (udp->connected == (to != NULL)) return to ? -EISCONN : -EDESTADDRREQ;
    loop_datagram datagram = {.data = data, .size = size};
    if (to) datagram.peer = *to;
    result = send_some(loop, udp, &datagram, 1);
    return result < 0 ? result : 0;
}

int loop_udp_reply(loop_t *loop, loop_id socket, const void *data, size_t size,
                   const loop_datagram *request) {
    if (!request) return -EINVAL;
    const loop_datagram reply = {
        .data = data, .size = size, .peer = request->peer, .source = request->source};
    const int64_t result = loop_udp_send_many(loop, socket, &reply, 1);
    return result < 0 ? (int)result : 0;
}

int64_t loop_udp_unsent(loop_t *loop, loop_id socket) {
    struct loop__udp *udp = NULL;
    const int result = loop__udp_find(loop, socket, &udp);
    return result != 0 ? result : (int64_t)loop__buffer_size(udp->unsent);
}

const struct loop__operation loop__udp_sending = {.name = "sending a datagram",
                                                  .interrupt = loop__waiter_interrupt,
                                                  .describe = loop__waiter_describe};

loop_future loop_udp_flush(loop_t *loop, loop_id socket) {
    struct loop__udp *udp = NULL;
    struct loop__future *future = NULL;
    int result = loop__udp_find(loop, socket, &udp);
    if (result == 0) result = loop__future_begin(loop, &loop__udp_sending, &future);
    if (result != 0) return loop__failed(result);

    if (udp->unsent || udp->error) {
        loop__waiter_add(&udp->flushers, future, NULL);
        loop__set_active(loop, &future->object, true);
    } else {
        loop__settle(loop, future, 0);
    }
    return loop__started(loop, future);
}
