/* The first half of connecting, or of listening on a name: a future, and the addresses to use. */
#include "net/dial.h"

#include "net/fork.h"

#include <string.h>

struct dial_future {
    struct loop__future future;
    struct loop__dial *dial;
};

/* The peer is not always the address that was asked for: a wildcard stands for loopback. */
bool loop__meets_itself(int fd, const loop_address *asked) {
    loop_address own = {.size = sizeof own.local}, peer = own;
    return getsockname(fd, &own.any, &own.size) == 0 &&
           loop__address_port(&own) == loop__address_port(asked) &&
           getpeername(fd, &peer.any, &peer.size) == 0 && loop_address_equal(&own, &peer);
}

void loop__dial_note(struct loop__dial *dial, int error) {
    if (!dial->error || (loop__is_out_of_reach(dial->error) && !loop__is_out_of_reach(error))) {
        dial->error = error;
    }
}

void loop__dial_end(loop_t *loop, struct loop__dial *dial, loop_id result) {
    if (dial->type->clear) dial->type->clear(loop, dial);
    loop__settle_holding(loop, dial->future, result, LOOP__HOLDS_OBJECT);
    loop__list_cut(&dial->link);
    loop__memory_free(loop, dial);
}

struct loop__future *loop__dial_interrupt(loop_t *loop, struct loop__future *future) {
    struct loop__dial *dial = ((struct dial_future *)future)->dial;
    if (dial->lookup) return dial->lookup;
    loop__dial_end(loop, dial, -ECANCELED);
    return NULL;
}

static void looked_up(loop_t *loop, struct loop__node *node) {
    struct loop__dial *dial = loop__future_of(node)->context;
    const int64_t result = dial->lookup->result;
    loop__future_free(loop, dial->lookup);
    dial->lookup = NULL;
    if (result < 0 || dial->future->state.interrupted) {
        loop__dial_end(loop, dial, result < 0 ? result : -ECANCELED);
    } else {
        dial->count = (size_t)result;
        dial->type->proceed(loop, dial);
    }
}

static void find_addresses(loop_t *loop, struct loop__dial *dial, const struct loop__target *target,
                           size_t capacity) {
    if (!loop__needs_resolver(target)) {
        dial->count = loop__target_expand(target, dial->addresses, capacity);
        dial->type->proceed(loop, dial);
        return;
    }
    const loop_future lookup =
        loop__lookup(loop, target, dial->type->socket_type, dial->addresses, capacity);
    dial->lookup = loop__future_find(loop, lookup);
    if (dial->lookup) {
        loop__take(loop, dial->lookup, looked_up, dial);
    } else {
        loop__dial_end(loop, dial, lookup.id);
    }
}

static int new_dial(loop_t *loop, const struct loop__dial_type *type, size_t capacity,
                    const void *model, struct loop__dial **made) {
    struct loop__future *future = NULL;
    const int result = loop__future_begin(loop, &type->operation, &future);
    if (result != 0) return result;
    struct loop__link *dials = loop__net_prepare_for_fork(loop);
    struct loop__dial *dial =
        dials ? loop__memory_new(loop, type->size + capacity * sizeof(loop_address)) : NULL;
    if (!dial) {
        loop__future_free(loop, future);
        return -ENOMEM;
    }
    memcpy(dial, model, type->size);
    *dial = (struct loop__dial){.type = type,
                                .future = future,
                                .addresses = (void *)((char *)dial + type->size),
                                .family = dial->family};
    loop__list_append(dials, &dial->link);
    ((struct dial_future *)future)->dial = *made = dial;
    loop__set_active(loop, &future->object, true);
    return 0;
}

loop_future loop__dial(loop_t *loop, const struct loop__dial_type *type, const char *address,
                       const void *model) {
    struct loop__target target;
    struct loop__dial *dial = NULL;
    int result = loop__target_parse(&target, address, true);
    if (result == 0) {
        result = loop__target_restrict(&target, ((const struct loop__dial *)model)->family);
    }
    const size_t capacity = target.host == LOOP__NAMED_HOST ? LOOP_MOST_ADDRESSES : 2;
    if (result == 0) result = new_dial(loop, type, capacity, model, &dial);
    if (result != 0) return loop__failed(result);

    struct loop__future *future = dial->future;
    find_addresses(loop, dial, &target, capacity);
    return loop__started(loop, future);
}

loop_future loop__dial_addresses(loop_t *loop, const struct loop__dial_type *type,
                                 const loop_address *addresses, size_t count, const void *model) {
    struct loop__dial *dial = NULL;
    int result = loop__addresses_check(addresses, count);
    if (result == 0) result = new_dial(loop, type, count, model, &dial);
    if (result != 0) return loop__failed(result);

    struct loop__future *future = dial->future;
    for (; dial->count < count; dial->count++) {
        dial->addresses[dial->count] = addresses[dial->count];
        loop__address_unmap(&dial->addresses[dial->count]);
    }
    type->proceed(loop, dial);
    return loop__started(loop, future);
}
