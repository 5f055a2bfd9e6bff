/* Channels: a ring of items, with queues of the senders and receivers that have to wait. */
#include "future/race.h"
#include "future/waiter.h"

#include <loop/sync.h>
#include <string.h>

struct channel {
    struct loop__object object;
    struct loop__link senders, receivers;
    struct loop__deferred catch_up; /* listed if a waiter was not allowed to complete at once */
    bool closed;

    size_t capacity, item_size;
    size_t first, count;
    char *items;
};

LOOP__ASSERT_FITS(struct channel, LOOP__LARGE_SLOT);

struct transfer {
    struct loop__waiter waiter;
    union {
        const void *from; /* a sender's item */
        void *into;       /* a receiver's */
    };
};

/* ---- Moving one item ---- */

/* Most items are a pointer or a number, and copying a known size needs no call. */
static inline void copy(const struct channel *channel, void *to, const void *from) {
    if (channel->item_size == sizeof(void *)) {
        memmove(to, from, sizeof(void *));
    } else {
        memmove(to, from, channel->item_size);
    }
}

static inline void push(struct channel *channel, const void *item) {
    size_t place = channel->first + channel->count++;
    if (place >= channel->capacity) place -= channel->capacity;
    copy(channel, channel->items + place * channel->item_size, item);
}

static inline void pop(struct channel *channel, void *item) {
    copy(channel, item, channel->items + channel->first * channel->item_size);
    if (++channel->first == channel->capacity) channel->first = 0;
    channel->count--;
}

/* Returns the first waiter, or NULL. It ends those that have lost a race. */
static inline struct transfer *first_in(loop_t *loop, const struct loop__link *queue) {
    struct transfer *first = NULL;
    while ((first = loop__waiter_first(queue)) && loop__has_lost(&first->waiter.future)) {
        loop__interrupt(loop, &first->waiter.future);
    }
    return first;
}

static inline void complete(loop_t *loop, struct transfer *transfer, int result) {
    loop__took(loop, &transfer->waiter.future);
    loop__settle(loop, loop__waiter_leave(&transfer->waiter), result);
}

static LOOP__ALWAYS_INLINE int put_item(loop_t *loop, struct channel *channel, const void *item) {
    if (channel->closed) return -EPIPE;
    struct transfer *receiver = channel->count == 0 ? first_in(loop, &channel->receivers) : NULL;
    if (receiver) {
        copy(channel, receiver->into, item);
        complete(loop, receiver, 1);
        return 0;
    }
    if (channel->count == channel->capacity) return -EAGAIN;
    push(channel, item);
    return 0;
}

static LOOP__ALWAYS_INLINE int take_item(loop_t *loop, struct channel *channel, void *item) {
    struct transfer *sender = first_in(loop, &channel->senders);
    if (channel->count > 0) {
        pop(channel, item);
        if (sender) push(channel, sender->from);
    } else if (sender) {
        copy(channel, item, sender->from);
    } else {
        return channel->closed ? 0 : -EAGAIN;
    }
    if (sender) complete(loop, sender, 0);
    return 1;
}

/* Serves the waiters that could have completed when they began. */
static LOOP__NOINLINE void catch_up(loop_t *loop, struct loop__deferred *deferred) {
    struct channel *channel = LOOP__CONTAINER_OF(deferred, struct channel, catch_up);
    loop__list_remove(&deferred->link);
    for (struct transfer *receiver = NULL; (receiver = first_in(loop, &channel->receivers));) {
        if (take_item(loop, channel, receiver->into) != 1) break;
        complete(loop, receiver, 1);
    }
    if (channel->closed) loop__waiters_settle(loop, &channel->receivers, 0);
    for (struct transfer *sender = NULL; (sender = first_in(loop, &channel->senders));) {
        if (put_item(loop, channel, sender->from) != 0) break;
        complete(loop, sender, 0);
    }
}

/* Goes before anything that must not overtake those waiters. */
static inline void keep_order(loop_t *loop, struct channel *channel) {
    if (LOOP__UNLIKELY(!loop__list_empty(&channel->catch_up.link)))
        catch_up(loop, &channel->catch_up);
}

/* ---- Making and ending ---- */

static void end(loop_t *loop, struct loop__object *object) {
    struct channel *channel = (struct channel *)object;
    keep_order(loop, channel);
    loop__waiters_settle(loop, &channel->senders, -ECANCELED);
    loop__waiters_settle(loop, &channel->receivers, -ECANCELED);
    loop__memory_free(loop, channel->items);
}

loop_id loop_channel_new(loop_t *loop, size_t capacity, size_t item_size) {
    static const struct loop__kind kind = {.tag = LOOP__CHANNEL_TAG, .name = "channel", .end = end};
    const int result = loop__admit(loop, item_size > 0);
    if (result < 0) return result;
    if (capacity > SIZE_MAX / 4 / item_size) return -ENOMEM;

    char *items = loop__memory_new(loop, capacity > 0 ? capacity * item_size : 1);
    struct channel *channel = items ? loop__object_new(loop, sizeof *channel) : NULL;
    if (!channel) {
        loop__memory_free(loop, items);
        return -ENOMEM;
    }
    *channel = (struct channel){.object = channel->object,
                                .catch_up.run = catch_up,
                                .capacity = capacity,
                                .item_size = item_size,
                                .items = items};
    loop__list_init(&channel->senders);
    loop__list_init(&channel->receivers);
    loop__list_init(&channel->catch_up.link);
    return loop__object_publish(loop, &channel->object, &kind);
}

int loop_channel_close(loop_t *loop, loop_id channel) {
    struct channel *found = loop__find(loop, channel, LOOP__CHANNEL_TAG);
    if (!found) return loop__find_error(loop, channel);
    keep_order(loop, found);
    found->closed = true;
    loop__waiters_settle(loop, &found->senders, -EPIPE);
    loop__waiters_settle(loop, &found->receivers, 0);
    return 0;
}

/* ---- Sending and receiving ---- */

int loop_channel_try_send(loop_t *loop, loop_id channel, const void *item) {
    if (!item) return -EINVAL;
    struct channel *found = loop__find(loop, channel, LOOP__CHANNEL_TAG);
    if (!found) return loop__find_error(loop, channel);
    keep_order(loop, found);
    return put_item(loop, found, item);
}

int loop_channel_try_receive(loop_t *loop, loop_id channel, void *item) {
    if (!item) return -EINVAL;
    struct channel *found = loop__find(loop, channel, LOOP__CHANNEL_TAG);
    if (!found) return loop__find_error(loop, channel);
    keep_order(loop, found);
    return take_item(loop, found, item);
}

/* Sends `from`, or if that is NULL, receives `into`. */
static LOOP__ALWAYS_INLINE loop_future start(loop_t *loop, loop_id id,
                                             const struct loop__operation *operation,
                                             const void *from, void *into) {
    struct channel *channel = loop__find(loop, id, LOOP__CHANNEL_TAG);
    if (!channel) return loop__failed(loop__find_error(loop, id));
    struct loop__future *future = NULL;
    int result = loop__future_begin(loop, operation, &future);
    if (result < 0) return loop__failed(result);

    /* It must not overtake waiters that have yet to catch up, and they may be about to be raced
     * with it. On a closed channel with nothing left in it, there is nothing to take. */
    const bool may_take = loop__list_empty(&channel->catch_up.link) && loop__may_take_at_once(loop);
    if (may_take || (channel->closed && (from || channel->count == 0))) {
        result = from ? put_item(loop, channel, from) : take_item(loop, channel, into);
        if (result == (from ? 0 : 1)) loop__took(loop, future);
        if (result != -EAGAIN) return loop__completed(loop, future, result);
    } else {
        loop__defer(loop, &channel->catch_up);
    }
    if (from) {
        ((struct transfer *)future)->from = from;
    } else {
        ((struct transfer *)future)->into = into;
    }
    loop__waiter_add(from ? &channel->senders : &channel->receivers, future, &channel->object);
    return loop__handle_of(future);
}

loop_future loop_channel_send(loop_t *loop, loop_id channel, const void *item) {
    static const struct loop__operation operation = {.name = "sending to a channel",
                                                     .interrupt = loop__waiter_interrupt,
                                                     .describe = loop__waiter_describe};
    return item ? start(loop, channel, &operation, item, NULL) : loop__failed(-EINVAL);
}

loop_future loop_channel_receive(loop_t *loop, loop_id channel, void *item) {
    static const struct loop__operation operation = {.name = "receiving from a channel",
                                                     .interrupt = loop__waiter_interrupt,
                                                     .describe = loop__waiter_describe};
    return item ? start(loop, channel, &operation, NULL, item) : loop__failed(-EINVAL);
}
