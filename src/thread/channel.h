/* The channel between threads: a ring with two ends, each under its own lock.
 *
 * No item is ever handed to a waiter. A waiter is only notified, and then moves the item itself, on
 * its own thread. So an interrupt or a timeout never finds an item in transit.
 *
 * A waiter sleeps at the other end: a receiver under the senders' lock, and a sender under the
 * receivers'. So whoever moves an item finds the sleepers under the lock that it already holds.
 * Each item notifies one of them, and one that leaves without trying passes its notification on.
 * tests/spin/channel.pml is a model of this. */
#ifndef LOOP_THREAD_CHANNEL_H
#define LOOP_THREAD_CHANNEL_H

#include "core/layer.h"

#include <loop/thread.h>

/* A blocked thread, or all the futures of one loop. */
struct loop__channel_waiter {
    struct loop__link link; /* among the sleepers, or in no list */

    /* Called with no lock held, once the waiter has been taken from the sleepers. The waiter must
     * stay in place until then. */
    void (*notify)(struct loop__channel_waiter *waiter);
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding) */
struct loop__channel_end {
    _Alignas(LOOP__CACHE_LINE) struct loop__lock lock;
    loop_thread_channel *channel;
    struct loop__channel_end *other;
    bool sends;
    size_t offset;              /* of its next item in the ring */
    size_t count;               /* how many items have passed; it may wrap */
    size_t limit;               /* `count` can reach this before the other end must be read again */
    loop_ns next_look;          /* see `look_at_other_end` */
    struct loop__link sleepers; /* the other end's waiters */
    struct loop__link ports;    /* see channel_future.c */

    /* A copy of `count`. It is all that the other end reads without the lock. */
    _Alignas(LOOP__CACHE_LINE) atomic_size_t published;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding) */
struct loop_thread_channel {
    struct loop__channel_end sending, receiving;
    size_t capacity, item_size;
    atomic_bool closed; /* set under the lock of `sending` */
    atomic_bool freed;  /* by the program */

    /* The program's, each waiter's, and that of each close in progress. */
    _Alignas(LOOP__CACHE_LINE) atomic_size_t references;
    _Alignas(LOOP__CACHE_LINE) char ring[];
};

static inline void loop__channel_lock(struct loop__channel_end *end) {
    pthread_mutex_lock(&end->lock.mutex);
}

static inline void loop__channel_unlock(struct loop__channel_end *end) {
    pthread_mutex_unlock(&end->lock.mutex);
}

/* The caller holds a lock of the channel, or another reference. */
static inline void loop__channel_ref(loop_thread_channel *channel) {
    channel->references++;
}

/* The caller holds no lock. */
void loop__channel_unref(loop_thread_channel *channel);

/* Sends or receives one item, and returns what the public calls do. The caller holds the end's
 * lock, and still does if the result is -EAGAIN. Otherwise the lock has been released. */
int loop__channel_move_locked(struct loop__channel_end *end, void *item);

/* The caller of any of the rest holds no lock. It passes the end that the waiter wants to use. */

int loop__channel_move(struct loop__channel_end *end, void *item);

/* Adds a waiter to the sleepers, unless the end is ready. Returns whether it was added. */
bool loop__channel_sleep(struct loop__channel_end *end, struct loop__channel_waiter *waiter);

/* Takes a waiter from the sleepers. Returns false if that is too late to stop its notification. */
bool loop__channel_withdraw(struct loop__channel_end *end, struct loop__channel_waiter *waiter);

/* Notifies the first waiter if the end is ready, and returns whether it did. */
bool loop__channel_notify(struct loop__channel_end *end);

#endif
