/* Checks the watched pipes whose end may go unreported: before each wait, and at an interval. */
#include "backend/silent_pipes.h"

#ifdef LOOP__PIPES_END_SILENTLY

#include "base/clock.h"

#include <errno.h>
#include <sys/stat.h>

#define INTERVAL (100 * LOOP_MS)

struct wrapper {
    struct loop__backend_ops ops; /* the backend points to this */
    const struct loop__backend_ops *inner;
    struct loop__interest *pipes; /* `after` has the directions to check */
    size_t count, capacity;
    loop_ns host_deadline; /* -1 while there is no host */
};

static struct wrapper *wrapper_of(const struct loop__backend *backend) {
    return (struct wrapper *)backend->ops;
}

/* Only a named FIFO is on a device. */
static unsigned silent_directions(struct loop__interest interest) {
    struct stat status;
    if (!interest.after || fstat(interest.fd, &status) < 0 || !S_ISFIFO(status.st_mode)) return 0;
    return interest.after & (status.st_dev ? LOOP_READ | LOOP_WRITE : LOOP_WRITE);
}

/* A host that waits for the loop has to wake up for the checks too. */
static int update_host(struct loop__backend *backend) {
    const struct wrapper *self = wrapper_of(backend);
    if (self->host_deadline < 0) return 0;
    loop_ns delay = self->host_deadline;
    if (delay < LOOP_FOREVER) delay -= loop__earlier(delay, loop__monotonic());
    return self->inner->arm_host(backend, self->count ? loop__earlier(delay, INTERVAL) : delay);
}

static int open_host(struct loop__backend *backend) {
    struct wrapper *self = wrapper_of(backend);
    const int fd = self->inner->open_host(backend);
    if (fd < 0 || self->host_deadline >= 0) return fd;
    self->host_deadline = LOOP_FOREVER;
    const int result = self->count ? update_host(backend) : 0;
    return result < 0 ? result : fd;
}

static int arm_host(struct loop__backend *backend, loop_ns delay) {
    wrapper_of(backend)->host_deadline = loop__deadline(loop__monotonic(), delay);
    return update_host(backend);
}

static int set_interest(struct loop__backend *backend, struct loop__interest interest) {
    struct wrapper *self = wrapper_of(backend);
    const unsigned directions = silent_directions(interest);
    if (directions) {
        struct loop__interest *pipes = loop__grow(backend->allocator, self->pipes, &self->capacity,
                                                  self->count + 1, sizeof *pipes);
        if (!pipes) return -ENOMEM;
        self->pipes = pipes;
    }
    const int result = self->inner->set(backend, interest);
    if (result < 0) return result;

    const bool had_pipes = self->count > 0;
    for (size_t i = 0; i < self->count; i++) {
        if (self->pipes[i].fd == interest.fd) self->pipes[i] = self->pipes[--self->count];
    }
    if (directions) {
        interest.after = directions;
        self->pipes[self->count++] = interest;
    }
    if (had_pipes != (self->count > 0)) update_host(backend);
    return 0;
}

static unsigned find_end(const struct loop__interest *pipe) {
    if (pipe->after & LOOP_READ && loop__pipe_has_ended(pipe->fd, POLLIN)) {
        return LOOP_READ | LOOP_HANGUP;
    }
    const bool is_broken = pipe->after & LOOP_WRITE && loop__pipe_has_ended(pipe->fd, POLLOUT);
    return is_broken ? LOOP_WRITE | LOOP_ERROR : 0;
}

static int await_events(struct loop__backend *backend, loop_ns timeout, loop__event_fn *report,
                        void *context) {
    const struct wrapper *self = wrapper_of(backend);
    if (self->count == 0) return self->inner->wait(backend, timeout, report, context);

    loop_ns limit = loop__earlier(timeout, INTERVAL);
    bool has_found = false;
    for (const struct loop__interest *pipe = self->pipes; pipe < self->pipes + self->count;
         pipe++) {
        const unsigned events = find_end(pipe);
        if (!events) continue;
        report(context, pipe->fd, pipe->generation, events);
        has_found = true;
        limit = 0;
    }
    int result = self->inner->wait(backend, limit, report, context);
    if (result == 0) result = has_found || limit < timeout;
    const int armed = update_host(backend);
    return armed < 0 ? armed : result;
}

static void close_backend(struct loop__backend *backend, bool inherited) {
    struct wrapper *self = wrapper_of(backend);
    self->inner->close(backend, inherited);
    loop__deallocate(backend->allocator, self->pipes);
    loop__deallocate(backend->allocator, self);
}

int loop__report_silent_pipes(struct loop__backend *backend) {
    struct wrapper *self = loop__allocate_zeroed(backend->allocator, sizeof *self);
    if (!self) return -ENOMEM;
    *self = (struct wrapper){.ops = *backend->ops, .inner = backend->ops, .host_deadline = -1};
    self->ops.set = set_interest;
    self->ops.wait = await_events;
    self->ops.close = close_backend;
    if (self->ops.open_host) self->ops.open_host = open_host;
    if (self->ops.arm_host) self->ops.arm_host = arm_host;
    backend->ops = &self->ops;
    return 0;
}

#endif
