/* Signal watchers. Each follows the process's count of its signal. */
#include "core/signal_handler.h"
#include "core/wakeup.h"

#include <signal.h>

struct loop__signals {
    bool subscribed;
    int limit; /* above every signal that has been watched */
    struct loop__subscriber subscriber;
    struct watched_signal {
        struct loop__callback_list watchers;
        unsigned collected; /* the process's count when this turn's wait ended */
        bool due;
    } by_number[LOOP__SIGNAL_LIMIT];
};

struct watcher {
    struct loop__object object;
    loop_signal_fn *fn;
    void *arg;
    int signo;
    unsigned delivered; /* the count up to which its callback has run */
    struct loop__link link;
};

static struct watcher *watcher_of(struct loop__link *link) {
    return LOOP__CONTAINER_OF(link, struct watcher, link);
}

bool loop__can_watch_signal(int signo) {
    static const int never[] = {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t i = 0; i < sizeof never / sizeof *never; i++) {
        if (signo == never[i]) return false;
    }
    return signo > 0 && signo < LOOP__SIGNAL_LIMIT;
}

static void end(loop_t *loop, struct loop__object *object) {
    struct watcher *watcher = (struct watcher *)object;
    if (loop__list_empty(&watcher->link)) return;
    loop__callback_list_remove(&loop->signals->by_number[watcher->signo].watchers, &watcher->link);
    loop__signal_handler_unwatch(&loop->signals->subscriber, watcher->signo);
    loop__set_active(loop, object, false);
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    const struct watcher *watcher = (const struct watcher *)object;
    description->fn = (loop__any_fn *)watcher->fn;
    description->signo = watcher->signo;
}

static void *callback_arg(const struct loop__object *object) {
    return ((const struct watcher *)object)->arg;
}

static const struct loop__kind signal_kind = {.tag = LOOP__SIGNAL_TAG,
                                              .name = "signal",
                                              .wind_down = end,
                                              .end = end,
                                              .callback_arg = callback_arg,
                                              .describe = describe};

LOOP__COLD int loop__signals_subscribe(loop_t *loop) {
    if (loop->signals->subscribed) return 0;
    int result = loop->backend->ops->open_wake(loop->backend);
    if (result == 0) result = loop__signal_handler_subscribe(&loop->signals->subscriber);
    loop->signals->subscribed = result == 0;
    return result;
}

static LOOP__COLD LOOP__NOINLINE int prepare(loop_t *loop, int signo) {
    const int result = loop__need_backend(loop);
    if (result < 0) return result;
    if (!loop->signals)
        loop->signals = loop__allocate_zeroed(&loop->allocator, sizeof *loop->signals);
    struct loop__signals *signals = loop->signals;
    if (!signals) return -ENOMEM;
    if (!signals->subscribed) signals->subscriber.loop = loop;
    while (signals->limit <= signo)
        loop__callback_list_init(&signals->by_number[signals->limit++].watchers);
    return loop__signals_subscribe(loop);
}

loop_id loop_signal(loop_t *loop, int signo, loop_signal_fn *fn, void *arg) {
    int result = loop__admit(loop, fn && loop__can_watch_signal(signo));
    if (result == 0) result = prepare(loop, signo);
    if (result < 0) return result;
    struct watcher *watcher = loop__object_new(loop, sizeof *watcher);
    if (!watcher) return -ENOMEM;

    struct watched_signal *signal = &loop->signals->by_number[signo];
    watcher->delivered = loop__signal_handler_count(signo);
    if (loop__list_empty(&signal->watchers.members)) signal->collected = watcher->delivered;
    result = loop__signal_handler_watch(&loop->signals->subscriber, signo);
    if (result < 0) {
        loop__object_free(loop, &watcher->object);
        return result;
    }
    /* If the handler was installed already, it may have counted a signal without waking us. */
    if (loop__signal_handler_count(signo) != watcher->delivered) loop__wake(loop);

    watcher->fn = fn;
    watcher->arg = arg;
    watcher->signo = signo;
    loop__list_append(&signal->watchers.members, &watcher->link);
    loop__set_active(loop, &watcher->object, true);
    return loop__object_publish(loop, &watcher->object, &signal_kind);
}

/* The count is read last, so each signal is either in it or gets the earlier disposition. */
LOOP__COLD unsigned loop__signal_cancel(loop_t *loop, loop_id id) {
    const struct watcher watcher = *(struct watcher *)loop__object_of(loop, id);
    loop__cancel(loop, id);
    return loop__signal_handler_count(watcher.signo) - watcher.delivered;
}

void loop__signals_collect(loop_t *loop) {
    for (int signo = 1; signo < loop->signals->limit; signo++) {
        struct watched_signal *signal = &loop->signals->by_number[signo];
        if (loop__list_empty(&signal->watchers.members)) continue;
        const unsigned count = loop__signal_handler_count(signo);
        if (count != signal->collected) signal->due = loop->signals_due = true;
        signal->collected = count;
    }
}

/* A callback or a microtask may end the watcher, so it is looked up each time. */
static bool deliver(loop_t *loop, const struct watched_signal *signal, loop_id id) {
    for (;;) {
        struct watcher *watcher = (struct watcher *)loop__object_of(loop, id);
        /* The counts wrap, and a watcher that was made after the wait may be ahead. */
        if (!watcher || (int)(signal->collected - watcher->delivered) <= 0) return true;
        watcher->delivered++;
        loop__enter_for(loop, LOOP__FOR_SIGNAL, &watcher->object);
        watcher->fn(loop, watcher->signo, watcher->arg);
        loop__leave(loop);
        if (!loop__checkpoint(loop)) return false;
    }
}

bool loop__signals_run(loop_t *loop) {
    for (int signo = 1; signo < loop->signals->limit; signo++) {
        struct watched_signal *signal = &loop->signals->by_number[signo];
        if (!signal->due) continue;
        for (struct loop__link *link = loop__callback_list_first(&signal->watchers); link;
             link = loop__callback_list_next(&signal->watchers)) {
            if (!deliver(loop, signal, loop__id_of(&watcher_of(link)->object))) return false;
        }
        signal->due = false;
    }
    loop->signals_due = false;
    return true;
}

LOOP__COLD void loop__signals_after_fork(loop_t *loop) {
    for (int signo = 1; signo < loop->signals->limit; signo++) {
        struct watched_signal *signal = &loop->signals->by_number[signo];
        const struct loop__link *all = &signal->watchers.members;
        for (struct loop__link *link = all->next; link != all; link = link->next)
            watcher_of(link)->delivered = 0;
        signal->collected = 0;
    }
    loop->signals->subscribed = false;
}

LOOP__COLD void loop__signals_free(loop_t *loop) {
    if (loop->signals->subscribed) loop__signal_handler_unsubscribe(&loop->signals->subscriber);
    loop__memory_free(loop, loop->signals);
}
