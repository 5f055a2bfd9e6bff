/* Finds the wheel's first bucket. */
#include "core/timer/wheel.h"

#include <string.h>

LOOP__COLD void loop__wheel_init(struct loop__wheel *wheel, loop_ns now) {
    wheel->cursor = loop__end_of_tick(now);
    memset(wheel->occupied, 0, sizeof wheel->occupied);
    memset(wheel->crowded, 0, sizeof wheel->crowded);
}

static bool is_empty(const struct loop__bucket *bucket) {
    for (int lane = 0; lane < LOOP__LANES; lane++) {
        if (!loop__list_empty(&bucket->lanes[lane])) return false;
    }
    return true;
}

/* While the cursor stays before the first bucket, no timer's level changes. Keeping it near the
 * present lets new timers start at their lowest level. */
static void catch_up(struct loop__wheel *wheel, loop_ns now, loop_ns first_start) {
    if (now > wheel->cursor && now < first_start) wheel->cursor = loop__end_of_tick(now);
}

loop_ns loop__wheel_next(struct loop__wheel *wheel, loop_ns now, struct loop__due_bucket *due) {
    for (unsigned level = 0; level < LOOP__LEVELS; level++) {
        /* x & (x - 1) clears the lowest bit, which is the first bucket's. */
        for (uint64_t *bits = &wheel->occupied[level]; *bits; *bits &= *bits - 1) {
            struct loop__bucket *bucket =
                loop__bucket_at(wheel, level, (unsigned)__builtin_ctzll(*bits));
            if (is_empty(bucket)) continue;

            const loop_ns span = (INT64_C(1) << (LOOP__TICK_BITS + level * LOOP__DIGIT_BITS)) - 1;
            if (bucket->earliest <= now) {
                *bits &= *bits - 1;
                *due = (struct loop__due_bucket){bucket->lanes, bucket->earliest | span};
            } else {
                catch_up(wheel, now, bucket->earliest & ~span);
            }
            return bucket->earliest;
        }
    }
    catch_up(wheel, now, LOOP_FOREVER);
    return LOOP_FOREVER;
}

const struct loop__bucket *loop__wheel_first_crowd(struct loop__wheel *wheel) {
    for (unsigned level = 2; level < LOOP__LEVELS; level++) {
        const uint64_t bits = wheel->crowded[level] & wheel->occupied[level];
        if (bits) return loop__bucket_at(wheel, level, (unsigned)__builtin_ctzll(bits));
    }
    return NULL;
}
