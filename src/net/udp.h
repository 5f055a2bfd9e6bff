/* The state of a UDP socket, and the functions that its files share. */
#ifndef LOOP_UDP_H
#define LOOP_UDP_H

#include "base/buffer.h"
#include "future/waiter.h"
#include "net/address.h"
#include "net/pace.h"
#include "net/udp_message.h"

/* Whether the kernel may put several received datagrams in one message. */
enum loop__coalescing { LOOP__NOT_COALESCING, LOOP__COALESCING, LOOP__OTHERS_MAY_COALESCE };

struct loop__udp {
    struct loop__object object;
    struct loop__udp_layer *layer;
    struct loop__watcher *watcher;
    struct loop__timer *timer; /* delivers the backlog, ends a pause, or limits closing */

    loop_datagram_fn *fn; /* or NULL; with it, there are no receivers */
    void *arg;
    struct loop__link receivers, flushers; /* futures */

    /* Queues of records. The backlog has been received from the kernel, but not yet delivered. */
    struct loop__buffer *unsent, *backlog;
    size_t most_unsent;
    int error; /* of a queued datagram, until it is reported */

    uint16_t largest_segment; /* that may be sent in a run; 0 if none may */
    bool tested_segmenting;
    uint8_t coalescing;       /* an enum loop__coalescing */
    uint8_t until_coalescing; /* it is enabled after this many more datagrams; 0 for never */

    struct loop__pace pace;
    uint8_t family;
    bool connected;
    bool per_datagram_tos;
    bool in_batch; /* its callback is receiving a batch, and what it sends will leave together */
    bool blocked;  /* the kernel had no room for what is unsent */
    bool paused;   /* the kernel refused to watch it */
    bool closing;
};

LOOP__ASSERT_FITS(struct loop__udp, LOOP__LARGE_SLOT);

/* Finds a socket that is not closing. */
static inline int loop__udp_find(loop_t *loop, loop_id id, struct loop__udp **udp) {
    *udp = loop__find(loop, id, LOOP__UDP_TAG);
    if (!*udp) return loop__find_error(loop, id);
    return (*udp)->closing ? -EBADF : 0;
}

/* Another process or loop may use the descriptor too, and may enable coalescing at any time. So
 * this socket must be ready for that. It never changes the option itself, since they would not
 * know. */
static inline void loop__udp_mark_shared(struct loop__udp *udp) {
    udp->coalescing = LOOP__OTHERS_MAY_COALESCE;
    udp->until_coalescing = 0;
}

static inline bool loop__udp_has_receiver(const struct loop__udp *udp) {
    return udp->fn || !loop__list_empty(&udp->receivers);
}

/* The datagrams of one outgoing message. */
struct loop__run {
    struct loop__envelope envelope;
    uint16_t segment_size, size;
    uint16_t count, piece_count;
};

enum { LOOP__OUTBOX_PIECES = 256, LOOP__KNOWN_SOURCES = 16 };

/* The arguments of one call to send. It is empty whenever the program runs. */
struct loop__outbox {
    unsigned run_count, piece_count;
    struct loop__run runs[LOOP__UDP_BATCH];
    struct iovec pieces[LOOP__OUTBOX_PIECES];
    struct loop__message messages[LOOP__UDP_BATCH];
    struct loop__control controls[LOOP__UDP_BATCH];
};

/* What the UDP sockets of one loop share. */
struct loop__udp_layer {
    struct loop__layer layer;
    struct loop__buffers buffers;
    struct loop__inbox *inbox;          /* allocated for the first callback */
    struct loop__buffer *spare_backlog; /* NULL, or empty with room for any message */
    struct in_addr known_sources[LOOP__KNOWN_SOURCES]; /* a cache for udp_posix.c */
    struct loop__outbox outbox;
};

/* A queued datagram, or in the backlog a run of them. */
struct loop__record {
    uint32_t size;
    uint16_t segment_size; /* 0 for a single datagram */
    uint16_t delivered;    /* how many of a run's bytes the program has received */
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

/* Appends a single datagram and returns its record, or returns NULL if there is no memory. */
static inline struct loop__record *loop__record_add(struct loop__udp *udp,
                                                    struct loop__buffer **queue, const void *data,
                                                    size_t size,
                                                    const struct loop__envelope *envelope) {
    const size_t span = loop__record_span(size);
    struct loop__record *record = (void *)loop__buffer_reserve(&udp->layer->buffers, queue, span);
    if (!record) return NULL;
    *record = (struct loop__record){.size = (uint32_t)size, .envelope = *envelope};
    if (size > 0) memcpy(record->data, data, size);
    (*queue)->end += span;
    return record;
}

/* ---- udp_options.c ---- */

/* Options that have been checked, and that hold no pointer. */
struct loop__udp_settings {
    loop_udp_options options;
    int interface;
};

int loop__udp_check(const loop_udp_options *options, struct loop__udp_settings *settings);

/* Sets the options that do not concern binding. */
int loop__udp_set_options(int fd, int family, const struct loop__udp_settings *settings);

/* Sets those options on a new socket that is about to be bound or connected to `address`, and then
 * calls the program's hook. */
int loop__udp_configure(int fd, const loop_address *address, bool connects,
                        const struct loop__udp_settings *settings);

/* ---- udp.c ---- */

/* Makes a socket from an fd that is ready for use. If this fails, fd is still the caller's. */
loop_id loop__udp_new(loop_t *loop, int fd, int family, bool connected,
                      const loop_udp_options *options);

/* Updates the watcher, and whether the socket keeps the loop alive, after its state has changed. */
void loop__udp_update(loop_t *loop, struct loop__udp *udp);

/* ---- udp_receive.c ---- */

/* Calls the socket's callback. */
void loop__udp_call(loop_t *loop, struct loop__udp *udp, const loop_datagram *datagram, int error);

/* Delivers input to the callback or the futures. Returns false if the run must end. */
bool loop__udp_receive(loop_t *loop, struct loop__udp *udp);

/* ---- udp_send.c ---- */

extern const struct loop__operation loop__udp_sending;

/* Sends as much of the queue as the kernel will take. */
void loop__udp_push(loop_t *loop, struct loop__udp *udp);

/* ---- udp_multicast.c ---- */

int loop__set_multicast(int fd, int family, const struct loop__udp_settings *settings);

/* ---- udp_outbox.c ---- */

/* Adds a datagram, or returns false if there is no room. Its data must last until it is sent. */
bool loop__outbox_add(struct loop__udp *udp, const void *data, size_t size,
                      const struct loop__envelope *envelope);

/* Empties the outbox. Returns how many of its datagrams were sent, or the first one's error. */
int loop__outbox_send(struct loop__udp *udp);

#endif
