/* Keeps loop_fd readable whenever a turn has something to do. */
#include "core/wait.h"

/* Until then, whatever is queued has to wake the host. */
static void leave_waiting(loop_t *loop, loop_ns until) {
    loop->host_deadline = until;
    loop__queue_seal(&loop->tasks);
    loop__queue_seal(&loop->microtasks);
}

static int arm(loop_t *loop, loop_ns when, loop_ns now) {
    if (loop->virtual_time) when = LOOP_FOREVER; /* its clock moves only within a wait */
    if (when != loop->host_timer) {
        const int result = loop->backend->ops->arm_host(
            loop->backend, when < LOOP_FOREVER ? when - now : LOOP_FOREVER);
        if (result < 0) return result;
        loop->host_timer = when;
    }
    leave_waiting(loop, when);
    return 0;
}

static int wake(loop_t *loop) {
    const int result = loop->backend->ops->wake(loop->backend);
    loop->host_deadline = LOOP__NO_TIME;
    if (result < 0) leave_waiting(loop, LOOP_FOREVER); /* the next change tries again */
    return result;
}

/* A host that cannot be woken on time is woken now, and then learns the error from its run. */
void loop__alert_host(loop_t *loop, loop_ns when) {
    if (loop->fork_count != loop__fork_count) return;
    const loop_ns now = loop_clock(loop);
    if (when <= now || arm(loop, when, now) < 0) wake(loop);
}

int loop__host_rest(loop_t *loop) {
    if (loop->fork_count != loop__fork_count) return 0;
    loop__descriptors_submit(loop);
    if (atomic_fetch_or(&loop->doorbell, LOOP__ASLEEP) & LOOP__RUNG || loop__has_ready(loop) ||
        loop->turns_cut_short > 0) {
        return wake(loop);
    }
    const loop_ns now = loop__keeps_time(loop) ? loop_clock(loop) : 0;
    const loop_ns chore = loop__timers_work_ahead(loop, now);
    const loop_ns next = loop__earlier(loop__next_deadline(loop, now), chore);
    return next <= now ? wake(loop) : arm(loop, next, now);
}

int loop_fd(loop_t *loop) {
    int result = loop__admit(loop, true);
    if (result == 0) result = loop__own_backend(loop);
    if (result == 0 && !loop->backend->ops->open_host) result = -ENOTSUP;
    if (result == 0) result = loop__own_doorbell(loop);
    if (result < 0) return result;

    const int fd = loop->backend->ops->open_host(loop->backend);
    if (fd < 0 || loop->hosted) return fd;
    loop->host_timer = LOOP_FOREVER;
    result = loop->running ? 0 : loop__host_rest(loop);
    loop->hosted = result == 0;
    return result < 0 ? result : fd;
}
