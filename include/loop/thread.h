/* Threads: a loop on each processor, and a channel between loops and plain threads. */
#ifndef LIBLOOP_THREAD_H
#define LIBLOOP_THREAD_H

#include <loop/coroutine.h>
#include <loop/net.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- A loop on each thread ---- */

/* Returns how many processors this thread can keep busy, which is at least 1. On Linux it obeys the
 * affinity mask and the CPU quota of cgroups, which it rounds up. */
LOOP_API unsigned loop_processor_count(void);

/* The largest count that loop_main_threads takes. */
#define LOOP_MOST_THREADS 4096

/* Runs loop_main on each of `count` threads, and returns when all of them have finished. The first
 * of them is the calling thread. A count of 0 means loop_processor_count(). Every `start` receives
 * the same `arg`, and every loop has the same options, which may be NULL.
 *
 * The loops are stopped together, when one `start` fails or when loop_stop is called in any loop.
 * In each loop the stop settles loop_wait_stop, or interrupts `start` if no such future is pending.
 * Later stops have no effect. A `start` that returns a success ends only its own loop.
 *
 * Returns 0, or the first failure. It returns -ECANCELED only if there was no other failure. If a
 * loop or a thread cannot be made, it returns that error and no `start` runs. A forked child has
 * only the thread that forked, and does not wait for the others. */
LOOP_API int64_t loop_main_threads(const loop_options *options, unsigned count,
                                   loop_coroutine_fn *start, void *arg);

/* Returns this loop's index among the loops of loop_main_threads, counting from 0. Returns 0 for
 * any other loop. */
LOOP_API int loop_thread_index(loop_t *loop);

/* Returns how many loops loop_main_threads is running. Returns 1 for any other loop. */
LOOP_API int loop_thread_count(loop_t *loop);

/* Settles with 0 once the loops are being stopped. A `start` that awaits it is not interrupted, so
 * it can finish its work. It keeps the loop alive. It fails with -LOOP_ENOTHREADS in a loop that
 * loop_main_threads did not make. */
LOOP_FUTURE_API loop_future loop_wait_stop(loop_t *loop);

/* Like loop_listen_host, but the loops of one loop_main_threads that pass the same address text
 * share the sockets, even for port 0, a Unix socket or "fd:3". In any other loop it is the same as
 * loop_listen_host.
 *
 * Each loop gets a listener of its own, to serve, close or shut down as usual. Connections go in
 * turn to the loops that are accepting. Accepting begins once all of the loops are ready to accept,
 * or after 100 ms. The options for binding come from the first caller, and each loop has its own
 * limits. The sockets close, and a socket file is removed, when the last listener ends.
 *
 * A listener that ends passes the connections that are waiting for it to the other loops. If none
 * of them is accepting, loop_listener_shutdown first delivers those connections as usual, unless
 * the program accepts none for half a second. Ending the last listener in any other way resets
 * them. */
LOOP_FUTURE_API loop_future loop_listen_shared(loop_t *loop, const char *address,
                                               const loop_listen_options *options);

/* ---- A channel between threads ----
 *
 * Any number of loops and plain threads may send and receive. Each item is received exactly once,
 * in the order in which the items entered the channel. A call that fails, times out or is
 * interrupted has moved no item.
 *
 * The futures of one loop are served in the order in which they were made. Between threads there is
 * no such order. A pending future keeps its loop alive.
 *
 * A forked child has its own copy of the channel and its items, and the futures that were pending
 * settle there with -ECANCELED. */

/* A bounded queue of items that several threads can use. */
typedef struct loop_thread_channel loop_thread_channel;

/* Makes a channel for up to `capacity` items, which are copied in and out. Its memory comes from
 * malloc. Returns NULL and sets errno on failure: EINVAL if either number is 0, or ENOMEM. */
LOOP_API loop_thread_channel *loop_thread_channel_new(size_t capacity, size_t item_size);

/* Closes the channel for sending. The items that it holds can still be received. Returns 0, even if
 * the channel was already closed. */
LOOP_API int loop_thread_channel_close(loop_thread_channel *channel);

/* Closes the channel and frees it, with any items that are left. No call on it may begin after
 * this, but futures and calls that are already waiting end as they do after a close. NULL is
 * allowed. */
LOOP_API void loop_thread_channel_free(loop_thread_channel *channel);

/* Sends an item. Settles with 0 once it is in the channel, or with -EPIPE if the channel is closed
 * first. The item must stay valid until then. */
LOOP_FUTURE_API loop_future loop_thread_channel_send(loop_t *loop, loop_thread_channel *channel,
                                                     const void *item);

/* Receives an item. Settles with 1 once one has been copied to `item`, or with 0 if the channel is
 * closed and empty. */
LOOP_FUTURE_API loop_future loop_thread_channel_receive(loop_t *loop, loop_thread_channel *channel,
                                                        void *item);

/* Like loop_thread_channel_send, but for any thread, and it fails with -EAGAIN instead of waiting.
 * It may overtake futures that are pending. */
LOOP_API int loop_thread_channel_try_send(loop_thread_channel *channel, const void *item);

/* Like loop_thread_channel_receive, but for any thread, and it fails with -EAGAIN instead of
 * waiting. It may overtake futures that are pending. */
LOOP_API int loop_thread_channel_try_receive(loop_thread_channel *channel, void *item);

/* Like loop_thread_channel_send, but blocks the calling thread for at most `timeout`, which may be
 * LOOP_FOREVER. Fails with -ETIMEDOUT when that has passed, and with -LOOP_EWOULDSTALL if it is
 * called from a running loop. */
LOOP_API int loop_thread_channel_send_blocking(loop_thread_channel *channel, const void *item,
                                               loop_ns timeout);

/* Like loop_thread_channel_receive, but blocks the calling thread for at most `timeout`. Fails as
 * loop_thread_channel_send_blocking does. */
LOOP_API int loop_thread_channel_receive_blocking(loop_thread_channel *channel, void *item,
                                                  loop_ns timeout);

#ifdef __cplusplus
}
#endif

#endif
