/* Sends datagrams: at once where it can, and otherwise through a bounded queue. */
#include "io/udp.h"

enum {
    LARGEST_OVER_IPV4 = 65507,
    LARGEST_OVER_IPV6 = 65527,

    /* Past these, a copy costs more than the system call that it saves. */
    LARGEST_GATHERED = 2048,
    MOST_GATHERED = 60 << 10,
};

static bool is_blocked(const struct loop__socket *socket) {
    return loop__socket_is(socket, LOOP__SOCKET_BLOCKED);
}

/* ---- Batches ---- */

struct batch {
    unsigned count;
    struct loop__message messages[LOOP__UDP_BATCH];
    struct iovec pieces[LOOP__UDP_BATCH];
};

static bool has_room(const struct batch *batch) {
    return batch->count < LOOP__UDP_BATCH && batch->count < loop__messages_per_call;
}

static void add(struct batch *batch, const void *data, size_t size, const void *to,
                socklen_t to_size) {
    struct iovec *piece = &batch->pieces[batch->count];
    *piece = (struct iovec){(void *)data, size};
    batch->messages[batch->count++].header =
        (struct msghdr){.msg_name = to_size ? (void *)to : NULL,
                        .msg_namelen = to_size,
                        .msg_iov = piece,
                        .msg_iovlen = 1};
}

static int send_batch(const struct loop__socket *socket, struct batch *batch) {
    const int result = loop__send_messages(socket->watcher->fd, batch->messages, batch->count);
    return result == -EINTR ? -EAGAIN : result;
}

void loop__udp_push(loop_t *loop, struct loop__socket *socket) {
    struct loop__udp *udp = socket->udp;
    loop__udp_check_fork(loop, socket);
    while (udp->unsent) {
        struct batch batch;
        size_t ends[LOOP__UDP_BATCH] = {0};
        batch.count = 0;
        for (size_t offset = 0; offset < loop__buffer_size(udp->unsent) && has_room(&batch);) {
            const struct loop__record *record = loop__record_at(udp->unsent, offset);
            ends[batch.count] = offset += loop__record_span(record->size);
            add(&batch, record->data, record->size, &record->peer, record->peer_size);
        }
        const int sent = send_batch(socket, &batch);
        if (sent == -EAGAIN) break;
        if (sent < 0 && !udp->error) udp->error = sent;
        loop__buffer_consume(&udp->layer->buffers, &udp->unsent, ends[sent < 0 ? 0 : sent - 1]);
    }
    const bool blocked = udp->unsent != NULL;
    if (blocked != is_blocked(socket))
        loop__socket_set(loop, socket, LOOP__SOCKET_BLOCKED, blocked);
}

/* ---- One datagram ---- */

/* Checks a datagram, and points *to at an address in the socket's family, made in `room` if need
 * be. */
static LOOP__FAST int prepare(const struct loop__udp *udp, const void *data, size_t size,
                              const loop_address **to, loop_address *room) {
    const loop_address *peer = *to;
    if (!data && size > 0) return -EINVAL;
    if (udp->connected == (peer != NULL)) return peer ? -EISCONN : -EDESTADDRREQ;
    if (peer && !loop__address_is_valid(peer)) return -EINVAL;
    const int family = peer ? peer->any.sa_family : udp->family;
    if (size > (family == AF_INET ? LARGEST_OVER_IPV4 : LARGEST_OVER_IPV6)) return -EMSGSIZE;
    if (LOOP__LIKELY(!peer || family == udp->family)) return 0;
    if (family != AF_INET) return -EAFNOSUPPORT;

    uint8_t mapped[sizeof(struct in6_addr)] = {[10] = UINT8_MAX, UINT8_MAX};
    memcpy(mapped + sizeof mapped - sizeof(struct in_addr), &peer->ipv4.sin_addr,
           sizeof(struct in_addr));
    loop__address_make(room, AF_INET6, mapped, ntohs(peer->ipv4.sin_port));
    *to = room;
    return 0;
}

static int enqueue(loop_t *loop, struct loop__socket *socket, const void *data, size_t size,
                   const loop_address *to) {
    struct loop__udp *udp = socket->udp;
    if (loop__buffer_size(udp->unsent) >= udp->most_unsent) return -ENOBUFS;
    const int result = loop__record_add(udp, &udp->unsent, data, size, to);
    if (result == 0 && !is_blocked(socket)) {
        loop__socket_set(loop, socket, LOOP__SOCKET_BLOCKED, true);
    }
    return result;
}

/* What has been gathered must leave first, to keep the order. */
static bool may_send_now(loop_t *loop, struct loop__socket *socket) {
    if (socket->udp->unsent && !is_blocked(socket)) loop__udp_push(loop, socket);
    return !socket->udp->unsent;
}

static bool gather(const struct loop__socket *socket, const void *data, size_t size,
                   const loop_address *to) {
    struct loop__udp *udp = socket->udp;
    const size_t gathered = loop__buffer_size(udp->unsent);
    return udp->gathering && !is_blocked(socket) && size <= LARGEST_GATHERED &&
           gathered < MOST_GATHERED && gathered < udp->most_unsent &&
           loop__record_add(udp, &udp->unsent, data, size, to) == 0;
}

static int find(loop_t *loop, loop_id id, struct loop__socket **socket) {
    const int result = loop__socket_find(loop, id, &loop__udp_kind, socket);
    if (result == 0) loop__udp_check_fork(loop, *socket);
    return result;
}

int loop_udp_send(loop_t *loop, loop_id socket, const void *data, size_t size,
                  const loop_address *to) {
    struct loop__socket *found = NULL;
    loop_address room;
    int result = find(loop, socket, &found);
    if (result == 0) result = prepare(found->udp, data, size, &to, &room);
    if (result != 0 || gather(found, data, size, to)) return result;

    if (may_send_now(loop, found)) {
        const ssize_t sent = sendto(found->watcher->fd, size ? data : "", size, MSG_NOSIGNAL,
                                    to ? &to->any : NULL, to ? to->size : 0);
        if (LOOP__LIKELY(sent >= 0)) return 0;
        if (errno != EAGAIN && errno != EINTR) return -errno;
    }
    return enqueue(loop, found, data, size, to);
}

/* ---- Many datagrams ---- */

/* Takes one or more, and gives how many, or the first one's error. */
static int send_some(loop_t *loop, struct loop__socket *socket, const loop_datagram *datagrams,
                     size_t count) {
    const struct loop__udp *udp = socket->udp;
    const bool now = may_send_now(loop, socket);
    struct batch batch;
    loop_address rooms[LOOP__UDP_BATCH];
    const loop_address *first_to = NULL;
    batch.count = 0;
    do {
        const loop_datagram *next = &datagrams[batch.count];
        const loop_address *to = udp->connected ? NULL : &next->peer;
        const int result = prepare(udp, next->data, next->size, &to, &rooms[batch.count]);
        if (result < 0 && batch.count == 0) return result;
        if (result < 0) break;
        if (batch.count == 0) first_to = to;
        add(&batch, next->data, next->size, to ? &to->ipv6 : NULL, to ? to->size : 0);
    } while (now && batch.count < count && has_room(&batch));

    int result = now ? send_batch(socket, &batch) : -EAGAIN;
    if (result != -EAGAIN) return result;
    result = enqueue(loop, socket, datagrams->data, datagrams->size, first_to);
    return result < 0 ? result : 1;
}

int64_t loop_udp_send_many(loop_t *loop, loop_id socket, const loop_datagram *datagrams,
                           size_t count) {
    struct loop__socket *found = NULL;
    int result = datagrams || count == 0 ? find(loop, socket, &found) : -EINVAL;
    size_t taken = 0;
    while (result >= 0 && taken < count) {
        result = send_some(loop, found, datagrams + taken, count - taken);
        if (result > 0) taken += (size_t)result;
    }
    return taken > 0 ? (int64_t)taken : result;
}

loop_future loop_udp_flush(loop_t *loop, loop_id socket) {
    static const struct loop__operation operation = {.name = "sending a datagram",
                                                     .interrupt = loop__waiter_interrupt};
    struct loop__socket *found = NULL;
    struct loop__future *future = NULL;
    int result = find(loop, socket, &found);
    if (result == 0) result = loop__future_begin(loop, &operation, NULL, &future);
    if (result != 0) return loop__failed(result);

    if (found->udp->unsent || found->udp->error) {
        if (loop__waiter_add(loop, &found->udp->flushers, future)) {
            loop__set_active(loop, &future->object, true);
        }
    } else {
        loop__settle(loop, future, 0);
    }
    return loop__started(loop, future);
}
