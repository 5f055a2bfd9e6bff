/* A UDP socket's life: making it, its turn, and its end. */
#include "io/udp.h"

#include "io/report.h"

#include <unistd.h>

#define CLOSING_LIMIT (5 * LOOP_SEC)
#define REST LOOP_SEC

enum { MOST_UNSENT = 1 << 20 };

/* Sends the replies that were held for futures, if there are any. Their failure goes to the error
 * handler, unless somebody else will hear of it. */
static void send_held(loop_t *loop, struct loop__udp *udp, bool is_heard) {
    if (!loop__udp_is_holding(udp)) return;
    loop__list_remove(&udp->holding);
    loop__udp_push(loop, udp->socket);
    if (!udp->error || is_heard) return;
    loop__report_later(loop, udp->error, &loop__udp_sending);
    udp->error = 0;
}

/* ---- The end ---- */

static void discard_queues(struct loop__udp *udp) {
    loop__buffer_clear(&udp->layer->buffers, &udp->unsent);
    loop__buffer_clear(&udp->layer->buffers, &udp->unshown);
}

/* If it was blocked it stays so, and its next turn finds that there is nothing to wait for. */
void loop__udp_disinherit(loop_t *loop, struct loop__socket *socket) {
    struct loop__udp *udp = socket->udp;
    udp->fork_count = loop__fork_count;
    udp->error = 0;
    discard_queues(udp);
    loop__waiters_settle(loop, &udp->flushers, -ECANCELED);
}

static void end(loop_t *loop, struct loop__object *object) {
    struct loop__socket *socket = (struct loop__socket *)object;
    send_held(loop, socket->udp, false); /* the program had no reason to think them still here */
    discard_queues(socket->udp);
    loop__waiters_settle(loop, &socket->udp->flushers, -ECANCELED);
    loop__timer_free(loop, socket->udp->timer);
    loop__socket_end(loop, socket);
}

/* With output, it is either blocked or gathering, so the end of one of its turns will come. */
static int close_udp(loop_t *loop, struct loop__object *object) {
    struct loop__socket *socket = (struct loop__socket *)object;
    if (loop__socket_is(socket, LOOP__SOCKET_CLOSING)) return -EBADF;
    loop__udp_check_fork(loop, socket);
    send_held(loop, socket->udp, false);
    if (!socket->udp->unsent) return loop_cancel(loop, loop__id_of(object));

    loop__waiters_settle(loop, &socket->waiters, -ECANCELED);
    loop__waiters_settle(loop, &socket->udp->flushers, -ECANCELED);
    object->layer_fn = NULL;
    loop__socket_set(loop, socket, LOOP__SOCKET_CLOSING, true);
    loop__timer_set(loop, socket->udp->timer, loop_clock(loop) + CLOSING_LIMIT);
    return 0;
}

const struct loop__kind loop__udp_kind = {.name = "UDP socket",
                                          .wind_down = loop__socket_wind_down,
                                          .end = end,
                                          .close = close_udp,
                                          .describe = loop__socket_describe};

/* ---- Its turn ---- */

/* Sends what is queued, tells of a failure, and ends a socket that has finished closing. */
static void conclude(loop_t *loop, struct loop__socket *socket, bool may_call) {
    struct loop__udp *udp = socket->udp;
    const bool closing = loop__socket_is(socket, LOOP__SOCKET_CLOSING);
    const int error = udp->error;
    if (error && !may_call && !closing) {
        loop__timer_set(loop, udp->timer, loop_now(loop));
        return;
    }
    const bool awaited = !loop__list_empty(&udp->flushers);
    const bool heard = socket->object.layer_fn != NULL;
    udp->error = 0;
    if (awaited && (error || !udp->unsent)) loop__waiters_settle(loop, &udp->flushers, error);
    if (closing && !udp->unsent) loop_cancel(loop, loop__id_of(&socket->object));

    if (!error || awaited) return;
    if (heard) {
        loop__udp_call(loop, socket, NULL, error);
    } else {
        loop__report(loop, error, loop__udp_sending.name);
    }
}

static void take_turn(loop_t *loop, struct loop__socket *socket, unsigned events) {
    const loop_id id = loop__id_of(&socket->object);
    bool may_call = true;
    if (events & LOOP_READ && loop__socket_attend(loop, socket)) {
        may_call = loop__udp_receive(loop, socket);
        if (!loop__socket_lives(loop, id)) return;
    }
    if (events & LOOP_WRITE || !loop__socket_is(socket, LOOP__SOCKET_BLOCKED)) {
        loop__udp_push(loop, socket);
    }
    conclude(loop, socket, may_call);
}

/* The kernel will not watch it, so no wait can end. Those who wait are told, and a callback rests.
 */
static LOOP__SLOW void refuse(loop_t *loop, struct loop__socket *socket, int error) {
    struct loop__udp *udp = socket->udp;
    loop__waiters_settle(loop, &socket->waiters, error);
    if (udp->unsent || socket->object.layer_fn) udp->error = error;
    loop__buffer_clear(&udp->layer->buffers, &udp->unsent);
    loop__socket_set(loop, socket, LOOP__SOCKET_BLOCKED, false);
    if (loop__socket_attend(loop, socket)) {
        loop__socket_set(loop, socket, LOOP__SOCKET_RESTING, true);
        loop__timer_set(loop, udp->timer, loop_now(loop) + REST);
    }
    conclude(loop, socket, true);
}

static void on_ready(loop_t *loop, int fd, unsigned events, void *arg) {
    (void)fd;
    struct loop__socket *socket = arg;
    loop__udp_check_fork(loop, socket);
    const int refusal = events & LOOP_ERROR ? loop__watcher_refusal(loop, socket->watcher) : 0;
    if (LOOP__UNLIKELY(refusal)) {
        refuse(loop, socket, refusal);
    } else {
        take_turn(loop, socket, events);
    }
}

static void on_timer(loop_t *loop, void *arg) {
    struct loop__socket *socket = arg;
    struct loop__udp *udp = socket->udp;
    loop__udp_check_fork(loop, socket);
    loop__socket_set(loop, socket, LOOP__SOCKET_RESTING, false);
    if (loop__socket_is(socket, LOOP__SOCKET_CLOSING) && udp->unsent) {
        discard_queues(udp);
        udp->error = -ETIMEDOUT;
    }
    take_turn(loop, socket, udp->unshown ? LOOP_READ : 0);
}

/* No socket that is closing holds any replies. */
static void flush(loop_t *loop, struct loop__layer *layer) {
    struct loop__link *holding = &((struct loop__udp_layer *)layer)->holding;
    while (!loop__list_empty(holding)) {
        struct loop__udp *udp = LOOP__OWNER(holding->next, struct loop__udp, holding);
        send_held(loop, udp, !loop__list_empty(&udp->flushers) || udp->socket->object.layer_fn);
        conclude(loop, udp->socket, false);
    }
}

/* ---- Making it ---- */

static void destroy_layer(loop_t *loop, struct loop__layer *layer) {
    struct loop__udp_layer *self = (struct loop__udp_layer *)layer;
    loop__buffers_free(&self->buffers);
    loop__deallocate(&loop->allocator, self->inbox);
}

static struct loop__udp *new_details(loop_t *loop) {
    static const struct loop__layer_ops ops = {
        .size = sizeof(struct loop__udp_layer), .flush = flush, .destroy = destroy_layer};
    struct loop__udp_layer *layer = loop__layer_find(loop, &ops);
    if (!layer) layer = loop__layer_add(loop, &ops);
    if (!layer) return NULL;
    if (!layer->buffers.allocator) loop__list_init(&layer->holding);
    layer->buffers.allocator = &loop->allocator;

    struct loop__timer *timer = loop__timer_new(loop, on_timer, NULL);
    struct loop__udp *udp = timer ? loop__allocate(&loop->allocator, sizeof *udp) : NULL;
    if (!udp) {
        loop__timer_free(loop, timer);
        return NULL;
    }
    *udp = (struct loop__udp){.layer = layer, .timer = timer, .fork_count = loop__fork_count};
    loop__list_init(&udp->flushers);
    loop__list_init(&udp->holding);
    return udp;
}

static int make(loop_t *loop, int fd, struct loop__socket **socket) {
    struct loop__udp *udp = new_details(loop);
    if (!udp) return -ENOMEM;
    const int result = loop__socket_new(loop, &loop__udp_kind, fd, on_ready, socket);
    if (result < 0) {
        loop__timer_free(loop, udp->timer);
        loop__deallocate(&loop->allocator, udp);
        return result;
    }
    udp->timer->object.arg = udp->socket = *socket;
    (*socket)->udp = udp;
    return 0;
}

loop_id loop__udp_open(loop_t *loop, int fd, int family, const struct loop__udp_settings *settings,
                       const loop_address *peer) {
    const loop_udp_options *options = &settings->options;
    struct loop__socket *socket = NULL;
    int result = options->broadcast ? loop__set_option(fd, SOL_SOCKET, SO_BROADCAST, true) : 0;
    if (result == 0) result = loop__set_multicast(fd, family, settings);
    if (result == 0 && peer && connect(fd, &peer->any, peer->size) < 0) result = -errno;
    if (result == 0) result = make(loop, fd, &socket);
    if (result != 0) {
        close(fd);
        return result;
    }
    socket->udp->family = family;
    socket->udp->connected = peer != NULL;
    socket->udp->most_unsent = options->most_unsent ? options->most_unsent : MOST_UNSENT;
    return loop__id_of(&socket->object);
}

int loop__udp_check(const loop_udp_options *options, struct loop__udp_settings *settings) {
    *settings = (struct loop__udp_settings){0};
    if (!options) return 0;
    if (!loop__is_zeroed(options->reserved, sizeof options->reserved)) return -EINVAL;
    settings->options = *options;
    settings->options.multicast_interface = NULL;
    if (options->multicast_interface) {
        settings->interface = loop__interface_index(options->multicast_interface);
    }
    return settings->interface < 0 ? settings->interface : 0;
}

static bool is_wildcard(const loop_address *address) {
    return address->any.sa_family == AF_INET ? address->ipv4.sin_addr.s_addr == htonl(INADDR_ANY)
                                             : IN6_IS_ADDR_UNSPECIFIED(&address->ipv6.sin6_addr);
}

loop_id loop_udp_bind(loop_t *loop, const char *address, const loop_udp_options *options) {
    struct loop__udp_settings settings;
    struct loop__target target;
    loop_address bound = {0};
    int result = loop__admit(loop, true);
    if (result == 0) result = loop__udp_check(options, &settings);
    if (result == 0) result = loop__parse_numeric(&target, address, SOCK_DGRAM, &bound);
    if (result < 0) return result;
    if (loop__is_local(&bound)) return -EAFNOSUPPORT;

    const struct loop__binding binding = {.type = SOCK_DGRAM,
                                          .reuse_address = settings.options.reuse_address,
                                          .reuse_port = settings.options.reuse_port};
    const int fd = loop__bind(&target, binding, &bound);
    if (fd < 0) return fd;
    loop__hear_own_groups(fd, bound.any.sa_family);
    result = is_wildcard(&bound) ? loop__ask_for_sources(fd, bound.any.sa_family) : 0;
    if (result < 0) {
        close(fd);
        return result;
    }
    return loop__udp_open(loop, fd, bound.any.sa_family, &settings, NULL);
}
