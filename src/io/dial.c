/* The first half of connecting, for TCP and UDP alike: a future, and the addresses to try. */
#include "io/dial.h"

#include <string.h>

bool loop__is_out_of_reach(int error) {
    return error == -ENETUNREACH || error == -EHOSTUNREACH || error == -EADDRNOTAVAIL ||
           error == -EAFNOSUPPORT || error == -EPROTONOSUPPORT;
}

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
    loop__deallocate(&loop->allocator, dial);
}

struct loop__future *loop__dial_interrupt(loop_t *loop, struct loop__future *future) {
    struct loop__dial *dial = future->data;
    if (dial->lookup) return dial->lookup;
    loop__dial_end(loop, dial, -ECANCELED);
    return NULL;
}

static void looked_up(loop_t *loop, struct loop__node *node) {
    struct loop__dial *dial = loop__future_of(node)->object.arg;
    const int64_t result = dial->lookup->result;
    loop__future_free(loop, dial->lookup);
    dial->lookup = NULL;
    if (result < 0 || dial->future->object.state & LOOP__INTERRUPTED) {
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
    const int64_t result = loop__future_find(loop, lookup, &dial->lookup);
    if (result != 0) {
        loop__dial_end(loop, dial, result);
        return;
    }
    dial->lookup->object.arg = dial;
    loop__take(loop, dial->lookup, looked_up);
}

loop_future loop__dial(loop_t *loop, const struct loop__dial_type *type, const char *address,
                       const void *model) {
    struct loop__target target;
    struct loop__future *future = NULL;
    int result = loop__target_parse(&target, address, true);
    if (result == 0) result = loop__future_begin(loop, &type->operation, NULL, &future);
    if (result != 0) return loop__failed(result);

    const size_t capacity = target.host == LOOP__NAMED_HOST ? LOOP__MOST_ADDRESSES : 2;
    struct loop__dial *dial =
        loop__allocate(&loop->allocator, type->size + capacity * sizeof(loop_address));
    if (!dial) {
        loop__future_free(loop, future);
        return loop__failed(-ENOMEM);
    }
    memcpy(dial, model, type->size);
    *dial = (struct loop__dial){
        .type = type, .future = future, .addresses = (void *)((char *)dial + type->size)};
    future->data = dial;
    loop__set_active(loop, &future->object, true);
    find_addresses(loop, dial, &target, capacity);
    return loop__started(loop, future);
}
