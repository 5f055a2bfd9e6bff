/* Inspection: what blocked a loop, why it does not exit, and where its time goes.
 *
 * Each tool can be started and stopped at any time. None keeps the loop alive, or changes the order
 * of callbacks. Times are real ones; with virtual_time, each jump of the clock is added to the wait
 * in which it was made.
 */
#ifndef LIBLOOP_INSPECT_H
#define LIBLOOP_INSPECT_H

#include <loop.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Labels ----
 *
 * A callback is named by the first of these that it has: its object's label, its function's label,
 * its symbol if dladdr knows that, or FILE+0xOFFSET, for `addr2line -f -e FILE 0xOFFSET`. */

/* A buffer size that is enough for the longest label and its NUL. */
#define LOOP_LABEL_SIZE 256

/* Names an object, a future or a coroutine, until it ends. The text is copied, and may hold any
 * bytes. It replaces an earlier label, even in what has been traced, and NULL removes that. Fails
 * with -ENAMETOOLONG if the text does not fit in LOOP_LABEL_SIZE. A negative id is passed on, so
 * the call that makes the object can be the argument. */
LOOP_API int loop_label(loop_t *loop, loop_id id, const char *text);

/* Like loop_label, for a function, wherever this loop calls it. This is the only way to name a
 * task. */
LOOP_API int loop_label_function(loop_t *loop, void (*fn)(void), const char *text);

/* Labels a function of any type with its own name. */
#define LOOP_LABEL_FUNCTION(loop, fn) loop_label_function((loop), (void (*)(void))(fn), #fn)

/* ---- The dump ---- */

/* Lists the loop's objects as text: what keeps it alive, what waits without doing so, and the rest.
 * Returns how many things keep it alive, or the error of a write. Like every call here that writes,
 * it blocks until it has finished, and raises no SIGPIPE. */
LOOP_API int64_t loop_dump(loop_t *loop, int fd);

/* ---- Stalls ---- */

/* A report of a stall. It and its strings are valid until the handler returns. */
typedef struct loop_stall {
    const char *kind; /* "task", "timer", "coroutine", "microtask chain", ... */
    const char *name; /* for a chain, that of its latest microtask */
    loop_id id;       /* of its object, which may have ended, or 0 */
    loop_ns duration;
    uint64_t microtasks; /* in the chain so far, or 0 if this is not a chain */

    /* Room to grow. */
    void *reserved[4];
} loop_stall;

/* The handler for a stall that has ended. It runs on the loop's thread. */
typedef void loop_stall_fn(loop_t *loop, const loop_stall *stall, void *arg);

/* The handler for a callback that is still running. It runs on the watchdog's thread. */
typedef void loop_hang_fn(const loop_stall *stall, void *arg);

/* The options of loop_stall_start. Fill this with designated initialisers. Zero means the
 * default. */
typedef struct loop_stall_options {
    /* How long a callback or a chain of microtasks may take. The default is 50 ms. */
    loop_ns threshold;

    /* Runs just after a callback that took longer, and may call the loop. A chain is reported once,
     * as soon as it passes the threshold, so loop_stop can end one that would never end. The
     * default writes a line to standard error. */
    loop_stall_fn *on_stall;

    /* Starts a thread that reports a callback or chain that is still running after this long. It
     * checks four times in each such period, but no more than once a millisecond. A forked child
     * does not inherit it. The default is no thread. */
    loop_ns watchdog;

    /* Runs on that thread, once for each hang, and so cannot call the loop. The default writes a
     * line to standard error. */
    loop_hang_fn *on_hang;

    void *arg; /* passed to both handlers */

    /* Room to grow. Leave it zero. */
    void *reserved[4];
} loop_stall_options;

/* Starts reporting stalls, or changes the options, which may be NULL. Until the reports stop, a
 * coroutine that overflows its stack is also named on standard error. For that the library handles
 * SIGSEGV and SIGBUS, and passes each on to the handler or the default action that it had before.
 * Fails with -EINVAL if `reserved` is not zero. Starting a watchdog can fail with -EAGAIN, -EMFILE
 * or -ENFILE. */
LOOP_API int loop_stall_start(loop_t *loop, const loop_stall_options *options);

/* Stops reporting stalls, if that had started, and waits for a running on_hang to return. */
LOOP_API int loop_stall_stop(loop_t *loop);

/* ---- Traces ---- */

/* The options of loop_trace_start. Fill this with designated initialisers. Zero means the
 * default. */
typedef struct loop_trace_options {
    /* How many events are kept, at about 100 bytes each. The default is 100,000. An event is a
     * callback, a wait, the beginning or end of an object, or a change of a timer's deadline. */
    size_t capacity;

    /* Room to grow. Leave it zero. */
    void *reserved[4];
} loop_trace_options;

/* The formats in which a trace can be written. */
typedef enum loop_trace_format {
    LOOP_TRACE_JSON, /* Chrome's trace events, which Perfetto opens */
    LOOP_TRACE_HTML  /* a page that plays the trace, and needs no other file */
} loop_trace_format;

/* Starts recording, in place of any earlier trace; options may be NULL. The ring buffer for the
 * events is allocated now. Once it is full, each new event replaces the oldest, and the trace says
 * how many were dropped. */
LOOP_API int loop_trace_start(loop_t *loop, const loop_trace_options *options);

/* Stops recording, and keeps what was recorded. If it fails with -ENOMEM, recording has still
 * stopped, but the trace lacks the names of what was queued, and any object that has no event in
 * the ring. Fails with -ENOENT if there is no trace. */
LOOP_API int loop_trace_stop(loop_t *loop);

/* Stops recording and frees the trace, as loop_free also does. Fails with -ENOENT if there is no
 * trace. */
LOOP_API int loop_trace_discard(loop_t *loop);

/* Writes what has been recorded so far, which leaves out a callback that is still running. Fails
 * with -ENOENT if there is no trace. It can also fail with -ENOMEM or the error of a write, after
 * which the output is incomplete. */
LOOP_API int loop_trace_write(loop_t *loop, int fd, loop_trace_format format);

/* Like loop_trace_write, but creates or overwrites a file. The end of the path, ".json" or ".html",
 * selects the format. Fails with -EINVAL for any other ending. */
LOOP_API int loop_trace_save(loop_t *loop, const char *path);

/* ---- Metrics ---- */

/* The figures that loop_metrics_read stores. Everything is counted from loop_metrics_start. The
 * library's own callbacks count too: a coroutine resumes as a task, a `then` is a microtask, and a
 * sleep has a timer. */
typedef struct loop_metrics {
    uint64_t turns;

    struct {
        uint64_t tasks, microtasks, timers, descriptors, signals, frames, hooks;
    } callbacks;

    /* The time within runs that was spent outside the wait, and in it. */
    loop_ns busy, idle;
    loop_ns longest_callback;

    /* How many entries each queue has now, and the most that it had between two callbacks. */
    struct {
        uint64_t now, most;
    } task_queue, microtask_queue;

    /* How long after their deadlines timers ran. The percentiles are up to 1/16 too high. */
    struct {
        loop_ns p50, p90, p99, p999, most;
    } lateness;

    /* Frames that were skipped while a request was waiting. */
    uint64_t missed_frames;

    /* Room to grow. */
    void *reserved[4];
} loop_metrics;

/* Starts counting, from zero. Only the first call needs memory. */
LOOP_API int loop_metrics_start(loop_t *loop);

/* Stores the figures so far in *metrics. Fails with -ENOENT if they are not being counted. */
LOOP_API int loop_metrics_read(loop_t *loop, loop_metrics *metrics);

/* Stops counting, if it had started. */
LOOP_API int loop_metrics_stop(loop_t *loop);

#ifdef __cplusplus
}
#endif

#endif
