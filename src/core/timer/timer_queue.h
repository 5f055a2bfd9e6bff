/* All of a loop's timers. Those that are far off wait in the wheel, unsorted. When their bucket is
 * due they move to the due heap, which puts them in exact order. */
#ifndef LOOP_TIMER_QUEUE_H
#define LOOP_TIMER_QUEUE_H

#include "core/timer/due_heap.h"
#include "core/timer/wheel.h"

enum { LOOP__MOST_MISPLACED = 128 };

struct loop__timer_queue {
    /* The later of this turn's time and the wheel's cursor. A timer with a later deadline is in the
     * wheel and cannot fire in this turn, so its deadline can be changed freely. */
    loop_ns horizon;

    /* Timers that were set for the horizon or earlier. They wait here until the turn is over, so a
     * timer that keeps setting itself for now cannot keep the turn from ending. */
    struct loop__link arrivals;

    /* The lanes of a bucket that has been partly emptied, or NULL, and a bound on its deadlines.
     * The cursor does not move until the bucket is empty. */
    struct loop__link *emptying;
    loop_ns emptying_earliest;

    uint64_t next_order;
    /* Timers whose deadlines have been made earlier, so that their buckets are too late for them.
     * timer.c moves them before the queue is next asked anything. Some may have ended. */
    size_t misplaced_count;
    loop_id misplaced[LOOP__MOST_MISPLACED];

    struct loop__due_heap due;
    struct loop__wheel wheel;
    struct loop__timer_node *batch[LOOP__BATCH]; /* room for the timers that are being moved */
};

void loop__timer_queue_init(struct loop__timer_queue *queue, loop_ns now);

/* Moves the arrivals to the wheel or the heap. */
void loop__timer_queue_admit(struct loop__timer_queue *queue);

/* Moves due buckets to the heap, and returns what loop__timer_queue_next does, arrivals aside. */
loop_ns loop__timer_queue_advance(struct loop__timer_queue *queue, loop_ns now);

/* Empties a crowded bucket a little at a time, shortly before it is due, so that no single turn is
 * held up. `most` is a bound on the number of timers. Returns when to call again. */
loop_ns loop__timer_queue_work_ahead(struct loop__timer_queue *queue, loop_ns now, size_t most);

/* Between turns: returns a time before which no timer is due. If that is `now` or earlier, it is
 * the first timer's exact deadline. Otherwise, asking again at that time gets closer to it. */
static inline loop_ns loop__timer_queue_next(struct loop__timer_queue *queue, loop_ns now) {
    if (!loop__list_empty(&queue->arrivals)) loop__timer_queue_admit(queue);
    return loop__timer_queue_advance(queue, now);
}

static inline void loop__timer_queue_begin_turn(struct loop__timer_queue *queue, loop_ns now) {
    if (!loop__list_empty(&queue->arrivals)) loop__timer_queue_admit(queue);
    if (now > queue->horizon) queue->horizon = now;
    if (LOOP__UNLIKELY(queue->emptying)) loop__timer_queue_advance(queue, now);
}

/* Returns the first timer if it is due at `now`, the time at which the turn began, or else NULL. */
static inline struct loop__timer_node *loop__timer_queue_due(struct loop__timer_queue *queue,
                                                             loop_ns now) {
    struct loop__timer_node *first = loop__due_heap_first(&queue->due);
    if (!first && loop__timer_queue_advance(queue, now) <= now)
        first = loop__due_heap_first(&queue->due);
    return first && first->deadline <= now ? first : NULL;
}

/* Sets a timer that is in no list. One that is set for LOOP_FOREVER stays in none. */
static LOOP__ALWAYS_INLINE void loop__timer_queue_insert(struct loop__timer_queue *queue,
                                                         struct loop__timer_node *node,
                                                         loop_ns when) {
    node->order = queue->next_order++;
    if (LOOP__UNLIKELY(when >= LOOP_FOREVER)) {
        node->deadline = LOOP_FOREVER;
        loop__list_init(&node->link);
    } else if (LOOP__LIKELY(when > queue->horizon)) {
        node->deadline = when;
        loop__wheel_insert(&queue->wheel, node);
    } else {
        node->deadline = when < -LOOP_FOREVER ? -LOOP_FOREVER : when;
        loop__list_append(&queue->arrivals, &node->link);
    }
}

/* Whether a timer with this deadline belongs in the wheel. */
static inline bool loop__belongs_in_wheel(const struct loop__timer_queue *queue, loop_ns deadline) {
    return LOOP__LIKELY(deadline > queue->horizon) && LOOP__LIKELY(deadline < LOOP_FOREVER);
}

#endif
