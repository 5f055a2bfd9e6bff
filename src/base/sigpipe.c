/* Keeps a write to a broken pipe from raising SIGPIPE, without touching its disposition. */
#include "base/sigpipe.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stddef.h>

static sigset_t only_sigpipe(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    return set;
}

static bool is_pending(void) {
    sigset_t pending;
    return sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE) == 1;
}

/* macOS and NetBSD send the signal to the process, where any thread may receive it. They have a
 * flag against that. Other processes may share it, so it stays set only during the write. */
#ifdef F_SETNOSIGPIPE
static int set_flag(int fd) {
    return fcntl(fd, F_GETNOSIGPIPE) == 0 && fcntl(fd, F_SETNOSIGPIPE, 1) == 0 ? fd : -1;
}

static void clear_flag(int fd) {
    if (fd >= 0) fcntl(fd, F_SETNOSIGPIPE, 0);
}
#else
static int set_flag(int fd) {
    (void)fd;
    return -1;
}

static void clear_flag(int fd) {
    (void)fd;
}
#endif

void loop__sigpipe_block(struct loop__sigpipe_guard *guard, int fd) {
    guard->flagged = set_flag(fd);
    const sigset_t set = only_sigpipe();
    pthread_sigmask(SIG_BLOCK, &set, &guard->mask);
    /* One that is pending is the host's, and can be so only if the host has it blocked. */
    guard->was_pending = sigismember(&guard->mask, SIGPIPE) == 1 && is_pending();
}

void loop__sigpipe_unblock(const struct loop__sigpipe_guard *guard, bool maybe_raised) {
    const int saved_errno = errno;
    clear_flag(guard->flagged);
    if (maybe_raised && !guard->was_pending && is_pending()) {
        const sigset_t set = only_sigpipe();
        int signo = 0;
        sigwait(&set, &signo);
    }
    pthread_sigmask(SIG_SETMASK, &guard->mask, NULL);
    errno = saved_errno;
}
