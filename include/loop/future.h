/* Futures: the result of any one-shot operation, for a callback or a coroutine to take.
 *
 * A future settles once, with an int64_t: a value, a count or an id, or -errno. Anything larger
 * goes through a buffer of the caller's. When the consumer has the result, the operation is over
 * and touches none of the caller's memory again.
 *
 * Until then, a call that gives a future borrows the data and buffers that it was given. It copies
 * paths and addresses.
 *
 * Exactly one consumer takes each future: loop_then, loop_chain, loop_map, loop_detach, loop_await,
 * or a combinator such as loop_all or loop_timeout. That is all the clean-up there is. A future
 * that is taken already is -EALREADY, and one whose result has been delivered is -ENOENT.
 *
 * A call that cannot start gives a future that holds only its error, in `id`. It is taken like any
 * other, so nothing needs checking before the end. In the same way, a call that is given a negative
 * id in place of an object passes that error on.
 *
 * After 64 operations in a row have completed at once, the next is delivered by a task, so a fast
 * peer cannot starve the loop.
 *
 * loop_free interrupts every operation, refuses new ones with -ECANCELED, and runs the consumers
 * before it returns. If futures wait for one another in a cycle, it ends those waits with -EDEADLK.
 */
#ifndef LIBLOOP_FUTURE_H
#define LIBLOOP_FUTURE_H

#include <loop.h>

/* Marks a call that gives a future, so that the compiler warns if nothing takes it. */
#ifdef __GNUC__
#define LOOP_FUTURE_API LOOP_API __attribute__((warn_unused_result))
#else
#define LOOP_FUTURE_API LOOP_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* loop_keep_alive takes the id, and exempts that one operation but none that it waits for.
 * loop_cancel does not take it: see loop_interrupt. */
typedef struct loop_future {
    loop_id id;
} loop_future;

typedef void loop_then_fn(loop_t *loop, int64_t result, void *arg);
typedef int64_t loop_map_fn(loop_t *loop, int64_t result, void *arg);
typedef loop_future loop_chain_fn(loop_t *loop, int64_t result, void *arg);

/* `source` names the kind of operation that failed, such as "a coroutine". */
typedef void loop_error_fn(loop_t *loop, int64_t error, const char *source, void *arg);

/* ---- Taking a future ---- */

/* Runs fn exactly once, as a microtask, with the result, whatever that is. If this call fails, fn
 * does not run. It needs no memory for a future that was made. For one that holds only an error it
 * draws on a reserve, and gives that error if there is none left. Within loop_free, callbacks that
 * go on adding others are in the end refused with -ECANCELED. */
LOOP_API int loop_then(loop_t *loop, loop_future future, loop_then_fn *fn, void *arg);

/* Like loop_then, and gives a future for the result of the future that fn returns. To give a plain
 * value, or to pass an error on, fn returns loop_settled(loop, result). A callback that returns
 * another chain, again and again, runs in constant memory: that one's id goes stale, and this one
 * stands for it. An interrupt goes to whichever step is under way and to each later one. Waiting
 * for its own result is -EDEADLK. If there is no memory for the new future, that is -ENOMEM, and
 * the first is interrupted and still given to fn. */
LOOP_FUTURE_API loop_future loop_chain(loop_t *loop, loop_future future, loop_chain_fn *fn,
                                       void *arg);

/* Like loop_chain, for a callback that has its result at once. */
LOOP_FUTURE_API loop_future loop_map(loop_t *loop, loop_future future, loop_map_fn *fn, void *arg);

/* Lets the operation run on with nobody waiting. A failure goes to the error handler, and an
 * object in the result, such as a connection, is closed. */
LOOP_API int loop_detach(loop_t *loop, loop_future future);

/* Gives another future with the same result, without taking the first, which may be taken before
 * or after. Interrupting the new one ends it alone: a share of it is a share of the first. An
 * object in the result belongs to the first one's consumer. */
LOOP_FUTURE_API loop_future loop_share(loop_t *loop, loop_future future);

/* Asks the operation to end with -ECANCELED. It does not take the future, and the consumer still
 * runs. An operation that has completed keeps its result. */
LOOP_API int loop_interrupt(loop_t *loop, loop_future future);

/* Sets what is told of each failure that nobody receives, other than -ECANCELED. With NULL, the
 * default, that is a line on standard error. */
LOOP_API int loop_on_error(loop_t *loop, loop_error_fn *fn, void *arg);

/* ---- A program's own futures ---- */

/* Gives a future that has its result already. It is no operation, and does not count towards 64. */
LOOP_FUTURE_API loop_future loop_settled(loop_t *loop, int64_t result);

/* Gives a future that the program settles. It is not work: whatever will settle it must be.
 *
 * If on_interrupt is NULL, an interrupt settles it with -ECANCELED. Otherwise on_interrupt runs,
 * once, as a microtask, unless the future has settled by then, and the program settles it when its
 * operation has ended. Within loop_free it is settled as soon as on_interrupt returns. */
LOOP_FUTURE_API loop_future loop_promise(loop_t *loop, loop_fn *on_interrupt, void *arg);

/* Settles a future from loop_promise; any other is -EINVAL. One that has settled is -EALREADY, or
 * -ENOENT once its result has been delivered. */
LOOP_API int loop_settle(loop_t *loop, loop_future promise, int64_t result);

/* Has loop_settle called, from any thread. It keeps its place among that thread's posts, and
 * fails as loop_post does. A failure that finds its promise gone goes to the error handler. */
LOOP_API int loop_post_settle(loop_sender *sender, loop_future promise, int64_t result);

/* ---- Waiting ---- */

/* Give 0 after the delay, or at the time. */
LOOP_FUTURE_API loop_future loop_sleep(loop_t *loop, loop_ns delay);
LOOP_FUTURE_API loop_future loop_sleep_until(loop_t *loop, loop_ns when);

/* Gives 0 after the tasks that are queued when it is taken. */
LOOP_FUTURE_API loop_future loop_yield(loop_t *loop);

/* Gives the events, as loop_watch would, once fd is ready. Asking for none is -EINVAL. Keep fd
 * open until the future settles or is interrupted. */
LOOP_FUTURE_API loop_future loop_wait_fd(loop_t *loop, int fd, unsigned events);

/* Gives signo when it is next caught. It is watched, as by loop_signal, only until then. */
LOOP_FUTURE_API loop_future loop_wait_signal(loop_t *loop, int signo);

/* Gives 0 in the next frame. A loop_then callback runs within the frame, and a coroutine resumes as
 * a task after it. */
LOOP_FUTURE_API loop_future loop_wait_frame(loop_t *loop);

/* ---- Combinators ----
 *
 * Each takes its futures and settles only when all of them have ended. An interrupt goes to all.
 *
 * The array of futures may go at once. `results` may be NULL; otherwise it has `count` places,
 * which hold every result, in order, when the combinator settles. Without it, an object that is not
 * the combinator's own result is closed, and any different failure goes to the error handler. An
 * entry that cannot be taken counts as a failure.
 *
 * One with over 1,024 futures spreads an interrupt, and its own end, over several tasks.
 *
 * When memory runs out they draw on a reserve, enough for 32. Beyond that they interrupt and detach
 * their futures, and give -ENOMEM. */

/* Gives 0 if all succeed. The first failure interrupts the rest, and is the result. */
LOOP_FUTURE_API loop_future loop_all(loop_t *loop, const loop_future *futures, size_t count,
                                     int64_t *results);

/* Interrupts none, and gives the number that succeeded, or -ECANCELED if an interrupt of its own
 * ended any. */
LOOP_FUTURE_API loop_future loop_all_settled(loop_t *loop, const loop_future *futures, size_t count,
                                             int64_t *results);

/* The first result interrupts the rest, and is the result. A loser may have completed all the same:
 * to lose no bytes or items, pass `results` and look. A count of 0 is -EINVAL. */
LOOP_FUTURE_API loop_future loop_race(loop_t *loop, const loop_future *futures, size_t count,
                                      int64_t *results);

/* Like loop_race, for the first success. If there is none, it gives the failure of the first
 * future in the array. It reports no failure to the error handler. */
LOOP_FUTURE_API loop_future loop_any(loop_t *loop, const loop_future *futures, size_t count,
                                     int64_t *results);

/* Interrupts the future if it has not settled within the limit, and then gives -ETIMEDOUT in place
 * of -ECANCELED. Any other result is passed on, even a late one, so nothing is lost. With no
 * memory for its timer it interrupts the future at once, and gives -ENOMEM in place of -ECANCELED
 * while the reserve lasts. */
LOOP_FUTURE_API loop_future loop_timeout(loop_t *loop, loop_future future, loop_ns limit);

#ifdef __cplusplus
}
#endif

#endif
