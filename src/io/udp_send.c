/* Sends datagrams: at once where it can, and otherwise through a bounded queue. */
#include "io/udp.h"

enum {
    LARGEST_OVER_IPV4 = 65507,
    LARGEST_OVER_IPV6 = 65527,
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
    struct loop__control controls[LOOP__UDP_BATCH];
};

static bool has_room(const struct batch *batch) {
    return batch->count < LOOP__UDP_BATCH && batch->count < loop__messages_per_call;
}

static bool has_source(const struct loop__envelope *envelope) {
    return !IN6_IS_ADDR_UNSPECIFIED(&envelope->source);
}

/* The header points to all the rest. */
static void compose(struct msghdr *header, struct iovec *piece, struct loop__control *control,
                    const struct loop__envelope *envelope) {
    *header = (struct msghdr){.msg_name = envelope->peer_size ? (void *)&envelope->peer : NULL,
                              .msg_namelen = envelope->peer_size,
                              .msg_iov = piece,
                              .msg_iovlen = 1};
    if (has_source(envelope)) loop__write_source(header, control, &envelope->source);
}

static void add(struct batch *batch, const void *data, size_t size,
                const struct loop__envelope *envelope) {
    const unsigned index = batch->count++;
    batch->pieces[index] = (struct iovec){(void *)data, size};
    compose(&batch->messages[index].header, &batch->pieces[index], &batch->controls[index],
            envelope);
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
            add(&batch, record->data, record->size, &record->envelope);
        }
        const int sent = send_batch(socket, &batch);
        if (sent == -EAGAIN) break;
        if (sent < 0 && !udp->error) udp->error = sent;
        if (sent < 0) udp->has_failed = true;
        loop__buffer_consume(&udp->layer->buffers, &udp->unsent, ends[sent < 0 ? 0 : sent - 1]);
    }
    const bool blocked = udp->unsent != NULL;
    if (blocked != is_blocked(socket))
        loop__socket_set(loop, socket, LOOP__SOCKET_BLOCKED, blocked);
}

/* ---- One datagram ---- */

/* Checks a datagram, and addresses it in the socket's family. */
static LOOP__FAST int prepare(const struct loop__udp *udp, const void *data, size_t size,
                              const loop_address *to, const struct in6_addr *source,
                              struct loop__envelope *envelope) {
    if (!data && size > 0) return -EINVAL;
    if (udp->connected == (to != NULL)) return to ? -EISCONN : -EDESTADDRREQ;
    if (to && !loop__address_is_valid(to)) return -EINVAL;
    const int family = to ? to->any.sa_family : udp->family;
    if (size > (family == AF_INET ? LARGEST_OVER_IPV4 : LARGEST_OVER_IPV6)) return -EMSGSIZE;

    if (!to) {
        *envelope = (struct loop__envelope){0};
    } else if (LOOP__LIKELY(family == udp->family)) {
        loop__envelope_fill(envelope, to, source);
    } else if (family == AF_INET) {
        const struct in6_addr host = loop__mapped(to->ipv4.sin_addr);
        loop_address mapped;
        loop__address_make(&mapped, AF_INET6, &host, ntohs(to->ipv4.sin_port));
        loop__envelope_fill(envelope, &mapped, source);
    } else {
        return -EAFNOSUPPORT;
    }
    return 0;
}

static int enqueue(loop_t *loop, struct loop__socket *socket, const void *data, size_t size,
                   const struct loop__envelope *to) {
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
                   const struct loop__envelope *to) {
    struct loop__udp *udp = socket->udp;
    const size_t gathered = loop__buffer_size(udp->unsent);
    return !is_blocked(socket) && size <= LOOP__SMALL_DATAGRAM && gathered < MOST_GATHERED &&
           gathered < udp->most_unsent && loop__record_add(udp, &udp->unsent, data, size, to) == 0;
}

/* Whether a reply to what a future received will have company before the next wait. Its error would
 * have nobody to go to but the handler, so only a socket that has had none takes that chance. */
static bool may_hold(const loop_t *loop, const struct loop__udp *udp) {
    return (udp->unshown || udp->unsent) && !udp->connected && !udp->has_failed &&
           !udp->socket->object.layer_fn && loop->running;
}

static int find(loop_t *loop, loop_id id, struct loop__socket **socket) {
    const int result = loop__socket_find(loop, id, &loop__udp_kind, socket);
    if (result == 0) loop__udp_check_fork(loop, *socket);
    return result;
}

/* Gives -EAGAIN if the kernel has no room. sendto is the cheaper call, where it will do. */
static int send_now(const struct loop__socket *socket, const void *data, size_t size,
                    const struct loop__envelope *envelope) {
    const int fd = socket->watcher->fd;
    struct iovec piece = {(void *)(size ? data : ""), size};
    struct loop__control control;
    struct msghdr header;
    compose(&header, &piece, &control, envelope);
    const ssize_t sent = header.msg_control
                             ? sendmsg(fd, &header, MSG_NOSIGNAL)
                             : sendto(fd, piece.iov_base, size, MSG_NOSIGNAL,
                                      (const struct sockaddr *)header.msg_name, header.msg_namelen);
    if (LOOP__LIKELY(sent >= 0)) return 0;
    return errno == EINTR ? -EAGAIN : -errno;
}

static int send_one(loop_t *loop, struct loop__socket *socket, const void *data, size_t size,
                    const loop_address *to, const loop_datagram *request) {
    struct loop__udp *udp = socket->udp;
    struct loop__envelope envelope;
    int result = prepare(udp, data, size, to, request ? &request->source : &in6addr_any, &envelope);
    if (result != 0 || (udp->gathering && gather(socket, data, size, &envelope))) return result;
    if (request && may_hold(loop, udp) && gather(socket, data, size, &envelope)) {
        if (!loop__udp_is_holding(udp)) loop__list_append(&udp->layer->holding, &udp->holding);
        return 0;
    }
    result = may_send_now(loop, socket) ? send_now(socket, data, size, &envelope) : -EAGAIN;
    return result == -EAGAIN ? enqueue(loop, socket, data, size, &envelope) : result;
}

int loop_udp_send(loop_t *loop, loop_id socket, const void *data, size_t size,
                  const loop_address *to) {
    struct loop__socket *found = NULL;
    const int result = find(loop, socket, &found);
    return result != 0 ? result : send_one(loop, found, data, size, to, NULL);
}

static const loop_address *peer_for(const struct loop__socket *socket,
                                    const loop_datagram *datagram) {
    return socket->udp->connected ? NULL : &datagram->peer;
}

int loop_udp_reply(loop_t *loop, loop_id socket, const void *data, size_t size,
                   const loop_datagram *request) {
    struct loop__socket *found = NULL;
    const int result = request ? find(loop, socket, &found) : -EINVAL;
    if (result != 0) return result;
    return send_one(loop, found, data, size, peer_for(found, request), request);
}

/* ---- Many datagrams ---- */

/* Takes one or more, and gives how many, or the first one's error. */
static int send_some(loop_t *loop, struct loop__socket *socket, const loop_datagram *datagrams,
                     size_t count) {
    const bool now = may_send_now(loop, socket);
    struct loop__envelope envelopes[LOOP__UDP_BATCH];
    struct batch batch;
    batch.count = 0;
    do {
        const loop_datagram *next = &datagrams[batch.count];
        struct loop__envelope *envelope = &envelopes[batch.count];
        const int result = prepare(socket->udp, next->data, next->size, peer_for(socket, next),
                                   &next->source, envelope);
        if (result != 0 && batch.count == 0) return result;
        if (result != 0) break;
        add(&batch, next->data, next->size, envelope);
    } while (now && batch.count < count && has_room(&batch));

    int result = now ? send_batch(socket, &batch) : -EAGAIN;
    if (result != -EAGAIN) return result;
    result = enqueue(loop, socket, datagrams->data, datagrams->size, envelopes);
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

const struct loop__operation loop__udp_sending = {.name = "sending a datagram",
                                                  .interrupt = loop__waiter_interrupt};

loop_future loop_udp_flush(loop_t *loop, loop_id socket) {
    struct loop__socket *found = NULL;
    struct loop__future *future = NULL;
    int result = find(loop, socket, &found);
    if (result == 0) result = loop__future_begin(loop, &loop__udp_sending, NULL, &future);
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
