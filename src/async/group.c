/* Groups: futures that come and go, with one owner. */
#include "async/future.h"

#include <loop/coroutine.h>

/* Its object's state says that it has been interrupted, and its companion is its sweep, or NULL. */
struct group {
    struct loop__object object;
    struct loop__link members;
    struct loop__future *join;
    struct loop__fan fan;
};

/* It is its future's arg. It may outlive the group, and so does the ring that it is in. */
struct member {
    struct loop__object object;
    struct loop__link link;
    struct loop__future *future;
    loop_id group;
};

/* Has the members of a large group that an interrupt is yet to reach. Its object's arg is the
 * group, or NULL if that has been cancelled. */
struct sweep {
    struct loop__object object;
    struct loop__link members;
    struct loop__node node;
};

_Static_assert(sizeof(struct sweep) <= LOOP__SLOT_SIZE, "a sweep fits a slot");

static struct member *member_of(struct loop__link *link) {
    return LOOP__OWNER(link, struct member, link);
}

static struct sweep *sweep_of(const struct group *group) {
    return (struct sweep *)group->object.companion;
}

static void end_if_joined(loop_t *loop, struct group *group) {
    if (!group->join || !loop__list_empty(&group->members) || sweep_of(group)) return;
    loop__settle(loop, group->join, group->object.state ? -ECANCELED : 0);
    loop__object_free(loop, &group->object);
}

/* ---- Interrupting ---- */

/* Interrupts the first members in a line, and moves them to the group if there is one. */
static void interrupt_some(loop_t *loop, struct loop__link *line, size_t most,
                           struct group *group) {
    for (; most > 0 && !loop__list_empty(line); most--) {
        struct member *member = member_of(loop__list_shift(line));
        if (group) loop__list_append(&group->members, &member->link);
        loop__interrupt(loop, member->future);
    }
}

static void go_on_interrupting(loop_t *loop, struct loop__node *node) {
    struct sweep *sweep = LOOP__OWNER(node, struct sweep, node);
    struct group *group = sweep->object.arg;
    interrupt_some(loop, &sweep->members, LOOP__SLICE, group);
    if (!loop__list_empty(&sweep->members)) {
        loop__queue_task(loop, node);
        return;
    }
    loop__object_free(loop, &sweep->object);
    if (!group) return;
    group->object.companion = NULL;
    end_if_joined(loop, group);
}

static void interrupt_members(loop_t *loop, struct loop__fan *fan) {
    struct group *group = LOOP__OWNER(fan, struct group, fan);
    if (group->object.state) return;
    group->object.state = true;

    struct loop__link line;
    loop__list_init(&line);
    loop__list_splice(&line, &group->members);
    interrupt_some(loop, &line, LOOP__SLICE, group);
    const bool leaves_some = !loop__list_empty(&line) && !loop->closing;
    struct sweep *sweep = leaves_some ? loop__object_new(loop, 0, group) : NULL;
    if (!sweep) {
        interrupt_some(loop, &line, SIZE_MAX, group);
        return;
    }
    group->object.companion = &sweep->object;
    loop__list_init(&sweep->members);
    loop__list_splice(&sweep->members, &line);
    sweep->node.run = go_on_interrupting;
    loop__queue_task(loop, &sweep->node);
}

/* ---- The group ---- */

static void end(loop_t *loop, struct loop__object *object) {
    struct group *group = (struct group *)object;
    interrupt_members(loop, &group->fan);
    loop__list_cut(&group->members);
    if (sweep_of(group)) sweep_of(group)->object.arg = NULL;
    if (group->join) loop__cancel_at_once(loop, group->join);
}

static void describe_members(const struct loop__link *members,
                             const struct loop__description *description) {
    for (struct loop__link *link = members->next; link != members; link = link->next) {
        loop__describe_awaited(description, &member_of(link)->future->object);
    }
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    if (!description->on_awaited) return;
    const struct group *group = (const struct group *)object;
    describe_members(&group->members, description);
    if (sweep_of(group)) describe_members(&sweep_of(group)->members, description);
}

static const struct loop__kind group_kind = {.name = "group", .end = end, .describe = describe};

static int64_t find(const loop_t *loop, loop_id id, struct group **group) {
    struct loop__object *object = NULL;
    const int64_t result = loop__resolve(loop, id, &group_kind, &object);
    *group = (struct group *)object;
    return result;
}

loop_id loop_group_new(loop_t *loop) {
    const int result = loop__admit(loop, true);
    if (result < 0) return result;
    struct group *group = loop__object_new(loop, loop__tag_of(loop, &group_kind), NULL);
    if (!group) return -ENOMEM;
    loop__list_init(&group->members);
    group->object.companion = NULL;
    group->join = NULL;
    group->fan.spread = interrupt_members;
    return loop__id_of(&group->object);
}

/* ---- Members ---- */

static void member_ended(loop_t *loop, struct loop__node *node) {
    struct member *member = loop__future_of(node)->object.arg;
    struct group *group = NULL;
    loop__list_cut(&member->link);
    const bool may_be_last = member->link.next == member->link.previous;
    if (may_be_last && find(loop, member->group, &group) == 0) end_if_joined(loop, group);
    loop__object_free(loop, &member->object);
    loop__consume_detached(loop, node);
}

/* The member's slot comes first, so that nothing can fail once a coroutine has been spawned. */
static int add(loop_t *loop, loop_id id, loop_future future, loop_coroutine_fn *fn, void *arg) {
    struct group *group = NULL;
    int64_t result = find(loop, id, &group);
    if (result < 0) return loop__narrow(result);
    struct member *member = loop__reserved_slot(loop);
    if (!member) return -ENOMEM;

    result = fn ? loop__future_find(loop, loop_spawn(loop, fn, arg), &member->future)
                : loop__future_claim(loop, future, &member->future);
    if (result < 0) {
        loop__object_free(loop, &member->object);
        return loop__narrow(result);
    }
    loop__list_append(&group->members, &member->link);
    member->group = id;
    member->future->object.arg = member;
    loop__take(loop, member->future, member_ended);
    if (group->object.state) loop__interrupt(loop, member->future);
    return 0;
}

int loop_group_add(loop_t *loop, loop_id group, loop_future future) {
    return add(loop, group, future, NULL, NULL);
}

int loop_group_spawn(loop_t *loop, loop_id group, loop_coroutine_fn *fn, void *arg) {
    return fn ? add(loop, group, (loop_future){0}, fn, arg) : -EINVAL;
}

/* ---- Joining ---- */

static void describe_join(const loop_t *loop, const struct loop__future *join,
                          struct loop__description *description) {
    (void)loop;
    loop__describe_awaited(description, join->data);
}

static struct loop__future *interrupt(loop_t *loop, struct loop__future *join) {
    loop__fan_out(loop, &((struct group *)join->data)->fan);
    return NULL;
}

static void give_up(loop_t *loop, struct loop__future *join) {
    ((struct group *)join->data)->join = NULL;
    loop__cancel_at_once(loop, join);
}

loop_future loop_group_join(loop_t *loop, loop_id group) {
    static const struct loop__operation operation = {.name = "a group",
                                                     .describe = describe_join,
                                                     .interrupt = interrupt,
                                                     .give_up_last = give_up};
    struct group *found = NULL;
    const int64_t result = find(loop, group, &found);
    if (result < 0) return loop__failed(result);
    if (found->join) return loop__failed(-EBUSY);

    struct loop__future *join = loop__reserved_future(loop, &operation, found);
    if (!join) return loop__failed(-ENOMEM);
    found->join = join;
    end_if_joined(loop, found);
    return loop__handle_of(join);
}
