/* A deadline's place in the timer structures, which know no clock and no callbacks. */
#ifndef LOOP_ALARM_H
#define LOOP_ALARM_H

#include "base/compiler.h"
#include "base/list.h"

#include <loop.h>

struct loop__alarm {
    struct loop__link link;
    loop_ns deadline; /* from -LOOP_FOREVER to LOOP_FOREVER */
    uint64_t order;   /* when it was last armed: unique, so it breaks ties */
};

/* Alarms move between the structures in batches, which are small enough to stay in the cache. */
enum { LOOP__BATCH = 512 };

static inline struct loop__alarm *loop__alarm_of(struct loop__link *link) {
    return LOOP__OWNER(link, struct loop__alarm, link);
}

static inline bool loop__alarm_before(const struct loop__alarm *a, const struct loop__alarm *b) {
    return a->deadline != b->deadline ? a->deadline < b->deadline : a->order < b->order;
}

#endif
