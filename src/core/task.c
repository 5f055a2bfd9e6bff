/* Tasks and microtasks, and what happens between two callbacks. */
#include "core/core.h"

/* How long a turn may go on running tasks that came after its wait. */
#define RUN_AHEAD (100 * LOOP_US)

enum { MOST_TASKS_UNTIMED = 64 };

/* A task takes so few cycles that where the linker puts its code would change that by a fifth. */
#define LINE_ALIGNED __attribute__((aligned(LOOP__CACHE_LINE)))

static inline void put(struct loop__queue *queue, loop_fn *fn, void *arg) {
    *queue->tail++ = (struct loop__call){fn, arg};
}

static LOOP__SLOW int push_slowly(loop_t *loop, struct loop__queue *queue, loop_fn *fn, void *arg) {
    if (loop->closing) return -ECANCELED;
    if (queue->tail == queue->tail_end && !loop__queue_extend(queue, &loop->blocks)) return -ENOMEM;
    put(queue, fn, arg);
    if (queue == &loop->microtasks) loop->attention |= LOOP__HAS_MICROTASKS;
    loop__due_now(loop);
    return 0;
}

/* A loop that is closing has no room, nor has one that a host is waiting for. */
static inline bool can_put(const struct loop__queue *queue) {
    return LOOP__LIKELY(queue->tail != queue->tail_end);
}

LINE_ALIGNED int loop_task(loop_t *loop, loop_fn *fn, void *arg) {
    if (!loop || !fn) return -EINVAL;
    if (!can_put(&loop->tasks)) return push_slowly(loop, &loop->tasks, fn, arg);
    put(&loop->tasks, fn, arg);
    return 0;
}

LINE_ALIGNED int loop_microtask(loop_t *loop, loop_fn *fn, void *arg) {
    if (!loop || !fn) return -EINVAL;
    if (!can_put(&loop->microtasks)) return push_slowly(loop, &loop->microtasks, fn, arg);
    put(&loop->microtasks, fn, arg);
    loop->attention |= LOOP__HAS_MICROTASKS;
    return 0;
}

/* Here and below, the inner loop goes on while nothing needs attention. An observer always does, so
 * it sees every entry, and costs none of them a test when it is absent. */
bool loop__microtasks_drain(loop_t *loop) {
    while (!(loop->attention & LOOP__STOPPING) && !loop__queue_empty(&loop->microtasks)) {
        loop__observe(loop, LOOP__FOR_MICROTASK, NULL);
        do {
            loop__queue_run_one(&loop->microtasks, &loop->blocks, loop);
        } while (!(loop->attention & (LOOP__STOPPING | LOOP__HAS_BUDGET | LOOP__OBSERVED)) &&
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

/* The clock is read after 1, 2, 4 ... tasks, so cheap ones cost little and slow ones are seen. */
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
