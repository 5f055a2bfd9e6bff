/* Notices that another thread or a forked child is using a loop, and hands the loop over. */
#include "core/descriptors.h"
#include "core/wakeup.h"

/* Written only in a new child, which has one thread. */
unsigned loop__fork_count;

LOOP__THREAD_LOCAL uintptr_t loop__thread_token;

static pthread_mutex_t registry_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct loop__link locks = {&locks, &locks};

static struct loop__lock *lock_of(struct loop__link *link) {
    return LOOP__CONTAINER_OF(link, struct loop__lock, link);
}

static void lock_all(void) {
    pthread_mutex_lock(&registry_mutex);
    for (struct loop__link *link = locks.next; link != &locks; link = link->next) {
        pthread_mutex_lock(&lock_of(link)->mutex);
    }
}

static void unlock_all(void) {
    for (struct loop__link *link = locks.next; link != &locks; link = link->next) {
        pthread_mutex_unlock(&lock_of(link)->mutex);
    }
    pthread_mutex_unlock(&registry_mutex);
}

static void unlock_in_child(void) {
    loop__fork_count++;
    loop__thread_token = 0;
    for (loop_t *loop = loop__current; loop; loop = loop->outer) loop->attention |= LOOP__FORKED;
    for (struct loop__link *link = locks.next; link != &locks; link = link->next) {
        if (lock_of(link)->in_child) lock_of(link)->in_child(lock_of(link));
    }
    unlock_all();
}

static int install_error;

static void install(void) {
    install_error = pthread_atfork(lock_all, unlock_all, unlock_in_child);
}

LOOP__COLD int loop__watch_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    return -install_error;
}

LOOP__COLD int loop__lock_init(struct loop__lock *lock, void (*in_child)(struct loop__lock *lock)) {
    int result = loop__watch_forks();
    if (result == 0) result = -pthread_mutex_init(&lock->mutex, NULL);
    if (result < 0) return result;
    lock->in_child = in_child;
    pthread_mutex_lock(&registry_mutex);
    loop__list_append(&locks, &lock->link);
    pthread_mutex_unlock(&registry_mutex);
    return 0;
}

LOOP__COLD void loop__lock_destroy(struct loop__lock *lock) {
    pthread_mutex_lock(&registry_mutex);
    loop__list_cut(&lock->link);
    pthread_mutex_unlock(&registry_mutex);
    pthread_mutex_destroy(&lock->mutex);
}

/* The new backend is opened when it is first needed, so that nothing here can fail. */
static void adopt(loop_t *loop) {
    loop->fork_count = loop__fork_count;
    loop->attention &= ~(unsigned)LOOP__FORKED;
    loop->hosted = false;
    loop->host_deadline = LOOP__NO_TIME;
    if (loop->backend) loop__backend_close(loop->backend, true);
    loop->backend = NULL;
    loop__descriptors_reset(loop);

    if (loop->mailbox) loop__mailbox_detach(loop);
    if (loop->signals) loop__signals_after_fork(loop);
    loop->wakeup = LOOP__WOKEN; /* for signals that the child has caught so far */

    loop__layers_call(loop, LOOP__LAYER_OP(after_fork));
}

static bool runs_on_this_thread(const loop_t *loop) {
    const loop_t *each = loop__current;
    while (each && each != loop) each = each->outer;
    return each != NULL;
}

int loop__become_owner(loop_t *loop) {
    static atomic_uintptr_t last_token;
    if (loop->running && !runs_on_this_thread(loop)) return -LOOP_ETHREAD;
    if (loop->guarding) return -LOOP_ERUNNING;
    if (!loop__thread_token) loop__thread_token = ++last_token;
    atomic_store_explicit(&loop->owner, loop__thread_token, memory_order_relaxed);
    if (loop->fork_count != loop__fork_count) adopt(loop);
    return 0;
}

LOOP__COLD int loop__reopen_backend(loop_t *loop) {
    int result = loop__backend_open(&loop->backend, loop->backend_name, &loop->allocator);
    if (result < 0 || !loop->signals) return result;
    result = loop__signals_subscribe(loop);
    if (result < 0) {
        loop__backend_close(loop->backend, false);
        loop->backend = NULL;
    }
    return result;
}

int loop__need_wakeup(loop_t *loop) {
    const int result = loop__need_backend(loop);
    return result < 0 ? result : loop->backend->ops->open_wake(loop->backend);
}
