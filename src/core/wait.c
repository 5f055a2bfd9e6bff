/* The wait in the middle of a turn, in real and in virtual time. */
#include "core/descriptors.h"
#include "core/doorbell.h"

loop_ns loop__next_deadline(loop_t *loop, loop_ns now) {
    return loop__earlier(loop__timers_next(loop, now), loop__frames_next(loop));
}

/* An interrupted wait reports nothing, and it may return long afterwards, as when the process was
 * suspended. Looking again lets a reply that came meanwhile beat its timeout. */
static LOOP__FAST int ask_backend(loop_t *loop, loop_ns timeout) {
    struct loop__backend *backend = loop->backend;
    int result = backend->ops->wait(backend, timeout, loop__descriptor_report, loop);
    if (LOOP__LIKELY(result != -EINTR)) return result;
    if (loop->descriptors.in_kernel > 0)
        result = backend->ops->wait(backend, 0, loop__descriptor_report, loop);
    return result < 0 && result != -EINTR ? result : 1;
}

/* Asks the kernel once. Gives 0 if the time ran out, and 1 if something else ended the wait. */
static LOOP__FAST int poll_once(loop_t *loop, loop_ns timeout) {
    if (timeout > 0 && !loop__fall_asleep(loop)) timeout = 0;

    /* With nothing to ask about there is no call, unless it must quieten the host's descriptor. */
    int result = 0;
    if (timeout > 0 || loop->descriptors.in_kernel > 0 || loop->hosted) {
        result = ask_backend(loop, timeout);
        if (LOOP__UNLIKELY(loop->descriptors.has_stray)) loop__descriptors_purge(loop);
    }

    if (!loop__wake_up(loop)) return result;
    if (loop->mailbox) loop__mail_collect(loop);
    if (loop->signals) loop__signals_collect(loop);
    return result < 0 ? result : 1;
}

/* The wheel gives only a bound, and chores have their own times, so the kernel's timeout may
 * pass with nothing due. Then the wait goes on, and the program never knows. */
static int wait_in_real_time(loop_t *loop, loop_ns max_wait, bool for_deadlines) {
    loop_ns now = loop__monotonic();
    const loop_ns end = loop__deadline(now, max_wait);
    for (bool polled = false;; polled = true) {
        const loop_ns next =
            for_deadlines ? loop__earlier(loop__next_deadline(loop, now), end) : end;
        if (polled && next <= now) break;

        const loop_ns until = loop__earlier(next, loop__timers_work_ahead(loop, now));
        const loop_ns timeout = until < LOOP_FOREVER ? loop__duration(until - now) : LOOP_FOREVER;
        const int result =
            poll_once(loop, loop__earlier(timeout, loop__blocks_review(&loop->blocks)));
        if (result < 0) return result;
        now = loop__monotonic();
        if (result > 0) break;
    }
    loop->now = now;
    return 0;
}

static int wait_in_virtual_time(loop_t *loop, loop_ns max_wait) {
    const bool held = loop->outside > 0 || (loop->mailbox && loop__mail_expected(loop));
    const int result = poll_once(loop, 0);
    loop_ns next = loop__next_deadline(loop, loop->virtual_now);
    if (result < 0 || loop__has_ready(loop) || next <= loop->virtual_now) return result;
    if (held || next == LOOP_FOREVER) {
        return result > 0 ? 0 : wait_in_real_time(loop, max_wait, false);
    }

    /* Follow the bounds to a true deadline, so that the clock stops nowhere else. */
    const loop_ns end =
        loop__earlier(loop__deadline(loop->virtual_now, max_wait), LOOP_FOREVER - 1);
    for (loop_ns bound = loop->virtual_now; next > bound && next <= end;) {
        bound = next;
        next = loop__next_deadline(loop, bound);
    }
    loop->virtual_now = loop__earlier(next, end);
    return 0;
}

static int wait_in_kernel(loop_t *loop, loop_ns max_wait) {
    int result = loop__own_backend(loop);
    if (result < 0) return result;
    if (loop->descriptors.first_dirty >= 0) loop__descriptors_submit(loop);

    if (max_wait <= 0 || loop__has_ready(loop)) {
        loop__blocks_review(&loop->blocks);
        result = poll_once(loop, 0);
        if (!loop->virtual_time) loop->now = loop__monotonic();
        loop__timers_work_ahead(loop, loop->now);
    } else if (loop->virtual_time) {
        result = wait_in_virtual_time(loop, max_wait);
    } else {
        result = wait_in_real_time(loop, max_wait, true);
    }
    return result < 0 ? result : 0;
}

/* loop_free cannot fail, and must see its jobs and timeouts end even if the kernel refuses. */
static LOOP__SLOW int wait_without_kernel(loop_t *loop) {
    const struct timespec nap = loop__timespec(LOOP_MS);
    if (!loop__has_ready(loop)) nanosleep(&nap, NULL);
    if (loop->mailbox) loop__mail_collect(loop);
    if (loop->virtual_time) loop->virtual_now += LOOP_MS;
    loop->now = loop__monotonic();
    return 0;
}

int loop__wait(loop_t *loop, loop_ns max_wait) {
    int result = wait_in_kernel(loop, max_wait);
    if (result < 0 && loop->closing) result = wait_without_kernel(loop);
    if (loop->virtual_time) loop->now = loop->virtual_now;
    return result;
}
