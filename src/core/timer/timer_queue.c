/* Moves timers down the wheel, and from the wheel to the heap. */
#include "core/timer/timer_queue.h"

#include "base/clock.h"

LOOP__COLD void loop__timer_queue_init(struct loop__timer_queue *queue, loop_ns now) {
    loop__wheel_init(&queue->wheel, now);
    loop__due_heap_init(&queue->due);
    loop__list_init(&queue->arrivals);
    queue->horizon = queue->wheel.cursor;
    queue->emptying = NULL;
    queue->next_order = 0;
    queue->misplaced_count = 0;
}

/* Takes a batch of timers from lists that are being emptied, one from each list in rotation. It
 * updates only the lists' forward links. A batch that is not full means that nothing is left. */
static size_t gather(struct loop__timer_node **batch, struct loop__link *lists, size_t list_count) {
    size_t count = 0;
    for (size_t before = SIZE_MAX; count != before && count + list_count <= LOOP__BATCH;) {
        before = count;
        for (struct loop__link *list = lists; list < lists + list_count; list++) {
            if (loop__list_empty(list)) continue;
            batch[count++] = loop__timer_node_of(list->next);
            list->next = list->next->next;
        }
    }
    return count;
}

static bool may_have_more(size_t gathered) {
    return gathered > LOOP__BATCH - LOOP__LANES;
}

/* Puts each timer where it belongs, now that the cursor has moved. */
static void place(struct loop__timer_queue *queue, struct loop__timer_node **batch, size_t count) {
    size_t due_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (batch[i]->deadline > queue->wheel.cursor) {
            loop__wheel_insert(&queue->wheel, batch[i]);
        } else {
            batch[due_count++] = batch[i];
        }
    }
    if (due_count > 0) loop__due_heap_add(&queue->due, batch, due_count);
}

void loop__timer_queue_admit(struct loop__timer_queue *queue) {
    struct loop__timer_node **batch = queue->batch;
    while (!loop__list_empty(&queue->arrivals)) {
        place(queue, batch, gather(batch, &queue->arrivals, 1));
    }
    loop__list_init(&queue->arrivals);
}

/* Timers this close are sorted along with those that are due, which saves them a move. */
#define SOON LOOP_MS

/* The timers of a small bucket go straight to the heap if they are due soon. A large bucket is
 * spread over the levels below, so its timers are sorted a few at a time, just before they fire. */
static LOOP__NOINLINE void start_emptying(struct loop__timer_queue *queue,
                                          struct loop__due_bucket bucket, loop_ns earliest,
                                          loop_ns now) {
    struct loop__timer_node **batch = queue->batch;
    const size_t count = gather(batch, bucket.lanes, LOOP__LANES);
    queue->emptying = may_have_more(count) ? bucket.lanes : NULL;
    queue->emptying_earliest = earliest;
    queue->wheel.cursor =
        loop__end_of_tick(queue->emptying ? earliest : loop__earlier(bucket.end, now + SOON));
    place(queue, batch, count);
}

static LOOP__NOINLINE void continue_emptying(struct loop__timer_queue *queue) {
    struct loop__timer_node **batch = queue->batch;
    const size_t count = gather(batch, queue->emptying, LOOP__LANES);
    if (!may_have_more(count)) queue->emptying = NULL;
    place(queue, batch, count);
}

/* Begins to empty the first bucket if it is due at that time. Returns what loop__wheel_next does.
 */
static loop_ns empty_first(struct loop__timer_queue *queue, loop_ns time) {
    struct loop__due_bucket bucket = {0};
    const loop_ns earliest = loop__wheel_next(&queue->wheel, time, &bucket);
    if (bucket.lanes) start_emptying(queue, bucket, earliest, time);
    if (queue->wheel.cursor > queue->horizon) queue->horizon = queue->wheel.cursor;
    return earliest;
}

loop_ns loop__timer_queue_advance(struct loop__timer_queue *queue, loop_ns now) {
    for (;;) {
        while (queue->emptying && queue->emptying_earliest <= now) continue_emptying(queue);
        const loop_ns unsorted = queue->emptying ? queue->emptying_earliest : LOOP_FOREVER;
        const struct loop__timer_node *first = loop__due_heap_first(&queue->due);
        if (first) return loop__earlier(first->deadline, unsorted);
        if (queue->emptying) return unsorted;

        const loop_ns earliest = empty_first(queue, now);
        if (earliest > now) return earliest;
    }
}

/* This moves the cursor ahead of the present, so new timers that are earlier go to the heap. */
loop_ns loop__timer_queue_work_ahead(struct loop__timer_queue *queue, loop_ns now, size_t most) {
    enum { BATCHES_AT_ONCE = 16, LEAD_FOR_EACH_TIMER = 32 /* ns: four times what it takes */ };
    for (int step = 0; step < BATCHES_AT_ONCE; step++) {
        if (queue->emptying) {
            continue_emptying(queue);
            continue;
        }
        const struct loop__bucket *crowd = loop__wheel_first_crowd(&queue->wheel);
        if (!crowd) return LOOP_FOREVER;
        const size_t count = crowd->inserted < most ? crowd->inserted : most;
        const loop_ns start = crowd->earliest - (loop_ns)count * LEAD_FOR_EACH_TIMER;
        if (start > now) return start;
        empty_first(queue, crowd->earliest);
    }

    /* Timers may be cancelled before the next call, so the backward links must be right again. */
    for (int lane = 0; queue->emptying && lane < LOOP__LANES; lane++) {
        queue->emptying[lane].next->previous = &queue->emptying[lane];
    }
    return now;
}
