/* A guarded stack from the loop's pool, and the switch to and from it. */
#include "async/fiber.h"

#include "async/stack.h"
#include "async/stack_checkers.h"
#include "async/switch.h"

#include <errno.h>

struct side {
    struct loop__context context;
    struct loop__checked checked;
};

/* It lies just below its stack's own header, and its frames lie below it. */
struct loop__fiber {
    _Alignas(16) char room[LOOP__FIBER_ROOM];
    struct side inside, outside;
    void (*entry)(void *room);
};

static LOOP__FAST void cross(struct side *from, struct side *to) {
    loop__checked_leave(&from->checked, &to->checked);
    loop__switch(&from->context, &to->context, 0);
    loop__checked_arrive(&to->checked, &from->checked);
}

static void start(void *arg) {
    struct loop__fiber *fiber = arg;
    loop__checked_arrive(&fiber->outside.checked, &fiber->inside.checked);
    fiber->entry(fiber->room);
    cross(&fiber->inside, &fiber->outside);
}

int loop__fiber_new(loop_t *loop, void (*entry)(void *room), struct loop__fiber **fiber) {
    struct loop__stack *stack = loop__stack_take(loop);
    if (!stack) return -ENOMEM;
    struct loop__fiber *made = (struct loop__fiber *)stack - 1;
    made->entry = entry;
    loop__checked_init(&made->inside.checked, stack->bottom, (char *)made);
    loop__context_init(&made->inside.context, stack->bottom, (char *)made, start, made);
    *fiber = made;
    return 0;
}

void *loop__fiber_room(struct loop__fiber *fiber) {
    return fiber->room;
}

void loop__fiber_resume(struct loop__fiber *fiber) {
    cross(&fiber->outside, &fiber->inside);
}

void loop__fiber_suspend(struct loop__fiber *fiber) {
    cross(&fiber->inside, &fiber->outside);
}

void loop__fiber_free(loop_t *loop, struct loop__fiber *fiber) {
    loop__checked_end(&fiber->inside.checked);
    loop__stack_give(loop, (struct loop__stack *)(fiber + 1));
}
