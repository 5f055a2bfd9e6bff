/* The waits that may block, in real and in virtual time, and those that go wrong. */
#include "core/wait.h"

loop_ns loop__next_deadline(loop_t *loop, loop_ns now) {
    return loop__earlier(loop__timers_next(loop, now), loop__frames_next(loop));
}

static void nap(loop_ns longest) {
    const struct timespec time = loop__timespec(loop__earlier(longest, LOOP_MS));
    nanosleep(&time, NULL);
}

LOOP__COLD int loop__recover_wait(loop_t *loop, int result, loop_ns timeout) {
    /* An interrupted wait reports nothing, and it may return long afterwards, as when the process
     * was suspended. Looking again lets a reply that came meanwhile beat its timeout. */
    if (result == -EINTR) {
        if (loop->descriptors.in_kernel > 0)
            result = loop->backend->ops->wait(loop->backend, 0, loop__descriptor_report, loop);
        if (result >= 0 || result == -EINTR) result = 1;
    }

    /* Rebuilding the set needs a free descriptor. Until there is one, the stray event ends every
     * wait at once, so the loop sleeps here instead of spinning. */
    const bool stuck = loop->descriptors.has_stray && !loop__descriptors_purge(loop);
    if (stuck && timeout > 0 && !loop__has_ready(loop)) nap(timeout);
    return result;
}

/* The kernel adds its timer slack to a short timeout, so asking for that much less ends the wait
 * on time. If it adds none, the wait ends early and is repeated, and the next few ask for it all.
 */
static loop_ns allow_for_slack(const loop_t *loop, loop_ns timeout) {
    const loop_ns slack = loop->backend->ops->slack;
    if (timeout == 0 || timeout > 1000 * slack || loop->plain_waits > 0) return timeout;
    return timeout > slack ? timeout - slack : 1;
}

static void learn_from_timeout(loop_t *loop, bool early) {
    enum { PLAIN_WAITS = 16 };
    if (loop->plain_waits > 0) loop->plain_waits--;
    if (early) loop->plain_waits = PLAIN_WAITS;
}

/* The wheel knows only a lower bound on the next deadline, and the loop has housekeeping to do. So
 * the kernel's timeout may pass with nothing due. The wait then continues without a new turn. */
static int wait_in_real_time(loop_t *loop, loop_ns max_wait, bool for_deadlines) {
    loop_ns now = max_wait < LOOP_FOREVER || loop__keeps_time(loop) ? loop__monotonic() : 0;
    const loop_ns end = loop__deadline(now, max_wait);
    for (bool polled = false;; polled = true) {
        const loop_ns next =
            for_deadlines ? loop__earlier(loop__next_deadline(loop, now), end) : end;
        if (polled && next <= now) break;

        const loop_ns until = loop__earlier(next, loop__timers_work_ahead(loop, now));
        const loop_ns timeout =
            loop__earlier(until < LOOP_FOREVER ? loop__duration(until - now) : LOOP_FOREVER,
                          loop__blocks_review(&loop->blocks));
        const int result = loop__wait_once(loop, allow_for_slack(loop, timeout));
        if (result < 0) return result;
        const loop_ns before = now;
        now = loop__monotonic();
        if (result > 0) break;
        learn_from_timeout(loop, now - before < timeout);
    }
    loop->now = now;
    return 0;
}

static int wait_in_virtual_time(loop_t *loop, loop_ns max_wait) {
    const bool held = loop->external_work > 0 || (loop->mailbox && loop__mail_expected(loop));
    const int result = loop__wait_once(loop, 0);
    loop_ns next = loop__next_deadline(loop, loop->virtual_now);
    if (result < 0 || loop__has_ready(loop) || next <= loop->virtual_now) return result;
    if (held || next == LOOP_FOREVER) {
        if (result > 0) return 0;
        return wait_in_real_time(loop, loop__earlier(max_wait, loop__real_timers_delay(loop)),
                                 false);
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

int loop__wait_long(loop_t *loop, loop_ns max_wait) {
    if (!loop->virtual_time) return wait_in_real_time(loop, max_wait, true);
    const int result = wait_in_virtual_time(loop, max_wait);
    loop->now = loop->virtual_now;
    return result;
}

/* loop_free cannot fail, and must see its jobs and timeouts end even if the kernel refuses. */
LOOP__COLD int loop__wait_failed(loop_t *loop, int error) {
    if (!loop->closing) return error;
    if (!loop__has_ready(loop)) nap(LOOP_MS);
    if (loop->mailbox) loop__mail_collect(loop, false);
    if (loop->virtual_time) loop->virtual_now += LOOP_MS;
    loop->now = loop__read_clock(loop);
    return 0;
}
