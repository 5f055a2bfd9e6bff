/* Futures that have one owner, which interrupts them together. */
#ifndef LOOP_FUTURE_SET_H
#define LOOP_FUTURE_SET_H

#include "future/future.h"

struct loop__future_set {
    struct loop__link members; /* in the order that they were added */
    struct loop__future_set *next_to_interrupt;
};

static inline void loop__future_set_init(struct loop__future_set *set) {
    loop__list_init(&set->members);
}

static inline bool loop__future_set_is_empty(const struct loop__future_set *set) {
    return loop__list_empty(&set->members);
}

static inline struct loop__future *loop__member_of(struct loop__link *link) {
    return LOOP__CONTAINER_OF(link, struct loop__future, member);
}

/* Takes the future, as loop__take does. It stays in the set until loop__future_set_remove. */
static inline void loop__future_set_add(loop_t *loop, struct loop__future_set *set,
                                        struct loop__future *future, loop__consumer_fn *consumer,
                                        void *context) {
    loop__list_append(&set->members, &future->member);
    loop__take(loop, future, consumer, context);
}

static inline void loop__future_set_remove(struct loop__future *member) {
    loop__list_cut(&member->member);
}

/* Interrupts every member, before the outermost call that interrupts anything returns. */
void loop__future_set_interrupt(loop_t *loop, struct loop__future_set *set);

/* Tells an observer of each member that is pending. */
void loop__future_set_describe(const struct loop__future_set *set,
                               const struct loop__description *description);

#endif
