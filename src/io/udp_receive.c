/* Receives datagrams: in batches for a callback, and for futures too while they are small. */
#include "io/udp.h"

/* Room for any datagram. The extra line keeps the places from sharing a set of the cache. */
enum { PLACE_SIZE = (64 << 10) + LOOP__CACHE_LINE };

/* Where every batch of a loop arrives. Only the pages that datagrams reach take memory. */
struct loop__inbox {
    struct loop__message messages[LOOP__UDP_BATCH];
    struct iovec pieces[LOOP__UDP_BATCH];
    loop_datagram datagrams[LOOP__UDP_BATCH];
    struct loop__control controls[LOOP__UDP_BATCH];
    char places[LOOP__UDP_BATCH][PLACE_SIZE];
};

static struct msghdr header_for(loop_datagram *datagram, struct iovec *piece,
                                struct loop__control *control) {
    return (struct msghdr){.msg_name = &datagram->peer.ipv6,
                           .msg_namelen = sizeof datagram->peer.ipv6,
                           .msg_iov = piece,
                           .msg_iovlen = 1,
                           .msg_control = control,
                           .msg_controllen = sizeof *control};
}

static void describe(loop_datagram *datagram, const struct msghdr *header, size_t size) {
    datagram->size = size;
    datagram->truncated = header->msg_flags & MSG_TRUNC;
    datagram->peer.size = header->msg_namelen;
    datagram->source = header->msg_controllen ? loop__read_source(header) : in6addr_any;
    if (datagram->peer.any.sa_family == AF_INET6) loop__address_unmap(&datagram->peer);
}

/* Moves the first that is unshown into a buffer. */
static void take_unshown(struct loop__udp *udp, struct iovec buffer, loop_datagram *datagram) {
    const struct loop__record *record = loop__record_at(udp->unshown, 0);
    datagram->truncated = record->size > buffer.iov_len;
    datagram->size = datagram->truncated ? buffer.iov_len : record->size;
    datagram->peer.size = record->envelope.peer_size;
    memcpy(&datagram->peer.ipv6, &record->envelope.peer, sizeof record->envelope.peer);
    datagram->source = record->envelope.source;
    if (datagram->size > 0) memcpy(buffer.iov_base, record->data, datagram->size);
    loop__record_drop(udp, &udp->unshown);
}

/* ---- Batches ---- */

static struct loop__inbox *inbox_of(loop_t *loop, struct loop__udp_layer *layer) {
    if (layer->inbox) return layer->inbox;
    struct loop__inbox *inbox = loop__allocate(&loop->allocator, sizeof *inbox);
    for (size_t i = 0; inbox && i < LOOP__UDP_BATCH; i++) {
        inbox->pieces[i] = (struct iovec){inbox->places[i], PLACE_SIZE};
        inbox->datagrams[i] = (loop_datagram){.data = inbox->places[i]};
        inbox->messages[i] = (struct loop__message){
            .header = header_for(&inbox->datagrams[i], &inbox->pieces[i], &inbox->controls[i])};
    }
    return layer->inbox = inbox;
}

/* Gives how many datagrams are now in the inbox, or an error. */
static int receive_batch(const struct loop__socket *socket, struct loop__inbox *inbox) {
    const int count = loop__receive_messages(socket->watcher->fd, inbox->messages, LOOP__UDP_BATCH);
    for (int i = 0; i < count; i++) {
        struct loop__message *message = &inbox->messages[i];
        describe(&inbox->datagrams[i], &message->header, message->size);
        message->header.msg_namelen = sizeof(struct sockaddr_in6);
        message->header.msg_controllen = sizeof(struct loop__control);
    }
    return count;
}

/* The inbox is needed for other sockets, so the rest of a batch moves to this one's own queue. */
static void keep(struct loop__udp *udp, const loop_datagram *datagrams, int count) {
    for (const loop_datagram *next = datagrams; next < datagrams + count; next++) {
        struct loop__envelope envelope;
        loop__envelope_fill(&envelope, &next->peer, &next->source);
        const int result = loop__record_add(udp, &udp->unshown, next->data, next->size, &envelope);
        if (result < 0) udp->error = result;
    }
}

/* ---- By future ---- */

/* A socket reads ahead once it has had this many small datagrams in a row, and has room for more.
 */
enum { SMALL_RUN = 8, ROOM_AHEAD = LOOP__UDP_BATCH * LOOP__SMALL_DATAGRAM };

static int64_t conclude(struct loop__udp *udp, const loop_datagram *datagram, loop_datagram *out) {
    if (datagram->size > LOOP__SMALL_DATAGRAM || datagram->truncated) {
        udp->small_run = 0;
    } else if (udp->small_run < SMALL_RUN) {
        udp->small_run++;
    }
    if (out) *out = *datagram;
    return datagram->truncated && !out ? -EMSGSIZE : (int64_t)datagram->size;
}

/* Gives the future's result, or -EAGAIN. */
static int64_t receive_one(struct loop__socket *socket, struct iovec buffer, loop_datagram *out) {
    /* A callback may have made way for futures, while the rest of its batch is in the inbox. */
    if (socket->udp->gathering) return -EAGAIN;
    if (!socket->udp->unshown && socket->pace.left == 0) return -EAGAIN;
    loop_datagram datagram = {.data = buffer.iov_base};
    if (LOOP__UNLIKELY(socket->udp->unshown)) {
        take_unshown(socket->udp, buffer, &datagram);
    } else {
        struct loop__control control;
        struct msghdr header = header_for(&datagram, &buffer, &control);
        const ssize_t size = recvmsg(socket->watcher->fd, &header, 0);
        if (size < 0) {
            loop__pace_ran_dry(&socket->pace);
            return errno == EINTR ? -EAGAIN : -errno;
        }
        socket->pace.left--;
        describe(&datagram, &header, (size_t)size);
    }
    return conclude(socket->udp, &datagram, out);
}

/* Takes a batch, which is all for this turn. Only here is the inbox sure to be free. */
static void read_ahead(loop_t *loop, struct loop__socket *socket) {
    struct loop__udp *udp = socket->udp;
    if (udp->small_run < SMALL_RUN || udp->unshown || loop__messages_per_call == 1) return;
    struct loop__inbox *inbox = inbox_of(loop, udp->layer);
    if (!inbox || !loop__buffer_reserve(&udp->layer->buffers, &udp->unshown, ROOM_AHEAD)) return;
    socket->pace.left = 0;
    const int count = receive_batch(socket, inbox);
    if (count > 0) keep(udp, inbox->datagrams, count);
    loop__buffer_consume(&udp->layer->buffers, &udp->unshown, 0);
    if (count < 0 && count != -EAGAIN && count != -EINTR) {
        loop__settle(loop, loop__waiter_leave(loop, loop__waiter_first(&socket->waiters)), count);
    }
}

/* A waiter's arg is where its datagram is described. */
static void serve_waiters(loop_t *loop, struct loop__socket *socket) {
    loop__pace_ready(&socket->pace);
    read_ahead(loop, socket);
    for (struct loop__waiter *waiter = NULL; (waiter = loop__waiter_first(&socket->waiters));) {
        const struct iovec buffer = {waiter->target, waiter->size};
        const int64_t result = receive_one(socket, buffer, waiter->object.arg);
        if (result == -EAGAIN) return;
        loop__settle(loop, loop__waiter_leave(loop, waiter), result);
    }
}

loop_future loop_udp_receive(loop_t *loop, loop_id socket, void *buffer, size_t size,
                             loop_datagram *datagram) {
    static const struct loop__operation operation = {.name = "receiving a datagram",
                                                     .interrupt = loop__waiter_interrupt,
                                                     .describe = loop__waiter_describe};
    if (!buffer && size > 0) return loop__failed(-EINVAL);
    struct loop__future *future = NULL;
    int64_t result = loop__socket_begin(loop, socket, &loop__udp_kind, &operation, &future);
    if (result < 0) return loop__failed(result);

    struct loop__socket *found = future->data;
    loop__udp_check_fork(loop, found);
    if (size > PLACE_SIZE) size = PLACE_SIZE;
    const bool is_first = loop__list_empty(&found->waiters);
    result = is_first ? receive_one(found, (struct iovec){buffer, size}, datagram) : -EAGAIN;
    if (result != -EAGAIN) return loop__completed(loop, future, result);
    struct loop__waiter *waiter = loop__socket_wait(loop, found, future);
    if (waiter) {
        waiter->target = buffer;
        waiter->size = size;
        waiter->object.arg = datagram;
    }
    return loop__started(loop, future);
}

/* ---- By callback ---- */

static int fill(const struct loop__socket *socket, struct loop__inbox *inbox) {
    if (LOOP__LIKELY(!socket->udp->unshown)) return receive_batch(socket, inbox);
    take_unshown(socket->udp, inbox->pieces[0], &inbox->datagrams[0]);
    return 1;
}

enum outcome { GO_ON, NO_CALLBACK, RUN_ENDS };

static enum outcome show(loop_t *loop, struct loop__socket *socket, const loop_datagram *datagrams,
                         int count) {
    const loop_id id = loop__id_of(&socket->object);
    struct loop__udp *udp = socket->udp;
    const unsigned fork_count = udp->fork_count;
    enum outcome outcome = GO_ON;
    int shown = 0;
    udp->gathering = count > 1;
    while (shown < count && outcome == GO_ON) {
        loop__udp_call(loop, socket, &datagrams[shown++], 0);
        if (!loop__checkpoint(loop)) outcome = RUN_ENDS;
        if (!loop__socket_lives(loop, id)) return outcome == GO_ON ? NO_CALLBACK : outcome;
        if (LOOP__UNLIKELY(fork_count != loop__fork_count)) shown = count;
        if (outcome == GO_ON && !socket->object.layer_fn) outcome = NO_CALLBACK;
    }
    udp->gathering = false;
    loop__udp_check_fork(loop, socket);
    if (LOOP__UNLIKELY(shown < count)) keep(udp, datagrams + shown, count - shown);
    return outcome;
}

/* A turn shows one batch, which on a system without batches takes many calls. */
static bool serve_callback(loop_t *loop, struct loop__socket *socket) {
    struct loop__inbox *inbox = socket->udp->layer->inbox;
    for (int calls = 0; calls < LOOP__UDP_BATCH; calls++) {
        const bool is_batch = loop__messages_per_call > 1 && !socket->udp->unshown;
        const int count = fill(socket, inbox);
        if (count == -EAGAIN || count == -EINTR) break;
        if (LOOP__UNLIKELY(count < 0)) {
            loop__udp_call(loop, socket, NULL, count);
            return loop__checkpoint(loop);
        }
        const enum outcome outcome = show(loop, socket, inbox->datagrams, count);
        if (outcome != GO_ON || is_batch) return outcome != RUN_ENDS;
    }
    return true;
}

/* No event will tell of what the kernel no longer holds. */
static void prompt_for_unshown(loop_t *loop, const struct loop__socket *socket) {
    if (LOOP__UNLIKELY(socket->udp->unshown) && loop__socket_is_heard(socket)) {
        loop__timer_set(loop, socket->udp->timer, loop_now(loop));
    }
}

bool loop__udp_receive(loop_t *loop, struct loop__socket *socket) {
    if (!socket->object.layer_fn) {
        serve_waiters(loop, socket);
        return true;
    }
    const loop_id id = loop__id_of(&socket->object);
    const bool may_go_on = serve_callback(loop, socket);
    if (loop__socket_lives(loop, id)) prompt_for_unshown(loop, socket);
    return may_go_on;
}

int loop_udp_receive_start(loop_t *loop, loop_id socket, loop_datagram_fn *fn, void *arg) {
    struct loop__socket *found = NULL;
    int result = loop__socket_find(loop, socket, &loop__udp_kind, &found);
    if (result == 0) result = loop__admit(loop, fn != NULL);
    if (result < 0) return result;

    if (!inbox_of(loop, found->udp->layer)) return -ENOMEM;
    result = loop__socket_start(loop, found, (void (*)(void))fn, arg);
    if (result == 0) prompt_for_unshown(loop, found);
    return result;
}

int loop_udp_receive_stop(loop_t *loop, loop_id socket) {
    struct loop__socket *found = NULL;
    const int result = loop__socket_find(loop, socket, &loop__udp_kind, &found);
    if (result == 0) loop__socket_stop(loop, found);
    return result;
}
