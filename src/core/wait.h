/* The wait in the middle of a turn. A turn that only polls does so inline, because the processor
 * mispredicts each function return that follows a system call. */
#ifndef LOOP_WAIT_H
#define LOOP_WAIT_H

#include "core/descriptors.h"
#include "core/wakeup.h"

/* Whether a task, microtask, descriptor or signal is ready. */
static inline bool loop__has_ready(const loop_t *loop) {
    return !loop__list_empty(&loop->descriptors.ready) || !loop__queue_empty(&loop->tasks) ||
           loop->attention & LOOP__HAS_MICROTASKS || loop->signals_due || loop->wake_due;
}

/* Whether a timer or a frame may come due. */
static inline bool loop__keeps_time(const loop_t *loop) {
    return loop->timers || loop->attention & LOOP__HAS_FRAMES;
}

/* Like loop__timers_next, for timers and frames. */
loop_ns loop__next_deadline(loop_t *loop, loop_ns now);

/* Handles a wait that was interrupted, or that reported a descriptor which nobody watches. */
int loop__recover_wait(loop_t *loop, int result, loop_ns timeout);

/* Asks the kernel once. Returns 0 if the time ran out, and 1 if something else ended the wait. */
static LOOP__ALWAYS_INLINE int loop__wait_once(loop_t *loop, loop_ns timeout) {
    const bool may_wait = timeout > 0;
    if (may_wait && !loop__prepare_to_sleep(loop)) timeout = 0;

    /* A poll of no descriptors is skipped, unless it is needed to make loop_fd unreadable again. */
    int result = 0;
    if (timeout > 0 || loop->descriptors.in_kernel > 0 || loop->hosted) {
        result = loop->backend->ops->wait(loop->backend, timeout, loop__descriptor_report, loop);
        if (LOOP__UNLIKELY(result == -EINTR || loop->descriptors.has_stray)) {
            result = loop__recover_wait(loop, result, timeout);
        }
    }

    if (!loop__take_wakeup(loop)) return result;
    if (loop->mailbox) loop__mail_collect(loop, may_wait);
    if (loop->signals) loop__signals_collect(loop);
    return result < 0 ? result : 1;
}

/* Waits for up to max_wait, which is above 0, and sets the turn's time. */
int loop__wait_long(loop_t *loop, loop_ns max_wait);

/* Returns the error, or 0 during loop_free. */
int loop__wait_failed(loop_t *loop, int error);

/* Whether this turn may call anything that could ask for its time. */
static inline bool loop__needs_time(const loop_t *loop) {
    return loop__keeps_time(loop) || loop__has_ready(loop) || loop__is_observed(loop) ||
           !loop__list_empty(&loop->after_wait.members) ||
           !loop__list_empty(&loop->after_turn.members) ||
           !loop__list_empty(&loop->before_wait.members);
}

/* Waits until there is something to do, collects it, and sets the turn's time if it needs one. */
static LOOP__ALWAYS_INLINE int loop__wait(loop_t *loop, loop_ns max_wait) {
    int result = loop__need_backend(loop);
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
