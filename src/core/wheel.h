/* The hierarchical timing wheel, which holds the far alarms in no order within a bucket.
 *
 * Time is cut into ticks, and a tick is read as digits in base 64. An alarm lies at the level of
 * the highest digit in which its tick differs from the cursor, in the bucket for its own digit
 * there. So every alarm of a lower level, or of a lower bucket, is earlier, and nothing wraps.
 *
 * An alarm leaves by being cut from its list, and its deadline may be made later where it lies.
 * Neither is noticed until its bucket comes up. */
#ifndef LOOP_WHEEL_H
#define LOOP_WHEEL_H

#include "core/alarm.h"

enum {
    LOOP__TICK_BITS = 14, /* 16 microseconds */
    LOOP__DIGIT_BITS = 6,
    LOOP__BUCKETS = 1 << LOOP__DIGIT_BITS,
    LOOP__LEVELS = 8, /* enough for the 62 bits of a deadline below LOOP_FOREVER */
    LOOP__LANES = 8,
    LOOP__CROWD = 1 << 15, /* so many alarms take a quarter of a millisecond to move */
};

/* Its alarms are dealt out to several lists, so that a walk can wait for several cache misses at
 * once, and still meet them in the order they came. It holds rubbish until its bit in `occupied` is
 * set. */
struct loop__bucket {
    loop_ns earliest; /* no deadline here is earlier */
    size_t inserted;  /* it holds no more than this */
    struct loop__link lanes[LOOP__LANES];
};

struct loop__wheel {
    loop_ns cursor; /* the last nanosecond of a tick; every alarm here is later */
    uint64_t occupied[LOOP__LEVELS];
    uint64_t crowded[LOOP__LEVELS]; /* of those, the ones that have been given a crowd */
    struct loop__bucket buckets[LOOP__LEVELS * LOOP__BUCKETS];
};

/* A bucket that has come up, and the last time that it covers. */
struct loop__due_bucket {
    struct loop__link *lanes;
    loop_ns end;
};

void loop__wheel_init(struct loop__wheel *wheel, loop_ns now);

/* Gives a time before which no alarm here is due. If that is `now` or earlier, the first bucket is
 * handed over: the caller must move the cursor into it, no less far than the result, and then find
 * a new place for each of its alarms. */
loop_ns loop__wheel_next(struct loop__wheel *wheel, loop_ns now, struct loop__due_bucket *due);

/* Gives the first bucket that may hold a crowd and is wider than a few milliseconds, or NULL. */
const struct loop__bucket *loop__wheel_first_crowd(struct loop__wheel *wheel);

static inline loop_ns loop__end_of_tick(loop_ns time) {
    return time | ((1 << LOOP__TICK_BITS) - 1);
}

static inline struct loop__bucket *loop__bucket_at(struct loop__wheel *wheel, unsigned level,
                                                   unsigned digit) {
    return wheel->buckets + (level * LOOP__BUCKETS + digit);
}

/* Takes an alarm that is later than the cursor and earlier than LOOP_FOREVER. */
static LOOP__FAST void loop__wheel_insert(struct loop__wheel *wheel, struct loop__alarm *alarm) {
    const uint64_t deadline = (uint64_t)alarm->deadline;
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
    bucket->earliest = alarm->deadline < bucket->earliest ? alarm->deadline : bucket->earliest;
    const size_t place = bucket->inserted++;
    if (LOOP__UNLIKELY(place == LOOP__CROWD)) wheel->crowded[level] |= UINT64_C(1) << digit;
    loop__list_append(bucket->lanes + place % LOOP__LANES, &alarm->link);
}

#endif
