/* Groups: futures that come and go, with one owner. */
#include "async/crew.h"

#include <loop/coroutine.h>

/* Its object's state says that it has been interrupted. A member's id is the group's. */
struct group {
    struct loop__crew crew;
    struct loop__future *join;
    struct loop__fan fan;
};

_Static_assert(sizeof(struct group) <= LOOP__SLOT_SIZE, "a group fits a slot");

static void end_if_joined(loop_t *loop, struct loop__crew *crew) {
    struct loop__future *join = ((struct group *)crew)->join;
    if (!join || !loop__crew_is_empty(crew)) return;
    loop__settle(loop, join, crew->object.state ? -ECANCELED : 0);
    loop__object_free(loop, &crew->object);
}

static void interrupt_members(loop_t *loop, struct loop__fan *fan) {
    struct loop__crew *crew = &LOOP__OWNER(fan, struct group, fan)->crew;
    if (crew->object.state) return;
    crew->object.state = true;
    loop__crew_interrupt(loop, crew, end_if_joined);
}

/* ---- The group ---- */

static void end(loop_t *loop, struct loop__object *object) {
    struct group *group = (struct group *)object;
    interrupt_members(loop, &group->fan);
    loop__crew_disband(&group->crew);
    if (group->join) loop__cancel_at_once(loop, group->join);
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    loop__crew_describe((const struct loop__crew *)object, description);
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
    loop__crew_init(&group->crew);
    group->join = NULL;
    group->fan.spread = interrupt_members;
    return loop__id_of(&group->crew.object);
}

/* ---- Members ---- */

static void member_ended(loop_t *loop, struct loop__node *node) {
    struct loop__member *member = loop__future_of(node)->object.arg;
    struct group *group = NULL;
    loop__list_cut(&member->link);
    const bool may_be_last = member->link.next == member->link.previous;
    if (may_be_last && find(loop, member->id, &group) == 0) end_if_joined(loop, &group->crew);
    loop__object_free(loop, &member->object);
    loop__consume_detached(loop, node);
}

/* The member's slot comes first, so that nothing can fail once a coroutine has been spawned. */
static int add(loop_t *loop, loop_id id, loop_future future, loop_coroutine_fn *fn, void *arg) {
    struct group *group = NULL;
    int64_t result = find(loop, id, &group);
    if (result < 0) return loop__narrow(result);
    struct loop__member *member = loop__reserved_slot(loop);
    if (!member) return -ENOMEM;

    result = fn ? loop__future_find(loop, loop_spawn(loop, fn, arg), &member->future)
                : loop__future_claim(loop, future, &member->future);
    if (result < 0) {
        loop__object_free(loop, &member->object);
        return loop__narrow(result);
    }
    member->id = id;
    loop__crew_add(loop, &group->crew, member, member_ended);
    if (group->crew.object.state) loop__interrupt(loop, member->future);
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
    end_if_joined(loop, &found->crew);
    return loop__handle_of(join);
}
