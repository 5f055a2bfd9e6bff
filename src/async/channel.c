/* Channels: a ring of items, with a line of senders or of receivers when it is full or empty. */
#include "async/waiter.h"

#include <loop/sync.h>
#include <string.h>

struct ring {
    size_t capacity, item_size;
    size_t first, count;
    char items[];
};

/* Its object's state says that it is closed. */
struct channel {
    struct loop__object object;
    struct loop__link senders, receivers;
    struct ring *ring;
};

_Static_assert(sizeof(struct channel) <= LOOP__SLOT_SIZE, "a channel fits a slot");

/* Most items are a pointer or a number, and copying a known size needs no call. */
static inline void copy(const struct ring *ring, void *to, const void *from) {
    if (ring->item_size == sizeof(void *)) {
        memmove(to, from, sizeof(void *));
    } else {
        memmove(to, from, ring->item_size);
    }
}

static void push(struct ring *ring, const void *item) {
    size_t place = ring->first + ring->count++;
    if (place >= ring->capacity) place -= ring->capacity;
    copy(ring, ring->items + place * ring->item_size, item);
}

static void pop(struct ring *ring, void *item) {
    copy(ring, item, ring->items + ring->first * ring->item_size);
    if (++ring->first == ring->capacity) ring->first = 0;
    ring->count--;
}

static void end(loop_t *loop, struct loop__object *object) {
    const struct channel *channel = (struct channel *)object;
    loop__waiters_settle(loop, &channel->senders, -ECANCELED);
    loop__waiters_settle(loop, &channel->receivers, -ECANCELED);
    loop__deallocate(&loop->allocator, channel->ring);
}

static const struct loop__kind channel_kind = {.name = "channel", .end = end};

loop_id loop_channel_new(loop_t *loop, size_t capacity, size_t item_size) {
    const int result = loop__admit(loop, item_size > 0);
    if (result < 0) return result;
    if (capacity > SIZE_MAX / 4 / item_size) return -ENOMEM;

    struct ring *ring = loop__allocate(&loop->allocator, sizeof *ring + capacity * item_size);
    struct channel *channel =
        ring ? loop__object_new(loop, loop__tag_of(loop, &channel_kind), NULL) : NULL;
    if (!channel) {
        loop__deallocate(&loop->allocator, ring);
        return -ENOMEM;
    }
    *ring = (struct ring){.capacity = capacity, .item_size = item_size};
    channel->ring = ring;
    loop__list_init(&channel->senders);
    loop__list_init(&channel->receivers);
    return loop__id_of(&channel->object);
}

static LOOP__FAST int find(const loop_t *loop, loop_id id, bool arguments_valid,
                           struct channel **channel) {
    struct loop__object *object = NULL;
    const int64_t result =
        arguments_valid ? loop__resolve(loop, id, &channel_kind, &object) : -EINVAL;
    *channel = (struct channel *)object;
    return loop__narrow(result);
}

/* ---- Sending ---- */

static LOOP__FAST int give_item(loop_t *loop, const struct channel *channel, const void *item) {
    if (channel->object.state) return -EPIPE;
    struct loop__waiter *receiver = loop__waiter_first(&channel->receivers);
    if (receiver) {
        copy(channel->ring, receiver->target, item);
        loop__settle(loop, loop__waiter_leave(loop, receiver), 1);
        return 0;
    }
    if (channel->ring->count == channel->ring->capacity) return -EAGAIN;
    push(channel->ring, item);
    return 0;
}

int loop_channel_try_send(loop_t *loop, loop_id channel, const void *item) {
    struct channel *found = NULL;
    const int result = find(loop, channel, item != NULL, &found);
    return result < 0 ? result : give_item(loop, found, item);
}

loop_future loop_channel_send(loop_t *loop, loop_id channel, const void *item) {
    static const struct loop__operation operation = {.name = "sending to a channel",
                                                     .interrupt = loop__waiter_interrupt,
                                                     .describe = loop__waiter_describe};
    struct loop__future *future = NULL;
    const int64_t error =
        item ? loop__future_begin_on(loop, channel, &channel_kind, &operation, &future) : -EINVAL;
    if (error < 0) return loop__failed(error);

    struct channel *found = future->data;
    const int result = give_item(loop, found, item);
    if (result != -EAGAIN) return loop__completed(loop, future, result);
    struct loop__waiter *sender = loop__waiter_add(loop, &found->senders, future);
    if (sender) sender->source = item;
    return loop__started(loop, future);
}

/* ---- Receiving ---- */

static LOOP__FAST int take_item(loop_t *loop, const struct channel *channel, void *item) {
    struct loop__waiter *sender = loop__waiter_first(&channel->senders);
    if (channel->ring->count > 0) {
        pop(channel->ring, item);
        if (sender) push(channel->ring, sender->source);
    } else if (sender) {
        copy(channel->ring, item, sender->source);
    } else {
        return channel->object.state ? 0 : -EAGAIN;
    }
    if (sender) loop__settle(loop, loop__waiter_leave(loop, sender), 0);
    return 1;
}

int loop_channel_try_receive(loop_t *loop, loop_id channel, void *item) {
    struct channel *found = NULL;
    const int result = find(loop, channel, item != NULL, &found);
    return result < 0 ? result : take_item(loop, found, item);
}

loop_future loop_channel_receive(loop_t *loop, loop_id channel, void *item) {
    static const struct loop__operation operation = {.name = "receiving from a channel",
                                                     .interrupt = loop__waiter_interrupt,
                                                     .describe = loop__waiter_describe};
    struct loop__future *future = NULL;
    const int64_t error =
        item ? loop__future_begin_on(loop, channel, &channel_kind, &operation, &future) : -EINVAL;
    if (error < 0) return loop__failed(error);

    struct channel *found = future->data;
    const int result = take_item(loop, found, item);
    if (result != -EAGAIN) return loop__completed(loop, future, result);
    struct loop__waiter *receiver = loop__waiter_add(loop, &found->receivers, future);
    if (receiver) receiver->target = item;
    return loop__started(loop, future);
}

int loop_channel_close(loop_t *loop, loop_id channel) {
    struct channel *found = NULL;
    const int result = find(loop, channel, true, &found);
    if (result < 0) return result;
    found->object.state = true;
    loop__waiters_settle(loop, &found->senders, -EPIPE);
    loop__waiters_settle(loop, &found->receivers, 0);
    return 0;
}
