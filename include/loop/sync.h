/* Synchronisation: channels, semaphores and events, for the coroutines and callbacks of one loop.
 *
 * Each wait is a future, so it can be timed out or raced. Waiters are served first come, first
 * served, and one that is interrupted has received or sent nothing. Waiting does not keep the loop
 * alive. loop_cancel frees any of these objects, and its waiters settle with -ECANCELED.
 */
#ifndef LIBLOOP_SYNC_H
#define LIBLOOP_SYNC_H

#include <loop/future.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Channels ---- */

/* Makes a queue for up to `capacity` items, which are copied in and out. With a capacity of 0, each
 * sender waits for a receiver. Returns the channel's id. Fails with -EINVAL if item_size is 0. */
LOOP_API loop_id loop_channel_new(loop_t *loop, size_t capacity, size_t item_size);

/* Sends an item, and settles with 0 once it has been copied into the channel or to a receiver. The
 * item must stay valid until then. Fails with -EPIPE if the channel is closed first. */
LOOP_FUTURE_API loop_future loop_channel_send(loop_t *loop, loop_id channel, const void *item);

/* Receives an item. Settles with 1 once one has been copied to `item`, or with 0 if the channel is
 * closed and empty. */
LOOP_FUTURE_API loop_future loop_channel_receive(loop_t *loop, loop_id channel, void *item);

/* Like loop_channel_send, but returns its result at once, and fails with -EAGAIN instead of
 * waiting. It never lets other callbacks run. */
LOOP_API int loop_channel_try_send(loop_t *loop, loop_id channel, const void *item);

/* Like loop_channel_receive, but returns its result at once, and fails with -EAGAIN instead of
 * waiting. It never lets other callbacks run. */
LOOP_API int loop_channel_try_receive(loop_t *loop, loop_id channel, void *item);

/* Closes the channel for sending. The items that it holds can still be received. */
LOOP_API int loop_channel_close(loop_t *loop, loop_id channel);

/* ---- Semaphores ---- */

/* Makes a semaphore, and returns its id. With one permit, it is a lock. */
LOOP_API loop_id loop_semaphore_new(loop_t *loop, size_t permits);

/* Waits for a permit, and settles with the semaphore's id. If nobody receives that result, as when
 * it loses a race, the permit is put back. A loop_all or loop_all_settled that succeeds keeps the
 * permits of its futures. */
LOOP_FUTURE_API loop_future loop_semaphore_acquire(loop_t *loop, loop_id semaphore);

/* Adds a permit. Fails with -EOVERFLOW if there are SIZE_MAX already. */
LOOP_API int loop_semaphore_release(loop_t *loop, loop_id semaphore);

/* ---- Events ---- */

/* Makes an event that is not set, and returns its id. */
LOOP_API loop_id loop_event_new(loop_t *loop);

/* Settles with 0 once the event is set. */
LOOP_FUTURE_API loop_future loop_event_wait(loop_t *loop, loop_id event);

/* Sets the event, which wakes every waiter. */
LOOP_API int loop_event_set(loop_t *loop, loop_id event);

/* Clears the event, so that later waits wait again. */
LOOP_API int loop_event_clear(loop_t *loop, loop_id event);

#ifdef __cplusplus
}
#endif

#endif
