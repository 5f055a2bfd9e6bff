/* Hooks that run before and after the wait. */
#include "core/core.h"

struct hook {
    struct loop__object object;
    struct loop__roster *roster;
    struct loop__link link;
};

static void end(loop_t *loop, struct loop__object *object) {
    (void)loop;
    struct hook *hook = (struct hook *)object;
    loop__roster_remove(hook->roster, &hook->link);
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    description->fn = object->layer_fn;
}

static const struct loop__kind hook_kind = {
    .name = "hook", .wind_down = end, .end = end, .describe = describe};

static loop_id add(loop_t *loop, struct loop__roster *roster, loop_fn *fn, void *arg) {
    const int result = loop__admit(loop, fn != NULL);
    if (result < 0) return result;
    struct hook *hook = loop__object_new(loop, loop__tag_of(loop, &hook_kind), arg);
    if (!hook) return -ENOMEM;
    hook->object.fn = fn;
    hook->roster = roster;
    loop__list_append(&roster->members, &hook->link);
    return loop__id_of(&hook->object);
}

loop_id loop_before_wait(loop_t *loop, loop_fn *fn, void *arg) {
    return loop ? add(loop, &loop->before_wait, fn, arg) : -EINVAL;
}

loop_id loop_after_wait(loop_t *loop, loop_fn *fn, void *arg) {
    return loop ? add(loop, &loop->after_wait, fn, arg) : -EINVAL;
}

bool loop__hooks_run(loop_t *loop, struct loop__roster *hooks, bool all) {
    for (struct loop__link *link = loop__roster_first(hooks); link;
         link = loop__roster_next(hooks)) {
        struct loop__object *object = &LOOP__OWNER(link, struct hook, link)->object;
        loop__observe(loop, LOOP__FOR_HOOK, object);
        loop->self = object;
        object->fn(loop, object->arg);
        loop__leave(loop);
        if (loop__is_observed(loop)) loop->observer->end(loop);
        if (!loop__microtasks_run(loop) && !all) return false;
    }
    return true;
}
