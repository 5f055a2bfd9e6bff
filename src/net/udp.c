/* Makes and ends UDP sockets, and handles their events. */
#include "net/udp.h"

#include "net/bind.h"

#include <unistd.h>

/* This is real time, because the kernel makes room no sooner when the loop's clock jumps. */
#define CLOSING_LIMIT (5 * LOOP_SEC)

/* How long a callback is paused after the kernel has refused to watch its socket. */
#define PAUSE LOOP_SEC

enum { MOST_UNSENT = 1 << 20 };

/* A socket that only ever receives a few datagrams is spared the call that enables coalescing. */
enum { DATAGRAMS_BEFORE_COALESCING = 16 };

/* The watcher keeps asking for input after the last receiver has gone, because another future
 * usually comes before any input does. */
void loop__udp_update(loop_t *loop, struct loop__udp *udp) {
    const bool reads =
        !udp->paused && (loop__udp_has_receiver(udp) || udp->watcher->events & LOOP_READ);
    loop__watcher_set(loop, udp->watcher,
                      (reads ? LOOP_READ : 0U) | (udp->blocked ? LOOP_WRITE : 0U));
    loop__set_active(loop, &udp->object,
                     udp->fn || udp->closing || (udp->blocked && !loop__is_closing(loop)));
}

/* ---- Ending ---- */

static void wind_down(loop_t *loop, struct loop__object *object) {
    struct loop__udp *udp = (struct loop__udp *)object;
    udp->fn = NULL;
    loop__udp_update(loop, udp);
}

/* A socket that was blocked stays so until its next event, which finds nothing to send. */
static void discard_queues(loop_t *loop, struct loop__udp *udp) {
    udp->error = 0;
    udp->in_batch = false;
    loop__buffer_clear(&udp->layer->buffers, &udp->unsent);
    loop__buffer_clear(&udp->layer->buffers, &udp->backlog);
    loop__waiters_settle(loop, &udp->flushers, -ECANCELED);
}

static void end(loop_t *loop, struct loop__object *object) {
    struct loop__udp *udp = (struct loop__udp *)object;
    discard_queues(loop, udp);
    loop__waiters_settle(loop, &udp->receivers, -ECANCELED);
    loop__timer_free(loop, udp->timer);
    if (!udp->watcher) return; /* it has been disowned */
    const int fd = udp->watcher->fd;
    loop__watcher_free(loop, udp->watcher);
    close(fd);
}

/* Whether it has datagrams to send, or the failure of one to report. */
static bool is_sending(const struct loop__udp *udp) {
    return udp->unsent || udp->error;
}

/* If it cannot end at once, `finish_event` ends it after its next event or its timer. */
static int close_udp(loop_t *loop, struct loop__object *object) {
    struct loop__udp *udp = (struct loop__udp *)object;
    if (udp->closing) return -EBADF;
    if (!is_sending(udp)) return loop__cancel(loop, loop__id_of(object));

    loop__waiters_settle(loop, &udp->receivers, -ECANCELED);
    loop__waiters_settle(loop, &udp->flushers, -ECANCELED);
    udp->closing = true;
    wind_down(loop, object);
    loop__real_timer_set(loop, udp->timer, udp->unsent ? CLOSING_LIMIT : 0);
    return 0;
}

static void close_wait(loop_t *loop, struct loop__object *object, struct loop__future *waiter) {
    struct loop__udp *udp = (struct loop__udp *)object;
    const bool ends_later = udp->closing || is_sending(udp);
    close_udp(loop, object);
    if (ends_later) {
        loop__waiter_add(&udp->flushers, waiter, object);
    } else {
        loop__settle(loop, waiter, 0);
    }
}

static void *callback_arg(const struct loop__object *object) {
    return ((const struct loop__udp *)object)->arg;
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    const struct loop__udp *udp = (const struct loop__udp *)object;
    description->fn = (loop__any_fn *)udp->fn;
    loop__watcher_describe(udp->watcher, description);
}

static void check(const loop_t *loop, const struct loop__object *object) {
    (void)loop;
    const struct loop__udp *udp = (const struct loop__udp *)object;
    LOOP__ASSERT(!udp->in_batch && udp->layer->outbox.run_count == 0);
    LOOP__ASSERT(!udp->fn || loop__list_empty(&udp->receivers));
    LOOP__ASSERT(!udp->unsent || udp->blocked);
    LOOP__ASSERT(!udp->closing || !loop__udp_has_receiver(udp));
}

static const struct loop__kind udp_kind = {.tag = LOOP__UDP_TAG,
                                           .name = "UDP socket",
                                           .wind_down = wind_down,
                                           .end = end,
                                           .close = close_udp,
                                           .close_wait = close_wait,
                                           .callback_arg = callback_arg,
                                           .describe = describe,
                                           .check = LOOP__IF_CHECKING(check)};

/* ---- Events ---- */

/* Settles flushes, reports a failed datagram, and ends a socket that has finished closing. A
 * closing socket keeps its first error until it ends. */
static void finish_event(loop_t *loop, struct loop__udp *udp, bool may_call) {
    const bool closing = udp->closing;
    const int error = udp->error;
    if (closing && udp->unsent) return;
    if (error && !may_call && !closing) {
        loop__timer_set(loop, udp->timer, loop_now(loop));
        return;
    }
    const bool awaited = !loop__list_empty(&udp->flushers);
    const bool has_callback = udp->fn != NULL;
    udp->error = 0;
    if (awaited && (error || !udp->unsent)) loop__waiters_settle(loop, &udp->flushers, error);
    if (closing) loop__cancel(loop, loop__id_of(&udp->object));

    if (!error || awaited) return;
    if (has_callback) {
        loop__udp_call(loop, udp, NULL, error);
    } else {
        loop__report(loop, error, loop__udp_sending.name);
    }
}

static void handle(loop_t *loop, struct loop__udp *udp, unsigned events) {
    const loop_id id = loop__id_of(&udp->object);
    bool may_call = true;
    if (events & LOOP_READ && !loop__udp_has_receiver(udp)) {
        loop__watcher_set(loop, udp->watcher, udp->watcher->events & ~LOOP_READ);
    } else if (events & LOOP_READ) {
        may_call = loop__udp_receive(loop, udp);
        if (!loop__object_of(loop, id)) return;
    }
    if (events & LOOP_WRITE || !udp->blocked) {
        loop__udp_push(loop, udp);
    }
    finish_event(loop, udp, may_call);
}

/* The kernel refuses to watch the socket, so its futures fail and a callback is paused. */
static LOOP__NOINLINE void refuse(loop_t *loop, struct loop__udp *udp, int error) {
    loop__waiters_settle(loop, &udp->receivers, error);
    if (udp->unsent || udp->fn) udp->error = error;
    loop__buffer_clear(&udp->layer->buffers, &udp->unsent);
    udp->blocked = false;
    udp->paused = udp->fn != NULL;
    if (udp->paused) loop__timer_set(loop, udp->timer, loop_now(loop) + PAUSE);
    loop__watcher_set(loop, udp->watcher, 0);
    loop__udp_update(loop, udp);
    finish_event(loop, udp, true);
}

static void on_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)fd;
    struct loop__udp *udp = arg;
    const int refusal = events & LOOP_ERROR ? loop__watcher_refusal(loop, udp->watcher) : 0;
    if (LOOP__UNLIKELY(refusal)) {
        refuse(loop, udp, refusal);
    } else {
        handle(loop, udp, events);
    }
}

static void on_timer(loop_t *loop, void *arg) {
    struct loop__udp *udp = arg;
    udp->paused = false;
    loop__udp_update(loop, udp);
    if (udp->closing && udp->unsent) {
        loop__buffer_clear(&udp->layer->buffers, &udp->unsent);
        udp->error = -ETIMEDOUT;
    }
    handle(loop, udp, udp->backlog ? LOOP_READ : 0);
}

/* ---- Making a socket ---- */

/* The queues are the parent's, and so is the choice of whether to coalesce. */
static void inherit(loop_t *loop, struct loop__object *object) {
    struct loop__udp *udp = (struct loop__udp *)object;
    discard_queues(loop, udp);
    loop__udp_mark_shared(udp);
}

static void after_fork(loop_t *loop, struct loop__layer *layer) {
    (void)layer;
    loop__each_object(loop, LOOP__UDP_TAG, inherit);
}

static void destroy_layer(loop_t *loop, struct loop__layer *layer) {
    struct loop__udp_layer *self = (struct loop__udp_layer *)layer;
    loop__buffer_clear(&self->buffers, &self->spare_backlog);
    loop__buffers_free(&self->buffers);
    loop__memory_free(loop, self->inbox);
}

loop_id loop__udp_new(loop_t *loop, int fd, int family, bool connected,
                      const loop_udp_options *options) {
    static const struct loop__layer_ops ops = {.key = LOOP__UDP_LAYER,
                                               .size = sizeof(struct loop__udp_layer),
                                               .after_fork = after_fork,
                                               .destroy = destroy_layer};
    struct loop__udp_layer *layer = loop__layer_find(loop, LOOP__UDP_LAYER);
    if (!layer) layer = loop__layer_add(loop, &ops);
    if (!layer) return -ENOMEM;
    layer->buffers.allocator = loop__allocator_of(loop);

    struct loop__udp *udp = loop__object_new(loop, sizeof *udp);
    if (!udp) return -ENOMEM;
    *udp = (struct loop__udp){
        .object = udp->object,
        .layer = layer,
        .timer = loop__real_timer_new(loop, on_timer, udp),
        .most_unsent = options->most_unsent ? options->most_unsent : MOST_UNSENT,
        .largest_segment = options->no_offload ? 0 : UINT16_MAX,
        .until_coalescing = options->no_offload ? 0 : DATAGRAMS_BEFORE_COALESCING,
        .per_datagram_tos = options->per_datagram_tos,
        .pace.batch = 1,
        .family = (uint8_t)family,
        .connected = connected};
    const int result =
        udp->timer ? loop__watcher_new(loop, fd, on_ready, udp, &udp->watcher) : -ENOMEM;
    if (result < 0) {
        loop__timer_free(loop, udp->timer);
        loop__object_free(loop, &udp->object);
        return result;
    }
    loop__list_init(&udp->receivers);
    loop__list_init(&udp->flushers);
    return loop__object_publish(loop, &udp->object, &udp_kind);
}

/* Options come before binding, so that they apply to the first datagram too. */
static int prepare_to_bind(int fd, const loop_address *address, void *settings) {
    const int family = address->any.sa_family;
    const int result = loop__is_wildcard(address) ? loop__udp_ask_for_sources(fd, family) : 0;
    return result < 0 ? result : loop__udp_configure(fd, address, false, settings);
}

loop_id loop_udp_bind(loop_t *loop, const char *address, const loop_udp_options *options) {
    struct loop__udp_settings settings;
    struct loop__target target;
    loop_address bound = {0};
    int inherited = -1;
    int result = loop__parse_descriptors(address, &inherited, 1);
    if (result > 0) return loop_udp_adopt(loop, inherited, options);
    if (result == 0) result = loop__admit(loop, true);
    if (result == 0) result = loop__udp_check(options, &settings);
    if (result == 0) result = loop__parse_numeric(&target, address, SOCK_DGRAM, &bound);
    if (result != 0) return result;
    if (loop__is_local(&bound)) return -EAFNOSUPPORT;

    const struct loop__binding binding = {.type = SOCK_DGRAM,
                                          .reuse_address = settings.options.reuse_address,
                                          .reuse_port = settings.options.reuse_port,
                                          .ipv6_only = settings.options.ipv6_only,
                                          .hook = {prepare_to_bind, &settings}};
    const int fd = loop__bind(&target, binding, &bound);
    if (fd < 0) return fd;
    const loop_id id = loop__udp_new(loop, fd, bound.any.sa_family, false, &settings.options);
    if (id < 0) close(fd);
    return id;
}
