/* Keeps a write to a broken pipe from raising SIGPIPE, without touching its disposition. */
#include "base/sigpipe.h"

#include <errno.h>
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

void loop__sigpipe_block(struct loop__sigpipe_guard *guard) {
    const sigset_t set = only_sigpipe();
    pthread_sigmask(SIG_BLOCK, &set, &guard->mask);
    /* One that is pending is the host's, and can be so only if the host has it blocked. */
    guard->was_pending = sigismember(&guard->mask, SIGPIPE) == 1 && is_pending();
}

void loop__sigpipe_unblock(const struct loop__sigpipe_guard *guard, bool maybe_raised) {
    const int saved_errno = errno;
    if (maybe_raised && !guard->was_pending && is_pending()) {
        const sigset_t set = only_sigpipe();
        int signo = 0;
        sigwait(&set, &signo);
    }
    pthread_sigmask(SIG_SETMASK, &guard->mask, NULL);
    errno = saved_errno;
}
