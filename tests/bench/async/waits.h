/* What the workloads on descriptors and signals wait for. */
#ifndef ASYNC_WAITS_H
#define ASYNC_WAITS_H

#include "workloads.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* They stay readable. */
static inline int *open_ready_fds(size_t count) {
    int *fds = (int *)bench_allocate(count, sizeof *fds);
    for (size_t i = 0; i < count; i++) {
        fds[i] = eventfd(1, EFD_NONBLOCK | EFD_CLOEXEC);
        BENCH_CHECK(fds[i] >= 0);
    }
    return fds;
}

static inline void send_signal(void) {
    static pid_t self;
    if (!self) self = getpid();
    BENCH_CHECK(kill(self, SIGUSR1) == 0);
}

#endif
