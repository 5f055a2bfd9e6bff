/* loop_wait_signal. All the waits for one signal share a watcher, which outlasts them, so that a
 * signal between two waits is neither fatal nor lost. */
#include "future/race.h"
#include "future/waiter.h"

#include <signal.h>

struct awaited_signal {
    struct loop__link link;
    struct loop__link waiters;
    loop_id watcher; /* or 0 */
    int signo;
    size_t unreceived; /* how many times it has arrived with nobody waiting */
    struct loop__deferred catch_up;
};

struct awaited_signals {
    struct loop__layer layer;
    struct loop__link all;
};

struct signal_wait {
    struct loop__waiter waiter;
    struct awaited_signal *signal;
};

static struct awaited_signal *signal_of(struct loop__link *link) {
    return LOOP__CONTAINER_OF(link, struct awaited_signal, link);
}

/* These stay caught only while they are awaited, so that a second one ends a program that hangs.
 * One that was caught for a wait that has since been interrupted goes to the next wait. */
static void unwatch_if_unwanted(loop_t *loop, struct awaited_signal *signal) {
    const bool asks_to_end =
        signal->signo == SIGINT || signal->signo == SIGTERM || signal->signo == SIGQUIT;
    if (!asks_to_end || !signal->watcher || !loop__list_empty(&signal->waiters)) return;
    signal->unreceived += loop__signal_cancel(loop, signal->watcher);
    signal->watcher = 0;
}

static void deliver(loop_t *loop, struct loop__deferred *deferred) {
    struct awaited_signal *signal = LOOP__CONTAINER_OF(deferred, struct awaited_signal, catch_up);
    bool received = false;
    for (struct loop__waiter *waiter = NULL;
         signal->unreceived > 0 && (waiter = loop__waiter_first(&signal->waiters));) {
        struct loop__future *future = loop__waiter_leave(waiter);
        const bool has_lost = loop__has_lost(future);
        if (!has_lost) loop__took(loop, future);
        loop__settle(loop, future, has_lost ? -ECANCELED : signal->signo);
        received |= !has_lost;
    }
    signal->unreceived -= received;
    unwatch_if_unwanted(loop, signal);
}

static void on_signal(loop_t *loop, int signo, void *arg) {
    (void)signo;
    struct awaited_signal *signal = arg;
    signal->unreceived++;
    deliver(loop, &signal->catch_up);
}

/* ---- The layer ---- */

/* Pending signals stay with the parent. */
static void after_fork(loop_t *loop, struct loop__layer *layer) {
    (void)loop;
    const struct loop__link *all = &((struct awaited_signals *)layer)->all;
    for (struct loop__link *link = all->next; link != all; link = link->next)
        signal_of(link)->unreceived = 0;
}

static void destroy(loop_t *loop, struct loop__layer *layer) {
    struct loop__link *all = &((struct awaited_signals *)layer)->all;
    while (!loop__list_empty(all)) loop__memory_free(loop, signal_of(loop__list_shift(all)));
}

/* Returns the signal's state, which it makes if need be, or NULL. */
static struct awaited_signal *find_signal(loop_t *loop, int signo) {
    static const struct loop__layer_ops ops = {.key = LOOP__SIGNAL_WAIT_LAYER,
                                               .size = sizeof(struct awaited_signals),
                                               .after_fork = after_fork,
                                               .destroy = destroy};
    struct awaited_signals *signals = loop__layer_find(loop, ops.key);
    if (!signals) {
        signals = loop__layer_add(loop, &ops);
        if (!signals) return NULL;
        loop__list_init(&signals->all);
    }
    for (struct loop__link *link = signals->all.next; link != &signals->all; link = link->next) {
        if (signal_of(link)->signo == signo) return signal_of(link);
    }
    struct awaited_signal *signal = loop__memory_new(loop, sizeof *signal);
    if (!signal) return NULL;
    *signal = (struct awaited_signal){.signo = signo, .catch_up.run = deliver};
    loop__list_init(&signal->waiters);
    loop__list_init(&signal->catch_up.link);
    loop__list_append(&signals->all, &signal->link);
    return signal;
}

/* ---- Waiting ---- */

static struct loop__future *interrupt(loop_t *loop, struct loop__future *future) {
    loop__waiter_interrupt(loop, future);
    unwatch_if_unwanted(loop, ((struct signal_wait *)future)->signal);
    return NULL;
}

static void describe(const loop_t *loop, const struct loop__future *future,
                     struct loop__description *description) {
    (void)loop;
    description->signo = ((const struct signal_wait *)future)->signal->signo;
}

static int watch(loop_t *loop, int signo, struct awaited_signal **signal) {
    if (!loop__can_watch_signal(signo)) return -EINVAL;
    *signal = find_signal(loop, signo);
    if (!*signal) return -ENOMEM;
    if ((*signal)->watcher) return 0;
    const loop_id watcher = loop_signal(loop, signo, on_signal, *signal);
    if (watcher < 0) return (int)watcher;
    loop__make_internal(loop, watcher);
    (*signal)->watcher = watcher;
    return 0;
}

loop_future loop_wait_signal(loop_t *loop, int signo) {
    static const struct loop__operation operation = {
        .name = "waiting for a signal", .interrupt = interrupt, .describe = describe};
    struct loop__future *future = NULL;
    int result = loop__future_new(loop, &operation, &future);
    if (result < 0) return loop__failed(result);
    struct awaited_signal *signal = NULL;
    result = watch(loop, signo, &signal);
    if (result < 0) {
        loop__future_free(loop, future);
        return loop__failed(result);
    }

    ((struct signal_wait *)future)->signal = signal;
    loop__waiter_add(&signal->waiters, future, NULL);
    loop__set_active(loop, &future->object, true);
    if (signal->unreceived > 0) loop__defer(loop, &signal->catch_up);
    return loop__handle_of(future);
}
