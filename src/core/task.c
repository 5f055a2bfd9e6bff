/* Tasks and microtasks, and what happens between two callbacks. */
#include "core/core.h"

/* How long a turn may go on running tasks that came after its wait. */
#define RUN_AHEAD (100 * LOOP_US)

enum { MOST_TASKS_UNTIMED = 64 };

/* A task takes so few cycles that the alignment of this code changes its cost by a fifth. */
#define LINE_ALIGNED __attribute__((aligned(LOOP__CACHE_LINE)))

static inline void put(struct loop__queue *queue, loop_fn *fn, void *arg) {
    *queue->tail++ = (struct loop__call){fn, arg};
}

static LOOP__NOINLINE int push_slowly(loop_t *loop, struct loop__queue *queue, loop_fn *fn,
                                      void *arg) {
    const int result = loop__admit(loop, true);
    if (result < 0) return result;
    if (queue->tail == queue->tail_end && !loop__queue_extend(queue, &loop->blocks)) return -ENOMEM;
    put(queue, fn, arg);
    if (queue == &loop->microtasks) loop->attention |= LOOP__HAS_MICROTASKS;
    loop__due_now(loop);
    return 0;
}

/* The queues are sealed while the loop is closing or a host is waiting, so they look full then. */
static inline bool can_put(const loop_t *loop, const struct loop__queue *queue) {
    return loop__is_owner(loop) && LOOP__LIKELY(queue->tail != queue->tail_end);
}

LINE_ALIGNED int loop_task(loop_t *loop, loop_fn *fn, void *arg) {
    if (!loop || !fn) return -EINVAL;
    if (!can_put(loop, &loop->tasks)) return push_slowly(loop, &loop->tasks, fn, arg);
    put(&loop->tasks, fn, arg);
    return 0;
}

LINE_ALIGNED int loop_microtask(loop_t *loop, loop_fn *fn, void *arg) {
    if (!loop || !fn) return -EINVAL;
    if (!can_put(loop, &loop->microtasks)) return push_slowly(loop, &loop->microtasks, fn, arg);
    put(&loop->microtasks, fn, arg);
    loop->attention |= LOOP__HAS_MICROTASKS;
    return 0;
}

void loop__clean_up(loop_t *loop) {
    loop__check(loop);
    while (loop->attention & (LOOP__HAS_RELEASES | LOOP__HAS_DEFERRED)) {
        if (loop->attention & LOOP__HAS_RELEASES) loop__run_releases(loop);
        while (!loop__list_empty(&loop->deferred)) {
            struct loop__deferred *deferred =
                LOOP__CONTAINER_OF(loop__list_shift(&loop->deferred), struct loop__deferred, link);
            deferred->run(loop, deferred);
        }
        loop->attention &= ~(unsigned)LOOP__HAS_DEFERRED;
    }
}

/* Here and below, the inner loop runs entries for as long as nothing needs attention. An observer
 * always needs attention, so it sees every entry, and without one no entry tests for it. */
bool loop__microtasks_drain(loop_t *loop) {
    while (!(loop->attention & LOOP__STOPPING) && !loop__queue_empty(&loop->microtasks)) {
        loop__observe(loop, LOOP__FOR_MICROTASK, NULL);
        do {
            loop__queue_run_one(&loop->microtasks, &loop->blocks, loop);
        } while (!(loop->attention & (LOOP__STOPPING | LOOP__NEEDS_AFTER_CALLBACK)) &&
                 !loop__queue_empty(&loop->microtasks));
        loop__after_callback(loop);
    }
    if (loop__queue_empty(&loop->microtasks)) loop->attention &= ~(unsigned)LOOP__HAS_MICROTASKS;
    return !(loop->attention & LOOP__STOPPING);
}

bool loop__attend(loop_t *loop) {
    loop__after_callback(loop);
    loop->frame_overran = false;
    if (!loop__microtasks_drain(loop)) return false;
    return !(loop->attention & LOOP__HAS_FRAMES) || loop__frames_run(loop);
}

static bool has_more_urgent_work(loop_t *loop) {
    const unsigned attention = loop->attention;
    return attention &
               (LOOP__STOPPING | LOOP__HAS_MICROTASKS | LOOP__HAS_RELEASES | LOOP__FORKED) ||
           (attention & LOOP__HAS_BUDGET && loop__monotonic() >= loop->budget_end) ||
           (attention & LOOP__HAS_FRAMES && loop__frames_next(loop) <= loop__read_clock(loop));
}

bool loop__may_call_again_slowly(loop_t *loop) {
    if (has_more_urgent_work(loop)) return false;
    if (loop__is_observed(loop)) loop->observer->end(loop);
    return true;
}

LINE_ALIGNED bool loop__tasks_run(loop_t *loop) {
    while (loop__queue_before_mark(&loop->tasks)) {
        loop__observe(loop, LOOP__FOR_TASK, NULL);
        do {
            loop__queue_run_one(&loop->tasks, &loop->blocks, loop);
        } while (LOOP__LIKELY(!loop->attention) && loop__queue_before_mark(&loop->tasks));
        if (!loop->attention) break;
        if (!loop__attend(loop)) return false;
    }
    return true;
}

/* The clock is read after 1, 2, 4 ... tasks. That costs little when tasks are short, and ends the
 * turn promptly when they are long. */
LINE_ALIGNED bool loop__tasks_run_ahead(loop_t *loop) {
    const loop_ns end = loop->now + RUN_AHEAD;
    unsigned stride = 1;
    while (!loop__queue_empty(&loop->tasks) && loop__monotonic() < end) {
        for (unsigned left = stride; left > 0 && !loop__queue_empty(&loop->tasks);) {
            loop__observe(loop, LOOP__FOR_TASK, NULL);
            do {
                loop__queue_run_one(&loop->tasks, &loop->blocks, loop);
            } while (--left > 0 && LOOP__LIKELY(!loop->attention) &&
                     !loop__queue_empty(&loop->tasks));
            if (!loop__checkpoint(loop)) return false;
        }
        if (stride < MOST_TASKS_UNTIMED) stride *= 2;
    }
    return true;
}
