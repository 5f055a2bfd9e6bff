/* The intrusive list: a ring of links, one of which is usually the head. */
#ifndef LOOP_LIST_H
#define LOOP_LIST_H

#include <stdbool.h>

struct loop__link {
    struct loop__link *next, *previous;
};

/* Makes an empty list, or a link that is in no list. */
static inline void loop__list_init(struct loop__link *list) {
    list->next = list->previous = list;
}

/* For a member, this says that it is in no list. */
static inline bool loop__list_empty(const struct loop__link *list) {
    return list->next == list;
}

/* Puts link before `place`: at the end of the list, if that is its head. */
static inline void loop__list_append(struct loop__link *place, struct loop__link *link) {
    struct loop__link *last = place->previous;
    link->next = place;
    link->previous = last;
    last->next = link;
    place->previous = link;
}

/* Takes link out, and leaves it fit only to be appended. */
static inline void loop__list_cut(const struct loop__link *link) {
    link->previous->next = link->next;
    link->next->previous = link->previous;
}

/* Takes link out of its list, if it is in one. */
static inline void loop__list_remove(struct loop__link *link) {
    loop__list_cut(link);
    loop__list_init(link);
}

/* Removes and returns the first link of a list that is not empty. */
static inline struct loop__link *loop__list_shift(struct loop__link *list) {
    struct loop__link *first = list->next;
    list->next = first->next;
    first->next->previous = list;
    loop__list_init(first);
    return first;
}

/* Moves all of `from` to the end of `to`. */
static inline void loop__list_splice(struct loop__link *to, struct loop__link *from) {
    if (loop__list_empty(from)) return;
    from->next->previous = to->previous;
    to->previous->next = from->next;
    from->previous->next = to;
    to->previous = from->previous;
    loop__list_init(from);
}

#endif
