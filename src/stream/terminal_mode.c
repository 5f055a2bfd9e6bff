/* Changes a terminal's settings, and undoes the change when its stream ends, when the process
 * stops, exits or is killed by a signal.
 *
 * The loop may not be running at those times, so this is done in a signal handler, from a list of
 * all of the process's modes. The handler replaces only default actions. */
#include "base/spin_lock.h"
#include "stream/terminal.h"

#include <signal.h>
#include <unistd.h>

/* SIGCONT, and the signals that stop or end a process by default on every system. */
static const int caught[] = {SIGCONT, SIGTSTP, SIGTTIN,   SIGTTOU, SIGHUP,  SIGINT,
                             SIGQUIT, SIGILL,  SIGTRAP,   SIGABRT, SIGBUS,  SIGFPE,
                             SIGSEGV, SIGSYS,  SIGUSR1,   SIGUSR2, SIGPIPE, SIGALRM,
                             SIGTERM, SIGXCPU, SIGVTALRM, SIGXFSZ, SIGPROF};

/* The signals that a shell sends, followed by SIGCONT, to end a stopped job. */
static const int job_enders[] = {SIGTERM, SIGHUP, SIGINT, SIGQUIT};
enum { JOB_ENDER_COUNT = sizeof job_enders / sizeof *job_enders };

static void on_signal(int signo);

/* The lock guards the list and the modes in it. */
static struct {
    struct loop__spin_lock lock;
    pid_t process; /* whose list it is: a forked child starts a new one */
    struct loop__link all;
    bool is_suspended; /* since a stop, until the modes are set again */
} modes;

/* Blocking SIGTTOU also lets a process in the background undo its mode without being stopped. */
static void lock_modes(sigset_t *mask) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, mask);
    const pid_t self = loop__spin_lock(&modes.lock);
    if (modes.process != self) loop__list_init(&modes.all);
    modes.process = self;
}

static void unlock_modes(const sigset_t *mask) {
    loop__spin_unlock(&modes.lock);
    pthread_sigmask(SIG_SETMASK, mask, NULL);
}

static struct loop__mode *mode_of(struct loop__link *link) {
    return LOOP__CONTAINER_OF(link, struct loop__mode, link);
}

/* ---- Settings ---- */

static void add_changes(struct termios *settings, loop_terminal_mode mode) {
    if (mode >= LOOP_TERMINAL_NO_ECHO) settings->c_lflag &= ~(tcflag_t)(ECHO | ECHONL);
    if (mode >= LOOP_TERMINAL_KEYS) {
        settings->c_lflag &= ~(tcflag_t)ICANON;
        settings->c_cc[VMIN] = 1;
        settings->c_cc[VTIME] = 0;
    }
    if (mode >= LOOP_TERMINAL_RAW) {
        settings->c_lflag &= ~(tcflag_t)(ISIG | IEXTEN);
        settings->c_iflag &= ~(tcflag_t)(BRKINT | PARMRK | ISTRIP | INLCR | IGNCR | ICRNL | IXON);
    }
    if (mode >= LOOP_TERMINAL_BINARY) settings->c_oflag &= ~(tcflag_t)OPOST;
}

/* A mode only ever clears flags. What others have changed is left as it is. */
static void remove_changes(struct termios *settings, const struct loop__mode *mode) {
    const struct termios *before = &mode->before, *after = &mode->after;
    settings->c_iflag |= before->c_iflag & ~after->c_iflag;
    settings->c_oflag |= before->c_oflag & ~after->c_oflag;
    settings->c_lflag |= before->c_lflag & ~after->c_lflag;
    for (size_t i = 0; i < NCCS; i++) {
        if (settings->c_cc[i] == after->c_cc[i]) settings->c_cc[i] = before->c_cc[i];
    }
}

static int apply(struct loop__mode *mode, loop_terminal_mode level) {
    if (level == LOOP_TERMINAL_NORMAL && !mode->is_applied) return 0;
    struct termios before;
    if (tcgetattr(mode->fd, &before) < 0) return -errno;
    if (mode->is_applied) remove_changes(&before, mode);
    struct termios after = before;
    add_changes(&after, level);
    while (tcsetattr(mode->fd, TCSANOW, &after) < 0) {
        if (errno != EINTR) return -errno;
    }
    mode->is_applied = level != LOOP_TERMINAL_NORMAL;
    mode->before = before;
    mode->after = after;
    return 0;
}

/* Returns the foreground group, or -1 if this is not the controlling terminal. */
static pid_t foreground_of(const struct loop__mode *mode) {
    return mode->is_master ? -1 : tcgetpgrp(mode->fd);
}

static bool is_in_background(const struct loop__mode *mode) {
    const pid_t foreground = foreground_of(mode);
    return foreground > 0 && foreground != getpgrp();
}

/* ---- Stopping, continuing and exiting ---- */

/* A serial line keeps its mode during a stop, since the data that arrives would be altered. */
static void undo_all(bool is_stopping) {
    for (struct loop__link *link = modes.all.previous; link != &modes.all; link = link->previous) {
        struct loop__mode *mode = mode_of(link);
        const bool is_data_line = mode->wanted == LOOP_TERMINAL_BINARY && foreground_of(mode) < 0;
        if (!is_stopping || !is_data_line) apply(mode, LOOP_TERMINAL_NORMAL);
    }
}

static bool waits_for_foreground(void) {
    for (struct loop__link *link = modes.all.next; link != &modes.all; link = link->next) {
        const struct loop__mode *mode = mode_of(link);
        if (mode->wanted != LOOP_TERMINAL_NORMAL && is_in_background(mode)) return true;
    }
    return false;
}

static void apply_all(void) {
    for (struct loop__link *link = modes.all.next; link != &modes.all; link = link->next) {
        struct loop__mode *mode = mode_of(link);
        if (mode->wanted != LOOP_TERMINAL_NORMAL && !is_in_background(mode))
            apply(mode, mode->wanted);
    }
}

static void take_default_action(int signo) {
    struct sigaction action;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signo);
    sigaction(signo, &(struct sigaction){.sa_handler = SIG_DFL}, &action);
    (void)raise(signo);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    sigaction(signo, &action, NULL);
}

static bool is_being_ended(const sigset_t *pending) {
    bool found = false;
    for (int i = 0; i < JOB_ENDER_COUNT; i++) found |= sigismember(pending, job_enders[i]) == 1;
    return found;
}

/* A shell sends no signal when it brings a running job to the foreground, so a process that is
 * continued in the background stops again, unless it was continued in order to be ended. If no
 * SIGCONT is pending, the system ignored the stop, or another thread is about to do this. */
static void stop_while_in_background(bool got_sigcont) {
    while (waits_for_foreground()) {
        sigset_t pending;
        sigpending(&pending);
        if (is_being_ended(&pending)) break;
        if (!got_sigcont && !sigismember(&pending, SIGCONT)) return;
        take_default_action(SIGTSTP);
        got_sigcont = false;
    }
    modes.is_suspended = false;
}

/* `signo` is a signal that stops the process, or SIGCONT. Another thread could not handle a job's
 * end while this one holds the lock. The modes have been undone, so the default actions serve. */
static void suspend(int signo) {
    struct sigaction actions[JOB_ENDER_COUNT];
    for (int i = 0; i < JOB_ENDER_COUNT; i++) {
        sigaction(job_enders[i], NULL, &actions[i]);
        if (actions[i].sa_handler == on_signal) (void)signal(job_enders[i], SIG_DFL);
    }
    if (signo != SIGCONT) take_default_action(signo);
    stop_while_in_background(signo == SIGCONT);
    for (int i = 0; i < JOB_ENDER_COUNT; i++) {
        if (actions[i].sa_handler == on_signal) sigaction(job_enders[i], &actions[i], NULL);
    }
}

static bool is_fault(int signo) {
    return signo == SIGSEGV || signo == SIGBUS || signo == SIGILL || signo == SIGFPE;
}

/* A handler that the program installs later may call this one. The signal has then been handled,
 * unless it is a fault, which would only happen again. */
static void on_signal(int signo) {
    const int saved_errno = errno;
    const bool is_stop = signo == SIGTSTP || signo == SIGTTIN || signo == SIGTTOU;
    struct sigaction action;
    sigset_t mask;
    lock_modes(&mask);
    sigaction(signo, NULL, &action);
    if (signo != SIGCONT && (action.sa_handler == on_signal || is_fault(signo))) {
        undo_all(is_stop);
        modes.is_suspended = is_stop;
        (is_stop ? suspend : take_default_action)(signo);
    } else if (signo == SIGCONT && modes.is_suspended) {
        suspend(SIGCONT);
    }
    apply_all();
    unlock_modes(&mask);
    errno = saved_errno;
}

__attribute__((destructor)) static void on_process_exit(void) {
    sigset_t mask;
    lock_modes(&mask);
    undo_all(false);
    unlock_modes(&mask);
}

/* ---- One stream's mode ---- */

void loop__mode_end(struct loop__mode *mode) {
    if (!mode->process) return;
    sigset_t mask;
    lock_modes(&mask);
    if (mode->process == modes.process) {
        apply(mode, LOOP_TERMINAL_NORMAL); /* it fails only if the terminal has gone */
        loop__list_cut(&mode->link);
    }
    unlock_modes(&mask);
    for (size_t i = 0; i < sizeof caught / sizeof *caught; i++) {
        loop__signal_restore_default(caught[i], on_signal);
    }
}

/* tcdrain stops a process until it is in the foreground, as tcsetattr would without the lock. */
int loop__mode_set(struct loop__mode *mode, loop_terminal_mode wanted) {
    if (wanted == LOOP_TERMINAL_NORMAL && !mode->process) return 0;
    if (wanted != LOOP_TERMINAL_NORMAL && is_in_background(mode)) {
        while (tcdrain(mode->fd) < 0) {
            if (errno != EINTR) return -errno;
        }
    }
    for (size_t i = 0; !mode->process && i < sizeof caught / sizeof *caught; i++) {
        loop__signal_override_default(caught[i], on_signal);
    }

    sigset_t mask;
    lock_modes(&mask);
    if (mode->process != modes.process) {
        mode->process = modes.process;
        mode->wanted = LOOP_TERMINAL_NORMAL;
        mode->is_applied = false; /* any change so far is the parent's */
        loop__list_append(&modes.all, &mode->link);
    }
    const int result = apply(mode, wanted);
    if (result == 0) mode->wanted = wanted;
    unlock_modes(&mask);
    return result;
}
