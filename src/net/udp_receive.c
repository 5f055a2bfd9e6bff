/* Receives datagrams: in batches for a callback, and one at a time for futures. */
#include "net/udp.h"

#include "future/race.h"

/* Room for any message. The extra cache line keeps the buffers in different cache sets. */
enum { BUFFER_SIZE = (64 << 10) + LOOP__CACHE_LINE };

/* Datagrams larger than this are too few in a message to gain from coalescing. */
enum { LARGEST_COALESCED = 16 << 10 };

/* A received message. `datagram` describes all of its data. */
struct arrival {
    loop_datagram datagram;
    size_t segment_size; /* 0 for a single datagram */
};

/* All of a loop's batches are received here. Only the pages that are written use memory. */
struct loop__inbox {
    struct loop__message messages[LOOP__UDP_BATCH];
    struct iovec pieces[LOOP__UDP_BATCH];
    struct arrival arrivals[LOOP__UDP_BATCH];
    struct loop__control controls[LOOP__UDP_BATCH];
    char buffers[LOOP__UDP_BATCH][BUFFER_SIZE];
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

static void describe(struct loop__udp *udp, struct arrival *arrival, const struct msghdr *header,
                     size_t size) {
    loop_datagram *datagram = &arrival->datagram;
    datagram->size = size;
    datagram->truncated = header->msg_flags & MSG_TRUNC;
    datagram->peer.size = header->msg_namelen;
    if (datagram->peer.any.sa_family == AF_INET6) loop__address_unmap(&datagram->peer);
    arrival->segment_size = loop__udp_read_control(header, datagram);

    if (LOOP__UNLIKELY(udp->until_coalescing > 0) && size <= LARGEST_COALESCED &&
        --udp->until_coalescing == 0) {
        if (loop__udp_set_coalescing(udp->watcher->fd, true)) udp->coalescing = LOOP__COALESCING;
    }
}

/* Returns the size of the first datagram in what is left of a message. */
static size_t next_size(size_t left, size_t segment_size) {
    return segment_size > 0 && segment_size < left ? segment_size : left;
}

/* ---- The backlog ---- */

static struct loop__envelope envelope_of(const loop_datagram *datagram) {
    return (struct loop__envelope){datagram->peer.ipv6, datagram->source,
                                   (uint16_t)datagram->peer.size, datagram->tos};
}

static void add_to_backlog(struct loop__udp *udp, const struct arrival *arrival) {
    const loop_datagram *datagram = &arrival->datagram;
    const struct loop__envelope envelope = envelope_of(datagram);
    struct loop__record *record =
        loop__record_add(udp, &udp->backlog, datagram->data, datagram->size, &envelope);
    if (record) {
        record->segment_size = (uint16_t)arrival->segment_size;
    } else {
        udp->error = -ENOMEM;
    }
}

static void drop_record(struct loop__udp *udp, size_t span) {
    struct loop__udp_layer *layer = udp->layer;
    struct loop__buffer *backlog = udp->backlog;
    if (loop__buffer_size(backlog) == span && backlog->capacity == loop__record_span(BUFFER_SIZE) &&
        !layer->spare_backlog) {
        backlog->start = backlog->end = 0;
        layer->spare_backlog = backlog;
        udp->backlog = NULL;
    } else {
        loop__buffer_consume(&layer->buffers, &udp->backlog, span);
    }
}

/* Moves the first datagram of the backlog into a buffer. */
static void take_from_backlog(struct loop__udp *udp, struct iovec buffer, loop_datagram *datagram) {
    struct loop__record *record = loop__record_at(udp->backlog, 0);
    const size_t left = record->size - record->delivered;
    const size_t size = next_size(left, record->segment_size);
    datagram->data = buffer.iov_base;
    datagram->truncated = size > buffer.iov_len;
    datagram->size = datagram->truncated ? buffer.iov_len : size;
    datagram->peer.size = record->envelope.peer_size;
    datagram->peer.ipv6 = record->envelope.peer;
    datagram->source = record->envelope.source;
    datagram->tos = (uint8_t)record->envelope.tos;
    memset(datagram->reserved, 0, sizeof datagram->reserved);
    if (datagram->size > 0)
        memcpy(buffer.iov_base, record->data + record->delivered, datagram->size);
    record->delivered = (uint16_t)(record->delivered + size);
    if (size == left) drop_record(udp, loop__record_span(record->size));
}

/* The backlog has left the kernel, so no event will announce it. */
static void schedule_backlog(loop_t *loop, const struct loop__udp *udp) {
    if (LOOP__UNLIKELY(udp->backlog) && loop__udp_has_receiver(udp)) {
        loop__timer_set(loop, udp->timer, loop_now(loop));
    }
}

/* ---- By future ---- */

static int read_message(struct loop__udp *udp, struct iovec buffer, struct arrival *arrival) {
    *arrival = (struct arrival){.datagram.data = buffer.iov_base};
    struct loop__control control;
    struct msghdr header = header_for(&arrival->datagram, &buffer, &control);
    const ssize_t size = recvmsg(udp->watcher->fd, &header, 0);
    if (size < 0) {
        loop__pace_ran_dry(&udp->pace);
        return errno == EINTR ? -EAGAIN : -errno;
    }
    udp->pace.left--;
    describe(udp, arrival, &header, (size_t)size);
    return 0;
}

/* Reads one message into the empty backlog. The memory is found first, so nothing can be lost. */
static int read_into_backlog(struct loop__udp *udp) {
    struct loop__udp_layer *layer = udp->layer;
    struct loop__record *record = (void *)loop__buffer_reserve(
        &layer->buffers, &layer->spare_backlog, loop__record_span(BUFFER_SIZE));
    if (!record) return -ENOMEM;
    struct arrival arrival;
    const int result = read_message(udp, (struct iovec){record->data, BUFFER_SIZE}, &arrival);
    if (result < 0) return result;

    *record = (struct loop__record){.size = (uint32_t)arrival.datagram.size,
                                    .segment_size = (uint16_t)arrival.segment_size,
                                    .envelope = envelope_of(&arrival.datagram)};
    udp->backlog = layer->spare_backlog;
    udp->backlog->end = loop__record_span(record->size);
    layer->spare_backlog = NULL;
    return 0;
}

/* Returns the future's result, or -EAGAIN. */
static int64_t receive_one(struct loop__udp *udp, struct iovec buffer, loop_datagram *out) {
    /* A callback that has just been stopped may have left part of its batch in the inbox. */
    if (udp->in_batch) return -EAGAIN;

    if (!udp->backlog && udp->pace.left == 0) return -EAGAIN;

    /* The caller's buffer will not do for a message that may hold several datagrams. Nor will an
     * empty one, for which the BSDs report even an empty datagram as truncated. */
    if (!udp->backlog && (udp->coalescing != LOOP__NOT_COALESCING || buffer.iov_len == 0)) {
        const int result = read_into_backlog(udp);
        if (result < 0) return result;
    }
    struct arrival arrival;
    if (udp->backlog) {
        take_from_backlog(udp, buffer, out ? out : &arrival.datagram);
    } else {
        const int result = read_message(udp, buffer, &arrival);
        if (result < 0) return result;
        if (out) *out = arrival.datagram;
    }
    if (out) return (int64_t)out->size;
    return arrival.datagram.truncated ? -EMSGSIZE : (int64_t)arrival.datagram.size;
}

struct receiver {
    struct loop__waiter waiter;
    struct iovec buffer;
    loop_datagram *datagram;
};

LOOP__ASSERT_FITS(struct receiver, LOOP__LARGE_SLOT);

static void serve_waiters(loop_t *loop, struct loop__udp *udp) {
    loop__pace_ready(&udp->pace);
    for (struct receiver *waiter = NULL; (waiter = loop__waiter_first(&udp->receivers));) {
        struct loop__future *future = &waiter->waiter.future;
        if (loop__has_lost(future)) {
            loop__interrupt(loop, future);
            continue;
        }
        const int64_t result = receive_one(udp, waiter->buffer, waiter->datagram);
        if (result == -EAGAIN) return;
        if (result >= 0) loop__took(loop, future);
        loop__settle(loop, loop__waiter_leave(&waiter->waiter), result);
    }
}

loop_future loop_udp_receive(loop_t *loop, loop_id socket, void *buffer, size_t size,
                             loop_datagram *datagram) {
    static const struct loop__operation operation = {.name = "receiving a datagram",
                                                     .interrupt = loop__waiter_interrupt,
                                                     .describe = loop__waiter_describe};
    if (!buffer && size > 0) return loop__failed(-EINVAL);
    struct loop__future *future = NULL;
    struct loop__udp *udp = NULL;
    int64_t result = loop__udp_find(loop, socket, &udp);
    if (result == 0) result = udp->fn ? -EBUSY : loop__future_begin(loop, &operation, &future);
    if (result != 0) return loop__failed(result);

    if (size > BUFFER_SIZE) size = BUFFER_SIZE;
    const bool at_once = loop__list_empty(&udp->receivers) && loop__may_take_at_once(loop);
    result = at_once ? receive_one(udp, (struct iovec){buffer, size}, datagram) : -EAGAIN;
    if (result >= 0) loop__took(loop, future);
    if (result != -EAGAIN) return loop__completed(loop, future, result);
    ((struct receiver *)future)->buffer = (struct iovec){buffer, size};
    ((struct receiver *)future)->datagram = datagram;
    loop__waiter_add(&udp->receivers, future, &udp->object);
    loop__set_active(loop, &future->object, true);
    loop__udp_update(loop, udp);
    schedule_backlog(loop, udp);
    return loop__started(loop, future);
}

/* ---- By callback ---- */

static struct loop__inbox *inbox_of(loop_t *loop, struct loop__udp_layer *layer) {
    if (layer->inbox) return layer->inbox;
    struct loop__inbox *inbox = loop__memory_new(loop, sizeof *inbox);
    for (size_t i = 0; inbox && i < LOOP__UDP_BATCH; i++) {
        inbox->pieces[i] = (struct iovec){inbox->buffers[i], BUFFER_SIZE};
        inbox->arrivals[i] = (struct arrival){0};
        inbox->messages[i] =
            (struct loop__message){.header = header_for(&inbox->arrivals[i].datagram,
                                                        &inbox->pieces[i], &inbox->controls[i])};
    }
    return layer->inbox = inbox;
}

/* Returns how many messages are now in the inbox, or an error. */
static int fill(struct loop__udp *udp, struct loop__inbox *inbox) {
    if (LOOP__UNLIKELY(udp->backlog)) {
        take_from_backlog(udp, inbox->pieces[0], &inbox->arrivals[0].datagram);
        inbox->arrivals[0].segment_size = 0;
        return 1;
    }
    const int count = loop__receive_messages(udp, inbox->messages, LOOP__UDP_BATCH);
    for (int i = 0; i < count; i++) {
        struct loop__message *message = &inbox->messages[i];
        inbox->arrivals[i].datagram.data = inbox->buffers[i];
        describe(udp, &inbox->arrivals[i], &message->header, message->size);
        message->header.msg_namelen = sizeof(struct sockaddr_in6);
        message->header.msg_controllen = sizeof(struct loop__control);
    }
    return count;
}

void loop__udp_call(loop_t *loop, struct loop__udp *udp, const loop_datagram *datagram, int error) {
    loop__enter(loop, &udp->object);
    udp->fn(loop, loop__id_of(&udp->object), datagram, error, udp->arg);
    loop__leave(loop);
}

/* Calls the callback with a message's first datagram, and removes that. Returns whether it was the
 * last. */
static bool deliver(loop_t *loop, struct loop__udp *udp, struct arrival *arrival) {
    loop_datagram *datagram = &arrival->datagram;
    const size_t left = datagram->size, size = next_size(left, arrival->segment_size);
    datagram->size = size;
    loop__udp_call(loop, udp, datagram, 0);
    datagram->data = (const char *)datagram->data + size;
    datagram->size = left - size;
    return size == left;
}

bool loop__udp_receive(loop_t *loop, struct loop__udp *udp) {
    if (!udp->fn) {
        serve_waiters(loop, udp);
        return true;
    }
    const loop_id id = loop__id_of(&udp->object);
    const int count = fill(udp, udp->layer->inbox);
    if (count == -EAGAIN || count == -EINTR) return true;
    if (LOOP__UNLIKELY(count < 0)) {
        loop__udp_call(loop, udp, NULL, count);
        return loop__checkpoint(loop);
    }

    struct arrival *next = udp->layer->inbox->arrivals, *end = next + count;
    bool may_go_on = true;
    udp->in_batch = count > 1 || next->segment_size > 0;
    while (next < end && may_go_on && udp->fn) {
        if (deliver(loop, udp, next)) next++;
        may_go_on = loop__checkpoint(loop);
        if (!loop__object_of(loop, id)) return may_go_on;
        if (!udp->in_batch) next = end; /* in a forked child, the rest is the parent's */
    }
    udp->in_batch = false;

    /* Other sockets need the inbox, so whatever is left moves to the backlog. */
    for (; next < end; next++) add_to_backlog(udp, next);
    schedule_backlog(loop, udp);
    return may_go_on;
}

int loop_udp_receive_start(loop_t *loop, loop_id socket, loop_datagram_fn *fn, void *arg) {
    struct loop__udp *udp = NULL;
    int result = loop__udp_find(loop, socket, &udp);
    if (result == 0) result = loop__admit(loop, fn != NULL);
    if (result < 0) return result;

    if (!loop__list_empty(&udp->receivers)) return -EBUSY;
    if (!inbox_of(loop, udp->layer)) return -ENOMEM;
    udp->fn = fn;
    udp->arg = arg;
    loop__udp_update(loop, udp);
    schedule_backlog(loop, udp);
    return 0;
}

int loop_udp_receive_stop(loop_t *loop, loop_id socket) {
    struct loop__udp *udp = NULL;
    const int result = loop__udp_find(loop, socket, &udp);
    if (result != 0) return result;
    udp->fn = NULL;
    loop__udp_update(loop, udp);
    return 0;
}
