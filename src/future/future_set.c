/* Futures that have one owner, which interrupts them together. */
#include "future/future_set.h"

/* A member may own a set of its own. That one is listed for later, so nesting does not recurse. */
void loop__future_set_interrupt(loop_t *loop, struct loop__future_set *set) {
    if (loop__future_set_is_empty(set)) return;
    struct loop__futures *futures = loop__futures_of(loop);
    set->next_to_interrupt = futures->sets_to_interrupt;
    futures->sets_to_interrupt = set;
    if (futures->interrupting_sets) return;

    futures->interrupting_sets = true;
    while ((set = futures->sets_to_interrupt)) {
        futures->sets_to_interrupt = set->next_to_interrupt;
        for (struct loop__link *link = set->members.next; link != &set->members;
             link = link->next) {
            loop__interrupt(loop, loop__member_of(link));
        }
    }
    futures->interrupting_sets = false;
}

void loop__future_set_describe(const struct loop__future_set *set,
                               const struct loop__description *description) {
    if (!description->on_awaited) return;
    for (struct loop__link *link = set->members.next; link != &set->members; link = link->next) {
        const struct loop__future *member = loop__member_of(link);
        if (!loop__is_settled(member)) loop__describe_awaited(description, &member->object);
    }
}
