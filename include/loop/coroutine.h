/* Coroutines: plain functions, on stacks of their own, that can wait for futures. */
#ifndef LIBLOOP_COROUTINE_H
#define LIBLOOP_COROUTINE_H

#include <loop/future.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The body of a coroutine. What it returns is the result of its future. */
typedef int64_t loop_coroutine_fn(loop_t *loop, void *arg);

/* Makes a loop, runs `start` as a coroutine until it returns, and frees the loop. In this loop,
 * loop_stop interrupts `start`. Returns the result of `start`. Fails with -EDEADLK if `start` is
 * waiting and nothing keeps the loop alive, and with the negated errno of loop_new. */
LOOP_API int64_t loop_main(const loop_options *options, loop_coroutine_fn *start, void *arg);

/* Starts fn as a task, and returns a future for its result. Unless the future's id is negative
 * (-ENOMEM if there is no stack), fn always runs, so it can own arg. To return an object or a
 * descriptor, use loop_owned.
 *
 * Interrupting a coroutine interrupts what it awaits, now and at every later await. Each such await
 * still waits for its operation to end. An operation that the coroutine starts afterwards and that
 * might complete at once, such as a read, fails with -ECANCELED without starting.
 *
 * If an interrupted coroutine starts and awaits 10,000 more operations, the error handler is called
 * once with -LOOP_EIGNORED, and the coroutine continues. Only loop_free abandons one, after 100,000
 * more: the error handler is then called with -LOOP_EDROPPED. */
LOOP_FUTURE_API loop_future loop_spawn(loop_t *loop, loop_coroutine_fn *fn, void *arg);

/* Takes the future and returns its result. If it has none yet, the coroutine is suspended, and
 * resumes as a task. Fails with -LOOP_ENOTCOROUTINE outside a coroutine of this loop. Fails with
 * -EDEADLK if the future is waiting for this coroutine through a few awaits, chains or timeouts. In
 * both cases the future is not taken. */
LOOP_API int64_t loop_await(loop_t *loop, loop_future future);

/* Calls fn in this coroutine, and holds interrupts back until it returns. Use it for clean-up that
 * has to await. It does not hold back loop_free. Returns the result of fn. Fails with
 * -LOOP_ENOTCOROUTINE outside a coroutine of this loop. */
LOOP_API int64_t loop_shield(loop_t *loop, loop_coroutine_fn *fn, void *arg);

/* Sets the stack size of the coroutines that are spawned from now on. 0 means the default, 256 KB.
 * Only the part of a stack that is used takes memory. Overflowing a stack is a fault on its guard,
 * not a silent overwrite. Fails with -EINVAL unless the size is from 16 KB to 1 GB. */
LOOP_API int loop_set_stack_size(loop_t *loop, size_t size);

/* ---- Groups: any number of coroutines, or other futures, with one owner ---- */

/* Makes a group, and returns its id. loop_cancel interrupts the members, and ends the group without
 * waiting for them. */
LOOP_API loop_id loop_group_new(loop_t *loop);

/* Takes a future into the group, as loop_detach does: a failure goes to the error handler, and does
 * not disturb the other members. If this call fails, the future is not taken. */
LOOP_API int loop_group_add(loop_t *loop, loop_id group, loop_future future);

/* Spawns a coroutine in the group. If this call fails, fn does not run. */
LOOP_API int loop_group_spawn(loop_t *loop, loop_id group, loop_coroutine_fn *fn, void *arg);

/* Settles with 0 once the group has no members, and ends the group. Until then, more members can be
 * added. Interrupting it interrupts every member, including later ones, and it settles with
 * -ECANCELED when they have ended. Fails with -EBUSY if the group is being joined already. */
LOOP_FUTURE_API loop_future loop_group_join(loop_t *loop, loop_id group);

#ifdef __cplusplus
}
#endif

#endif
