/* libloop: an event loop with tasks, microtasks, timers and descriptor callbacks.
 *
 * Three rules hold for every call:
 *
 *  - The loop owns its objects and the program holds ids. An id is never reused, so a stale one
 *    is -ENOENT, as is 0. So is a negative one, though the layers in <loop/...> pass that on as
 *    the error that it is. An id of the wrong kind for a call is -EINVAL.
 *  - A result of 0 or more is success, and a negative one is -errno. A failed call changes
 *    nothing. A NULL loop or callback is -EINVAL. A call that makes or queues something can also
 *    give -ENOMEM, and gives -ECANCELED once loop_free has begun.
 *  - A callback runs to completion, and only from the loop: never from inside the call that
 *    registered it. It must not leave by longjmp or by an exception.
 *
 * A loop belongs to one thread at a time; other threads reach it through a loop_sender. After
 * fork, the child may use or free the forking thread's loops with no call to make first.
 */
#ifndef LIBLOOP_LOOP_H
#define LIBLOOP_LOOP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOOP_VERSION_MAJOR 0
#define LOOP_VERSION_MINOR 1
#define LOOP_VERSION_PATCH 0

#ifdef __GNUC__
#define LOOP_API __attribute__((visibility("default")))
#else
#define LOOP_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Types ---- */

typedef struct loop_t loop_t;

/* Another thread's way into a loop. */
typedef struct loop_sender loop_sender;

/* Above 0: an object of this loop. 0: none. Below 0: -errno. It needs all its bits, so it fits
 * neither a double nor a 32-bit pointer. */
typedef int64_t loop_id;

/* Nanoseconds: a duration, or a time on the monotonic clock. A negative duration means 0. */
typedef int64_t loop_ns;

#define LOOP_US INT64_C(1000)
#define LOOP_MS INT64_C(1000000)
#define LOOP_SEC INT64_C(1000000000)

/* This, or anything larger, means never. Adding a time to it cannot overflow. */
#define LOOP_FOREVER (INT64_C(1) << 62)

/* Event bits. A watcher asks for the first two, and can be given all four. */
#define LOOP_READ 1U
#define LOOP_WRITE 2U
#define LOOP_HANGUP 4U
#define LOOP_ERROR 8U

typedef void loop_fn(loop_t *loop, void *arg);
typedef void loop_fd_fn(loop_t *loop, int fd, unsigned events, void *arg);
typedef void loop_signal_fn(loop_t *loop, int signo, void *arg);

/* Works as realloc does, and frees the block when size is 0. It is never asked to free NULL. */
typedef void *loop_allocator_fn(void *context, void *block, size_t size);

/* Fill this with designated initialisers. Zero means the default. */
typedef struct loop_options {
    /* "epoll", "kqueue" or "poll". The default is the first of these that the system has. */
    const char *backend;

    /* The spacing of frames: see loop_frame. The default is 1/60 s. */
    loop_ns frame_period;

    /* The clock starts at 0, and moves only when the loop would wait for a deadline: it jumps
     * there, though no further than max_wait. It stands still while I/O is ready, or while a
     * job or a sender with keep_alive is out. */
    bool virtual_time;

    /* The source of the loop's memory. Any thread may call it, until the loop and all of its
     * senders are freed. */
    loop_allocator_fn *allocator;
    void *allocator_context;

    /* Told of each task, microtask and post that loop_free discards. It must not call the loop. */
    void (*dropped)(loop_fn *fn, void *arg);

    /* Room to grow. Leave it zero. */
    void *reserved[8];
} loop_options;

/* ---- The loop ---- */

/* Makes a loop; options may be NULL. Fails with NULL and errno: ENOTSUP for a backend that is
 * not there, EINVAL if `reserved` is not zero, ENOMEM, EMFILE or ENFILE. */
LOOP_API loop_t *loop_new(const loop_options *options);

/* Frees the loop and every object in it. Descriptors that it only watched stay open. NULL is
 * fine. Gives -EBUSY from one of the loop's own callbacks. */
LOOP_API int loop_free(loop_t *loop);

/* Runs turns until no work is left (0), or until loop_stop leaves some (1). One turn is:
 *
 *  1. The before-wait hooks, a wait for I/O or the next deadline, and the after-wait hooks.
 *  2. The tasks that were queued or posted when the wait ended, first in, first out.
 *  3. The callbacks of ready descriptors and signals.
 *  4. The timers that were due, by deadline, with ties in the order they were last armed.
 *
 * The microtask queue is drained after every callback. Anything else that is queued, armed or
 * watched after the wait belongs to a later turn.
 *
 * Work is a waiting task, microtask or post, or something that can still wake the loop: a timer,
 * frame, signal watcher, unpaused watcher, operation in flight or sender with keep_alive.
 *
 * Like the other two ways to run, it gives -EBUSY from one of the loop's own callbacks, and
 * passes on the error if the kernel refuses the wait. */
LOOP_API int loop_run(loop_t *loop);

/* Runs one turn, which waits for max_wait at most, and not at all if there is no work or a
 * microtask was waiting. Runs the before-wait hooks once more before it returns. Gives 1 if work is
 * left, or 0. */
LOOP_API int loop_run_once(loop_t *loop, loop_ns max_wait);

/* Runs turns, never waiting, until nothing is ready or the budget is spent. The budget is checked
 * after every callback and microtask, so 0 runs one; hooks alone never end the run. Runs the
 * before-wait hooks once more before it returns. Gives 1 if work is left, or 0. */
LOOP_API int loop_run_for(loop_t *loop, loop_ns budget);

/* Ends the run when the running callback or microtask returns; outside a run it does nothing.
 * The next run drains the microtasks and starts a new turn, in which what was due keeps its
 * order. After eight turns in a row are cut short, by this call or by a budget, the last is
 * finished before another starts, so that tasks cannot starve descriptors and timers. */
LOOP_API void loop_stop(loop_t *loop);

/* The loop that is running on this thread (the innermost, if one runs another), or NULL. */
LOOP_API loop_t *loop_current(void);

/* ---- Tasks ---- */

/* Queues fn to run once, after the tasks that are already queued. */
LOOP_API int loop_task(loop_t *loop, loop_fn *fn, void *arg);

/* Queues fn to run as soon as the running callback and earlier microtasks have returned, or first
 * in the next run. A chain of microtasks that never ends starves everything else. */
LOOP_API int loop_microtask(loop_t *loop, loop_fn *fn, void *arg);

/* ---- Other threads ---- */

/* Makes a sender, on the loop's thread. Threads may share it, and it may outlive the loop. With
 * keep_alive it counts as work until it is freed. Fails with NULL and errno. */
LOOP_API loop_sender *loop_sender_new(loop_t *loop, bool keep_alive);

/* Queues fn as a task, from any thread but not from a signal handler. One thread's posts run in
 * order. Gives -EAGAIN while 2^24 posts are waiting, and -ECANCELED once the loop is freed or, in
 * a forked child, if the sender is the parent's. */
LOOP_API int loop_post(loop_sender *sender, loop_fn *fn, void *arg);

/* Frees a sender, from any thread. What it has posted still runs. NULL is fine. */
LOOP_API void loop_sender_free(loop_sender *sender);

/* ---- Time ---- */

/* The time at which this turn's wait ended. While the loop is not running, the clock's time. */
LOOP_API loop_ns loop_now(loop_t *loop);

/* Reads the clock: CLOCK_MONOTONIC, or the virtual one. */
LOOP_API loop_ns loop_clock(loop_t *loop);

/* Runs fn once, no sooner than delay after this call. The id lives until fn returns, so fn can
 * reschedule it. */
LOOP_API loop_id loop_after(loop_t *loop, loop_ns delay, loop_fn *fn, void *arg);

/* Like loop_after, for a time on the loop's clock. It reads no clock, so on a hot path
 * loop_at(loop, loop_now(loop) + timeout, ...) is the cheaper call. */
LOOP_API loop_id loop_at(loop_t *loop, loop_ns when, loop_fn *fn, void *arg);

/* Runs fn at each multiple of period after this call, without drift, until it is cancelled. Ticks
 * that a stall missed are skipped. A period of 0 or less is -EINVAL. */
LOOP_API loop_id loop_every(loop_t *loop, loop_ns period, loop_fn *fn, void *arg);

/* Moves a timer's next run to delay after this call, even if it was due in this turn. A repeating
 * timer counts its periods from there. It needs no memory. */
LOOP_API int loop_reschedule(loop_t *loop, loop_id timer, loop_ns delay);

/* Like loop_reschedule, for a time on the loop's clock. It reads no clock. */
LOOP_API int loop_reschedule_at(loop_t *loop, loop_id timer, loop_ns when);

/* Runs fn once, in the next frame, as requestAnimationFrame does. Frames fall on the multiples of
 * frame_period, and a request is due at the first one after this call. A due frame goes ahead of
 * any callback but a microtask. Missed frames are skipped, and between two frames one other
 * callback always gets through. */
LOOP_API loop_id loop_frame(loop_t *loop, loop_fn *fn, void *arg);

/* ---- Descriptors, signals and hooks ---- */

/* Runs fn in every turn in which fd is ready for one of events: LOOP_READ, LOOP_WRITE, both, or 0
 * to start paused. Readiness is a hint, so make fd non-blocking. A descriptor may have any number
 * of watchers. Regular files and /dev/null are always ready.
 *
 * LOOP_HANGUP and LOOP_ERROR come together with the bits that were asked for, so the next read or
 * write finds the cause. A peer's half-close is plain LOOP_READ, with read returning 0.
 *
 * Cancel the watcher when you close fd: in either order, within one callback.
 *
 * Gives -EBADF for a bad descriptor, -EINVAL for other bits, and -ENOSPC at the kernel's limit. */
LOOP_API loop_id loop_watch(loop_t *loop, int fd, unsigned events, loop_fd_fn *fn, void *arg);

/* Changes what a watcher asks for. With 0 it is paused: it hears nothing, and is not work.
 * Resuming can fail as loop_watch does. Other changes reach the kernel before the next wait, and
 * if it refuses one, the watcher is given LOOP_ERROR. */
LOOP_API int loop_rewatch(loop_t *loop, loop_id watcher, unsigned events);

/* For a library that names its sockets by number, so that there is no id to keep. It makes or
 * changes the watcher of fd that has this fn and arg, and with 0 cancels it if there is one. Gives
 * the watcher, or 0 if there is none now, and fails as loop_watch does. It never finds a paused
 * watcher. */
LOOP_API loop_id loop_set_watch(loop_t *loop, int fd, unsigned events, loop_fd_fn *fn, void *arg);

/* Runs fn, from the loop, each time that the process catches signo. Every watcher in every loop
 * hears it, whichever thread caught it; some thread must have it unblocked. The earlier
 * disposition returns when the last watcher of all ends. Gives -EINVAL for a number that is no
 * signal, and for KILL, STOP, SEGV, BUS, FPE and ILL. */
LOOP_API loop_id loop_signal(loop_t *loop, int signo, loop_signal_fn *fn, void *arg);

/* Makes a signal watcher that calls loop_stop, and is not work. It ends with the first signal, so a
 * second one still ends a program whose clean-up hangs. */
LOOP_API loop_id loop_stop_on_signal(loop_t *loop, int signo);

/* Run fn in every turn, just before or just after the wait, in the order the hooks were added.
 * Hooks are not work, but a before-wait hook may add some: it runs before loop_run gives up. */
LOOP_API loop_id loop_before_wait(loop_t *loop, loop_fn *fn, void *arg);
LOOP_API loop_id loop_after_wait(loop_t *loop, loop_fn *fn, void *arg);

/* ---- Any object ---- */

/* Ends an object. Its callback does not run again, even if it was already due in this turn. */
LOOP_API int loop_cancel(loop_t *loop, loop_id id);

/* With false, the object stops counting as work: its callback still runs in any turn, but no run
 * waits or goes on for its sake. With true, it counts again. */
LOOP_API int loop_keep_alive(loop_t *loop, loop_id id, bool keep);

/* Has release(arg) called exactly once when the object ends, whether it expires, is cancelled or
 * its loop is freed. That is inside loop_cancel or, if the object's callback is running, when
 * that returns. It must not call the loop. A second call replaces the first. */
LOOP_API int loop_on_end(loop_t *loop, loop_id id, void (*release)(void *arg));

/* The object whose callback is running. It is 0 in a task or microtask, and outside a run. */
LOOP_API loop_id loop_self(const loop_t *loop);

/* ---- Hosts and errors ---- */

/* A descriptor that is readable whenever a turn has something to do. A host loop waits on it and
 * then calls loop_run_once(loop, 0). Do not read or close it. It stays the same open file for the
 * loop's life, except that a forked child must ask again. The poll backend gives -ENOTSUP. */
LOOP_API int loop_fd(loop_t *loop);

/* Causes for which errno has no value. Like those that it has, they come back negated. */
#define LOOP_EADDRESS 20001      /* the text is not an address */
#define LOOP_ENOPORT 20002       /* the address has no port */
#define LOOP_EPORT 20003         /* its port is neither a number up to 65535 nor a known service */
#define LOOP_ENOTNUMERIC 20004   /* its host is a name, and this call looks none up */
#define LOOP_ENONAME 20005       /* there is no such name, or it has no address */
#define LOOP_ELOOKUPAGAIN 20006  /* the look-up failed for now, and may work later */
#define LOOP_ELOOKUPFAILED 20007 /* the look-up failed, and trying again will not help */
#define LOOP_ETRUNCATED 20008    /* the input ended part of the way through what was asked for */
#define LOOP_EDROPPED 20009      /* a coroutine went on ignoring its interrupt */

/* Describes a result, in text that is valid until this thread's next call. */
LOOP_API const char *loop_strerror(int64_t error);

#ifdef __cplusplus
}
#endif

#endif
