/* The channel between threads: its ring, its notifications and its lifetime. */
#include "thread/channel.h"

#include "base/clock.h"

#include <stdlib.h>
#include <string.h>

/* How far the end's count can go, given what the other end has done. */
static size_t limit_of(const struct loop__channel_end *end) {
    const size_t room = end->sends ? end->channel->capacity : 0;
    return atomic_load_explicit(&end->other->published, memory_order_acquire) + room;
}

/* ---- Waiters ---- */

/* Whether a move would do something other than wait. */
static bool is_ready(const struct loop__channel_end *end) {
    return end->channel->closed || limit_of(end) != end->published;
}

bool loop__channel_sleep(struct loop__channel_end *end, struct loop__channel_waiter *waiter) {
    if (is_ready(end)) return false;
    loop__channel_lock(end->other);
    const bool sleeps = !is_ready(end);
    if (sleeps) loop__list_append(&end->other->sleepers, &waiter->link);
    loop__channel_unlock(end->other);
    return sleeps;
}

bool loop__channel_withdraw(struct loop__channel_end *end, struct loop__channel_waiter *waiter) {
    loop__channel_lock(end->other);
    const bool was_asleep = !loop__list_empty(&waiter->link);
    loop__list_remove(&waiter->link);
    loop__channel_unlock(end->other);
    return was_asleep;
}

/* It does not touch the channel after unlocking, when another thread may free it. */
static inline bool unlock_and_notify(struct loop__channel_end *locked, bool ready) {
    struct loop__channel_waiter *waiter = NULL;
    if (ready && !loop__list_empty(&locked->sleepers)) {
        waiter = (struct loop__channel_waiter *)loop__list_shift(&locked->sleepers);
    }
    loop__channel_unlock(locked);
    if (waiter) waiter->notify(waiter);
    return waiter != NULL;
}

bool loop__channel_notify(struct loop__channel_end *end) {
    loop__channel_lock(end->other);
    return unlock_and_notify(end->other, is_ready(end));
}

/* ---- Moving items ---- */

static int unlock_with(struct loop__channel_end *end, int result) {
    loop__channel_unlock(end);
    return result;
}

/* Reading the other end takes its cache lines away. If one end stayed just behind the other, both
 * would wait for memory at every item. So after finding a short run of items, or of free places, an
 * end lets a moment pass before it looks again. */
static LOOP__NOINLINE void look_at_other_end(struct loop__channel_end *end) {
    enum { SHORT_RUN = 128, SMALLEST_CAPACITY = 2 * SHORT_RUN, PAUSE_NS = 2000 };
    while (end->next_look && loop__monotonic() < end->next_look) continue;
    end->limit = limit_of(end);
    const size_t run = end->limit - end->count;
    const bool pauses = run > 1 && run < SHORT_RUN && end->channel->capacity >= SMALLEST_CAPACITY;
    end->next_look = pauses ? loop__monotonic() + PAUSE_NS : 0;
}

int loop__channel_move_locked(struct loop__channel_end *end, void *item) {
    loop_thread_channel *channel = end->channel;
    const bool sends = end->sends;

    /* This is read before the limit, so that a receiver does not miss the last items. */
    const bool closed = channel->closed;
    if (LOOP__UNLIKELY(closed) && sends) return unlock_with(end, -EPIPE);
    if (end->count == end->limit) {
        look_at_other_end(end);
        if (end->count == end->limit) return closed ? unlock_with(end, 0) : -EAGAIN;
    }

    char *place = channel->ring + end->offset;
    memcpy(sends ? place : item, sends ? item : place, channel->item_size);
    end->offset += channel->item_size;
    if (end->offset == channel->capacity * channel->item_size) end->offset = 0;
    atomic_store_explicit(&end->published, ++end->count, memory_order_release);
    unlock_and_notify(end, true);
    return sends ? 0 : 1;
}

int loop__channel_move(struct loop__channel_end *end, void *item) {
    loop__channel_lock(end);
    const int result = loop__channel_move_locked(end, item);
    return result == -EAGAIN ? unlock_with(end, result) : result;
}

int loop_thread_channel_try_send(loop_thread_channel *channel, const void *item) {
    return channel && item ? loop__channel_move(&channel->sending, (void *)item) : -EINVAL;
}

int loop_thread_channel_try_receive(loop_thread_channel *channel, void *item) {
    return channel && item ? loop__channel_move(&channel->receiving, item) : -EINVAL;
}

/* ---- Lifetime ---- */

/* The parent's waiters and calls do not exist in the child, so their references go too. */
static void forget_waiters(struct loop__lock *lock) {
    struct loop__channel_end *end = LOOP__CONTAINER_OF(lock, struct loop__channel_end, lock);
    loop__list_init(&end->sleepers);
    loop__list_init(&end->ports);
    end->channel->references = !end->channel->freed;
}

static int init_end(loop_thread_channel *channel, bool sends) {
    struct loop__channel_end *end = sends ? &channel->sending : &channel->receiving;
    end->channel = channel;
    end->other = sends ? &channel->receiving : &channel->sending;
    end->sends = sends;
    loop__list_init(&end->sleepers);
    loop__list_init(&end->ports);
    return loop__lock_init(&end->lock, forget_waiters);
}

static int make(size_t capacity, size_t item_size, loop_thread_channel **made) {
    if (capacity == 0 || item_size == 0) return -EINVAL;
    void *memory = NULL;
    if (capacity > SIZE_MAX / 4 / item_size ||
        posix_memalign(&memory, LOOP__CACHE_LINE, sizeof **made + capacity * item_size) != 0) {
        return -ENOMEM;
    }
    loop_thread_channel *channel = memory;
    *channel = (loop_thread_channel){.capacity = capacity, .item_size = item_size, .references = 1};
    int result = init_end(channel, true);
    if (result == 0) {
        result = init_end(channel, false);
        if (result < 0) loop__lock_destroy(&channel->sending.lock);
    }
    if (result < 0) {
        free(channel);
        return result;
    }
    *made = channel;
    return 0;
}

loop_thread_channel *loop_thread_channel_new(size_t capacity, size_t item_size) {
    loop_thread_channel *channel = NULL;
    const int result = make(capacity, item_size, &channel);
    if (result < 0) errno = -result;
    return channel;
}

void loop__channel_unref(loop_thread_channel *channel) {
    if (--channel->references > 0) return;
    loop__lock_destroy(&channel->sending.lock);
    loop__lock_destroy(&channel->receiving.lock);
    free(channel);
}

/* It takes each lock at least once, and so waits for any move that has published its item. */
static void close_and_unref(loop_thread_channel *channel) {
    loop__channel_lock(&channel->sending);
    channel->closed = true;
    loop__channel_unlock(&channel->sending);
    while (loop__channel_notify(&channel->sending)) continue;
    while (loop__channel_notify(&channel->receiving)) continue;
    loop__channel_unref(channel);
}

int loop_thread_channel_close(loop_thread_channel *channel) {
    if (!channel) return -EINVAL;
    loop__channel_ref(channel); /* whoever sees the close may free the channel */
    close_and_unref(channel);
    return 0;
}

void loop_thread_channel_free(loop_thread_channel *channel) {
    if (!channel) return;
    channel->freed = true;
    close_and_unref(channel);
}
