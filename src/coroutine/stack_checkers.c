/* Tells AddressSanitizer or ThreadSanitizer of stacks and of switches between them. */
#include "coroutine/stack_checkers.h"

#if defined(LOOP__HAS_TSAN)
#define IF_ASAN(statement)
#define IF_TSAN(statement) statement
#elif defined(LOOP__HAS_ASAN)
#define IF_ASAN(statement) statement
#define IF_TSAN(statement)
#else
#define IF_ASAN(statement)
#define IF_TSAN(statement)
#endif

void loop__checked_init(struct loop__checked *side, const char *bottom, const char *top) {
    *side = (struct loop__checked){bottom, (size_t)(top - bottom), NULL, top};
    IF_TSAN(side->state = __tsan_create_fiber(0));
}

void loop__checked_arrive(struct loop__checked *from, const struct loop__checked *to) {
    (void)from, (void)to;
    IF_ASAN(__sanitizer_finish_switch_fiber(to->state, &from->bottom, &from->size));
}

int64_t loop__checked_switch(struct loop__context *from, struct loop__context *to, int64_t value,
                             struct loop__checked *from_side, struct loop__checked *to_side) {
    from_side->deepest = __builtin_frame_address(0);
    IF_ASAN(__sanitizer_start_switch_fiber(&from_side->state, to_side->bottom, to_side->size));
    IF_TSAN(from_side->state = __tsan_get_current_fiber());
    IF_TSAN(__tsan_switch_to_fiber(to_side->state, 0));
    value = loop__switch(from, to, value);
    loop__checked_arrive(to_side, from_side);
    return value;
}

/* Unpoisons the frames that never returned. AddressSanitizer frees a fake stack only at the last
 * switch away from it, so this reports a switch there and back without making one. */
void loop__checked_end(struct loop__checked *side) {
#if defined(LOOP__HAS_TSAN)
    __tsan_destroy_fiber(side->state);
#elif defined(LOOP__HAS_ASAN)
    const char *top = (const char *)side->bottom + side->size;
    __asan_unpoison_memory_region(side->deepest, (size_t)(top - side->deepest));
    if (!side->state) return;
    struct loop__checked here;
    __sanitizer_start_switch_fiber(&here.state, side->bottom, side->size);
    loop__checked_arrive(&here, side);
    __sanitizer_start_switch_fiber(NULL, here.bottom, here.size);
    loop__checked_arrive(side, &here);
#else
    (void)side;
#endif
}
