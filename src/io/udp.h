/* A UDP socket's details, and what the files that implement it ask of one another. */
#ifndef LOOP_UDP_H
#define LOOP_UDP_H

#include "io/buffer.h"
#include "io/socket.h"
#include "io/system.h"

#include <loop/udp.h>

/* How many datagrams go to or come from the kernel at once. */
enum { LOOP__UDP_BATCH = 32 };

/* Past this size, a copy costs more than the system call that it saves. */
enum { LOOP__SMALL_DATAGRAM = 2048 };

struct loop__udp {
    struct loop__udp_layer *layer;
    int family;
    bool connected;
    bool gathering;  /* its callback is being shown a batch, and the replies will leave together */
    bool has_failed; /* a queued datagram has, so replies to futures are no longer held */
    uint8_t small_run; /* how many small datagrams futures have received in a row; it saturates */
    unsigned fork_count;
    size_t most_unsent;

    /* Queues of records. `unshown` is the rest of a batch that nobody has been given. */
    struct loop__buffer *unsent, *unshown;
    struct loop__link flushers;
    struct loop__link holding; /* in the layer's list, while replies wait for its flush */
    struct loop__socket *socket;
    int error;                 /* of a queued datagram, until somebody is told */
    struct loop__timer *timer; /* has `unshown` shown, or limits closing */
};

/* The layer's state for one loop. */
struct loop__udp_layer {
    struct loop__layer layer;
    struct loop__buffers buffers;
    struct loop__inbox *inbox; /* made for the first batch */
    struct loop__link holding;
};

/* A datagram's addresses, in no more room than they need. */
struct loop__envelope {
    socklen_t peer_size;      /* or 0 */
    struct sockaddr_in6 peer; /* or anything smaller */
    struct in6_addr source;
};

static inline void loop__envelope_fill(struct loop__envelope *envelope, const loop_address *peer,
                                       const struct in6_addr *source) {
    envelope->peer_size = peer->size;
    memcpy(&envelope->peer, &peer->ipv6, sizeof envelope->peer);
    envelope->source = *source;
}

/* A queued datagram. */
struct loop__record {
    uint32_t size;
    struct loop__envelope envelope;
    char data[];
};

static inline size_t loop__record_span(size_t size) {
    enum { ALIGNMENT = _Alignof(struct loop__record) };
    return (sizeof(struct loop__record) + size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static inline struct loop__record *loop__record_at(struct loop__buffer *queue, size_t offset) {
    return (void *)(loop__buffer_data(queue) + offset);
}

/* Gives -ENOMEM, or 0. */
static inline int loop__record_add(struct loop__udp *udp, struct loop__buffer **queue,
                                   const void *data, size_t size,
                                   const struct loop__envelope *envelope) {
    const size_t span = loop__record_span(size);
    struct loop__record *record = (void *)loop__buffer_reserve(&udp->layer->buffers, queue, span);
    if (!record) return -ENOMEM;
    record->size = (uint32_t)size;
    record->envelope = *envelope;
    if (size > 0) memcpy(record->data, data, size);
    (*queue)->end += span;
    return 0;
}

static inline void loop__record_drop(struct loop__udp *udp, struct loop__buffer **queue) {
    const size_t span = loop__record_span(loop__record_at(*queue, 0)->size);
    loop__buffer_consume(&udp->layer->buffers, queue, span);
}

static inline bool loop__udp_is_holding(const struct loop__udp *udp) {
    return !loop__list_empty(&udp->holding);
}

/* ---- udp.c ---- */

extern const struct loop__kind loop__udp_kind;

/* Options that have been checked, and point to nothing. */
struct loop__udp_settings {
    loop_udp_options options;
    int interface;
};

int loop__udp_check(const loop_udp_options *options, struct loop__udp_settings *settings);

/* Makes a socket of fd, connected to `peer` unless that is NULL. If this fails, fd is closed. */
loop_id loop__udp_open(loop_t *loop, int fd, int family, const struct loop__udp_settings *settings,
                       const loop_address *peer);

void loop__udp_disinherit(loop_t *loop, struct loop__socket *socket);

/* Goes before any use of the queues, which in a forked child are the parent's. */
static inline void loop__udp_check_fork(loop_t *loop, struct loop__socket *socket) {
    if (LOOP__UNLIKELY(socket->udp->fork_count != loop__fork_count)) {
        loop__udp_disinherit(loop, socket);
    }
}

/* Calls the callback, which there must be. */
static inline void loop__udp_call(loop_t *loop, struct loop__socket *socket,
                                  const loop_datagram *datagram, int error) {
    loop_datagram_fn *fn = (loop_datagram_fn *)socket->object.layer_fn;
    loop__enter(loop, &socket->object);
    fn(loop, loop__id_of(&socket->object), datagram, error, socket->object.arg);
    loop__leave(loop);
}

/* ---- udp_receive.c ---- */

/* Gives input to whoever wants it. It calls the program, and gives false if the run must end. */
bool loop__udp_receive(loop_t *loop, struct loop__socket *socket);

/* ---- udp_send.c ---- */

extern const struct loop__operation loop__udp_sending;

/* Offers the kernel what is queued. */
void loop__udp_push(loop_t *loop, struct loop__socket *socket);

/* ---- udp_multicast.c ---- */

int loop__set_multicast(int fd, int family, const struct loop__udp_settings *settings);

#endif
