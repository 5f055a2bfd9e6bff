/* The hierarchical timing wheel. It holds the timers that are not yet due, unsorted within a
 * bucket.
 *
 * Time is cut into ticks, and a tick's number is read as digits in base 64. A timer's level is the
 * highest digit in which its tick differs from the cursor, and its bucket is the value of that
 * digit. So timers at a lower level, or in a lower bucket, are always earlier, and nothing wraps.
 *
 * Cancelling a timer cuts it from its list, and postponing one only changes its deadline. The wheel
 * notices neither until the bucket is due. */
#ifndef LOOP_WHEEL_H
#define LOOP_WHEEL_H

#include "core/timer/timer_node.h"

enum {
    LOOP__TICK_BITS = 14, /* 16 microseconds */
    LOOP__DIGIT_BITS = 6,
    LOOP__BUCKETS = 1 << LOOP__DIGIT_BITS,
    LOOP__LEVELS = 8, /* enough for the 62 bits of a deadline below LOOP_FOREVER */
    LOOP__LANES = 8,
    LOOP__CROWD = 1 << 15, /* so many timers take a quarter of a millisecond to move */
};

/* Timers are added to the lanes in rotation, so a walk can overlap several cache misses and still
 * visit them in the order they came. A bucket is uninitialised until its bit in `occupied` is set.
 */
struct loop__bucket {
    loop_ns earliest; /* no deadline here is earlier */
    size_t inserted;  /* how many timers have been added; some may have left */
    struct loop__link lanes[LOOP__LANES];
};

struct loop__wheel {
    loop_ns cursor; /* the last nanosecond of a tick; every timer here is later */
    uint64_t occupied[LOOP__LEVELS];
    uint64_t crowded[LOOP__LEVELS]; /* the occupied ones that have had LOOP__CROWD timers added */
    struct loop__bucket buckets[LOOP__LEVELS * LOOP__BUCKETS];
};

/* A bucket that is due, and the last time that it covers. */
struct loop__due_bucket {
    struct loop__link *lanes;
    loop_ns end;
};

void loop__wheel_init(struct loop__wheel *wheel, loop_ns now);

/* Returns a time before which no timer here is due. If that is `now` or earlier, it sets *due to
 * the first bucket. The caller must then move the cursor into that bucket, at least as far as the
 * result, and find a new place for each of its timers. */
loop_ns loop__wheel_next(struct loop__wheel *wheel, loop_ns now, struct loop__due_bucket *due);

/* Returns the first bucket that may be crowded and is wider than a few milliseconds, or NULL. */
const struct loop__bucket *loop__wheel_first_crowd(struct loop__wheel *wheel);

static inline loop_ns loop__end_of_tick(loop_ns time) {
    return time | ((1 << LOOP__TICK_BITS) - 1);
}

static inline struct loop__bucket *loop__bucket_at(struct loop__wheel *wheel, unsigned level,
                                                   unsigned digit) {
    return wheel->buckets + (level * LOOP__BUCKETS + digit);
}

/* Takes a timer that is later than the cursor and earlier than LOOP_FOREVER. */
static LOOP__ALWAYS_INLINE void loop__wheel_insert(struct loop__wheel *wheel,
                                                   struct loop__timer_node *node) {
    const uint64_t deadline = (uint64_t)node->deadline;
    /* Being later than the end of the cursor's tick, it differs in a bit above the tick's. */
    const unsigned highest = 63U - (unsigned)__builtin_clzll(deadline ^ (uint64_t)wheel->cursor);
    const unsigned level = (highest - LOOP__TICK_BITS) / LOOP__DIGIT_BITS;
    const unsigned digit =
        (unsigned)(deadline >> (LOOP__TICK_BITS + level * LOOP__DIGIT_BITS)) % LOOP__BUCKETS;

    struct loop__bucket *bucket = loop__bucket_at(wheel, level, digit);
    if (LOOP__UNLIKELY(!(wheel->occupied[level] >> digit & 1))) {
        wheel->occupied[level] |= UINT64_C(1) << digit;
        wheel->crowded[level] &= ~(UINT64_C(1) << digit);
        bucket->earliest = LOOP_FOREVER;
        bucket->inserted = 0;
        for (int lane = 0; lane < LOOP__LANES; lane++) loop__list_init(&bucket->lanes[lane]);
    }
    bucket->earliest = node->deadline < bucket->earliest ? node->deadline : bucket->earliest;
    const size_t place = bucket->inserted++;
    if (LOOP__UNLIKELY(place == LOOP__CROWD)) wheel->crowded[level] |= UINT64_C(1) << digit;
    loop__list_append(bucket->lanes + place % LOOP__LANES, &node->link);
}

#endif
