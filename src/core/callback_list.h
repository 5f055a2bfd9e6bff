/* A list that is walked while its members' callbacks add and remove members. A walk visits those
 * that were there when it began and are there still. */
#ifndef LOOP_CALLBACK_LIST_H
#define LOOP_CALLBACK_LIST_H

#include "base/list.h"

#include <stddef.h>

struct loop__callback_list {
    struct loop__link members;
    struct loop__link *next, *last; /* of the walk */
};

static inline void loop__callback_list_init(struct loop__callback_list *list) {
    loop__list_init(&list->members);
    list->next = list->last = NULL;
}

/* Returns the walk's next member, or NULL. */
static inline struct loop__link *loop__callback_list_next(struct loop__callback_list *list) {
    struct loop__link *member = list->next;
    if (member) list->next = member == list->last ? NULL : member->next;
    return member;
}

/* Begins a walk, and returns its first member or NULL. */
static inline struct loop__link *loop__callback_list_first(struct loop__callback_list *list) {
    if (loop__list_empty(&list->members)) return NULL;
    list->next = list->members.next;
    list->last = list->members.previous;
    return loop__callback_list_next(list);
}

/* Does nothing for a link that is in no list. */
static inline void loop__callback_list_remove(struct loop__callback_list *list,
                                              struct loop__link *member) {
    if (list->next == member) {
        loop__callback_list_next(list);
    } else if (list->last == member) {
        list->last = member->previous;
    }
    loop__list_remove(member);
}

#endif
