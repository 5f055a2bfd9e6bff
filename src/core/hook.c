/* Hooks that run at fixed points of the turn, or when another thread asks for them. */
#include "core/core.h"

struct hook {
    struct loop__object object;
    loop_fn *fn;
    void *arg;
    struct loop__callback_list *list;
    struct loop__link link;
};

static void end(loop_t *loop, struct loop__object *object) {
    (void)loop;
    struct hook *hook = (struct hook *)object;
    loop__callback_list_remove(hook->list, &hook->link);
}

static void describe(const loop_t *loop, const struct loop__object *object,
                     struct loop__description *description) {
    (void)loop;
    description->fn = (loop__any_fn *)((const struct hook *)object)->fn;
}

static void *callback_arg(const struct loop__object *object) {
    return ((const struct hook *)object)->arg;
}

static const struct loop__kind hook_kind = {.tag = LOOP__HOOK_TAG,
                                            .name = "hook",
                                            .wind_down = end,
                                            .end = end,
                                            .callback_arg = callback_arg,
                                            .describe = describe};

static loop_id add(loop_t *loop, struct loop__callback_list *list, loop_fn *fn, void *arg) {
    const int result = loop__admit(loop, fn != NULL);
    if (result < 0) return result;
    struct hook *hook = loop__object_new(loop, sizeof *hook);
    if (!hook) return -ENOMEM;
    hook->fn = fn;
    hook->arg = arg;
    hook->list = list;
    loop__list_append(&list->members, &hook->link);
    return loop__object_publish(loop, &hook->object, &hook_kind);
}

loop_id loop_before_wait(loop_t *loop, loop_fn *fn, void *arg) {
    return loop ? add(loop, &loop->before_wait, fn, arg) : -EINVAL;
}

loop_id loop_after_wait(loop_t *loop, loop_fn *fn, void *arg) {
    return loop ? add(loop, &loop->after_wait, fn, arg) : -EINVAL;
}

loop_id loop_after_turn(loop_t *loop, loop_fn *fn, void *arg) {
    return loop ? add(loop, &loop->after_turn, fn, arg) : -EINVAL;
}

loop_id loop_on_wake(loop_t *loop, loop_fn *fn, void *arg) {
    return loop ? add(loop, &loop->on_wake, fn, arg) : -EINVAL;
}

bool loop__hooks_run(loop_t *loop, struct loop__callback_list *hooks, bool all) {
    for (struct loop__link *link = loop__callback_list_first(hooks); link;
         link = loop__callback_list_next(hooks)) {
        struct hook *hook = LOOP__CONTAINER_OF(link, struct hook, link);
        loop__enter_for(loop, LOOP__FOR_HOOK, &hook->object);
        hook->fn(loop, hook->arg);
        loop__leave(loop);
        loop__end_callback(loop); /* hooks do not count against a budget */
        if (!loop__microtasks_run(loop) && !all) return false;
    }
    return true;
}
