/* Futures: the result of any one-shot operation, for a callback or a coroutine to take.
 *
 * A future settles once, with an int64_t: a value, a count, an id or a negative error. Anything
 * larger goes through a buffer of the caller's. A call that returns a future copies paths and
 * addresses, but borrows data and buffers until the consumer has the result. The operation is over
 * by then, and never touches the caller's memory again.
 *
 * Exactly one consumer takes each future: loop_then, loop_chain, loop_map, loop_detach, loop_await,
 * or a combinator such as loop_all or loop_timeout. There is nothing else to free. Taking a future
 * again fails with -LOOP_ETAKEN, or with -LOOP_EBADID once its result has been delivered.
 *
 * A call that cannot start returns a future that holds only its error, in `id`. That is taken like
 * any other future, so a program needs to check only the final result.
 *
 * After 64 operations in a row have completed at once, the next result is delivered by a task, so
 * that a fast peer cannot starve the loop. For reads of input that a stream already holds, the
 * limit is 1,024.
 *
 * loop_free interrupts every operation, refuses new ones with -ECANCELED, and runs the consumers
 * before it returns. If futures wait for one another in a cycle, it ends those waits with -EDEADLK.
 */
#ifndef LIBLOOP_FUTURE_H
#define LIBLOOP_FUTURE_H

#include <loop.h>

/* Marks a call that returns a future, so that the compiler warns if nothing takes it. */
#ifdef __GNUC__
#define LOOP_FUTURE_API LOOP_API __attribute__((warn_unused_result))
#else
#define LOOP_FUTURE_API LOOP_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* A handle to a future. loop_keep_alive takes its id, and applies to that one operation but not to
 * those that it waits for. loop_cancel does not take it: use loop_interrupt. */
typedef struct loop_future {
    loop_id id;
} loop_future;

/* The callback of loop_then. */
typedef void loop_then_fn(loop_t *loop, int64_t result, void *arg);

/* The callback of loop_map. */
typedef int64_t loop_map_fn(loop_t *loop, int64_t result, void *arg);

/* The callback of loop_chain. */
typedef loop_future loop_chain_fn(loop_t *loop, int64_t result, void *arg);

/* An error handler. `source` names the kind of operation that failed, such as "a coroutine". */
typedef void loop_error_fn(loop_t *loop, int64_t error, const char *source, void *arg);

/* ---- Taking a future ---- */

/* Runs fn exactly once, as a microtask, with the future's result, whether that is a success or a
 * failure. If this call fails, fn does not run.
 *
 * It allocates no memory, except for a future that holds only an error. For that it uses reserved
 * memory, and fails with the future's error if the reserve is used up. During loop_free, it fails
 * with -ECANCELED once the last consumer has run, or if callbacks keep adding other callbacks. */
LOOP_API int loop_then(loop_t *loop, loop_future future, loop_then_fn *fn, void *arg);

/* Like loop_then, for a callback that returns another future. The new future settles with the
 * result of that one. To finish with a plain value or an error, fn returns loop_settled(loop,
 * result). An interrupt goes to the step that is in progress, and to each later one.
 *
 * A callback may return another chain, again and again, in constant memory: the inner chain's id
 * goes stale, and this future takes its place.
 *
 * It settles with -EDEADLK if it waits for its own result. If there is no memory for the new
 * future, it holds -ENOMEM; the first future is then interrupted, and fn still receives its
 * result. */
LOOP_FUTURE_API loop_future loop_chain(loop_t *loop, loop_future future, loop_chain_fn *fn,
                                       void *arg);

/* Like loop_chain, for a callback that returns its result at once. */
LOOP_FUTURE_API loop_future loop_map(loop_t *loop, loop_future future, loop_map_fn *fn, void *arg);

/* Lets the operation continue with nobody waiting for it. A failure goes to the error handler. An
 * owned result is released: see loop_owned. */
LOOP_API int loop_detach(loop_t *loop, loop_future future);

/* Returns another future that settles with the same result. It does not take the first, which may
 * be taken before or after. Interrupting a share ends only that share. A share of a share is a
 * share of the first future. An owned result belongs to the first future's consumer. */
LOOP_FUTURE_API loop_future loop_share(loop_t *loop, loop_future future);

/* Asks the operation to end with -ECANCELED. It does not take the future, and the consumer still
 * runs. An operation that has completed keeps its result. For a future that holds only an error,
 * this returns that error. */
LOOP_API int loop_interrupt(loop_t *loop, loop_future future);

/* Sets the error handler, which is called for each failure that nobody receives, other than
 * -ECANCELED. With NULL, which is the default, a line is written to standard error. */
LOOP_API int loop_on_error(loop_t *loop, loop_error_fn *fn, void *arg);

/* ---- A program's own futures ---- */

/* Returns a future that has this result already. It does not count towards the 64 operations. */
LOOP_FUTURE_API loop_future loop_settled(loop_t *loop, int64_t result);

/* Marks an object's id or a descriptor as an owned result, and returns it unchanged:
 *
 *     return loop_owned(loop, stream);
 *
 * If nobody receives an owned result, because its future was detached or lost a race, the object is
 * cancelled or the descriptor is closed. The library's own operations, such as loop_connect, settle
 * with owned results, and loop_chain, loop_timeout, loop_race and loop_any pass them on. A result
 * of the program's is a plain number unless it is marked.
 *
 * The mark applies when the same coroutine or loop_map callback returns that value, or passes it to
 * loop_settled or loop_settle. Errors and numbers up to 2 are not marked. */
LOOP_API int64_t loop_owned(loop_t *loop, int64_t result);

/* Returns a future that the program settles with loop_settle. A pending promise does not keep the
 * loop alive. The timer, watcher or sender that will settle it must do that.
 *
 * If on_interrupt is NULL, an interrupt settles the promise with -ECANCELED. Otherwise on_interrupt
 * runs once, as a microtask, unless the promise has settled by then, and the program settles the
 * promise when its operation has ended. During loop_free, the promise is settled as soon as
 * on_interrupt returns. */
LOOP_FUTURE_API loop_future loop_promise(loop_t *loop, loop_fn *on_interrupt, void *arg);

/* Settles a promise. Fails with -EINVAL for any other future, with -EALREADY if it has settled, and
 * with -LOOP_EBADID once its result has been delivered. */
LOOP_API int loop_settle(loop_t *loop, loop_future promise, int64_t result);

/* Settles a promise from any thread: the loop calls loop_settle, in order with that thread's posts.
 * If the result is a failure and the promise has settled already, it goes to the error handler.
 * Fails as loop_post does. */
LOOP_API int loop_post_settle(loop_sender *sender, loop_future promise, int64_t result);

/* ---- Waiting ---- */

/* Settles with 0 after the delay. */
LOOP_FUTURE_API loop_future loop_sleep(loop_t *loop, loop_ns delay);

/* Settles with 0 at a time on the loop's clock. */
LOOP_FUTURE_API loop_future loop_sleep_until(loop_t *loop, loop_ns when);

/* Settles with 0. Its consumer runs after the tasks that are queued when it is taken. */
LOOP_FUTURE_API loop_future loop_yield(loop_t *loop);

/* Settles with the events that a watcher would receive, once fd is ready. Keep fd open until the
 * future settles or is interrupted. Fails as loop_watch does, and with -EINVAL if `events` is 0. */
LOOP_FUTURE_API loop_future loop_wait_fd(loop_t *loop, int fd, unsigned events);

/* Settles with signo when the process catches that signal. Once a signal has been awaited, it stays
 * caught until the loop is freed, and one that arrives between two waits goes to the next wait.
 * SIGINT, SIGTERM and SIGQUIT are caught only while they are awaited, so that a second one still
 * ends a program that hangs. If one of them is caught for a wait that is then interrupted, it goes
 * to the next wait. Fails as loop_signal does. */
LOOP_FUTURE_API loop_future loop_wait_signal(loop_t *loop, int signo);

/* Settles with 0 in the next frame. A loop_then callback runs within the frame, and a coroutine
 * resumes as a task after it. */
LOOP_FUTURE_API loop_future loop_wait_frame(loop_t *loop);

/* ---- Combinators ----
 *
 * A combinator takes its futures, and settles only when all of them have ended. Interrupting it
 * interrupts them all. An entry that cannot be taken counts as a future that has failed. The array
 * of futures is needed only during the call.
 *
 * `results` may be NULL. Otherwise it is an array of `count` elements, which hold every result, in
 * order, when the combinator settles. Without it, owned results other than the combinator's own are
 * released, and failures that differ from the combinator's own go to the error handler.
 *
 * When memory runs out, combinators use reserved memory that is enough for 64. Beyond that they
 * interrupt and detach their futures, and fail with -ENOMEM. */

/* Settles with 0 if all the futures succeed. The first failure interrupts the rest, and is the
 * result. */
LOOP_FUTURE_API loop_future loop_all(loop_t *loop, const loop_future *futures, size_t count,
                                     int64_t *results);

/* Waits for all the futures, whatever their results, and settles with the number that succeeded.
 * Settles with -ECANCELED if it was interrupted and that ended any of them. */
LOOP_FUTURE_API loop_future loop_all_settled(loop_t *loop, const loop_future *futures, size_t count,
                                             int64_t *results);

/* Settles with the first result, and interrupts the other futures. Fails with -EINVAL if count is
 * 0.
 *
 * Without `results`, a future that loses has consumed nothing: no item, byte, datagram, connection
 * or signal. That also holds inside loop_timeout and in a nested race, but not for what a coroutine
 * or a chain has received itself. Start the operations in the same callback as the race: if two
 * have both consumed something before it begins, the error handler is called with -LOOP_ELOST.
 *
 * With `results`, several futures may succeed, so look at each result. */
LOOP_FUTURE_API loop_future loop_race(loop_t *loop, const loop_future *futures, size_t count,
                                      int64_t *results);

/* Like loop_race, for the first success. If all fail, it settles with the failure of the first
 * future in the array. It passes none of their failures to the error handler. */
LOOP_FUTURE_API loop_future loop_any(loop_t *loop, const loop_future *futures, size_t count,
                                     int64_t *results);

/* Interrupts the future if it has not settled within the limit, and then settles with -ETIMEDOUT in
 * place of -ECANCELED. Any other result is passed on, even a late one, so nothing is lost. If there
 * is no memory for the timer, it interrupts the future at once, and settles with -ENOMEM in place
 * of -ECANCELED for as long as the reserve lasts. With LOOP_FOREVER it returns the same future. */
LOOP_FUTURE_API loop_future loop_timeout(loop_t *loop, loop_future future, loop_ns limit);

#ifdef __cplusplus
}
#endif

#endif
