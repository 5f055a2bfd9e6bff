/* What a forked child does with its parent's listeners and connection attempts. */
#include "net/fork.h"

#include "net/dial.h"
#include "net/listener.h"

struct net_layer {
    struct loop__layer layer;
    struct loop__link dials;
};

static void inherit_listener(loop_t *loop, struct loop__object *object) {
    struct loop__listener *listener = (struct loop__listener *)object;
    loop__listener_keep_file(loop, listener);
    if (!listener->balancer) return;
    listener->balancer->leave(loop, listener->balancer, true);
    loop__listener_update(loop, listener);
}

/* The child must not take its parent's connection, nor even read the socket's error. */
static void after_fork(loop_t *loop, struct loop__layer *layer) {
    loop__each_object(loop, LOOP__LISTENER_TAG, inherit_listener);
    const struct loop__link *dials = &((struct net_layer *)layer)->dials;
    for (struct loop__link *link = dials->next, *next = NULL; link != dials; link = next) {
        next = link->next;
        struct loop__future *future = LOOP__CONTAINER_OF(link, struct loop__dial, link)->future;
        future->state.interrupted = true;
        future->operation->interrupt(loop, future); /* the pool ends a look-up by itself */
    }
}

struct loop__link *loop__net_prepare_for_fork(loop_t *loop) {
    static const struct loop__layer_ops ops = {
        .key = LOOP__NET_LAYER, .size = sizeof(struct net_layer), .after_fork = after_fork};
    struct net_layer *layer = loop__layer_find(loop, LOOP__NET_LAYER);
    if (!layer && (layer = loop__layer_add(loop, &ops))) loop__list_init(&layer->dials);
    return layer ? &layer->dials : NULL;
}
