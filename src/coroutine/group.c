/* Groups: any number of futures, with one owner that can wait for them all. */
#include "future/future_set.h"

#include <loop/coroutine.h>

struct group {
    struct loop__object object;
    struct loop__future_set members;
    struct loop__future *join; /* or NULL */
    bool interrupted;
};

struct join {
    struct loop__future future;
    struct group *group;
};

static void end_if_joined(loop_t *loop, struct group *group) {
    if (!group->join || !loop__future_set_is_empty(&group->members)) return;
    loop__settle(loop, group->join, group->interrupted ? -ECANCELED : 0);
    loop__object_free(loop, &group->object);
}

static void interrupt_members(loop_t *loop, struct group *group) {
    if (group->interrupted) return;
    group->interrupted = true;
    loop__future_set_interrupt(loop, &group->members);
}

/* ---- The group ---- */

static void end(loop_t *loop, struct loop__object *object) {
    struct group *group = (struct group *)object;
    interrupt_members(loop, group);
    while (!loop__future_set_is_empty(&group->members)) {
        loop__let_go(loop__member_of(loop__list_shift(&group->members.members)));
    }
    if (group->join) loop__cancel_at_once(loop, group->join);
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    loop__future_set_describe(&((const struct group *)object)->members, description);
}

loop_id loop_group_new(loop_t *loop) {
    static const struct loop__kind kind = {
        .tag = LOOP__GROUP_TAG, .name = "group", .end = end, .describe = describe};
    const int result = loop__admit(loop, true);
    if (result < 0) return result;
    struct group *group = loop__object_new(loop, sizeof *group);
    if (!group) return -ENOMEM;
    loop__future_set_init(&group->members);
    group->join = NULL;
    group->interrupted = false;
    return loop__object_publish(loop, &group->object, &kind);
}

/* ---- Members ---- */

static void member_ended(loop_t *loop, struct loop__node *node) {
    struct loop__future *member = loop__future_of(node);
    loop__future_set_remove(member);
    end_if_joined(loop, member->context);
    loop__consume_detached(loop, node);
}

int loop_group_add(loop_t *loop, loop_id group, loop_future future) {
    struct group *found = loop__find(loop, group, LOOP__GROUP_TAG);
    if (!found) return loop__find_error(loop, group);
    struct loop__future *member = loop__future_claim(loop, future);
    if (!member) return loop__narrow(loop__future_error(loop, future));
    loop__future_set_add(loop, &found->members, member, member_ended, found);
    if (found->interrupted) loop__interrupt(loop, member);
    return 0;
}

int loop_group_spawn(loop_t *loop, loop_id group, loop_coroutine_fn *fn, void *arg) {
    if (!fn) return -EINVAL;
    if (!loop__find(loop, group, LOOP__GROUP_TAG)) return loop__find_error(loop, group);
    const loop_future coroutine = loop_spawn(loop, fn, arg);
    return coroutine.id < 0 ? (int)coroutine.id : loop_group_add(loop, group, coroutine);
}

/* ---- Joining ---- */

static struct group *group_of(const struct loop__future *join) {
    return ((const struct join *)join)->group;
}

static void describe_join(const loop_t *loop, const struct loop__future *join,
                          struct loop__description *description) {
    (void)loop;
    loop__describe_awaited(description, &group_of(join)->object);
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *join) {
    interrupt_members(loop, group_of(join));
    return NULL;
}

static void give_up(loop_t *loop, struct loop__future *join) {
    group_of(join)->join = NULL;
    loop__cancel_at_once(loop, join);
}

loop_future loop_group_join(loop_t *loop, loop_id group) {
    static const struct loop__operation operation = {.name = "a group",
                                                     .describe = describe_join,
                                                     .interrupt = interrupt,
                                                     .give_up_last = give_up};
    struct group *found = loop__find(loop, group, LOOP__GROUP_TAG);
    if (!found) return loop__failed(loop__find_error(loop, group));
    if (found->join) return loop__failed(-EBUSY);

    struct join *join = loop__reserved_future(loop, &operation);
    if (!join) return loop__failed(-ENOMEM);
    join->group = found;
    found->join = &join->future;
    end_if_joined(loop, found);
    return loop__handle_of(&join->future);
}
