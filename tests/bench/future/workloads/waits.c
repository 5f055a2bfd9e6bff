/* What the workloads on descriptors and signals wait for. */
#include "waits.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

int *open_ready_fds(size_t count) {
    int *fds = (int *)bench_allocate(count, sizeof *fds);
    for (size_t i = 0; i < count; i++) {
        fds[i] = eventfd(1, EFD_NONBLOCK | EFD_CLOEXEC);
        BENCH_CHECK(fds[i] >= 0);
    }
    return fds;
}

void send_signal(void) {
    static pid_t self;
    if (!self) self = getpid();
    BENCH_CHECK(kill(self, SIGUSR1) == 0);
}
