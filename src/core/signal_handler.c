/* The process's signal handler: counts what it catches, and wakes the loops that watch it. */
#include "core/signal_handler.h"

#include "core/wakeup.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>

/* The handler reads these, and takes no lock. */
static atomic_uint counts[LOOP__SIGNAL_LIMIT];
static _Atomic(struct loop__subscriber *) subscribers;
static atomic_uint handlers_running;
static void (*_Atomic overriders[LOOP__SIGNAL_LIMIT])(int signo);

/* This guards the rest, and changes to the list. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct {
    size_t watchers, overrides;
    struct sigaction earlier;
} dispositions[LOOP__SIGNAL_LIMIT];
static sigset_t mask_before_fork;

static void handle(int signo) {
    const int saved_errno = errno;
    atomic_fetch_add(&handlers_running, 1);
    atomic_fetch_add(&counts[signo], 1);
    for (struct loop__subscriber *each = subscribers; each; each = each->next) {
        if (each->watchers[signo]) loop__wake(each->loop);
    }
    atomic_fetch_sub(&handlers_running, 1);
    errno = saved_errno;
}

unsigned loop__signal_handler_count(int signo) {
    return counts[signo];
}

/* ---- Fork: signals are held back until the child has forgotten its parent's ---- */

static LOOP__COLD void before_fork(void) {
    sigset_t all;
    sigfillset(&all);
    pthread_mutex_lock(&mutex);
    pthread_sigmask(SIG_BLOCK, &all, &mask_before_fork);
}

static LOOP__COLD void after_fork(void) {
    pthread_sigmask(SIG_SETMASK, &mask_before_fork, NULL);
    pthread_mutex_unlock(&mutex);
}

static void in_child(void) {
    subscribers = NULL;
    handlers_running = 0;
    for (int signo = 0; signo < LOOP__SIGNAL_LIMIT; signo++) counts[signo] = 0;
    after_fork();
}

static pthread_once_t once = PTHREAD_ONCE_INIT;
static int fork_error;

static void prepare_for_forks(void) {
    fork_error = pthread_atfork(before_fork, after_fork, in_child);
}

/* ---- Subscribers and dispositions ---- */

LOOP__COLD int loop__signal_handler_subscribe(struct loop__subscriber *subscriber) {
    pthread_once(&once, prepare_for_forks);
    if (fork_error) return -fork_error;

    pthread_mutex_lock(&mutex);
    subscriber->next = atomic_load(&subscribers);
    subscribers = subscriber;
    pthread_mutex_unlock(&mutex);
    return 0;
}

LOOP__COLD void loop__signal_handler_unsubscribe(struct loop__subscriber *subscriber) {
    pthread_mutex_lock(&mutex);
    _Atomic(struct loop__subscriber *) *place = &subscribers;
    while (atomic_load(place) != subscriber) place = &atomic_load(place)->next;
    *place = atomic_load(&subscriber->next);
    pthread_mutex_unlock(&mutex);
    while (handlers_running) sched_yield();
}

/* A host whose threads have signal stacks, as Go's do, needs every handler to use them. Without one
 * the flag means nothing to the kernel, but stops valgrind from growing the stack for the handler.
 */
static int stack_flag(void) {
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && !(stack.ss_flags & SS_DISABLE) ? SA_ONSTACK : 0;
}

int loop__signal_handler_watch(struct loop__subscriber *subscriber, int signo) {
    struct sigaction action = {.sa_handler = handle, .sa_flags = SA_RESTART | stack_flag()};
    sigfillset(&action.sa_mask);
    subscriber->watchers[signo]++;

    int result = 0;
    pthread_mutex_lock(&mutex);
    if (!dispositions[signo].watchers && sigaction(signo, &action, &dispositions[signo].earlier)) {
        result = -errno;
        subscriber->watchers[signo]--;
    } else {
        dispositions[signo].watchers++;
    }
    pthread_mutex_unlock(&mutex);
    return result;
}

void loop__signal_handler_unwatch(struct loop__subscriber *subscriber, int signo) {
    pthread_mutex_lock(&mutex);
    if (--dispositions[signo].watchers == 0) sigaction(signo, &dispositions[signo].earlier, NULL);
    pthread_mutex_unlock(&mutex);
    subscriber->watchers[signo]--;
}

/* ---- Overriding a default action ---- */

/* While the signal is watched, this changes the action that will be put back. */
static void replace_action(int signo, void (*from)(int), void (*to)(int), int flags) {
    struct sigaction *earlier = &dispositions[signo].earlier;
    const bool is_watched = dispositions[signo].watchers > 0;
    if (!is_watched) sigaction(signo, NULL, earlier);
    if (earlier->sa_handler != from) return;
    *earlier = (struct sigaction){.sa_handler = to, .sa_flags = flags};
    sigfillset(&earlier->sa_mask);
    if (!is_watched) sigaction(signo, earlier, NULL);
}

LOOP__COLD void loop__signal_override_default(int signo, void (*handler)(int signo)) {
    pthread_once(&once, prepare_for_forks);
    pthread_mutex_lock(&mutex);
    dispositions[signo].overrides++;
    overriders[signo] = handler;
    replace_action(signo, SIG_DFL, handler, SA_RESTART | stack_flag());
    pthread_mutex_unlock(&mutex);
}

LOOP__COLD void loop__signal_restore_default(int signo, void (*handler)(int signo)) {
    pthread_mutex_lock(&mutex);
    if (--dispositions[signo].overrides == 0) {
        replace_action(signo, handler, SIG_DFL, 0);
        overriders[signo] = (void (*)(int))NULL;
    }
    pthread_mutex_unlock(&mutex);
}

void loop__signal_call_override(int signo) {
    void (*handler)(int signo) = overriders[signo];
    if (handler) handler(signo);
}
