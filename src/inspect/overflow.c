/* Names the coroutine whose stack has overflowed, and then lets the fault take its usual course. */
#include "inspect/printer.h"

#include <signal.h>
#include <unistd.h>

/* The program's own handler may run on the signal stack too. */
enum { SIGNAL_STACK_SIZE = 128 << 10 };

/* A fault this far below a stack, or less, is in its guard. */
enum { WIDEST_GUARD = 1 << 20 };

/* macOS raises SIGBUS for a guard page. */
static struct fault {
    const int signo;
    bool installed;
    struct sigaction earlier;
} faults[] = {{.signo = SIGSEGV}, {.signo = SIGBUS}};

enum { FAULT_COUNT = sizeof faults / sizeof *faults };

/* This guards `faults` and `users`. The handler reads only what is set before it is installed. */
static struct loop__lock lock;
static int lock_error;
static size_t users;

/* ---- In the handler ---- */

static void report(const struct loop__inspector *inspector) {
    struct loop__printer printer;
    loop__printer_init(&printer, STDERR_FILENO);
    loop__put(&printer, "libloop: coroutine ");
    loop__put_quoted(&printer, loop__printer_name(&printer, inspector, &inspector->step.subject));
    loop__put(&printer, " overflowed its stack of ");
    loop__put_integer(&printer, (int64_t)(inspector->step_stack_size >> 10));
    loop__put(&printer, " KB; see loop_set_stack_size\n");
    loop__printer_flush(&printer);
}

static bool is_overflow(const struct loop__inspector *inspector, const siginfo_t *info) {
    return inspector && inspector->signal_stack && inspector->step_stack &&
           (uintptr_t)inspector->step_stack - 1 - (uintptr_t)info->si_addr < WIDEST_GUARD;
}

static void handle(int signo, siginfo_t *info, void *context) {
    const int saved_errno = errno;
    const struct sigaction *earlier = &faults[signo != faults[0].signo].earlier;
    const struct loop__inspector *inspector =
        loop__current ? loop__inspector_of(loop__current) : NULL;
    if (is_overflow(inspector, info)) report(inspector);
    errno = saved_errno;

    if (earlier->sa_handler == SIG_DFL || earlier->sa_handler == SIG_IGN) {
        loop__signal_call_override(signo);

        /* A bad access happens again on return, so a core file has its true address. */
        const bool recurs =
            signo == SIGSEGV && (info->si_code == SEGV_MAPERR || info->si_code == SEGV_ACCERR);
        sigaction(signo, earlier, NULL);
        if (!recurs) raise(signo);
    } else if (earlier->sa_flags & SA_SIGINFO) {
        earlier->sa_sigaction(signo, info, context);
    } else {
        earlier->sa_handler(signo);
    }
}

/* ---- The handler, which all loops share ---- */

/* It has the earlier handler's mask and flags, so that calling that one changes nothing for it. */
static void install(struct fault *fault) {
    struct sigaction action;
    if (sigaction(fault->signo, NULL, &action) < 0) return;
    const bool is_default = action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN;
    if (fault->installed && !is_default) return;
    fault->earlier = action;
    action.sa_sigaction = handle;
    action.sa_flags |= SA_SIGINFO | SA_ONSTACK;
    fault->installed = sigaction(fault->signo, &action, NULL) == 0;
}

/* A handler that the program has installed since then stays, and may still call this one. */
static void uninstall(struct fault *fault) {
    struct sigaction action;
    if (sigaction(fault->signo, NULL, &action) < 0 || action.sa_sigaction != handle) return;
    fault->installed = sigaction(fault->signo, &fault->earlier, NULL) < 0;
}

static void make_lock(void) {
    lock_error = loop__lock_init(&lock, NULL);
}

int loop__overflow_start(const loop_t *loop, struct loop__inspector *inspector) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (inspector->signal_stack) return 0;
    pthread_once(&once, make_lock);
    if (lock_error) return lock_error;
    inspector->signal_stack = loop__memory_new(loop, SIGNAL_STACK_SIZE);
    if (!inspector->signal_stack) return -ENOMEM;

    pthread_mutex_lock(&lock.mutex);
    users++;
    for (size_t i = 0; i < FAULT_COUNT; i++) install(&faults[i]);
    pthread_mutex_unlock(&lock.mutex);
    return 0;
}

void loop__overflow_stop(const loop_t *loop, struct loop__inspector *inspector) {
    if (!inspector->signal_stack) return;
    loop__signal_stack_take_back(inspector);
    loop__memory_free(loop, inspector->signal_stack);
    inspector->signal_stack = NULL;

    pthread_mutex_lock(&lock.mutex);
    users--;
    for (size_t i = 0; i < FAULT_COUNT && users == 0; i++) uninstall(&faults[i]);
    pthread_mutex_unlock(&lock.mutex);
}

/* ---- The signal stack. It is lent for one run, since the next may be on another thread. ---- */

/* Whether the thread has this signal stack, or if that is NULL, any. */
static bool has_signal_stack(const void *wanted) {
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && !(stack.ss_flags & SS_DISABLE) &&
           (!wanted || stack.ss_sp == wanted);
}

void loop__signal_stack_lend(struct loop__inspector *inspector) {
    if (inspector->signal_stack_checked) return;
    inspector->signal_stack_checked = true;
    const stack_t stack = {.ss_sp = inspector->signal_stack, .ss_size = SIGNAL_STACK_SIZE};
    if (!has_signal_stack(NULL)) sigaltstack(&stack, NULL);
}

void loop__signal_stack_take_back(struct loop__inspector *inspector) {
    if (!inspector->signal_stack_checked) return;
    inspector->signal_stack_checked = false;

    /* macOS checks the size even of a stack that is being disabled. */
    const stack_t none = {.ss_flags = SS_DISABLE, .ss_size = SIGNAL_STACK_SIZE};
    if (has_signal_stack(inspector->signal_stack)) sigaltstack(&none, NULL);
}
