/* Keeps loop_fd readable whenever a turn has something to do. */
#include "core/wait.h"

/* Sealing the queues sends the next task through the slow path, which wakes the host. */
static void leave_waiting(loop_t *loop, loop_ns until) {
    loop->host_deadline = until;
    loop__queue_seal(&loop->tasks);
    loop__queue_seal(&loop->microtasks);
}

static int set_host_timer(loop_t *loop, loop_ns when, loop_ns now) {
    if (when == loop->host_timer) return 0;
    const int result = loop->backend->ops->arm_host(
        loop->backend, when < LOOP_FOREVER ? when - now : LOOP_FOREVER);
    if (result == 0) loop->host_timer = when;
    return result;
}

static int arm(loop_t *loop, loop_ns when, loop_ns now) {
    if (loop->virtual_time) when = LOOP_FOREVER; /* that clock moves only within a wait */
    const int result = loop->virtual_time ? 0 : set_host_timer(loop, when, now);
    if (result < 0) return result;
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
    const loop_ns now = loop_clock(loop);
    if (when <= now || arm(loop, when, now) < 0) wake(loop);
}

int loop__host_prepare(loop_t *loop) {
    loop__descriptors_submit(loop);
    if (atomic_fetch_or(&loop->wakeup, LOOP__ASLEEP) & LOOP__WOKEN || loop__has_ready(loop) ||
        loop->turns_cut_short > 0) {
        return wake(loop);
    }
    /* Freeing spare memory, and the library's own timers, follow the real clock. */
    const loop_ns upkeep =
        loop__earlier(loop__blocks_review(&loop->blocks), loop__real_timers_delay(loop));
    const loop_ns now = loop__keeps_time(loop) || upkeep < LOOP_FOREVER ? loop_clock(loop) : 0;
    const loop_ns sorting = loop__timers_work_ahead(loop, now);
    const loop_ns next = loop__earlier(loop__next_deadline(loop, now), sorting);
    if (next <= now || upkeep == 0) return wake(loop);
    if (!loop->virtual_time)
        return arm(loop, loop__earlier(next, loop__deadline(now, upkeep)), now);

    const loop_ns real_now = loop__monotonic();
    leave_waiting(loop, LOOP_FOREVER);
    return set_host_timer(loop, loop__deadline(real_now, upkeep), real_now);
}

int loop_fd(loop_t *loop) {
    int result = loop__admit(loop, true);
    if (result == 0) result = loop__need_backend(loop);
    if (result == 0 && !loop->backend->ops->open_host) result = -ENOTSUP;
    if (result == 0) result = loop__need_wakeup(loop);
    if (result < 0) return result;

    const int fd = loop->backend->ops->open_host(loop->backend);
    if (fd < 0 || loop->hosted) return fd;
    loop->host_timer = LOOP_FOREVER;
    result = loop->running ? 0 : loop__host_prepare(loop);
    loop->hosted = result == 0;
    return result < 0 ? result : fd;
}
