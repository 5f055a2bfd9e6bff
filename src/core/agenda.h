/* Every alarm of a loop: the wheel for the far ones, and the heap for those that it passes on. */
#ifndef LOOP_AGENDA_H
#define LOOP_AGENDA_H

#include "core/near.h"
#include "core/wheel.h"

struct loop__agenda {
    /* No earlier than this turn's time or the wheel's cursor. An alarm beyond it is in the wheel
     * and is not due in this turn, so it can be moved freely. */
    loop_ns horizon;

    /* Alarms that were set within the horizon. They wait here for the next turn. */
    struct loop__link arrivals;

    /* The lanes of a bucket that is part of the way to being emptied, or NULL. The cursor stays
     * where it is until that is done. */
    struct loop__link *opening;
    loop_ns opening_earliest;

    uint64_t next_order;
    struct loop__near near;
    struct loop__wheel wheel;
};

void loop__agenda_init(struct loop__agenda *agenda, loop_ns now);

/* Lets the arrivals in. */
void loop__agenda_admit(struct loop__agenda *agenda);

/* Gives a time before which no admitted alarm is due. If that is `now` or earlier, it is exactly
 * the deadline of loop__near_first. Asking again at a later result gets closer to that. */
loop_ns loop__agenda_next(struct loop__agenda *agenda, loop_ns now);

/* Empties a crowded bucket a little at a time, shortly before it comes up, so that no one turn has
 * to. There are no more than `most` alarms. Gives when to call again. */
loop_ns loop__agenda_work_ahead(struct loop__agenda *agenda, loop_ns now, size_t most);

/* Begins a turn at that time. */
static inline void loop__agenda_reach(struct loop__agenda *agenda, loop_ns now) {
    if (now > agenda->horizon) agenda->horizon = now;
    if (LOOP__UNLIKELY(agenda->opening)) loop__agenda_next(agenda, now);
}

/* Gives the first alarm if it is due at the time last reached, and otherwise NULL. */
static inline struct loop__alarm *loop__agenda_due(struct loop__agenda *agenda, loop_ns now) {
    struct loop__alarm *first = loop__near_first(&agenda->near);
    if (!first && loop__agenda_next(agenda, now) <= now) first = loop__near_first(&agenda->near);
    return first && first->deadline <= now ? first : NULL;
}

/* Sets an alarm that is in no list. One that is set for never stays in none. */
static LOOP__FAST void loop__agenda_insert(struct loop__agenda *agenda, struct loop__alarm *alarm,
                                           loop_ns when) {
    alarm->order = agenda->next_order++;
    if (LOOP__UNLIKELY(when >= LOOP_FOREVER)) {
        alarm->deadline = LOOP_FOREVER;
        loop__list_init(&alarm->link);
    } else if (LOOP__LIKELY(when > agenda->horizon)) {
        alarm->deadline = when;
        loop__wheel_insert(&agenda->wheel, alarm);
    } else {
        alarm->deadline = when < -LOOP_FOREVER ? -LOOP_FOREVER : when;
        loop__list_append(&agenda->arrivals, &alarm->link);
    }
}

/* Makes a far alarm later without moving it, and so without touching its neighbours. Gives false
 * if it has to be cut and inserted instead. */
static inline bool loop__agenda_postpone(struct loop__agenda *agenda, struct loop__alarm *alarm,
                                         loop_ns when) {
    if (LOOP__UNLIKELY(alarm->deadline <= agenda->horizon)) return false;
    if (LOOP__UNLIKELY(when < alarm->deadline || when >= LOOP_FOREVER)) return false;
    alarm->deadline = when;
    alarm->order = agenda->next_order++;
    return true;
}

#endif
