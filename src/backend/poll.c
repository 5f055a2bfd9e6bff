/* The backend for any POSIX system. Its waits are in whole milliseconds, rounded up. */
#include "backend/backend.h"
#include "backend/wake_pipe.h"
#include "base/clock.h"
#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>

#ifndef POLLRDHUP /* Linux and FreeBSD have it */
#define POLLRDHUP 0
#endif

struct place {
    uint32_t index; /* in `polled`, while the descriptor is there */
    uint32_t generation;
};

struct poll_backend {
    struct loop__backend base;
    struct loop__wake_pipe wake;

    /* The wake-up pipe, once it is open, follows the `count` watched descriptors. */
    struct pollfd *polled;
    size_t count, capacity;

    struct place *places; /* by descriptor */
    size_t place_capacity;
};

static struct poll_backend *self_of(struct loop__backend *backend) {
    return (struct poll_backend *)backend;
}

static int poll_open(struct loop__backend *backend) {
    self_of(backend)->wake = (struct loop__wake_pipe){{-1, -1}};
    return 0;
}

static void poll_close(struct loop__backend *backend, bool inherited) {
    (void)inherited;
    struct poll_backend *self = self_of(backend);
    loop__wake_pipe_close(&self->wake);
    loop__deallocate(backend->allocator, self->polled);
    loop__deallocate(backend->allocator, self->places);
}

/* Makes room for one more descriptor and the wake-up pipe. */
static int make_room(struct poll_backend *self) {
    struct pollfd *polled = loop__grow(self->base.allocator, self->polled, &self->capacity,
                                       self->count + 2, sizeof *polled);
    if (!polled) return -ENOMEM;
    self->polled = polled;
    return 0;
}

static int add(struct poll_backend *self, int fd) {
    struct place *places = loop__grow(self->base.allocator, self->places, &self->place_capacity,
                                      (size_t)fd + 1, sizeof *places);
    if (!places) return -ENOMEM;
    self->places = places;

    if (make_room(self) < 0) return -ENOMEM;

    places[fd].index = (uint32_t)self->count;
    self->polled[self->count++].fd = fd;
    return 0;
}

static int poll_set(struct loop__backend *backend, struct loop__interest interest) {
    struct poll_backend *self = self_of(backend);
    if (!interest.after) {
        const uint32_t gap = self->places[interest.fd].index;
        self->polled[gap] = self->polled[--self->count];
        self->places[self->polled[gap].fd].index = gap;
        return 0;
    }

    /* One that was closed while it was in the set is reported by the wait. */
    const bool known =
        interest.before && self->places[interest.fd].generation == interest.generation;
    if (interest.fd == self->wake.fds[0] || (!known && fcntl(interest.fd, F_GETFD) < 0))
        return -EBADF;
    const int result = interest.before ? 0 : add(self, interest.fd);
    if (result < 0) return result;

    struct place *place = &self->places[interest.fd];
    place->generation = interest.generation;
    self->polled[place->index].events =
        (short)((interest.after & LOOP_READ ? POLLIN : 0) |
                (interest.after & LOOP_WRITE ? POLLOUT : 0) |
                (interest.after & LOOP_HALF_CLOSED ? POLLRDHUP : 0) |
                (interest.after & LOOP_PRIORITY ? POLLPRI : 0));
    return 0;
}

static int milliseconds(loop_ns timeout) {
    if (timeout >= LOOP_FOREVER) return -1;
    return (int)loop__earlier((timeout + LOOP_MS - 1) / LOOP_MS, INT_MAX);
}

static unsigned translate(short events) {
    return (events & POLLIN ? LOOP_READ : 0) | (events & POLLOUT ? LOOP_WRITE : 0) |
           (events & POLLRDHUP ? LOOP_HALF_CLOSED : 0) | (events & POLLPRI ? LOOP_PRIORITY : 0) |
           (events & POLLHUP ? LOOP_HANGUP : 0) | (events & (POLLERR | POLLNVAL) ? LOOP_ERROR : 0);
}

/* macOS reports a hang-up, and no room to write, once a socket's peer has shut down its writing
 * side. Asking about writing alone tells the two apart. */
static short true_events(const struct pollfd *polled) {
#ifdef LOOP_HAVE_KQUEUE
    struct stat status;
    if (polled->revents & POLLHUP && polled->events & POLLIN && fstat(polled->fd, &status) == 0 &&
        S_ISSOCK(status.st_mode)) {
        struct pollfd writing = {.fd = polled->fd, .events = POLLOUT};
        if (poll(&writing, 1, 0) >= 0 && !(writing.revents & POLLHUP)) {
            return (short)((polled->revents & ~POLLHUP) | (writing.revents & polled->events));
        }
    }
#endif
    return polled->revents;
}

static int poll_await(struct loop__backend *backend, loop_ns timeout, loop__event_fn *report,
                      void *context) {
    const struct poll_backend *self = self_of(backend);
    size_t total = self->count;
    if (self->wake.fds[0] >= 0) {
        self->polled[total++] = (struct pollfd){.fd = self->wake.fds[0], .events = POLLIN};
    }
    const int count = poll(self->polled, (nfds_t)total, milliseconds(timeout));
    if (count < 0) return errno == EAGAIN ? -EINTR : -errno;

    int left = count;
    for (size_t i = 0; left > 0 && i < total; i++) {
        const struct pollfd *polled = &self->polled[i];
        if (!polled->revents) continue;
        left--;
        if (i == self->count) {
            loop__wake_pipe_drain(&self->wake);
        } else {
            report(context, polled->fd, self->places[polled->fd].generation,
                   translate(true_events(polled)));
        }
    }
    return count > 0;
}

static int poll_open_wake(struct loop__backend *backend) {
    struct poll_backend *self = self_of(backend);
    if (self->wake.fds[0] >= 0) return 0;
    return make_room(self) < 0 ? -ENOMEM : loop__open_pipe(self->wake.fds);
}

static int poll_wake(struct loop__backend *backend) {
    return loop__wake_pipe_fill(&self_of(backend)->wake);
}

const struct loop__backend_ops loop__poll = {
    .name = "poll",
    .size = sizeof(struct poll_backend),
    .rare_events = (POLLRDHUP ? LOOP_HALF_CLOSED : 0) | LOOP_PRIORITY,
    .open = poll_open,
    .close = poll_close,
    .set = poll_set,
    .wait = poll_await,
    .open_wake = poll_open_wake,
    .wake = poll_wake,
};
