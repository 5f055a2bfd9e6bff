/* Coroutines: plain functions, on stacks of their own, that can wait for futures. */
#ifndef LIBLOOP_COROUTINE_H
#define LIBLOOP_COROUTINE_H

#include <loop/future.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef int64_t loop_coroutine_fn(loop_t *loop, void *arg);

/* Makes a loop, runs start as a coroutine until it returns, frees the loop, and gives the result.
 * Here loop_stop interrupts start. Gives -EDEADLK if the work runs out while start still waits. */
LOOP_API int64_t loop_main(const loop_options *options, loop_coroutine_fn *start, void *arg);

/* Starts fn as a task, and gives a future for what it returns. Unless the future's id is negative
 * (-ENOMEM if there is no stack), fn always runs, so it can own arg.
 *
 * Interrupting a coroutine interrupts what it awaits, now and at every later await, and each such
 * await still waits for its operation to end. An operation that it starts afterwards and that might
 * complete at once, such as a read, gives -ECANCELED without beginning. One that goes on to start
 * and await a thousand more is never resumed: the error handler is told -LOOP_EDROPPED, and its
 * future gives -ECANCELED. */
LOOP_FUTURE_API loop_future loop_spawn(loop_t *loop, loop_coroutine_fn *fn, void *arg);

/* Takes the future and gives its result. If it has none yet, the coroutine sleeps, and resumes as a
 * task. Gives -EPERM outside a coroutine of this loop, and -EDEADLK for a future that is waiting
 * for this coroutine through a few awaits, chains or timeouts; in both cases it is not taken. */
LOOP_API int64_t loop_await(loop_t *loop, loop_future future);

/* Calls fn, in this coroutine, with interrupts held back until it returns, and gives its result. It
 * is for clean-up that has to await. It gives no shelter from loop_free. Outside a coroutine it
 * gives -EPERM. */
LOOP_API int64_t loop_shield(loop_t *loop, loop_coroutine_fn *fn, void *arg);

/* Sets the size of the stacks of coroutines spawned from now on, from 16 KB to 1 GB; 0 means the
 * default, 256 KB. Only the part that is used takes memory. Running off the end is a fault on a
 * guard, not a silent overwrite. */
LOOP_API int loop_set_stack_size(loop_t *loop, size_t size);

/* ---- Groups: any number of coroutines, or other futures, with one owner ---- */

/* Makes a group. loop_cancel interrupts its members and ends it without waiting for them. Here
 * and in a join, an interrupt reaches 1,024 members at once, and the rest by tasks. */
LOOP_API loop_id loop_group_new(loop_t *loop);

/* Takes a future into the group, as loop_detach does: a failure goes to the error handler, and does
 * not disturb the other members. If this call fails, the future is not taken. */
LOOP_API int loop_group_add(loop_t *loop, loop_id group, loop_future future);

/* Spawns a coroutine in the group. If this call fails, fn does not run. */
LOOP_API int loop_group_spawn(loop_t *loop, loop_id group, loop_coroutine_fn *fn, void *arg);

/* Gives 0 once the group has no members, and ends the group. Until then more can be added.
 * Interrupting it interrupts every member, present and to come, and it then gives -ECANCELED when
 * they have ended. A second call is -EBUSY. */
LOOP_FUTURE_API loop_future loop_group_join(loop_t *loop, loop_id group);

#ifdef __cplusplus
}
#endif

#endif
