/* The process's signal handler: counts what it catches, and rings the loops that care. */
#include "core/catcher.h"

#include "core/doorbell.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>

/* The handler reads these, and takes no lock. */
static atomic_uint counts[LOOP__SIGNAL_LIMIT];
static _Atomic(struct loop__subscriber *) subscribers;
static atomic_uint handlers_running;

/* This guards the rest, and changes to the list. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct {
    size_t watchers;
    struct sigaction earlier;
} dispositions[LOOP__SIGNAL_LIMIT];
static sigset_t mask_before_fork;

static void handle(int signo) {
    const int saved_errno = errno;
    atomic_fetch_add(&handlers_running, 1);
    atomic_fetch_add(&counts[signo], 1);
    for (struct loop__subscriber *each = subscribers; each; each = each->next) {
        if (each->watchers[signo]) loop__ring(each->loop);
    }
    atomic_fetch_sub(&handlers_running, 1);
    errno = saved_errno;
}

unsigned loop__catcher_count(int signo) {
    return counts[signo];
}

/* ---- Fork: signals are held back until the child has forgotten its parent's ---- */

static void before_fork(void) {
    sigset_t all;
    sigfillset(&all);
    pthread_mutex_lock(&mutex);
    pthread_sigmask(SIG_BLOCK, &all, &mask_before_fork);
}

static void after_fork(void) {
    pthread_sigmask(SIG_SETMASK, &mask_before_fork, NULL);
    pthread_mutex_unlock(&mutex);
}

static void in_child(void) {
    subscribers = NULL;
    handlers_running = 0;
    for (int signo = 0; signo < LOOP__SIGNAL_LIMIT; signo++) counts[signo] = 0;
    after_fork();
}

static int fork_error;

static void prepare_for_forks(void) {
    fork_error = pthread_atfork(before_fork, after_fork, in_child);
}

/* ---- Subscribers and dispositions ---- */

int loop__catcher_subscribe(struct loop__subscriber *subscriber) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_forks);
    if (fork_error) return -fork_error;

    pthread_mutex_lock(&mutex);
    subscriber->next = atomic_load(&subscribers);
    subscribers = subscriber;
    pthread_mutex_unlock(&mutex);
    return 0;
}

void loop__catcher_unsubscribe(struct loop__subscriber *subscriber) {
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

int loop__catcher_watch(struct loop__subscriber *subscriber, int signo) {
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

void loop__catcher_unwatch(struct loop__subscriber *subscriber, int signo) {
    pthread_mutex_lock(&mutex);
    if (--dispositions[signo].watchers == 0) sigaction(signo, &dispositions[signo].earlier, NULL);
    pthread_mutex_unlock(&mutex);
    subscriber->watchers[signo]--;
}
