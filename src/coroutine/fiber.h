/* A guarded stack from the loop's pool, and the switch to and from it. It knows no futures.
 *
 * The processor predicts a return from the calls that it has seen, whichever stack they were on. So
 * the first return after a switch is mispredicted, and costs more than all the rest of a yield.
 * Make each of the three switches the last act of its caller: it is then compiled as a jump, and
 * goes straight back to that caller's caller. */
#ifndef LOOP_FIBER_H
#define LOOP_FIBER_H

#include "coroutine/stack_pool.h"
#include "coroutine/switch.h"

/* Its owner keeps it on its stack, just below the stack's header. */
struct loop__fiber {
    struct loop__context inside, outside;
    struct loop__checked checked_outside;
    struct loop__stack *stack;
};

/* Takes a stack, and returns a struct of `size` bytes on it that begins with a fiber, or NULL. The
 * first resume calls start with that struct. It must begin with loop__fiber_arrive, and end with
 * loop__fiber_exit. */
static LOOP__ALWAYS_INLINE void *loop__fiber_new(loop_t *loop, size_t size, loop__start_fn *start) {
    struct loop__stack *stack = loop__stack_take(loop);
    if (LOOP__UNLIKELY(!stack)) return NULL;
    char *top = (char *)stack - (size + 15) / 16 * 16;
    struct loop__fiber *fiber = (void *)top;
    fiber->stack = stack;
    if (loop__is_sanitized()) loop__checked_init(&stack->checked, stack->bottom, top);
    loop__context_init(&fiber->inside, stack->bottom, top, start, fiber);
    return fiber;
}

static LOOP__ALWAYS_INLINE void loop__fiber_arrive(struct loop__fiber *fiber) {
    if (loop__is_sanitized()) loop__checked_arrive(&fiber->checked_outside, &fiber->stack->checked);
}

/* Runs the fiber until it suspends or exits. */
static LOOP__ALWAYS_INLINE void loop__fiber_resume(struct loop__fiber *fiber, int64_t value) {
    if (loop__is_sanitized()) {
        loop__checked_switch(&fiber->outside, &fiber->inside, value, &fiber->checked_outside,
                             &fiber->stack->checked);
    } else {
        loop__switch(&fiber->outside, &fiber->inside, value);
    }
}

/* On the fiber: goes back to whoever resumed it, and returns the value of the next resume. */
static LOOP__ALWAYS_INLINE int64_t loop__fiber_suspend(struct loop__fiber *fiber) {
    if (!loop__is_sanitized()) return loop__switch(&fiber->inside, &fiber->outside, 0);
    return loop__checked_switch(&fiber->inside, &fiber->outside, 0, &fiber->stack->checked,
                                &fiber->checked_outside);
}

/* On the fiber: goes back for good, and frees it. */
static LOOP__ALWAYS_INLINE void loop__fiber_exit(loop_t *loop, struct loop__fiber *fiber) {
    loop__stack_retire(loop, fiber->stack);
    loop__fiber_suspend(fiber);
}

#endif
