/* The loop's clock, and timers. */
#include "core/core.h"
#include "core/timer/timer_queue.h"

LOOP__ASSERT_FITS(struct loop__timer, LOOP__SMALL_SLOT);

loop_ns loop_clock(loop_t *loop) {
    return loop ? loop__read_clock(loop) : -EINVAL;
}

loop_ns loop_now(loop_t *loop) {
    const int result = loop__check(loop);
    if (result < 0) return result;
    return LOOP__LIKELY(loop->now != LOOP__NO_TIME) ? loop->now : loop__read_clock(loop);
}

/* ---- As a kind of object ---- */

static void end(loop_t *loop, struct loop__object *object) {
    (void)loop;
    loop__list_cut(&((struct loop__timer *)object)->node.link);
}

static void wind_down(loop_t *loop, struct loop__object *object) {
    loop__timer_set(loop, (struct loop__timer *)object, LOOP_FOREVER);
    loop__set_active(loop, object, false);
}

static void *callback_arg(const struct loop__object *object) {
    return ((const struct loop__timer *)object)->arg;
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    const struct loop__timer *timer = (const struct loop__timer *)object;
    description->fn = (loop__any_fn *)timer->fn;
    description->deadline = timer->node.deadline;
    description->period = timer->period;
}

static const struct loop__kind timer_kind = {.tag = LOOP__TIMER_TAG,
                                             .name = "timer",
                                             .wind_down = wind_down,
                                             .end = end,
                                             .callback_arg = callback_arg,
                                             .describe = describe};

/* ---- Starting and moving ---- */

static LOOP__COLD bool make_queue(const loop_t *loop, struct loop__timer_queue **queue,
                                  loop_ns now) {
    *queue = loop__memory_new(loop, sizeof **queue);
    if (*queue) loop__timer_queue_init(*queue, now);
    return *queue != NULL;
}

/* Returns a private timer that is not yet in the queue, or NULL. */
static LOOP__ALWAYS_INLINE struct loop__timer *make(loop_t *loop, loop_fn *fn, void *arg,
                                                    loop_ns period) {
    if (LOOP__UNLIKELY(!loop->timers) && !make_queue(loop, &loop->timers, loop__read_clock(loop))) {
        return NULL;
    }
    struct loop__timer *timer = loop__object_new(loop, sizeof *timer);
    if (LOOP__UNLIKELY(!timer)) return NULL;
    timer->fn = fn;
    timer->arg = arg;
    timer->period = period;
    return timer;
}

static LOOP__ALWAYS_INLINE void insert(loop_t *loop, struct loop__timer *timer, loop_ns when) {
    loop__timer_queue_insert(loop->timers, &timer->node, when);
    loop__due_at(loop, when);
}

static loop_id start(loop_t *loop, loop_ns when, loop_fn *fn, void *arg, loop_ns period) {
    const int result = loop__admit(loop, fn != NULL);
    if (result < 0) return result;
    struct loop__timer *timer = make(loop, fn, arg, period);
    if (!timer) return -ENOMEM;
    loop__set_active(loop, &timer->object, true);
    insert(loop, timer, when);
    return loop__object_publish(loop, &timer->object, &timer_kind);
}

loop_id loop_at(loop_t *loop, loop_ns when, loop_fn *fn, void *arg) {
    return start(loop, when, fn, arg, 0);
}

loop_id loop_after(loop_t *loop, loop_ns delay, loop_fn *fn, void *arg) {
    return start(loop, loop__deadline(loop_clock(loop), delay), fn, arg, 0);
}

loop_id loop_every(loop_t *loop, loop_ns period, loop_fn *fn, void *arg) {
    if (period <= 0) return -EINVAL;
    return start(loop, loop__deadline(loop_clock(loop), period), fn, arg, loop__duration(period));
}

static LOOP__NOINLINE void reinsert(loop_t *loop, struct loop__timer *timer, loop_ns when) {
    loop__list_cut(&timer->node.link);
    insert(loop, timer, when);
}

/* An ended timer's id still matches its slot while that holds the release function of loop_on_end.
 * A private timer has no tag either, but it never has such a function. */
static bool has_ended(const struct loop__timer *timer) {
    return !timer ||
           (timer->object.tag == LOOP__PRIVATE && timer->object.flags & LOOP__HAS_RELEASE);
}

static LOOP__NOINLINE void move_misplaced(const loop_t *loop) {
    struct loop__timer_queue *queue = loop->timers;
    for (size_t i = 0; i < queue->misplaced_count; i++) {
        struct loop__timer *timer =
            (struct loop__timer *)loop__slots_match(&loop->slots, queue->misplaced[i]);
        if (has_ended(timer) || !loop__belongs_in_wheel(queue, timer->node.deadline)) continue;
        loop__list_cut(&timer->node.link);
        loop__wheel_insert(&queue->wheel, &timer->node);
    }
    queue->misplaced_count = 0;
}

void loop__timers_tidy(const loop_t *loop) {
    if (loop->timers->misplaced_count > 0) move_misplaced(loop);
}

/* A timer in the wheel only gets its new deadline, so its neighbours are not touched. If that is
 * later, it moves when its old bucket is due. If it is earlier, it is listed as misplaced. That
 * takes no branch, which random deadlines would mispredict half of the time. */
static LOOP__ALWAYS_INLINE void move(loop_t *loop, struct loop__timer *timer, loop_id id,
                                     loop_ns when) {
    struct loop__timer_queue *queue = loop->timers;
    const loop_ns before = timer->node.deadline;
    if (LOOP__UNLIKELY(before <= queue->horizon) || !loop__belongs_in_wheel(queue, when) ||
        LOOP__UNLIKELY(when < loop->host_deadline)) {
        reinsert(loop, timer, when);
        return;
    }
    timer->node.deadline = when;
    timer->node.order = queue->next_order++;
    queue->misplaced[queue->misplaced_count] = id;
    queue->misplaced_count += when < before;
    if (LOOP__UNLIKELY(queue->misplaced_count == LOOP__MOST_MISPLACED)) move_misplaced(loop);
}

static inline void observe_move(loop_t *loop, const struct loop__timer *timer, loop_ns when) {
    if (LOOP__UNLIKELY(timer->object.flags & LOOP__TRACED)) {
        loop->observer->moving(loop, &timer->object, when);
    }
}

static LOOP__COLD LOOP__NOINLINE int reschedule_slowly(loop_t *loop, loop_id timer, loop_ns when) {
    struct loop__timer *found = loop__find(loop, timer, LOOP__TIMER_TAG);
    if (!found) return loop__find_error(loop, timer);
    if (loop__is_closing(loop)) return -ECANCELED;
    observe_move(loop, found, when);
    move(loop, found, timer, when);
    return 0;
}

/* The common case makes no call, and so has no registers to save. */
int loop_reschedule_at(loop_t *loop, loop_id timer, loop_ns when) {
    const bool is_usable = loop && loop__is_owner(loop) && !loop__is_closing(loop);
    struct loop__object *found =
        LOOP__LIKELY(is_usable) ? loop__slots_match(&loop->slots, timer) : NULL;
    if (LOOP__UNLIKELY(!found || found->tag != LOOP__TIMER_TAG || found->flags & LOOP__TRACED)) {
        return reschedule_slowly(loop, timer, when);
    }
    move(loop, (struct loop__timer *)found, timer, when);
    return 0;
}

int loop_reschedule(loop_t *loop, loop_id timer, loop_ns delay) {
    return loop_reschedule_at(loop, timer, loop__deadline(loop_clock(loop), delay));
}

/* ---- Private timers ---- */

struct loop__timer *loop__timer_start(loop_t *loop, loop_ns when, loop_fn *fn, void *arg) {
    struct loop__timer *timer = make(loop, fn, arg, 0);
    if (timer) insert(loop, timer, when);
    return timer;
}

void loop__timer_set(loop_t *loop, struct loop__timer *timer, loop_ns when) {
    move(loop, timer, loop__id_of(&timer->object), when);
}

LOOP__COLD struct loop__timer *loop__real_timer_new(loop_t *loop, loop_fn *fn, void *arg) {
    const bool needs_queue = loop->virtual_time && !loop->real_timers;
    if (needs_queue && !make_queue(loop, &loop->real_timers, loop__monotonic())) return NULL;
    return loop__timer_new(loop, fn, arg);
}

LOOP__COLD void loop__real_timer_set(loop_t *loop, struct loop__timer *timer, loop_ns delay) {
    const loop_ns when = loop__deadline(loop__monotonic(), delay);
    if (!loop->virtual_time) {
        loop__timer_set(loop, timer, when);
        return;
    }
    loop__list_cut(&timer->node.link);
    loop__timer_queue_insert(loop->real_timers, &timer->node, when);
    loop__due_now(loop);
}

/* ---- Firing ---- */

loop_ns loop__timers_next(loop_t *loop, loop_ns now) {
    if (!loop->timers) return LOOP_FOREVER;
    loop__timers_tidy(loop);
    return loop__timer_queue_next(loop->timers, now);
}

loop_ns loop__timers_work_ahead_slowly(loop_t *loop, loop_ns now) {
    if (!loop->timers || loop->virtual_time) return LOOP_FOREVER;
    loop__timers_tidy(loop);
    return loop__timer_queue_work_ahead(loop->timers, now,
                                        loop->slots.page_count * LOOP__PAGE_SLOTS);
}

void loop__timers_begin_turn(loop_t *loop) {
    loop__timers_tidy(loop);
    loop__timer_queue_begin_turn(loop->timers, loop->due);
}

/* The first multiple of a due timer's period that is later than `now`. */
static loop_ns next_tick(const struct loop__timer *timer, loop_ns now) {
    const loop_ns late = now - timer->node.deadline;
    return now + timer->period - (late < timer->period ? late : late % timer->period);
}

static LOOP__ALWAYS_INLINE void fire(loop_t *loop, struct loop__timer *timer) {
    loop__observe(loop, LOOP__FOR_TIMER, &timer->object);
    loop__list_remove(&timer->node.link);
    if (timer->object.tag == LOOP__PRIVATE) {
        timer->fn(loop, timer->arg);
        return;
    }

    /* A timer gets a new order each time that it is set. One that still has this order is over. */
    const uint64_t order = timer->node.order;
    if (timer->period) {
        const loop_ns when = next_tick(timer, loop->due);
        observe_move(loop, timer, when);
        reinsert(loop, timer, when);
    }
    loop->self = &timer->object;
    timer->fn(loop, timer->arg);
    if (loop__leave(loop) && timer->node.order == order) loop__object_free(loop, &timer->object);
}

static bool fire_due(loop_t *loop, struct loop__timer_queue *queue, loop_ns now) {
    for (struct loop__timer_node *node = NULL; (node = loop__timer_queue_due(queue, now));) {
        fire(loop, LOOP__CONTAINER_OF(node, struct loop__timer, node));
        if (!loop__checkpoint(loop)) return false;
        loop__timers_tidy(loop);
    }
    return true;
}

bool loop__timers_run(loop_t *loop) {
    loop__timers_tidy(loop);
    return fire_due(loop, loop->timers, loop->due);
}

bool loop__next_timer_is_ready(loop_t *loop) {
    const struct loop__timer_node *next = loop__due_heap_first(&loop->timers->due);
    return next && next->deadline <= loop->due;
}

loop_ns loop__real_timers_delay(loop_t *loop) {
    if (!loop->real_timers) return LOOP_FOREVER;
    const loop_ns now = loop__monotonic(), next = loop__timer_queue_next(loop->real_timers, now);
    return next < LOOP_FOREVER ? loop__duration(next - now) : LOOP_FOREVER;
}

bool loop__real_timers_run(loop_t *loop) {
    const loop_ns now = loop__monotonic();
    loop__timer_queue_begin_turn(loop->real_timers, now);
    return fire_due(loop, loop->real_timers, now);
}
