/* loop_around_wait: pairs of functions that run on either side of each wait. */
#include "core/core.h"

struct guard {
    struct loop__object object;
    void (*before)(void *arg);
    void (*after)(void *arg);
    void *arg;
    struct loop__link link;
};

static struct guard *guard_of(struct loop__link *link) {
    return LOOP__CONTAINER_OF(link, struct guard, link);
}

static void end(loop_t *loop, struct loop__object *object) {
    (void)loop;
    loop__list_remove(&((struct guard *)object)->link);
}

static void *callback_arg(const struct loop__object *object) {
    return ((const struct guard *)object)->arg;
}

LOOP__COLD loop_id loop_around_wait(loop_t *loop, void (*before)(void *arg),
                                    void (*after)(void *arg), void *arg) {
    /* It has no wind_down, since the waits of loop_free may need a lock released too. */
    static const struct loop__kind kind = {
        .tag = LOOP__WAIT_GUARD_TAG, .name = "hook", .end = end, .callback_arg = callback_arg};
    const int result = loop__admit(loop, before && after);
    if (result < 0) return result;
    struct guard *guard = loop__object_new(loop, sizeof *guard);
    if (!guard) return -ENOMEM;
    guard->before = before;
    guard->after = after;
    guard->arg = arg;
    loop__list_append(&loop->wait_guards, &guard->link);
    return loop__object_publish(loop, &guard->object, &kind);
}

/* From the first of these calls to the end of the second, the loop refuses every call. */
void loop__wait_guards_open(loop_t *loop) {
    loop->guarding = true;
    atomic_store_explicit(&loop->owner, LOOP__NO_OWNER, memory_order_relaxed);
    for (struct loop__link *link = loop->wait_guards.next; link != &loop->wait_guards;
         link = link->next) {
        guard_of(link)->before(guard_of(link)->arg);
    }
}

void loop__wait_guards_close(loop_t *loop) {
    for (struct loop__link *link = loop->wait_guards.previous; link != &loop->wait_guards;
         link = link->previous) {
        guard_of(link)->after(guard_of(link)->arg);
    }
    loop->guarding = false;
    loop__become_owner(loop);
}
