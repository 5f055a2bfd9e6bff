/* The channel's futures. Those that wait on one loop, at one end of a channel, queue in a port, and
 * the channel sees the port as a single waiter. */
#include "future/race.h"
#include "future/waiter.h"
#include "pool/spin.h"
#include "thread/channel.h"

struct ports {
    struct loop__layer layer;
    loop_sender *sender; /* made with the first port */
    struct loop__link all;
    struct loop__spin spin;
    bool fell_asleep; /* a port has, since the last flush */
};

/* A port is among the sleepers, or else its mail is on the way. Only in the second case can it be
 * without futures, and it then keeps the loop alive itself, so that the mail finds it. */
struct port {
    struct loop__object object;
    struct loop__channel_waiter waiter;
    loop_sender *sender; /* its layer's */
    struct loop__mail mail;
    struct loop__link in_end, in_layer;
    struct loop__link transfers;
    struct loop__channel_end *end; /* NULL in a forked child */
};

struct transfer {
    struct loop__waiter waiter;
    struct port *port;
    void *item;
};

LOOP__ASSERT_FITS(struct port, LOOP__LARGE_SLOT);
LOOP__ASSERT_FITS(struct transfer, LOOP__LARGE_SLOT);

static struct ports *ports_of(const loop_t *loop) {
    return loop__layer_find(loop, LOOP__THREAD_CHANNEL_LAYER);
}

/* For a port that has no futures, is not among the sleepers and expects no mail. */
static void close_port(loop_t *loop, struct port *port) {
    struct loop__channel_end *end = port->end;
    if (end) {
        loop__channel_lock(end);
        loop__list_cut(&port->in_end);
        loop__channel_unlock(end);
        loop__channel_unref(end->channel);
    }
    loop__list_cut(&port->in_layer);
    loop__object_free(loop, &port->object);
}

static void note_result(const loop_t *loop, const struct loop__channel_end *end,
                        struct loop__future *future, int result) {
    LOOP__ASSERT(end);
    if (result == (end->sends ? 0 : 1)) loop__took(loop, future);
}

/* Serves the futures until none is left or the port has to wait. */
static void serve(loop_t *loop, struct port *port) {
    for (struct transfer *first = NULL; (first = loop__waiter_first(&port->transfers));) {
        if (LOOP__UNLIKELY(loop__has_lost(&first->waiter.future))) {
            port->mail.sent = true;
            loop__queue_task(loop, &port->mail.node); /* by then that one has been interrupted */
            return;
        }
        const int result = loop__channel_move(port->end, first->item);
        if (result != -EAGAIN) {
            note_result(loop, port->end, &first->waiter.future, result);
            loop__settle(loop, loop__waiter_leave(&first->waiter), result);
        } else if (loop__channel_sleep(port->end, &port->waiter)) {
            ports_of(loop)->fell_asleep = true;
            return;
        }
    }
    close_port(loop, port);
}

/* This runs on any thread. */
static void send_mail(struct loop__channel_waiter *waiter) {
    struct port *port = LOOP__CONTAINER_OF(waiter, struct port, waiter);
    loop__send(port->sender, &port->mail);
}

static void on_mail(loop_t *loop, struct loop__node *node) {
    struct port *port = LOOP__CONTAINER_OF(node, struct port, mail.node);
    port->mail.sent = false;
    if (loop__list_empty(&port->transfers)) {
        loop__unhold(loop);
        if (port->end) loop__channel_notify(port->end);
    }
    serve(loop, port);
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    struct port *port = ((struct transfer *)future)->port;
    loop__waiter_interrupt(loop, future);
    if (!loop__list_empty(&port->transfers)) return NULL;
    if (loop__channel_withdraw(port->end, &port->waiter)) {
        close_port(loop, port);
    } else {
        loop__hold(loop);
    }
    return NULL;
}

/* ---- The layer ---- */

static bool is_woken(const void *loop) {
    return loop__wake_is_pending(loop);
}

/* An answer that comes within microseconds costs less to spin for than to sleep for. */
static void flush(loop_t *loop, struct loop__layer *layer) {
    struct ports *ports = (struct ports *)layer;
    if (!ports->fell_asleep || loop__has_tasks(loop)) return;
    ports->fell_asleep = false;
    if (!loop__list_empty(&ports->all) && loop__spin_pays(&ports->spin)) {
        loop__spin_until(&ports->spin, is_woken, loop);
    }
}

static void free_sender(loop_t *loop, struct loop__layer *layer) {
    (void)loop;
    struct ports *ports = (struct ports *)layer;
    loop_sender_free(ports->sender);
    ports->sender = NULL;
}

/* The channels have forgotten the ports already. One whose mail is in the task queue stays until
 * that task has run. */
static void after_fork(loop_t *loop, struct loop__layer *layer) {
    struct ports *ports = (struct ports *)layer;
    for (struct loop__link *link = ports->all.next; link != &ports->all;) {
        struct port *port = LOOP__CONTAINER_OF(link, struct port, in_layer);
        link = link->next;
        if (!loop__list_empty(&port->transfers)) loop__hold(loop);
        loop__waiters_settle(loop, &port->transfers, -ECANCELED);
        port->end = NULL;
        if (!port->mail.sent) on_mail(loop, &port->mail.node);
    }
    free_sender(loop, layer);
}

/* It takes locks, so the caller holds none. */
static LOOP__NOINLINE int prepare_layer(loop_t *loop) {
    static const struct loop__layer_ops ops = {.key = LOOP__THREAD_CHANNEL_LAYER,
                                               .size = sizeof(struct ports),
                                               .flush = flush,
                                               .after_fork = after_fork,
                                               .destroy = free_sender};
    struct ports *ports = ports_of(loop);
    if (!ports) {
        ports = loop__layer_add(loop, &ops);
        if (!ports) return -ENOMEM;
        loop__list_init(&ports->all);
    }
    ports->sender = loop_sender_new(loop, false);
    return ports->sender ? 0 : -errno;
}

/* ---- Starting a transfer ---- */

/* Under the lock. An end has at most one port for each loop. */
static struct port *find_port(const struct loop__channel_end *end, const struct ports *ports) {
    for (struct loop__link *link = end->ports.next; link != &end->ports; link = link->next) {
        struct port *port = LOOP__CONTAINER_OF(link, struct port, in_end);
        if (port->sender == ports->sender) return port;
    }
    return NULL;
}

static void enqueue(loop_t *loop, struct port *port, struct loop__future *future, void *item) {
    struct transfer *transfer = (struct transfer *)future;
    transfer->port = port;
    transfer->item = item;
    loop__waiter_add(&port->transfers, future, NULL);
    loop__set_active(loop, &future->object, true);
}

/* Entered under the lock. The port is allocated without it, since the program's allocator may take
 * any lock of its own. */
static LOOP__NOINLINE loop_future open_port(loop_t *loop, struct loop__channel_end *end,
                                            struct loop__future *future, void *item) {
    loop__channel_ref(end->channel);
    loop__channel_unlock(end);
    struct port *port = loop__object_new(loop, sizeof *port);
    if (!port) {
        loop__channel_unref(end->channel);
        return loop__completed(loop, future, -ENOMEM);
    }
    struct ports *ports = ports_of(loop);
    *port = (struct port){.object = port->object,
                          .waiter.notify = send_mail,
                          .sender = ports->sender,
                          .mail.node.run = on_mail,
                          .end = end};
    loop__list_init(&port->waiter.link);
    loop__list_init(&port->transfers);
    loop__list_append(&ports->all, &port->in_layer);
    enqueue(loop, port, future, item);

    loop__channel_lock(end);
    loop__list_append(&end->ports, &port->in_end);
    loop__channel_unlock(end);
    if (loop__may_take_at_once(loop)) {
        serve(loop, port);
    } else {
        port->mail.sent = true;
        loop__queue_microtask(loop, &port->mail.node);
    }
    return loop__started(loop, future);
}

static loop_future start(loop_t *loop, const struct loop__operation *operation,
                         struct loop__channel_end *end, void *item) {
    struct loop__future *future = NULL;
    int result = loop__future_begin(loop, operation, &future);
    if (result < 0) return loop__failed(result);
    if (LOOP__UNLIKELY(!ports_of(loop) || !ports_of(loop)->sender)) {
        result = prepare_layer(loop);
        if (result < 0) return loop__completed(loop, future, result);
    }

    loop__channel_lock(end);
    struct port *port = find_port(end, ports_of(loop));
    if (port) {
        loop__channel_unlock(end);
        if (loop__list_empty(&port->transfers)) loop__unhold(loop);
        enqueue(loop, port, future, item);
        return loop__handle_of(future);
    }
    result = loop__may_take_at_once(loop) ? loop__channel_move_locked(end, item) : -EAGAIN;
    if (result == -EAGAIN) return open_port(loop, end, future, item);
    note_result(loop, end, future, result);
    return loop__completed(loop, future, result);
}

loop_future loop_thread_channel_send(loop_t *loop, loop_thread_channel *channel, const void *item) {
    static const struct loop__operation operation = {.name = "sending to a thread channel",
                                                     .interrupt = interrupt};
    return channel && item ? start(loop, &operation, &channel->sending, (void *)item)
                           : loop__failed(-EINVAL);
}

loop_future loop_thread_channel_receive(loop_t *loop, loop_thread_channel *channel, void *item) {
    static const struct loop__operation operation = {.name = "receiving from a thread channel",
                                                     .interrupt = interrupt};
    return channel && item ? start(loop, &operation, &channel->receiving, item)
                           : loop__failed(-EINVAL);
}
