/* The backend for Linux. */
#include "backend/backend.h"
#include "backend/wake_pipe.h"
#include "base/clock.h"
#include "base/compiler.h"
#include "base/descriptor.h"
#include "base/syscall_linux.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

/* No descriptor's key has all bits set. */
#define WAKE_KEY UINT64_MAX

struct epoll_backend {
    struct loop__backend base;
    int set;
    int wake;

    /* A host waits on an outer set, which holds `set` and a timer, so `set` can be replaced. */
    int host, host_timer;

    bool lacks_pwait2;

    /* There is room for every member and the wake-up, so one wait reports all that is ready. */
    struct epoll_event *events;
    size_t capacity, members;
    struct epoll_event only_event; /* serves until there is a member */
};

static struct epoll_backend *self_of(struct loop__backend *backend) {
    return (struct epoll_backend *)backend;
}

static int open_set(void) {
    return loop__own_descriptor(epoll_create1(EPOLL_CLOEXEC));
}

static int control(int set, int operation, int fd, uint32_t events, uint64_t key) {
    struct epoll_event event = {.events = events, .data.u64 = key};
    return epoll_ctl(set, operation, fd, &event) < 0 ? -errno : 0;
}

/* Each write to an eventfd is a new edge, so it never has to be read. */
static int add_wake(int set, int wake) {
    return control(set, EPOLL_CTL_ADD, wake, EPOLLIN | EPOLLET, WAKE_KEY);
}

static int epoll_open(struct loop__backend *backend) {
    struct epoll_backend *self = self_of(backend);
    self->wake = self->host = self->host_timer = -1;
    self->set = open_set();
    return self->set < 0 ? self->set : 0;
}

static void close_host(struct epoll_backend *self) {
    loop__close_descriptor(&self->host);
    loop__close_descriptor(&self->host_timer);
}

static void epoll_close(struct loop__backend *backend, bool inherited) {
    (void)inherited; /* closing a child's copies changes nothing for the parent */
    struct epoll_backend *self = self_of(backend);
    close_host(self);
    loop__close_descriptor(&self->wake);
    loop__close_descriptor(&self->set);
    loop__deallocate(backend->allocator, self->events);
}

static int epoll_set(struct loop__backend *backend, struct loop__interest interest) {
    struct epoll_backend *self = self_of(backend);
    if (!interest.after) {
        if (interest.fd != self->wake) control(self->set, EPOLL_CTL_DEL, interest.fd, 0, 0);
        self->members--;
        return 0;
    }
    if (interest.fd == self->wake) return -EBADF;

    struct epoll_event *events = loop__grow_untouched(
        backend->allocator, self->events, &self->capacity, self->members + 2, sizeof *events);
    if (!events) return -ENOMEM;
    self->events = events;

    const uint32_t mask = (interest.after & LOOP_READ ? EPOLLIN : 0U) |
                          (interest.after & LOOP_WRITE ? EPOLLOUT : 0U) |
                          (interest.after & LOOP_HALF_CLOSED ? EPOLLRDHUP : 0U) |
                          (interest.after & LOOP_PRIORITY ? EPOLLPRI : 0U);
    const uint64_t key = (uint64_t)interest.generation << 32 | (uint32_t)interest.fd;
    int result =
        control(self->set, interest.before ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, interest.fd, mask, key);

    /* The number now names another file, or names again one that never left the set. */
    if (result == -ENOENT || result == -EEXIST) {
        result = control(self->set, result == -ENOENT ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, interest.fd,
                         mask, key);
    }
    if (result == 0 && !interest.before) self->members++;
    return result;
}

static int epoll_clear(struct loop__backend *backend) {
    struct epoll_backend *self = self_of(backend);
    const int set = open_set();
    if (set < 0) return set;

    int result = self->wake < 0 ? 0 : add_wake(set, self->wake);
    if (result == 0 && self->host >= 0) {
        result = control(self->host, EPOLL_CTL_ADD, set, EPOLLIN, 0);
        /* Closing is not enough while a forked child holds a copy. */
        if (result == 0) control(self->host, EPOLL_CTL_DEL, self->set, 0, 0);
    }
    close(result < 0 ? set : self->set);
    if (result < 0) return result;
    self->set = set;
    self->members = 0;
    return 0;
}

/* Works as epoll_wait does, with a timeout in nanoseconds. */
static int wait_precisely(struct epoll_backend *self, struct epoll_event *events, int capacity,
                          loop_ns timeout) {
    if (timeout == 0 || timeout >= LOOP_FOREVER) {
        return epoll_wait(self->set, events, capacity, timeout ? -1 : 0);
    }

    const struct timespec time = loop__timespec(timeout);
    if (!self->lacks_pwait2) {
        const int64_t wide[2] = {time.tv_sec, time.tv_nsec}; /* on 32-bit systems too */
        const long count =
            syscall(SYS_epoll_pwait2, self->set, events, capacity, wide, NULL, (size_t)0);
        if (count >= 0 || (errno != ENOSYS && errno != EPERM)) return (int)count;
        self->lacks_pwait2 = true;
    }

    struct pollfd set = {.fd = self->set, .events = POLLIN};
    const int ready = ppoll(&set, 1, &time, NULL);
    return ready > 0 ? epoll_wait(self->set, events, capacity, 0) : ready;
}

static unsigned translate(uint32_t events) {
    if (LOOP__LIKELY(events == EPOLLIN)) return LOOP_READ;
    return (events & EPOLLIN ? LOOP_READ : 0) | (events & EPOLLOUT ? LOOP_WRITE : 0) |
           (events & EPOLLRDHUP ? LOOP_HALF_CLOSED : 0) | (events & EPOLLPRI ? LOOP_PRIORITY : 0) |
           (events & EPOLLHUP ? LOOP_HANGUP : 0) | (events & EPOLLERR ? LOOP_ERROR : 0);
}

static int epoll_await(struct loop__backend *backend, loop_ns timeout, loop__event_fn *report,
                       void *context) {
    struct epoll_backend *self = self_of(backend);
    struct epoll_event *events = self->events ? self->events : &self->only_event;
    const int count = wait_precisely(self, events, self->events ? (int)self->capacity : 1, timeout);
    if (count < 0) return -errno;

    for (int i = 0; i < count; i++) {
        const uint64_t key = events[i].data.u64;
        if (key == WAKE_KEY) continue;
        report(context, (int)(uint32_t)key, (uint32_t)(key >> 32), translate(events[i].events));
    }
    return count > 0;
}

static int epoll_open_wake(struct loop__backend *backend) {
    struct epoll_backend *self = self_of(backend);
    if (self->wake >= 0) return 0;
    self->wake = loop__own_descriptor(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    const int result = self->wake < 0 ? self->wake : add_wake(self->set, self->wake);
    if (result < 0) loop__close_descriptor(&self->wake);
    return result;
}

static int epoll_wake(struct loop__backend *backend) {
    return loop__write_wake(self_of(backend)->wake);
}

static int epoll_open_host(struct loop__backend *backend) {
    struct epoll_backend *self = self_of(backend);
    if (self->host >= 0) return self->host;

    int result = self->host = open_set();
    if (result >= 0) {
        result = self->host_timer =
            loop__own_descriptor(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
    }
    if (result >= 0) result = control(self->host, EPOLL_CTL_ADD, self->host_timer, EPOLLIN, 0);
    if (result >= 0) result = control(self->host, EPOLL_CTL_ADD, self->set, EPOLLIN, 0);
    if (result >= 0) return self->host;
    close_host(self);
    return result;
}

static int epoll_arm_host(struct loop__backend *backend, loop_ns delay) {
    struct itimerspec setting = {0}; /* zero disarms */
    if (delay < LOOP_FOREVER) setting.it_value = loop__timespec(delay > 0 ? delay : 1);
    return timerfd_settime(self_of(backend)->host_timer, 0, &setting, NULL) < 0 ? -errno : 0;
}

const struct loop__backend_ops loop__epoll = {
    .name = "epoll",
    .size = sizeof(struct epoll_backend),
    .rare_events = LOOP_HALF_CLOSED | LOOP_PRIORITY,
    .slack = 50 * LOOP_US, /* see PR_SET_TIMERSLACK */
    .open = epoll_open,
    .close = epoll_close,
    .set = epoll_set,
    .clear = epoll_clear,
    .wait = epoll_await,
    .open_wake = epoll_open_wake,
    .wake = epoll_wake,
    .open_host = epoll_open_host,
    .arm_host = epoll_arm_host,
};
