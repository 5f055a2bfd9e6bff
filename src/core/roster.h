/* A list that is walked while its members' callbacks add and remove members. A walk visits those
 * that were there when it began and are there still. */
#ifndef LOOP_ROSTER_H
#define LOOP_ROSTER_H

#include "base/list.h"

#include <stddef.h>

struct loop__roster {
    struct loop__link members;
    struct loop__link *next, *last; /* of the walk */
};

static inline void loop__roster_init(struct loop__roster *roster) {
    loop__list_init(&roster->members);
    roster->next = roster->last = NULL;
}

/* Gives the walk's next member, or NULL. */
static inline struct loop__link *loop__roster_next(struct loop__roster *roster) {
    struct loop__link *member = roster->next;
    if (member) roster->next = member == roster->last ? NULL : member->next;
    return member;
}

/* Begins a walk, and gives its first member or NULL. */
static inline struct loop__link *loop__roster_first(struct loop__roster *roster) {
    if (loop__list_empty(&roster->members)) return NULL;
    roster->next = roster->members.next;
    roster->last = roster->members.previous;
    return loop__roster_next(roster);
}

/* Does nothing for a link that is in no list. */
static inline void loop__roster_remove(struct loop__roster *roster, struct loop__link *member) {
    if (roster->next == member) {
        loop__roster_next(roster);
    } else if (roster->last == member) {
        roster->last = member->previous;
    }
    loop__list_remove(member);
}

#endif
