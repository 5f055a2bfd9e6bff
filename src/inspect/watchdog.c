/* A thread that reports a callback which does not return. */
#include "base/descriptor.h"
#include "base/thread.h"
#include "inspect/inspector.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum { CHECKS_PER_LIMIT = 4, LONGEST_SLEEP_MS = 60000 };

struct loop__watchdog {
    loop_stall_options options;
    const struct loop__inspector *inspector;
    pthread_t thread;
    int stop_pipe[2]; /* not every system can wait for a condition variable in monotonic time */

    /* Under the lock: what is running, and since when, or 0. */
    struct loop__lock lock;
    struct loop__subject subject;
    loop_stall stall;
    loop_ns since;
};

pthread_mutex_t *loop__watchdog_mutex(struct loop__watchdog *watchdog) {
    return &watchdog->lock.mutex;
}

void loop__watchdog_update(const loop_t *loop, const struct loop__inspector *inspector,
                           bool running) {
    struct loop__watchdog *watchdog = inspector->watchdog;
    const bool in_chain = inspector->chain.length > 1;
    const loop_ns start = in_chain ? inspector->chain.start : inspector->step.start;
    pthread_mutex_lock(&watchdog->lock.mutex);
    watchdog->subject = inspector->step.subject;
    watchdog->stall = loop__stall_of(inspector, in_chain);
    watchdog->since = running ? start - loop__virtual_now(loop) : 0;
    pthread_mutex_unlock(&watchdog->lock.mutex);
}

/* ---- On its own thread ---- */

/* Takes and returns the start of the last hang that was reported. */
static loop_ns check(struct loop__watchdog *watchdog, loop_ns reported) {
    struct loop__name name = {0};
    pthread_mutex_lock(&watchdog->lock.mutex);
    const struct loop__subject subject = watchdog->subject;
    const loop_ns since = watchdog->since;
    loop_stall stall = watchdog->stall;
    stall.duration = loop__monotonic() - since;
    const bool hangs = since && since != reported && stall.duration >= watchdog->options.watchdog;
    const char *label = hangs ? loop__label_of(watchdog->inspector, &subject) : NULL;
    if (label) snprintf(name.text, sizeof name.text, "%s", label);
    pthread_mutex_unlock(&watchdog->lock.mutex);
    if (!hangs) return reported;

    stall.name = label ? name.text : loop__name_of(NULL, &subject, &name);
    if (watchdog->options.on_hang) {
        watchdog->options.on_hang(&stall, watchdog->options.arg);
    } else {
        loop__stall_print(&stall, false);
    }
    return since;
}

static void *run(void *arg) {
    struct loop__watchdog *watchdog = arg;
    const loop_ns ms = watchdog->options.watchdog / CHECKS_PER_LIMIT / LOOP_MS;
    const int timeout = ms > 0 ? (int)loop__earlier(ms, LONGEST_SLEEP_MS) : 1;
    struct pollfd stop = {.fd = watchdog->stop_pipe[0], .events = POLLIN};
    for (loop_ns reported = 0; poll(&stop, 1, timeout) <= 0;) reported = check(watchdog, reported);
    return NULL;
}

/* ---- On the loop's thread ---- */

int loop__watchdog_new(loop_t *loop, const loop_stall_options *options,
                       struct loop__watchdog **watchdog) {
    struct loop__watchdog *made = loop__memory_new(loop, sizeof *made);
    if (!made) return -ENOMEM;
    *made = (struct loop__watchdog){.options = *options, .inspector = loop__inspector_of(loop)};
    int result = loop__lock_init(&made->lock, NULL);
    if (result < 0) {
        loop__memory_free(loop, made);
        return result;
    }

    result = loop__open_pipe(made->stop_pipe);
    if (result < 0) made->stop_pipe[0] = made->stop_pipe[1] = -1;
    if (result == 0) result = loop__start_thread(&made->thread, run, made);
    if (result < 0) loop__watchdog_free(loop, made, false);
    *watchdog = result < 0 ? NULL : made;
    return result;
}

/* Closing the pipe would not stop the thread, since a forked child may hold it open. */
void loop__watchdog_free(loop_t *loop, struct loop__watchdog *watchdog, bool has_thread) {
    if (!watchdog) return;
    if (has_thread) {
        while (write(watchdog->stop_pipe[1], "", 1) < 0 && errno == EINTR) continue;
        pthread_join(watchdog->thread, NULL);
    }
    loop__close_descriptor(&watchdog->stop_pipe[0]);
    loop__close_descriptor(&watchdog->stop_pipe[1]);
    loop__lock_destroy(&watchdog->lock);
    loop__memory_free(loop, watchdog);
}
