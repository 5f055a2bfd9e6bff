/* Futures that come and go with one owner, which interrupts them together. */
#ifndef LOOP_CREW_H
#define LOOP_CREW_H

#include "async/future.h"

/* Its object's companion is the sweep that has the members which an interrupt is yet to reach, or
 * NULL. The rest of the object is the owner's. */
struct loop__crew {
    struct loop__object object;
    struct loop__link members;
};

/* It is its future's arg, and leaves by being cut from its list. It may outlive the crew, and so
 * does the ring that it is in. */
struct loop__member {
    struct loop__object object;
    struct loop__link link;
    struct loop__future *future;
    loop_id id; /* the owner's to use */
};

typedef void loop__crew_fn(loop_t *loop, struct loop__crew *crew);

static inline void loop__crew_init(struct loop__crew *crew) {
    crew->object.companion = NULL;
    loop__list_init(&crew->members);
}

/* Takes the member's future. */
static inline void loop__crew_add(loop_t *loop, struct loop__crew *crew,
                                  struct loop__member *member, loop__consumer_fn *ended) {
    loop__list_append(&crew->members, &member->link);
    member->future->object.arg = member;
    loop__take(loop, member->future, ended);
}

static inline bool loop__crew_is_empty(const struct loop__crew *crew) {
    return loop__list_empty(&crew->members) && !crew->object.companion;
}

/* Interrupts a slice of the members now, and the rest by tasks, the last of which calls `swept`.
 * It is for one use. */
void loop__crew_interrupt(loop_t *loop, struct loop__crew *crew, loop__crew_fn *swept);

/* Leaves the members, and any sweep, to go on alone. */
void loop__crew_disband(struct loop__crew *crew);

void loop__crew_describe(const struct loop__crew *crew,
                         const struct loop__description *description);

#endif
