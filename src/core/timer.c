/* The loop's clock, and timers. */
#include "core/agenda.h"
#include "core/core.h"

_Static_assert(sizeof(struct loop__timer) <= LOOP__SLOT_SIZE, "a timer fits a slot");

loop_ns loop_clock(loop_t *loop) {
    return loop ? loop__read_clock(loop) : -EINVAL;
}

loop_ns loop_now(loop_t *loop) {
    return LOOP__LIKELY(loop && loop->now != LOOP__NO_TIME) ? loop->now : loop_clock(loop);
}

/* ---- Making and moving ---- */

static void cut(loop_t *loop, struct loop__object *object) {
    (void)loop;
    loop__list_cut(&((struct loop__timer *)object)->alarm.link);
}

static void wind_down(loop_t *loop, struct loop__object *object) {
    loop__list_remove(&((struct loop__timer *)object)->alarm.link);
    loop__set_active(loop, object, false);
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    const struct loop__timer *timer = (const struct loop__timer *)object;
    description->fn = object->layer_fn;
    description->deadline = timer->alarm.deadline;
    description->period = timer->period;
}

const struct loop__kind loop__timer_kind = {
    .name = "timer", .wind_down = wind_down, .end = cut, .describe = describe};

static LOOP__SLOW bool make_agenda(loop_t *loop) {
    loop->agenda = loop__allocate(&loop->allocator, sizeof *loop->agenda);
    if (loop->agenda) loop__agenda_init(loop->agenda, loop__read_clock(loop));
    return loop->agenda != NULL;
}

static LOOP__FAST struct loop__timer *make(loop_t *loop, uint8_t tag, loop_ns period, loop_fn *fn,
                                           void *arg) {
    if (LOOP__UNLIKELY(!loop->agenda) && !make_agenda(loop)) return NULL;
    struct loop__timer *timer = loop__object_new(loop, tag, arg);
    if (LOOP__UNLIKELY(!timer)) return NULL;
    timer->object.fn = fn;
    timer->period = period;
    return timer;
}

static LOOP__SLOW loop_id alert_host(loop_t *loop, loop_ns when, loop_id result) {
    loop__alert_host(loop, when);
    return result;
}

/* Gives back `result`, so that a caller can end by jumping here, and need save no register. */
static LOOP__SLOW loop_id insert(loop_t *loop, struct loop__timer *timer, loop_ns when,
                                 loop_id result) {
    loop__agenda_insert(loop->agenda, &timer->alarm, when);
    return LOOP__UNLIKELY(when < loop->host_deadline) ? alert_host(loop, when, result) : result;
}

static LOOP__FAST loop_id start(loop_t *loop, loop_ns when, loop_fn *fn, void *arg,
                                loop_ns period) {
    const int result = loop__admit(loop, fn != NULL);
    if (result < 0) return result;
    struct loop__timer *timer = make(loop, LOOP__TIMER_TAG, period, fn, arg);
    if (!timer) return -ENOMEM;
    loop__set_active(loop, &timer->object, true);
    return insert(loop, timer, when, loop__id_of(&timer->object));
}

static LOOP__SLOW loop_id start_slowly(loop_t *loop, loop_ns when, loop_fn *fn, void *arg,
                                       loop_ns period) {
    return start(loop, when, fn, arg, period);
}

loop_id loop_at(loop_t *loop, loop_ns when, loop_fn *fn, void *arg) {
    if (LOOP__UNLIKELY(!loop || !loop->agenda || !loop__slot_at_hand(loop))) {
        return start_slowly(loop, when, fn, arg, 0);
    }
    return start(loop, when, fn, arg, 0);
}

loop_id loop_after(loop_t *loop, loop_ns delay, loop_fn *fn, void *arg) {
    return loop ? loop_at(loop, loop__deadline(loop__read_clock(loop), delay), fn, arg) : -EINVAL;
}

loop_id loop_every(loop_t *loop, loop_ns period, loop_fn *fn, void *arg) {
    if (!loop || period <= 0) return -EINVAL;
    return start_slowly(loop, loop__deadline(loop__read_clock(loop), period), fn, arg,
                        loop__duration(period));
}

static LOOP__FAST void move(loop_t *loop, struct loop__timer *timer, loop_ns when) {
    if (loop__agenda_postpone(loop->agenda, &timer->alarm, when)) return;
    loop__list_cut(&timer->alarm.link);
    insert(loop, timer, when, 0);
}

void loop__timer_set(loop_t *loop, struct loop__timer *timer, loop_ns when) {
    move(loop, timer, when);
}

int loop_reschedule_at(loop_t *loop, loop_id timer, loop_ns when) {
    if (LOOP__UNLIKELY(!loop)) return -EINVAL;
    struct loop__object *object = loop__slots_match(&loop->slots, timer);
    if (LOOP__UNLIKELY(!object || object->tag != LOOP__TIMER_TAG)) {
        return object && object->tag ? -EINVAL : -ENOENT;
    }
    if (LOOP__UNLIKELY(loop->closing)) return -ECANCELED;
    move(loop, (struct loop__timer *)object, when);
    return 0;
}

int loop_reschedule(loop_t *loop, loop_id timer, loop_ns delay) {
    return loop ? loop_reschedule_at(loop, timer, loop__deadline(loop__read_clock(loop), delay))
                : -EINVAL;
}

struct loop__timer *loop__timer_start(loop_t *loop, loop_ns when, loop_fn *fn, void *arg) {
    struct loop__timer *timer = make(loop, 0, 0, fn, arg);
    if (timer) insert(loop, timer, when, 0);
    return timer;
}

void loop__timer_free(loop_t *loop, struct loop__timer *timer) {
    if (!timer) return;
    cut(loop, &timer->object);
    loop__object_free(loop, &timer->object);
}

/* ---- Firing ---- */

loop_ns loop__timers_next(loop_t *loop, loop_ns now) {
    if (!loop->agenda) return LOOP_FOREVER;
    if (!loop__list_empty(&loop->agenda->arrivals)) loop__agenda_admit(loop->agenda);
    return loop__agenda_next(loop->agenda, now);
}

loop_ns loop__timers_work_ahead_slowly(loop_t *loop, loop_ns now) {
    if (!loop->agenda || loop->virtual_time) return LOOP_FOREVER;
    return loop__agenda_work_ahead(loop->agenda, now, loop->slots.page_count * LOOP__PAGE_SLOTS);
}

void loop__timers_reach(loop_t *loop) {
    if (!loop__list_empty(&loop->agenda->arrivals)) loop__agenda_admit(loop->agenda);
    loop__agenda_reach(loop->agenda, loop->due);
}

/* The first point after `now` on the grid of a timer that is due. */
static loop_ns next_tick(const struct loop__timer *timer, loop_ns now) {
    const loop_ns late = now - timer->alarm.deadline;
    return now + timer->period - (late < timer->period ? late : late % timer->period);
}

static LOOP__FAST void fire(loop_t *loop, struct loop__timer *timer) {
    loop__observe(loop, LOOP__FOR_TIMER, &timer->object);
    loop__list_remove(&timer->alarm.link);
    if (!timer->object.tag) {
        timer->object.fn(loop, timer->object.arg);
        return;
    }

    const uint64_t order = timer->alarm.order;
    if (timer->period) insert(loop, timer, next_tick(timer, loop->due), 0);
    loop->self = &timer->object;
    timer->object.fn(loop, timer->object.arg);
    /* Arming it again would have given it a new order. */
    if (loop__leave(loop) && timer->alarm.order == order) loop__object_free(loop, &timer->object);
}

bool loop__timers_run(loop_t *loop) {
    for (struct loop__alarm *alarm = NULL; (alarm = loop__agenda_due(loop->agenda, loop->due));) {
        fire(loop, LOOP__OWNER(alarm, struct loop__timer, alarm));
        if (!loop__checkpoint(loop)) return false;
    }
    return true;
}
