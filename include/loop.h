/* libloop: an event loop with tasks, microtasks, timers and descriptor callbacks.
 *
 * These rules hold for every call:
 *
 *  - The loop owns its objects, and the program holds their ids. An id is never reused. A stale id,
 *    0 or another loop's id fails with -LOOP_EBADID, and an id of the wrong kind for a call with
 *    -LOOP_EKIND. A negative id is the error of an earlier call, and is returned again.
 *  - A result of 0 or more is success. A negative one is -errno, or one of the library's own error
 *    codes, such as -LOOP_EBADID. A failed call changes nothing. A NULL loop or callback fails with
 *    -EINVAL. A call that makes or queues something can fail with -ENOMEM, and fails with
 *    -ECANCELED once loop_free has begun.
 *  - A callback runs to completion, and only from the loop: never from inside the call that
 *    registered it. It must not leave by longjmp or by an exception.
 *  - A loop belongs to one thread at a time. While it runs, a call from any other thread fails with
 *    -LOOP_ETHREAD. Other threads reach it through a loop_sender.
 *  - After fork, the child may use or free the forking thread's loops without any call first.
 */
#ifndef LIBLOOP_LOOP_H
#define LIBLOOP_LOOP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The parts of the version of these headers. */
#define LOOP_VERSION_MAJOR 0
#define LOOP_VERSION_MINOR 2
#define LOOP_VERSION_PATCH 0

/* The version of these headers as one number: 10203 for 1.2.3. */
#define LOOP_VERSION (LOOP_VERSION_MAJOR * 10000 + LOOP_VERSION_MINOR * 100 + LOOP_VERSION_PATCH)

/* The static library is compiled with this empty, so a shared object that holds it exports none of
 * it, and no function of the same name in the host can take the place of one. */
#ifndef LOOP_API
#ifdef __GNUC__
#define LOOP_API __attribute__((visibility("default")))
#else
#define LOOP_API
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Types ---- */

/* An event loop. */
typedef struct loop_t loop_t;

/* A handle through which other threads reach a loop. */
typedef struct loop_sender loop_sender;

/* Names an object of a loop if it is above 0. 0 means no object, and a negative value is an error.
 * An id uses all of its bits, so it fits neither a double nor a 32-bit pointer. */
typedef int64_t loop_id;

/* Nanoseconds: a duration, or a time on the monotonic clock. A negative duration means 0. */
typedef int64_t loop_ns;

/* A microsecond, a millisecond and a second, as values of loop_ns. */
#define LOOP_US INT64_C(1000)
#define LOOP_MS INT64_C(1000000)
#define LOOP_SEC INT64_C(1000000000)

/* A time or a duration that means never, as any larger value does. Adding a time to it cannot
 * overflow. */
#define LOOP_FOREVER (INT64_C(1) << 62)

/* Event bits. A watcher can ask for any of these except LOOP_HANGUP and LOOP_ERROR. */
#define LOOP_READ 1U
#define LOOP_WRITE 2U
#define LOOP_HANGUP 4U
#define LOOP_ERROR 8U
#define LOOP_HALF_CLOSED 16U /* the peer has ended its output, even if input is still unread */
#define LOOP_PRIORITY 32U    /* there is priority data, such as TCP's urgent byte: see POLLPRI */

/* The callback of a task, a timer, a frame or a hook. */
typedef void loop_fn(loop_t *loop, void *arg);

/* The callback of a descriptor watcher. */
typedef void loop_fd_fn(loop_t *loop, int fd, unsigned events, void *arg);

/* The callback of a signal watcher. */
typedef void loop_signal_fn(loop_t *loop, int signo, void *arg);

/* An allocator. It works as realloc does, and frees the block when size is 0. It is never asked to
 * free NULL. */
typedef void *loop_allocator_fn(void *context, void *block, size_t size);

/* The options of loop_new. Fill this with designated initialisers. Zero means the default. */
typedef struct loop_options {
    /* "epoll", "kqueue" or "poll". The default is the first of these that the system has. */
    const char *backend;

    /* The time between frames: see loop_frame. The default is 1/60 s. */
    loop_ns frame_period;

    /* Use a virtual clock, for tests. It starts at 0. When the loop would wait for a deadline, the
     * clock jumps there instead, though no further than max_wait. It stands still while I/O is
     * ready, while a job is running, and while a sender keeps the loop alive. */
    bool virtual_time;

    /* The source of the loop's memory. Any thread may call it, until the loop and all of its
     * senders have been freed. */
    loop_allocator_fn *allocator;
    void *allocator_context;

    /* Called for each task, microtask and post that loop_free discards. It may cancel objects. */
    void (*dropped)(loop_fn *fn, void *arg);

    /* Room to grow. Leave it zero. */
    void *reserved[4];
} loop_options;

/* ---- The loop ---- */

/* Returns the version of the library that the program is running with, in the form of
 * LOOP_VERSION. */
LOOP_API unsigned loop_version(void);

/* Makes a loop; options may be NULL. Returns NULL and sets errno on failure: ENOTSUP if the system
 * lacks the backend, EINVAL if `reserved` is not zero, ENOMEM, EMFILE or ENFILE. */
LOOP_API loop_t *loop_new(const loop_options *options);

/* Frees the loop and every object in it. It first interrupts every operation and runs the consumers
 * of their futures, so it can block: it waits for jobs that have started, for child processes to
 * end, and for streams that are closing. Queued tasks are discarded, and timers and watchers do not
 * run again. Descriptors that the loop only watched stay open. docs/lifetimes.md has the steps.
 *
 * Returns 0, even if `loop` is NULL. Fails with -LOOP_ERUNNING in one of the loop's own
 * callbacks. */
LOOP_API int loop_free(loop_t *loop);

/* Runs turns until nothing keeps the loop alive, or until loop_stop. One turn is:
 *
 *  1. The before-wait hooks, a wait for I/O or the next deadline, and the after-wait hooks.
 *  2. The tasks that had been queued or posted when the wait ended, first in, first out.
 *  3. The callbacks of ready descriptors, of signals and of loop_on_wake.
 *  4. The timers that were due, by deadline. Ties run in the order that they were last set.
 *  5. The after-turn hooks.
 *
 * The microtask queue is drained after every callback. Anything else that is queued, set or watched
 * after the wait belongs to a later turn.
 *
 * These keep the loop alive: a queued task, microtask or post, a timer, a frame request, a signal
 * watcher, a descriptor watcher that is not paused, an operation in progress, and a sender that was
 * made with keep_alive.
 *
 * Returns 0 if nothing keeps the loop alive, and 1 if it was stopped while something does. Fails
 * with -LOOP_ERUNNING in one of the loop's own callbacks, and with the kernel's error if that
 * refuses the wait. */
LOOP_API int loop_run(loop_t *loop);

/* Runs one turn, and then the before-wait hooks once more. The turn waits for max_wait at most. It
 * does not wait if nothing keeps the loop alive, or if a microtask was queued. Returns 1 if
 * something still keeps the loop alive, and otherwise 0. Fails as loop_run does. */
LOOP_API int loop_run_once(loop_t *loop, loop_ns max_wait);

/* Runs turns without ever waiting, until nothing is ready or the budget is spent, and then runs the
 * before-wait hooks once more. The budget is checked after every callback and microtask, but not
 * after hooks, so a budget of 0 runs one callback. Returns and fails as loop_run_once does. */
LOOP_API int loop_run_for(loop_t *loop, loop_ns budget);

/* Ends the run when the running callback or microtask returns. Outside a run it does nothing. The
 * next run drains the microtasks and starts a new turn, in which whatever was due keeps its order.
 * If eight turns in a row are cut short, by this call or by a budget, the last is finished before
 * another starts, so that tasks cannot starve descriptors and timers. Returns 0. */
LOOP_API int loop_stop(loop_t *loop);

/* Returns 1 if something keeps the loop alive, and otherwise 0. */
LOOP_API int loop_is_alive(loop_t *loop);

/* Returns the loop that is running on this thread, or NULL. If one loop's callback runs another,
 * this is the inner one. */
LOOP_API loop_t *loop_current(void);

/* ---- Tasks ---- */

/* Queues fn to run once, after the tasks that are already queued. */
LOOP_API int loop_task(loop_t *loop, loop_fn *fn, void *arg);

/* Queues fn to run as soon as the running callback and earlier microtasks have returned. Outside a
 * run, it runs first in the next one. An endless chain of microtasks starves everything else. */
LOOP_API int loop_microtask(loop_t *loop, loop_fn *fn, void *arg);

/* ---- Other threads and signal handlers ---- */

/* Makes a sender, on the loop's thread. Threads may share it, and it may outlive the loop. With
 * keep_alive, it keeps the loop alive until it is freed. Returns NULL and sets errno on failure. */
LOOP_API loop_sender *loop_sender_new(loop_t *loop, bool keep_alive);

/* Queues fn as a task, from any thread but not from a signal handler. One thread's posts run in
 * order. Fails with -EAGAIN while 2^24 posts are waiting. Fails with -ECANCELED once the loop is
 * freed, and in a forked child if the sender is the parent's. */
LOOP_API int loop_post(loop_sender *sender, loop_fn *fn, void *arg);

/* Makes the loop run its loop_on_wake hooks in its next turn. It takes no lock and needs no memory,
 * so it is safe in a signal handler as well as on any thread. Several calls may be merged into one
 * run of the hooks, which begins after the last of them. Fails with -ECANCELED as loop_post
 * does. */
LOOP_API int loop_wake(loop_sender *sender);

/* Adds a hook that runs after loop_wake has been called with any of this loop's senders. Returns
 * its id. The hook does not keep the loop alive; a sender can. */
LOOP_API loop_id loop_on_wake(loop_t *loop, loop_fn *fn, void *arg);

/* Frees a sender, from any thread. What it has posted still runs. NULL is allowed. */
LOOP_API void loop_sender_free(loop_sender *sender);

/* ---- Time ---- */

/* Returns the time at which this turn's wait ended. Outside a run, returns loop_clock. */
LOOP_API loop_ns loop_now(loop_t *loop);

/* Reads the loop's clock, which is CLOCK_MONOTONIC or the virtual one, and returns the time. */
LOOP_API loop_ns loop_clock(loop_t *loop);

/* Runs fn once, no sooner than delay after this call. Returns the timer's id, which is valid until
 * fn returns, so fn can reschedule it. */
LOOP_API loop_id loop_after(loop_t *loop, loop_ns delay, loop_fn *fn, void *arg);

/* Like loop_after, for a time on the loop's clock. It does not read the clock, so on a hot path
 * loop_at(loop, loop_now(loop) + timeout, ...) is the cheaper call. */
LOOP_API loop_id loop_at(loop_t *loop, loop_ns when, loop_fn *fn, void *arg);

/* Runs fn at each multiple of period after this call, without drift, until it is cancelled. Ticks
 * that are missed in a stall are skipped, so a period of 1 runs fn once in every turn. Returns the
 * timer's id. Fails with -EINVAL if period is 0 or less. */
LOOP_API loop_id loop_every(loop_t *loop, loop_ns period, loop_fn *fn, void *arg);

/* Moves a timer's next run to delay after this call, even if it was due in this turn. A repeating
 * timer counts its periods from there. It needs no memory. */
LOOP_API int loop_reschedule(loop_t *loop, loop_id timer, loop_ns delay);

/* Like loop_reschedule, for a time on the loop's clock. It does not read the clock. */
LOOP_API int loop_reschedule_at(loop_t *loop, loop_id timer, loop_ns when);

/* Returns the time at which a timer, a frame request, or a pending future of loop_sleep or
 * loop_timeout is next due, or LOOP_FOREVER. Fails with -LOOP_EKIND if it has no deadline. */
LOOP_API loop_ns loop_deadline(loop_t *loop, loop_id id);

/* Runs fn once, in the next frame, as requestAnimationFrame does. Frames fall on the multiples of
 * frame_period, and a request is due at the first one after this call. A due frame runs ahead of
 * any callback but a microtask. Missed frames are skipped, and at least one other callback can run
 * between two frames. Returns the request's id. */
LOOP_API loop_id loop_frame(loop_t *loop, loop_fn *fn, void *arg);

/* ---- Descriptors and signals ---- */

/* Runs fn in every turn in which fd is ready for one of `events`. With 0, the watcher starts
 * paused. Readiness is only a hint, so make fd non-blocking. A descriptor may have any number of
 * watchers. Regular files and /dev/null are always ready to read and write.
 *
 * LOOP_HANGUP and LOOP_ERROR come together with the bits that were asked for, so the next read or
 * write finds the cause. A peer's half-close is LOOP_READ, with read returning 0.
 *
 * Cancel the watcher when you close fd. Either may come first, within one callback.
 *
 * Returns the watcher's id. Fails with -EBADF for a bad descriptor, -EINVAL for unknown bits, and
 * -ENOSPC at the kernel's limit. Fails with -ENOTSUP for LOOP_PRIORITY on kqueue, and for
 * LOOP_HALF_CLOSED on kqueue and where poll has no POLLRDHUP. */
LOOP_API loop_id loop_watch(loop_t *loop, int fd, unsigned events, loop_fd_fn *fn, void *arg);

/* Changes what a watcher asks for. With 0 it is paused: its callback does not run, and it does not
 * keep the loop alive. Resuming can fail as loop_watch does. Other changes reach the kernel before
 * the next wait, and if the kernel refuses one, the callback receives LOOP_ERROR. */
LOOP_API int loop_rewatch(loop_t *loop, loop_id watcher, unsigned events);

/* Makes or changes the watcher of fd that has this fn and arg, or cancels it if `events` is 0. It
 * is for a library that names its sockets by number, so that there is no id to keep. It never finds
 * a paused watcher. Returns the watcher's id, or 0 if there is none now. Fails as loop_watch does.
 */
LOOP_API loop_id loop_set_watch(loop_t *loop, int fd, unsigned events, loop_fd_fn *fn, void *arg);

/* Runs fn, from the loop, each time that the process catches signo. Every watcher in every loop
 * runs, whichever thread caught the signal; at least one thread must have it unblocked. When the
 * process's last watcher of a signal ends, the earlier disposition is restored. Returns the
 * watcher's id. Fails with -EINVAL if signo is no signal, or is KILL, STOP, SEGV, BUS, FPE or
 * ILL. */
LOOP_API loop_id loop_signal(loop_t *loop, int signo, loop_signal_fn *fn, void *arg);

/* Makes a signal watcher that calls loop_stop, and does not keep the loop alive. It ends with the
 * first signal, so a second one still ends a program whose clean-up hangs. Returns and fails as
 * loop_signal does. */
LOOP_API loop_id loop_stop_on_signal(loop_t *loop, int signo);

/* ---- Hooks ----
 *
 * Hooks run in the order in which they were added, and do not keep the loop alive. */

/* Runs fn in every turn, before the wait. It also runs before loop_run decides that nothing keeps
 * the loop alive, so it may add something that does. Returns the hook's id. */
LOOP_API loop_id loop_before_wait(loop_t *loop, loop_fn *fn, void *arg);

/* Runs fn in every turn, after the wait and before the turn's callbacks. Returns the hook's id. */
LOOP_API loop_id loop_after_wait(loop_t *loop, loop_fn *fn, void *arg);

/* Runs fn at the end of every turn, after its callbacks, even if loop_stop or a budget has cut the
 * turn short. Returns the hook's id. */
LOOP_API loop_id loop_after_turn(loop_t *loop, loop_fn *fn, void *arg);

/* Calls `before` just before each wait and `after` just after it, exactly once each, with no
 * callback in between. Use it to release a lock while the loop sleeps. It covers waits that do not
 * block, and those of loop_free. With several, the `after` functions run in reverse order. From
 * the first to the last, every call on the loop fails with -LOOP_ERUNNING. Returns the hook's id.
 */
LOOP_API loop_id loop_around_wait(loop_t *loop, void (*before)(void *arg), void (*after)(void *arg),
                                  void *arg);

/* ---- Any object ---- */

/* Ends an object, and makes its id stale. Its callback does not run again, even if it was already
 * due in this turn. Fails with -LOOP_EKIND for a future: use loop_interrupt. docs/lifetimes.md says
 * what this does to each kind of object. */
LOOP_API int loop_cancel(loop_t *loop, loop_id id);

/* Sets whether an object may keep the loop alive. If it may not, its callback still runs in any
 * turn, but no run waits or continues for its sake. */
LOOP_API int loop_keep_alive(loop_t *loop, loop_id id, bool keep);

/* Arranges for release(arg) to be called exactly once after the object has ended, whether it
 * expires, is cancelled or its loop is freed. `arg` is that of the object's callback. If the
 * object's callback is running, release is called when that returns. Otherwise it is called before
 * loop_cancel or loop_close returns, or else before the next callback. It may call the loop, for
 * example to cancel a timer, but cannot run it, free it or await. A second call replaces the
 * first. */
LOOP_API int loop_on_end(loop_t *loop, loop_id id, void (*release)(void *arg));

/* Returns the id of the object whose callback is running. Returns 0 in a task or a microtask, and
 * outside a run. */
LOOP_API loop_id loop_self(const loop_t *loop);

/* One entry of loop_list. */
typedef struct loop_object_info {
    loop_id id;

    /* A static string: "timer", "watcher", "signal", "frame", "hook", "future", "coroutine", "job",
     * "channel", "semaphore", "event", "group", "stream", "listener", "UDP socket", "process" or
     * "path watch". */
    const char *kind;

    bool keeps_alive;

    /* Room to grow. */
    void *reserved[4];
} loop_object_info;

/* Describes up to `capacity` of the loop's objects, in no particular order. Returns how many there
 * are, which may be more. With a capacity of 0, `objects` may be NULL. */
LOOP_API int64_t loop_list(loop_t *loop, loop_object_info *objects, size_t capacity);

/* ---- Running inside another event loop ---- */

/* Returns a descriptor that is readable whenever a turn has something to do. A host loop waits on
 * it, and then calls loop_run_once(loop, 0). Do not read or close it. It stays the same open file
 * for the loop's life, except that a forked child must ask again. Fails with -ENOTSUP on the poll
 * backend. */
LOOP_API int loop_fd(loop_t *loop);

/* ---- Errors ----
 *
 * These codes are for causes that errno has no value for. Like errno's values, they are returned
 * negated. docs/errors.md says what to do about each. */

#define LOOP_EADDRESS 20001      /* the text is not an address */
#define LOOP_ENOPORT 20002       /* the address has no port */
#define LOOP_EPORT 20003         /* the port is neither a number up to 65535 nor a known service */
#define LOOP_ENOTNUMERIC 20004   /* the host is a name, and this call does no look-up */
#define LOOP_ENONAME 20005       /* there is no such name, or it has no address */
#define LOOP_ELOOKUPAGAIN 20006  /* the look-up failed for now, and may work later */
#define LOOP_ELOOKUPFAILED 20007 /* the look-up failed, and trying again will not help */
#define LOOP_ETRUNCATED 20008    /* the input ended part of the way through what was asked for */
#define LOOP_EDROPPED 20009      /* loop_free abandoned a coroutine that would not end */
#define LOOP_EIGNORED 20010      /* a coroutine is ignoring its interrupt */
#define LOOP_ELOST 20011         /* two operations had both consumed input before they were raced */
#define LOOP_ENOTLISTENING 20030 /* the socket to adopt is not listening */
#define LOOP_ETLS 20040          /* TLS failed: loop_tls_strerror says why */
#define LOOP_ECERTIFICATE 20041  /* the peer's certificate was not accepted */
#define LOOP_EWATCHLIMIT 20070   /* a tree needs more inotify watches than the user may have */

/* Mistakes in the use of <loop/thread.h>. */
#define LOOP_EWOULDSTALL 20080 /* a call that blocks was made from a running loop */
#define LOOP_ENOTHREADS 20081  /* the call works only in a loop of loop_main_threads */

/* Mistakes in the program. No system call returns these. */
#define LOOP_EBADID 20100        /* the id's object has ended, or it is not an id of this loop */
#define LOOP_ETAKEN 20101        /* the future already has a consumer */
#define LOOP_ENOTCOROUTINE 20102 /* the call works only in a coroutine of this loop */
#define LOOP_ETHREAD 20103       /* the loop is running on another thread */
#define LOOP_EKIND 20104         /* the id names the wrong kind of object for this call */
#define LOOP_ERUNNING 20105      /* the loop cannot be run or freed from one of its own callbacks */

/* Returns a description of a result. The text is valid until this thread calls this again. */
LOOP_API const char *loop_strerror(int64_t error);

#ifdef __cplusplus
}
#endif

#endif
