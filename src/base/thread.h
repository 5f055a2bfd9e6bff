/* The library's own threads. */
#ifndef LOOP_THREAD_H
#define LOOP_THREAD_H

#include <pthread.h>
#include <signal.h>

/* Starts a thread with every signal blocked, or gives -errno. It inherits that mask, so no signal
 * can reach it even as it starts. */
static inline int loop__start_thread(pthread_t *thread, void *(*run)(void *arg), void *arg) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int error = pthread_create(thread, NULL, run, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return -error;
}

#endif
