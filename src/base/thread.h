/* The library's own threads. */
#ifndef LOOP_THREAD_H
#define LOOP_THREAD_H

#include <pthread.h>
#include <signal.h>

/* Every signal except those of a fault, which the kernel would make fatal if they were blocked,
 * without running the program's handler. */
static inline void loop__background_mask(sigset_t *mask) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigfillset(mask);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(mask, faults[i]);
}

/* Like pthread_create, but returns -errno. The program's code needs the same room on every system,
 * and the default stack is only 128 KB with musl and 512 KB on macOS. */
static inline int loop__create_thread(pthread_t *thread, void *(*run)(void *arg), void *arg) {
    enum { LEAST_STACK_SIZE = 8 << 20 };
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error) return -error;
    size_t size = 0;
    pthread_attr_getstacksize(&attributes, &size);
    if (size < LEAST_STACK_SIZE) error = pthread_attr_setstacksize(&attributes, LEAST_STACK_SIZE);
    if (!error) error = pthread_create(thread, &attributes, run, arg);
    pthread_attr_destroy(&attributes);
    return -error;
}

/* Starts a thread with the background mask, or returns -errno. The thread inherits the mask, so no
 * signal can reach it even as it starts. */
static inline int loop__start_thread(pthread_t *thread, void *(*run)(void *arg), void *arg) {
    sigset_t all, before;
    loop__background_mask(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int result = loop__create_thread(thread, run, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

#endif
