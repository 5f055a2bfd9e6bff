/* Moves alarms down the wheel, and from the wheel to the heap. */
#include "core/agenda.h"

#include "base/clock.h"

void loop__agenda_init(struct loop__agenda *agenda, loop_ns now) {
    loop__wheel_init(&agenda->wheel, now);
    loop__near_init(&agenda->near);
    loop__list_init(&agenda->arrivals);
    agenda->horizon = agenda->wheel.cursor;
    agenda->opening = NULL;
    agenda->next_order = 0;
}

/* Takes a batch from lists that are being emptied, one from each in turn. Only their forward
 * links are kept right. The batch is short of full only if nothing is left. */
static size_t gather(struct loop__alarm **batch, struct loop__link *lists, size_t list_count) {
    size_t count = 0;
    for (size_t before = SIZE_MAX; count != before && count + list_count <= LOOP__BATCH;) {
        before = count;
        for (struct loop__link *list = lists; list < lists + list_count; list++) {
            if (loop__list_empty(list)) continue;
            batch[count++] = loop__alarm_of(list->next);
            list->next = list->next->next;
        }
    }
    return count;
}

static bool may_have_more(size_t gathered) {
    return gathered > LOOP__BATCH - LOOP__LANES;
}

/* Puts each alarm where it belongs, now that the cursor has moved. */
static void place(struct loop__agenda *agenda, struct loop__alarm **batch, size_t count) {
    size_t near_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (batch[i]->deadline > agenda->wheel.cursor) {
            loop__wheel_insert(&agenda->wheel, batch[i]);
        } else {
            batch[near_count++] = batch[i];
        }
    }
    if (near_count > 0) loop__near_add(&agenda->near, batch, near_count);
}

void loop__agenda_admit(struct loop__agenda *agenda) {
    struct loop__alarm *batch[LOOP__BATCH];
    while (!loop__list_empty(&agenda->arrivals)) {
        place(agenda, batch, gather(batch, &agenda->arrivals, 1));
    }
    loop__list_init(&agenda->arrivals);
}

/* Alarms this close are sorted along with those that are due, which saves them a move. */
#define SOON LOOP_MS

/* A small bucket is sorted as far as it is due soon, at whatever level. A large one is spread
 * over the levels below, so that its alarms are sorted a few at a time, just before they fire. */
static LOOP__SLOW void open_bucket(struct loop__agenda *agenda, struct loop__due_bucket bucket,
                                   loop_ns earliest, loop_ns now) {
    struct loop__alarm *batch[LOOP__BATCH];
    const size_t count = gather(batch, bucket.lanes, LOOP__LANES);
    agenda->opening = may_have_more(count) ? bucket.lanes : NULL;
    agenda->opening_earliest = earliest;
    agenda->wheel.cursor =
        loop__end_of_tick(agenda->opening ? earliest : loop__earlier(bucket.end, now + SOON));
    place(agenda, batch, count);
}

static LOOP__SLOW void go_on_opening(struct loop__agenda *agenda) {
    struct loop__alarm *batch[LOOP__BATCH];
    const size_t count = gather(batch, agenda->opening, LOOP__LANES);
    if (!may_have_more(count)) agenda->opening = NULL;
    place(agenda, batch, count);
}

/* Begins to empty the first bucket if it has come up by then. Gives what loop__wheel_next does. */
static loop_ns open_first(struct loop__agenda *agenda, loop_ns time) {
    struct loop__due_bucket bucket = {0};
    const loop_ns earliest = loop__wheel_next(&agenda->wheel, time, &bucket);
    if (bucket.lanes) open_bucket(agenda, bucket, earliest, time);
    if (agenda->wheel.cursor > agenda->horizon) agenda->horizon = agenda->wheel.cursor;
    return earliest;
}

loop_ns loop__agenda_next(struct loop__agenda *agenda, loop_ns now) {
    for (;;) {
        while (agenda->opening && agenda->opening_earliest <= now) go_on_opening(agenda);
        const loop_ns unsorted = agenda->opening ? agenda->opening_earliest : LOOP_FOREVER;
        const struct loop__alarm *first = loop__near_first(&agenda->near);
        if (first) return loop__earlier(first->deadline, unsorted);
        if (agenda->opening) return unsorted;

        const loop_ns earliest = open_first(agenda, now);
        if (earliest > now) return earliest;
    }
}

/* The cursor runs ahead of the present meanwhile, which sends the earlier alarms to the heap. */
loop_ns loop__agenda_work_ahead(struct loop__agenda *agenda, loop_ns now, size_t most) {
    enum { BATCHES_AT_ONCE = 16, LEAD_FOR_EACH_ALARM = 32 /* ns: four times what it takes */ };
    for (int step = 0; step < BATCHES_AT_ONCE; step++) {
        if (agenda->opening) {
            go_on_opening(agenda);
            continue;
        }
        const struct loop__bucket *crowd = loop__wheel_first_crowd(&agenda->wheel);
        if (!crowd) return LOOP_FOREVER;
        const size_t count = crowd->inserted < most ? crowd->inserted : most;
        const loop_ns start = crowd->earliest - (loop_ns)count * LEAD_FOR_EACH_ALARM;
        if (start > now) return start;
        open_first(agenda, crowd->earliest);
    }

    /* Alarms may be cut from these lists before the next call. */
    for (int lane = 0; agenda->opening && lane < LOOP__LANES; lane++) {
        agenda->opening[lane].next->previous = &agenda->opening[lane];
    }
    return now;
}
