/* Signal watchers. Each follows the process's count of its signal. */
#include "core/catcher.h"
#include "core/core.h"
#include "core/doorbell.h"

#include <signal.h>

struct loop__signals {
    struct loop__roster watchers;
    bool subscribed;
    struct loop__subscriber subscriber;
};

struct watcher {
    struct loop__object object;
    int signo;
    unsigned delivered, collected;
    struct loop__link link;
};

static struct watcher *watcher_of(struct loop__link *link) {
    return LOOP__OWNER(link, struct watcher, link);
}

static bool can_watch(int signo) {
    static const int never[] = {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t i = 0; i < sizeof never / sizeof *never; i++) {
        if (signo == never[i]) return false;
    }
    return signo > 0 && signo < LOOP__SIGNAL_LIMIT;
}

static void end(loop_t *loop, struct loop__object *object) {
    struct watcher *watcher = (struct watcher *)object;
    if (loop__list_empty(&watcher->link)) return;
    loop__roster_remove(&loop->signals->watchers, &watcher->link);
    loop__catcher_unwatch(&loop->signals->subscriber, watcher->signo);
    loop__set_active(loop, object, false);
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    description->fn = object->layer_fn;
    description->signo = ((const struct watcher *)object)->signo;
}

static const struct loop__kind signal_kind = {
    .name = "signal", .wind_down = end, .end = end, .describe = describe};

int loop__signals_subscribe(loop_t *loop) {
    if (loop->signals->subscribed) return 0;
    int result = loop->backend->ops->open_wake(loop->backend);
    if (result == 0) result = loop__catcher_subscribe(&loop->signals->subscriber);
    loop->signals->subscribed = result == 0;
    return result;
}

static int prepare(loop_t *loop) {
    const int result = loop__own_backend(loop);
    if (result < 0) return result;
    if (!loop->signals) {
        loop->signals = loop__allocate_zeroed(&loop->allocator, sizeof *loop->signals);
        if (!loop->signals) return -ENOMEM;
        loop__roster_init(&loop->signals->watchers);
        loop->signals->subscriber.loop = loop;
    }
    return loop__signals_subscribe(loop);
}

loop_id loop_signal(loop_t *loop, int signo, loop_signal_fn *fn, void *arg) {
    int result = loop__admit(loop, fn && can_watch(signo));
    if (result == 0) result = prepare(loop);
    if (result < 0) return result;
    struct watcher *watcher = loop__object_new(loop, loop__tag_of(loop, &signal_kind), arg);
    if (!watcher) return -ENOMEM;

    watcher->delivered = watcher->collected = loop__catcher_count(signo);
    result = loop__catcher_watch(&loop->signals->subscriber, signo);
    if (result < 0) {
        loop__object_free(loop, &watcher->object);
        return result;
    }
    /* Another loop's handler may have counted one before it knew to ring this loop. */
    if (loop__catcher_count(signo) != watcher->collected) loop__ring(loop);

    watcher->object.signal_fn = fn;
    watcher->signo = signo;
    loop__list_append(&loop->signals->watchers.members, &watcher->link);
    loop__set_active(loop, &watcher->object, true);
    return loop__id_of(&watcher->object);
}

void loop__signals_collect(loop_t *loop) {
    const struct loop__link *all = &loop->signals->watchers.members;
    for (struct loop__link *link = all->next; link != all; link = link->next) {
        struct watcher *watcher = watcher_of(link);
        watcher->collected = loop__catcher_count(watcher->signo);
        if (watcher->collected != watcher->delivered) loop->signals_due = true;
    }
}

/* A callback or a microtask may end the watcher, so it is found anew each time. */
static bool deliver(loop_t *loop, loop_id id) {
    for (;;) {
        loop__check_fork(loop);
        struct watcher *watcher = (struct watcher *)loop__slots_find(&loop->slots, id);
        if (!watcher || watcher->delivered == watcher->collected) return true;
        watcher->delivered++;
        loop__observe(loop, LOOP__FOR_SIGNAL, &watcher->object);
        loop->self = &watcher->object;
        watcher->object.signal_fn(loop, watcher->signo, watcher->object.arg);
        loop__leave(loop);
        if (!loop__checkpoint(loop)) return false;
    }
}

bool loop__signals_run(loop_t *loop) {
    struct loop__roster *all = &loop->signals->watchers;
    for (struct loop__link *link = loop__roster_first(all); link; link = loop__roster_next(all)) {
        if (!deliver(loop, loop__id_of(&watcher_of(link)->object))) return false;
    }
    loop->signals_due = false;
    return true;
}

void loop__signals_after_fork(loop_t *loop) {
    const struct loop__link *all = &loop->signals->watchers.members;
    for (struct loop__link *link = all->next; link != all; link = link->next) {
        watcher_of(link)->delivered = watcher_of(link)->collected = 0;
    }
    loop->signals->subscribed = false;
    loop->signals_due = false;
}

void loop__signals_free(loop_t *loop) {
    if (loop->signals->subscribed) loop__catcher_unsubscribe(&loop->signals->subscriber);
    loop__deallocate(&loop->allocator, loop->signals);
}
