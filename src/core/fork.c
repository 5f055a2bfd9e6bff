/* Notices a fork, and makes an inherited loop the child's own. */
#include "core/descriptors.h"
#include "core/doorbell.h"

/* Written only in a new child, which has one thread. */
unsigned loop__fork_count;

static pthread_mutex_t registry_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct loop__link locks = {&locks, &locks};

static pthread_mutex_t *mutex_of(struct loop__link *link) {
    return &LOOP__OWNER(link, struct loop__lock, link)->mutex;
}

static void lock_all(void) {
    pthread_mutex_lock(&registry_mutex);
    for (struct loop__link *link = locks.next; link != &locks; link = link->next) {
        pthread_mutex_lock(mutex_of(link));
    }
}

static void unlock_all(void) {
    for (struct loop__link *link = locks.next; link != &locks; link = link->next) {
        pthread_mutex_unlock(mutex_of(link));
    }
    pthread_mutex_unlock(&registry_mutex);
}

static void in_child(void) {
    loop__fork_count++;
    unlock_all();
}

static int install_error;

static void install(void) {
    install_error = pthread_atfork(lock_all, unlock_all, in_child);
}

int loop__watch_forks(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    return -install_error;
}

int loop__lock_init(struct loop__lock *lock) {
    const int error = pthread_mutex_init(&lock->mutex, NULL);
    if (error) return -error;
    pthread_mutex_lock(&registry_mutex);
    loop__list_append(&locks, &lock->link);
    pthread_mutex_unlock(&registry_mutex);
    return 0;
}

void loop__lock_destroy(struct loop__lock *lock) {
    pthread_mutex_lock(&registry_mutex);
    loop__list_cut(&lock->link);
    pthread_mutex_unlock(&registry_mutex);
    pthread_mutex_destroy(&lock->mutex);
}

/* The new backend is opened when it is first needed, so that nothing here can fail. */
void loop__adopt(loop_t *loop) {
    loop->fork_count = loop__fork_count;
    loop->hosted = false;
    loop->host_deadline = LOOP__NO_TIME;
    if (loop->backend) loop__backend_close(loop->backend, true);
    loop->backend = NULL;
    loop__descriptors_reset(loop);

    if (loop->mailbox) loop__mailbox_detach(loop);
    if (loop->signals) loop__signals_after_fork(loop);
    loop->doorbell = LOOP__RUNG; /* for signals that the child has caught so far */

    for (struct loop__link *link = loop->layers.next; link != &loop->layers; link = link->next) {
        struct loop__layer *layer = loop__layer_of(link);
        if (layer->ops->after_fork) layer->ops->after_fork(loop, layer);
    }
}

int loop__reopen_backend(loop_t *loop) {
    int result = loop__backend_open(&loop->backend, loop->backend_name, &loop->allocator);
    if (result < 0 || !loop->signals) return result;
    result = loop__signals_subscribe(loop);
    if (result < 0) {
        loop__backend_close(loop->backend, false);
        loop->backend = NULL;
    }
    return result;
}

int loop__own_doorbell(loop_t *loop) {
    const int result = loop__own_backend(loop);
    return result < 0 ? result : loop->backend->ops->open_wake(loop->backend);
}
