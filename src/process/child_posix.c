/* Watching a child on macOS and the BSDs. A handle is a kqueue with one filter. */
#include "base/descriptor.h"
#include "process/child.h"

#include <unistd.h>

#ifdef LOOP_HAVE_KQUEUE
#include "base/kqueue_bsd.h"

/* macOS returns ESRCH for a process that has exited. */
int loop__handle_open(pid_t pid) {
    const int queue = loop__open_queue();
    if (queue < 0) return queue;

    struct kevent change;
    EV_SET(&change, (uintptr_t)pid, EVFILT_PROC, EV_ADD | EV_ONESHOT, NOTE_EXIT, 0, 0);
    if (kevent(queue, &change, 1, NULL, 0, NULL) == 0) return queue;
    const int error = -errno;
    close(queue);
    return error;
}
#else
int loop__handle_open(pid_t pid) {
    (void)pid;
    return -ENOSYS;
}
#endif

const bool loop__handles_are_inherited = false;

int loop__handle_reap(int handle, siginfo_t *info) {
    (void)handle;
    (void)info;
    return -ENOSYS;
}

int loop__handle_signal(int handle, int signo, bool to_group) {
    (void)handle;
    (void)signo;
    (void)to_group;
    return -ENOSYS;
}

void loop__pipe_widen(int fd) {
    (void)fd;
}
