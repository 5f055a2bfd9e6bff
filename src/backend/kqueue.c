/* The backend for macOS and the BSDs. */
#include "backend/backend.h"
#include "backend/wake_pipe.h"
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/kqueue_bsd.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <termios.h>
#include <unistd.h>

#include <sys/event.h> /* older systems need <sys/types.h> first */

/* macOS refuses a wait above 10^8 s, and FreeBSD silently cuts one to a day. */
#define LONGEST_WAIT (LOOP_SEC * 24 * 60 * 60)

/* The finest unit that the system's timers take. Without a flag it is the millisecond. */
#ifdef NOTE_NSECONDS
enum { TIMER_FLAG = NOTE_NSECONDS, TIMER_UNIT = 1 };
#else
enum { TIMER_FLAG = 0, TIMER_UNIT = LOOP_MS };
#endif

/* The wake-up and the host's timer. */
enum { OWN_FILTERS = 2 };

/* A descriptor of the backend's own, registered in place of one that kqueue refuses. */
struct stand_in {
    int fd, substitute;
};

struct kqueue_backend {
    struct loop__backend base;
    int queue;
    struct loop__wake_pipe wake;
    loop_ns host_deadline;

    /* There is room for an event from every filter, so one wait reports all that is ready. */
    struct kevent *events;
    size_t capacity, filters;
    struct kevent own_events[OWN_FILTERS]; /* serves until there is a descriptor */

    struct stand_in *stand_ins;
    size_t stand_in_count, stand_in_capacity;
};

static struct kqueue_backend *self_of(struct loop__backend *backend) {
    return (struct kqueue_backend *)backend;
}

static int kqueue_open(struct loop__backend *backend) {
    struct kqueue_backend *self = self_of(backend);
    self->wake = (struct loop__wake_pipe){{-1, -1}};
    self->queue = loop__open_queue();
    return self->queue < 0 ? self->queue : 0;
}

static void kqueue_close(struct loop__backend *backend, bool inherited) {
    struct kqueue_backend *self = self_of(backend);
    /* In a child the queue's number was free, and may by now name something else. */
    if (!inherited) loop__close_descriptor(&self->queue);
    loop__wake_pipe_close(&self->wake);
    for (size_t i = 0; i < self->stand_in_count; i++) close(self->stand_ins[i].substitute);
    loop__deallocate(backend->allocator, self->stand_ins);
    loop__deallocate(backend->allocator, self->events);
}

/* ---- Changes ---- */

static struct kevent change_of(int ident, short filter, unsigned short action, uint32_t tag) {
    struct kevent change;
    EV_SET(&change, (uintptr_t)ident, filter, action | EV_RECEIPT, 0, 0, (void *)(uintptr_t)tag);
    return change;
}

/* Makes one or two changes, whose receipts keep pending events in the queue. A deletion may fail
 * harmlessly: closing a descriptor, or a timer's expiry, has done it already. */
static int apply(const struct kqueue_backend *self, const struct kevent *changes,
                 loop__kevent_count count) {
    struct kevent receipts[2];
    const int received = kevent(self->queue, changes, count, receipts, count, NULL);
    if (received < 0) return errno == EINTR ? 0 : -errno;
    for (int i = 0; i < received; i++) {
        if (receipts[i].data && changes[i].flags & EV_ADD) return -(int)receipts[i].data;
    }
    return 0;
}

/* Adds each of the `chosen` filters that the interest wants, and deletes the others. */
static int change_filters(const struct kqueue_backend *self, struct loop__interest interest,
                          unsigned chosen) {
    struct kevent changes[2];
    loop__kevent_count count = 0;
    for (unsigned bit = LOOP_READ; bit <= LOOP_WRITE; bit <<= 1) {
        if (!(chosen & bit)) continue;
        changes[count++] =
            change_of(interest.fd, bit == LOOP_READ ? EVFILT_READ : EVFILT_WRITE,
                      interest.after & bit ? EV_ADD : EV_DELETE, interest.generation);
    }
    return count ? apply(self, changes, count) : 0;
}

/* New filters go first, so that a refusal leaves the old ones with their old generation. */
static int register_interest(const struct kqueue_backend *self, struct loop__interest interest) {
    const unsigned added = interest.after & ~interest.before;
    int result = change_filters(self, interest, added);
    if (result == 0) result = change_filters(self, interest, interest.before);
    if (result < 0) change_filters(self, (struct loop__interest){.fd = interest.fd}, added);
    return result;
}

/* The timer is relative, since on macOS an absolute one follows the wall clock. It is deleted
 * first, since on some systems adding it again keeps an expiry that was not yet delivered. */
static int set_timer(const struct kqueue_backend *self, loop_ns delay) {
    struct kevent changes[2] = {change_of(0, EVFILT_TIMER, EV_DELETE, 0),
                                change_of(0, EVFILT_TIMER, EV_ADD | EV_ONESHOT, 0)};
    changes[1].fflags = TIMER_FLAG;
    changes[1].data = delay > 0 ? (loop__earlier(delay, LONGEST_WAIT) - 1) / TIMER_UNIT + 1 : 1;
    return apply(self, changes, delay < LOOP_FOREVER ? 2 : 1);
}

/* ---- Stand-ins ---- */

/* macOS cannot wait on /dev/tty. This opens the terminal's own device, which a standard stream
 * has to name. */
static int open_terminal_device(int fd, const struct stat *status) {
    const pid_t session = tcgetsid(fd);
    for (int stream = STDIN_FILENO; session > 0 && stream <= STDERR_FILENO; stream++) {
        struct stat other;
        char path[128] = "";
        if (tcgetsid(stream) == session && fstat(stream, &other) == 0 &&
            other.st_rdev != status->st_rdev && ttyname_r(stream, path, sizeof path) == 0) {
            return loop__own_descriptor(open(path, O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
        }
    }
    return -ENOTSUP;
}

/* Closing the substitute takes it out of the queue. */
static void drop_stand_in(struct kqueue_backend *self, int fd) {
    for (size_t i = 0; i < self->stand_in_count; i++) {
        if (self->stand_ins[i].fd != fd) continue;
        close(self->stand_ins[i].substitute);
        self->stand_ins[i] = self->stand_ins[--self->stand_in_count];
        return;
    }
}

/* Takes the result of opening `substitute`, and closes it on failure. */
static int register_stand_in(struct kqueue_backend *self, struct loop__interest interest,
                             int substitute) {
    if (substitute < 0) return substitute;
    struct stand_in *stand_ins =
        loop__grow(self->base.allocator, self->stand_ins, &self->stand_in_capacity,
                   self->stand_in_count + 1, sizeof *stand_ins);
    if (stand_ins) self->stand_ins = stand_ins;

    const int fd = interest.fd;
    interest.fd = substitute;
    const int result = stand_ins ? change_filters(self, interest, interest.after) : -ENOMEM;
    if (result < 0) {
        close(substitute);
        return result;
    }
    change_filters(self, (struct loop__interest){.fd = fd}, interest.before);
    drop_stand_in(self, fd);
    stand_ins[self->stand_in_count++] = (struct stand_in){.fd = fd, .substitute = substitute};
    return 0;
}

/* A pipe that has no reader is refused, but one that loses its reader later is reported. */
static int register_broken_pipe(struct kqueue_backend *self, struct loop__interest interest) {
    int fds[2];
    int result = loop__open_pipe(fds);
    if (result == 0) {
        result = register_stand_in(self, interest, fds[1]);
        close(fds[0]);
    }
    /* Failing that, it is simply always ready, and the write finds the error. */
    return result < 0 ? -EPERM : 0;
}

static int watched_descriptor(const struct kqueue_backend *self, int registered) {
    for (size_t i = 0; i < self->stand_in_count; i++) {
        if (self->stand_ins[i].substitute == registered) return self->stand_ins[i].fd;
    }
    return registered;
}

/* ---- Descriptors ---- */

static size_t count_filters(unsigned mask) {
    return (mask & LOOP_READ ? 1U : 0U) + (mask & LOOP_WRITE ? 1U : 0U);
}

static int admit(struct kqueue_backend *self, struct loop__interest interest) {
    /* A file's read filter is silent at the end, and it has no write filter. */
    struct stat status;
    if (fstat(interest.fd, &status) < 0) return -errno;
    if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) return -EPERM;

    struct kevent *events =
        loop__grow(self->base.allocator, self->events, &self->capacity,
                   self->filters + count_filters(interest.after) + OWN_FILTERS, sizeof *events);
    if (!events) return -ENOMEM;
    self->events = events;

    const int result = register_interest(self, interest);
    if (result == 0) drop_stand_in(self, interest.fd);
    /* For a pipe that has no reader, FreeBSD returns EPIPE and NetBSD returns EBADF. */
    if (result == -EPIPE || (result == -EBADF && S_ISFIFO(status.st_mode)))
        return register_broken_pipe(self, interest);

    /* The systems have several ways to say that a device, such as /dev/null, has no filters. */
    if (result == -EINVAL || result == -ENODEV || result == -ENXIO || result == -EOPNOTSUPP) {
        if (!isatty(interest.fd)) return -EPERM;
        return register_stand_in(self, interest, open_terminal_device(interest.fd, &status));
    }
    return result;
}

static int kqueue_set(struct loop__backend *backend, struct loop__interest interest) {
    struct kqueue_backend *self = self_of(backend);
    /* The program has closed this number, and the backend has since been given it. */
    const bool is_own =
        interest.fd == self->wake.fds[0] || watched_descriptor(self, interest.fd) != interest.fd;

    if (interest.after) {
        const int result = is_own ? -EBADF : admit(self, interest);
        if (result < 0) return result;
    } else {
        if (!is_own) change_filters(self, interest, interest.before);
        drop_stand_in(self, interest.fd);
    }
    self->filters = self->filters - count_filters(interest.before) + count_filters(interest.after);
    return 0;
}

/* ---- Waiting ---- */

/* EV_EOF speaks of one direction. On a socket that is a hang-up only if the other has ended too. */
static unsigned translate_end(const struct kevent *event) {
    struct pollfd end = {.fd = (int)event->ident, .events = POLLOUT};
    struct stat status;
    if (fstat(end.fd, &status) == 0 && S_ISSOCK(status.st_mode)) {
        if (event->fflags) return LOOP_HANGUP | LOOP_ERROR;
        return poll(&end, 1, 0) > 0 && end.revents & POLLHUP ? LOOP_HANGUP : 0;
    }
    return event->filter == EVFILT_READ ? LOOP_HANGUP : LOOP_ERROR;
}

static unsigned translate(const struct kevent *event) {
    const unsigned ready = event->filter == EVFILT_READ ? LOOP_READ : LOOP_WRITE;
    return event->flags & EV_EOF ? ready | translate_end(event) : ready;
}

/* The host's timer expires early if it was cut to LONGEST_WAIT, or if the kernel's clock for
 * timers runs ahead of CLOCK_MONOTONIC. */
static int renew_timer(const struct kqueue_backend *self) {
    const loop_ns left = self->host_deadline - loop__monotonic();
    return left > 0 ? set_timer(self, left) : 0;
}

static int kqueue_await(struct loop__backend *backend, loop_ns timeout, loop__event_fn *report,
                        void *context) {
    struct kqueue_backend *self = self_of(backend);
    struct kevent *events = self->events ? self->events : self->own_events;
    const struct timespec time = loop__timespec(loop__earlier(timeout, LONGEST_WAIT));
    const int count = kevent(self->queue, NULL, 0, events,
                             self->events ? (loop__kevent_count)self->capacity : OWN_FILTERS,
                             timeout < LOOP_FOREVER ? &time : NULL);
    if (count < 0) return -errno;

    int result = 0;
    for (const struct kevent *event = events; event < events + count; event++) {
        const int fd = (int)event->ident;
        if (event->filter == EVFILT_TIMER) {
            result = renew_timer(self);
        } else if (fd == self->wake.fds[0]) {
            loop__wake_pipe_drain(&self->wake);
        } else {
            report(context, watched_descriptor(self, fd), (uint32_t)(uintptr_t)event->udata,
                   translate(event));
        }
    }
    return result < 0 ? result : count > 0 || timeout > LONGEST_WAIT;
}

/* ---- Wake-ups and hosts ---- */

/* A pipe, since some systems have no EVFILT_USER and a signal handler may not call kevent. */
static int kqueue_open_wake(struct loop__backend *backend) {
    struct kqueue_backend *self = self_of(backend);
    if (self->wake.fds[0] >= 0) return 0;
    int result = loop__open_pipe(self->wake.fds);
    if (result < 0) return result;
    result = register_interest(
        self, (struct loop__interest){.fd = self->wake.fds[0], .after = LOOP_READ});
    if (result < 0) loop__wake_pipe_close(&self->wake);
    return result;
}

static int kqueue_wake(struct loop__backend *backend) {
    return loop__wake_pipe_fill(&self_of(backend)->wake);
}

/* A queue is itself readable while it holds an event. */
static int kqueue_open_host(struct loop__backend *backend) {
    return self_of(backend)->queue;
}

static int kqueue_arm_host(struct loop__backend *backend, loop_ns delay) {
    struct kqueue_backend *self = self_of(backend);
    self->host_deadline = loop__deadline(loop__monotonic(), delay);
    return set_timer(self, delay);
}

const struct loop__backend_ops loop__kqueue = {
    .name = "kqueue",
    .size = sizeof(struct kqueue_backend),
    .open = kqueue_open,
    .close = kqueue_close,
    .set = kqueue_set,
    .wait = kqueue_await,
    .open_wake = kqueue_open_wake,
    .wake = kqueue_wake,
    .open_host = kqueue_open_host,
    .arm_host = kqueue_arm_host,
};
