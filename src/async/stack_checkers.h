/* Tells valgrind, AddressSanitizer and ThreadSanitizer of stacks and of switches between them. */
#ifndef LOOP_STACK_CHECKERS_H
#define LOOP_STACK_CHECKERS_H

#include "base/compiler.h"

#include <stdbool.h>

/* ---- Valgrind, if its header is there to build with. It sees each switch for itself. ---- */

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_STACK_REGISTER(bottom, top) ((void)(bottom), (void)(top), 0)
#define VALGRIND_STACK_DEREGISTER(id) (void)(id)
#define VALGRIND_MAKE_MEM_UNDEFINED(start, size) 0
#endif

/* A stack that is cut again still bears the marks of frames that have returned. */
static inline unsigned loop__valgrind_add_stack(const char *bottom, const char *top) {
    (void)VALGRIND_MAKE_MEM_UNDEFINED(bottom, top - bottom);
    return (unsigned)VALGRIND_STACK_REGISTER(bottom, top - 1);
}

static inline void loop__valgrind_remove_stack(unsigned id) {
    VALGRIND_STACK_DEREGISTER(id);
}

/* ---- The sanitizers ---- */

#ifdef __has_feature
#define LOOP__HAS_FEATURE(name) __has_feature(name)
#else
#define LOOP__HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || LOOP__HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>

/* What a sanitizer knows of one side of a switch. */
struct loop__checked {
    const void *bottom;
    size_t size;
    void *fake_stack;
    const char *deepest; /* frame, when it last left */
};

static inline void loop__checked_init(struct loop__checked *side, const char *bottom,
                                      const char *top) {
    *side = (struct loop__checked){bottom, (size_t)(top - bottom), NULL, top};
}

static LOOP__SLOW __attribute__((unused)) const char *loop__below_caller(void) {
    return __builtin_frame_address(0);
}

static LOOP__FAST void loop__checked_leave(struct loop__checked *from, struct loop__checked *to) {
    from->deepest = loop__below_caller();
    __sanitizer_start_switch_fiber(&from->fake_stack, to->bottom, to->size);
}

static LOOP__FAST void loop__checked_arrive(struct loop__checked *from, struct loop__checked *to) {
    __sanitizer_finish_switch_fiber(to->fake_stack, &from->bottom, &from->size);
}

/* Frames that never returned have left poison. A fake stack is freed only by leaving it for good,
 * so this pretends to visit. */
static inline void loop__checked_end(struct loop__checked *side) {
    const char *top = (const char *)side->bottom + side->size;
    __asan_unpoison_memory_region(side->deepest, (size_t)(top - side->deepest));
    if (!side->fake_stack) return;
    struct loop__checked here;
    __sanitizer_start_switch_fiber(&here.fake_stack, side->bottom, side->size);
    loop__checked_arrive(&here, side);
    __sanitizer_start_switch_fiber(NULL, here.bottom, here.size);
    loop__checked_arrive(side, &here);
}

#else
#if defined(__SANITIZE_THREAD__) || LOOP__HAS_FEATURE(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define LOOP__IF_TSAN(statement) statement
#else
#define LOOP__IF_TSAN(statement)
#endif

struct loop__checked {
    void *fiber;
};

static inline void loop__checked_init(struct loop__checked *side, const char *bottom,
                                      const char *top) {
    (void)side, (void)bottom, (void)top;
    LOOP__IF_TSAN(side->fiber = __tsan_create_fiber(0));
}

static LOOP__FAST void loop__checked_leave(struct loop__checked *from, struct loop__checked *to) {
    (void)from, (void)to;
    LOOP__IF_TSAN(from->fiber = __tsan_get_current_fiber());
    LOOP__IF_TSAN(__tsan_switch_to_fiber(to->fiber, 0));
}

static LOOP__FAST void loop__checked_arrive(struct loop__checked *from, struct loop__checked *to) {
    (void)from, (void)to;
}

static inline void loop__checked_end(struct loop__checked *side) {
    (void)side;
    LOOP__IF_TSAN(__tsan_destroy_fiber(side->fiber));
}

#endif

#endif
