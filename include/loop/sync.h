/* Channels, semaphores and events, for the coroutines and callbacks of one loop.
 *
 * Each wait is a future, so it can time out or race. Waiters are served in the order they came, and
 * one that is interrupted has taken and given nothing. Waiting is not work. loop_cancel frees any
 * of these objects, and its waiters give -ECANCELED.
 */
#ifndef LIBLOOP_SYNC_H
#define LIBLOOP_SYNC_H

#include <loop/future.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Channels ---- */

/* Makes a queue for up to `capacity` items, which are copied in and out. With a capacity of 0 each
 * sender waits for a receiver. An item_size of 0 is -EINVAL. */
LOOP_API loop_id loop_channel_new(loop_t *loop, size_t capacity, size_t item_size);

/* Gives 0 once the item is in the channel or with a receiver, and -EPIPE if the channel is closed
 * before that. The item may be copied as late as that, so leave it in place. */
LOOP_FUTURE_API loop_future loop_channel_send(loop_t *loop, loop_id channel, const void *item);

/* Gives 1 once an item has been copied to `item`, or 0 if the channel is closed and empty. */
LOOP_FUTURE_API loop_future loop_channel_receive(loop_t *loop, loop_id channel, void *item);

/* The same two, for now or not at all: each gives -EAGAIN where the other would wait. They make no
 * future, and so never give other work a turn. */
LOOP_API int loop_channel_try_send(loop_t *loop, loop_id channel, const void *item);
LOOP_API int loop_channel_try_receive(loop_t *loop, loop_id channel, void *item);

/* Says that no more will be sent. What the channel holds can still be received. */
LOOP_API int loop_channel_close(loop_t *loop, loop_id channel);

/* ---- Semaphores ---- */

/* Makes a semaphore. With one permit, it is a lock. */
LOOP_API loop_id loop_semaphore_new(loop_t *loop, size_t permits);

/* Gives the semaphore's id once a permit is the caller's. A permit that nobody receives, as when it
 * loses a race, goes back. A loop_all or loop_all_settled that succeeds keeps those of its futures.
 */
LOOP_FUTURE_API loop_future loop_semaphore_acquire(loop_t *loop, loop_id semaphore);

/* Adds a permit. Gives -EOVERFLOW if there are SIZE_MAX. */
LOOP_API int loop_semaphore_release(loop_t *loop, loop_id semaphore);

/* ---- Events ---- */

/* Makes an event, which is not set. */
LOOP_API loop_id loop_event_new(loop_t *loop);

/* Gives 0 once the event is set. */
LOOP_FUTURE_API loop_future loop_event_wait(loop_t *loop, loop_id event);

/* Sets the event, which wakes every waiter, or clears it. */
LOOP_API int loop_event_set(loop_t *loop, loop_id event);
LOOP_API int loop_event_clear(loop_t *loop, loop_id event);

#ifdef __cplusplus
}
#endif

#endif
