/* Random use of timers at every scale of time, checked against a naive sorted list. */
#include "support/support.h"

#include <string.h>

enum { MOST_TIMERS = 5000 };

struct timer {
    loop_id id; /* 0 if this entry is free */
    loop_ns deadline, period;
    uint64_t armed; /* when it was last armed, as a count of armings; 0 while it runs */
};

static struct world {
    struct rng rng;
    int size;             /* how many of the timers are in play */
    unsigned time_bits;   /* delays are below 2 to this power */
    loop_ns crowded_time; /* half of the deadlines fall here or just after, if it is not 0 */
    struct timer timers[MOST_TIMERS];

    /* The armed timers, by deadline and then by arming. */
    uint16_t sorted[MOST_TIMERS];
    size_t count;

    uint64_t armings, armings_at_wait;
    loop_ns time_at_wait, max_wait;
    int changes_left;
    bool stopped;
    int stops_in_a_row;
} world;

static uint64_t below(uint64_t bound) {
    return rng_below(&world.rng, bound);
}

static struct timer *in_place(size_t place) {
    return &world.timers[world.sorted[place]];
}

static void list_remove(struct timer *timer) {
    if (!timer->armed) return;
    size_t place = 0;
    while (in_place(place) != timer) place++;
    memmove(&world.sorted[place], &world.sorted[place + 1],
            (--world.count - place) * sizeof(uint16_t));
    timer->armed = 0;
}

static void list_insert(struct timer *timer, loop_ns deadline) {
    list_remove(timer);
    timer->deadline = deadline < LOOP_FOREVER ? deadline : LOOP_FOREVER;
    timer->armed = ++world.armings;
    size_t place = world.count++;
    for (; place > 0 && in_place(place - 1)->deadline > timer->deadline; place--)
        world.sorted[place] = world.sorted[place - 1];
    world.sorted[place] = (uint16_t)(timer - world.timers);
}

static struct timer *next_due_in_this_turn(void) {
    for (size_t place = 0; place < world.count; place++) {
        if (in_place(place)->deadline > world.time_at_wait) break;
        if (in_place(place)->armed <= world.armings_at_wait) return in_place(place);
    }
    return NULL;
}

/* Every order of magnitude is as likely as any other. */
static loop_ns random_delay(void) {
    return (loop_ns)below(UINT64_C(1) << below(world.time_bits + 1));
}

static struct timer *random_timer(void) {
    return &world.timers[below((uint64_t)world.size)];
}

static loop_ns random_deadline(loop_ns now) {
    if (world.crowded_time > now && below(2))
        return world.crowded_time + (loop_ns)below(UINT64_C(1) << below(22));
    switch (below(16)) {
    case 0:
        return LOOP_FOREVER;
    case 1:
        return now - random_delay();
    case 2:
    case 3:
        return random_timer()->deadline;
    case 4:
    case 5: /* on a power of two's boundary, or one to either side */
        return (now | ((INT64_C(1) << below(world.time_bits)) - 1)) + (loop_ns)below(3);
    default:
        return now + random_delay();
    }
}

static loop_fn fire;

static void cancel(loop_t *loop, struct timer *timer) {
    assert_int_equal(loop_cancel(loop, timer->id), 0);
    list_remove(timer);
    timer->id = 0;
}

/* Arms the timer if it is free, and otherwise moves or cancels it. */
static void change(loop_t *loop, struct timer *timer) {
    loop_ns now = loop_clock(loop), deadline = random_deadline(now);
    bool by_delay = deadline >= now && below(2);
    if (timer->id && below(4) == 0) {
        cancel(loop, timer);
        return;
    }
    if (timer->id) {
        assert_ok(by_delay ? loop_reschedule(loop, timer->id, deadline - now)
                           : loop_reschedule_at(loop, timer->id, deadline));
    } else {
        timer->period = deadline > now && below(8) == 0 ? deadline - now : 0;
        timer->id = assert_ok(timer->period ? loop_every(loop, timer->period, fire, timer)
                              : by_delay    ? loop_after(loop, deadline - now, fire, timer)
                                            : loop_at(loop, deadline, fire, timer));
    }
    list_insert(timer, deadline);
}

static void change_some(loop_t *loop, struct timer *favourite) {
    for (; world.changes_left > 0 && below(5) < 3; world.changes_left--)
        change(loop, favourite && below(3) == 0 ? favourite : random_timer());
}

static void fire(loop_t *loop, void *arg) {
    struct timer *timer = arg;
    loop_ns now = world.time_at_wait;
    assert_false(world.stopped);
    assert_ptr_equal(timer, next_due_in_this_turn());
    assert_int_equal(loop_self(loop), timer->id);
    assert_int_equal(loop_now(loop), now);
    list_remove(timer);
    if (timer->period)
        list_insert(timer, now + (timer->period - (now - timer->deadline) % timer->period));

    change_some(loop, timer);
    if (timer->id && timer->period && below(4) == 0) cancel(loop, timer);
    if (!timer->armed) timer->id = 0;

    /* After eight stops in a row a run would begin in the middle of a turn. */
    world.stopped = world.stops_in_a_row < 7 && below(20) == 0;
    if (world.stopped) loop_stop(loop);
}

static loop_ns first_deadline(void) {
    return world.count > 0 ? in_place(0)->deadline : LOOP_FOREVER;
}

static void check_the_jump(loop_t *loop, void *arg) {
    (void)arg;
    loop_ns before = world.time_at_wait, wait = 0;
    if (first_deadline() > before) wait = first_deadline() - before;
    if (wait > world.max_wait) wait = world.max_wait;
    world.time_at_wait = before + wait;
    world.armings_at_wait = world.armings;
    assert_int_equal(loop_clock(loop), world.time_at_wait);
}

static void play(struct rng *rng, int size, unsigned time_bits, bool crowded, int changes) {
    memset(&world, 0, sizeof world);
    world.rng.state = rng_next(rng);
    world.size = size;
    world.time_bits = time_bits;
    world.crowded_time = crowded ? (INT64_C(1) << time_bits) + random_delay() : 0;
    world.changes_left = changes;

    loop_t *loop = new_test_loop((loop_options){.virtual_time = true});
    assert_ok(loop_after_wait(loop, check_the_jump, NULL));
    for (int i = 0; i < size; i++) change(loop, &world.timers[i]);
    while (first_deadline() < LOOP_FOREVER / 2) {
        world.max_wait = below(4) ? LOOP_FOREVER : random_delay();
        world.stopped = false;
        int work = loop_run_once(loop, world.max_wait);
        assert_int_equal(work, world.count > 0);
        world.stops_in_a_row = world.stopped ? world.stops_in_a_row + 1 : 0;
        if (!world.stopped) assert_null(next_due_in_this_turn());
        if (below(4) == 0) change_some(loop, NULL);
    }
    assert_int_equal(loop_free(loop), 0);
}

static void a_few_timers_agree_with_a_sorted_list_at_every_scale(void **state) {
    (void)state;
    struct rng rng = rng_for_test();
    for (unsigned time_bits = 1; time_bits <= 61; time_bits++)
        for (int round = 0; round < scaled(6); round++)
            play(&rng, 1 + (int)rng_below(&rng, 60), time_bits, false, 400);
}

static void hundreds_of_timers_agree_with_a_sorted_list(void **state) {
    (void)state;
    struct rng rng = rng_for_test();
    for (unsigned time_bits = 16; time_bits <= 60; time_bits += 4)
        play(&rng, 400, time_bits, time_bits % 8 == 0, scaled(4000));
}

static void thousands_of_timers_in_one_slot_agree_with_a_sorted_list(void **state) {
    (void)state;
    struct rng rng = rng_for_test();
    for (unsigned time_bits = 12; time_bits <= 48; time_bits += 12)
        play(&rng, scaled(MOST_TIMERS), time_bits, true, scaled(3000));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        LOOPLESS_TEST(a_few_timers_agree_with_a_sorted_list_at_every_scale),
        LOOPLESS_TEST(hundreds_of_timers_agree_with_a_sorted_list),
        LOOPLESS_TEST(thousands_of_timers_in_one_slot_agree_with_a_sorted_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
