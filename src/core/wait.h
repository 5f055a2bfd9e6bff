/* The wait in the middle of a turn. Each return after a system call is mispredicted, so a turn that
 * only polls does that from the run's own stack frame. */
#ifndef LOOP_WAIT_H
#define LOOP_WAIT_H

#include "core/descriptors.h"
#include "core/doorbell.h"

/* Whether steps 2 to 4 have something to do, time aside. */
static inline bool loop__has_ready(const loop_t *loop) {
    return !loop__list_empty(&loop->descriptors.ready) || !loop__queue_empty(&loop->tasks) ||
           loop->attention & LOOP__HAS_MICROTASKS || loop->signals_due;
}

/* Whether a timer or a frame may come due. */
static inline bool loop__keeps_time(const loop_t *loop) {
    return loop->agenda || loop->attention & LOOP__HAS_FRAMES;
}

/* As loop__timers_next, for frames too. */
loop_ns loop__next_deadline(loop_t *loop, loop_ns now);

/* Sees to a wait that was interrupted, or that reported a descriptor which nobody watches. */
int loop__mend_wait(loop_t *loop, int result, loop_ns timeout);

/* Asks the kernel once. Gives 0 if the time ran out, and 1 if something else ended the wait. */
static LOOP__FAST int loop__wait_once(loop_t *loop, loop_ns timeout) {
    if (timeout > 0 && !loop__fall_asleep(loop)) timeout = 0;

    /* With nothing to ask about there is no call, unless it must quieten the host's descriptor. */
    int result = 0;
    if (timeout > 0 || loop->descriptors.in_kernel > 0 || loop->hosted) {
        result = loop->backend->ops->wait(loop->backend, timeout, loop__descriptor_report, loop);
        if (LOOP__UNLIKELY(result == -EINTR || loop->descriptors.has_stray)) {
            result = loop__mend_wait(loop, result, timeout);
        }
    }

    if (!loop__wake_up(loop)) return result;
    if (loop->mailbox) loop__mail_collect(loop);
    if (loop->signals) loop__signals_collect(loop);
    return result < 0 ? result : 1;
}

/* Waits for up to max_wait, which is above 0, and sets the turn's time. */
int loop__wait_long(loop_t *loop, loop_ns max_wait);

/* Gives the error back, unless the loop is being freed. */
int loop__wait_failed(loop_t *loop, int error);

/* Whether this turn may call anything that could ask for its time. */
static inline bool loop__needs_time(const loop_t *loop) {
    return loop__keeps_time(loop) || loop__has_ready(loop) || loop__is_observed(loop) ||
           !loop__list_empty(&loop->after_wait.members) ||
           !loop__list_empty(&loop->before_wait.members);
}

/* Waits until there is something to do, collects it, and sets the turn's time if it needs one. */
static LOOP__FAST int loop__wait(loop_t *loop, loop_ns max_wait) {
    int result = loop__own_backend(loop);
    if (LOOP__UNLIKELY(result < 0)) return loop__wait_failed(loop, result);
    if (loop->descriptors.first_dirty >= 0) loop__descriptors_submit(loop);

    if (max_wait > 0 && !loop__has_ready(loop)) {
        result = loop__wait_long(loop, max_wait);
    } else {
        loop__blocks_review(&loop->blocks);
        result = loop__wait_once(loop, 0);
        loop->now = loop__needs_time(loop) ? loop__read_clock(loop) : LOOP__NO_TIME;
        loop__timers_work_ahead(loop, loop->now);
    }
    return LOOP__UNLIKELY(result < 0) ? loop__wait_failed(loop, result) : 0;
}

#endif
