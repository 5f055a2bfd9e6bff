/* A thread that reports a callback which does not return. */
#include "base/descriptor.h"
#include "base/thread.h"
#include "inspect/inspector.h"

#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum { LOOKS_PER_LIMIT = 4, LONGEST_NAP_MS = 60000 };

struct loop__watchdog {
    loop_ns limit;
    loop_hang_fn *on_hang;
    void *arg;
    const struct loop__labels *labels;
    pthread_t thread;
    unsigned fork_count;
    int dismissal[2]; /* a pipe, since not every system can wait for a condition in monotonic time
                       */

    /* Under the lock: what is running, and since when, or 0. */
    struct loop__lock lock;
    struct loop__subject subject;
    loop_stall stall;
    loop_ns since;
};

struct loop__lock *loop__watchdog_lock(struct loop__watchdog *watchdog) {
    return &watchdog->lock;
}

void loop__watchdog_show(const loop_t *loop, const struct loop__inspector *inspector,
                         bool running) {
    struct loop__watchdog *watchdog = inspector->watchdog;
    const bool in_chain = inspector->chain.length > 1;
    const loop_ns start = in_chain ? inspector->chain.start : inspector->step.start;
    pthread_mutex_lock(&watchdog->lock.mutex);
    watchdog->subject = inspector->step.subject;
    watchdog->stall = loop__stall_of(inspector, in_chain);
    watchdog->since = running ? start - loop->virtual_now : 0;
    pthread_mutex_unlock(&watchdog->lock.mutex);
}

/* ---- On its own thread ---- */

/* Takes and gives the start of the last hang that was reported. */
static loop_ns look(struct loop__watchdog *watchdog, loop_ns reported) {
    char name[LOOP_LABEL_SIZE];
    pthread_mutex_lock(&watchdog->lock.mutex);
    const struct loop__subject subject = watchdog->subject;
    const loop_ns since = watchdog->since;
    loop_stall stall = watchdog->stall;
    stall.duration = loop__monotonic() - since;
    const bool hangs = since && since != reported && stall.duration >= watchdog->limit;
    const char *label = hangs ? loop__label_of(watchdog->labels, &subject) : NULL;
    if (label) snprintf(name, sizeof name, "%s", label);
    pthread_mutex_unlock(&watchdog->lock.mutex);
    if (!hangs) return reported;

    struct loop__names room = {0};
    stall.name = label ? name : loop__plain_name(&subject, &room);
    if (watchdog->on_hang) {
        watchdog->on_hang(&stall, watchdog->arg);
    } else {
        loop__stall_print(&stall, false);
    }
    return since;
}

static void *keep_watch(void *arg) {
    struct loop__watchdog *watchdog = arg;
    const loop_ns nap = loop__earlier(watchdog->limit / LOOKS_PER_LIMIT / LOOP_MS, LONGEST_NAP_MS);
    struct pollfd dismissal = {.fd = watchdog->dismissal[0], .events = POLLIN};
    for (loop_ns reported = 0; poll(&dismissal, 1, nap > 0 ? (int)nap : 1) <= 0;) {
        reported = look(watchdog, reported);
    }
    return NULL;
}

/* ---- On the loop's ---- */

static void dismantle(const loop_t *loop, struct loop__watchdog *watchdog) {
    loop__close_descriptor(&watchdog->dismissal[0]);
    loop__close_descriptor(&watchdog->dismissal[1]);
    loop__lock_destroy(&watchdog->lock);
    loop__deallocate(&loop->allocator, watchdog);
}

int loop__watchdog_new(loop_t *loop, const struct loop__labels *labels,
                       const loop_stall_options *options, struct loop__watchdog **watchdog) {
    struct loop__watchdog *made = loop__allocate(&loop->allocator, sizeof *made);
    if (!made) return -ENOMEM;
    *made = (struct loop__watchdog){.limit = options->watchdog,
                                    .on_hang = options->on_hang,
                                    .arg = options->arg,
                                    .labels = labels,
                                    .fork_count = loop__fork_count};
    int result = loop__lock_init(&made->lock);
    if (result < 0) {
        loop__deallocate(&loop->allocator, made);
        return result;
    }

    result = loop__open_pipe(made->dismissal);
    if (result < 0) made->dismissal[0] = made->dismissal[1] = -1;
    if (result == 0) result = loop__start_thread(&made->thread, keep_watch, made);
    if (result < 0) {
        dismantle(loop, made);
        return result;
    }
    *watchdog = made;
    return 0;
}

/* Closing the pipe would not do, since a forked child may hold it open. */
void loop__watchdog_free(loop_t *loop, struct loop__watchdog *watchdog) {
    if (!watchdog) return;
    if (watchdog->fork_count == loop__fork_count) {
        while (write(watchdog->dismissal[1], "", 1) < 0 && errno == EINTR) continue;
        pthread_join(watchdog->thread, NULL);
    }
    dismantle(loop, watchdog);
}
