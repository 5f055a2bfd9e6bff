/* Tells valgrind, AddressSanitizer and ThreadSanitizer of stacks and of switches between them. */
#ifndef LOOP_STACK_CHECKERS_H
#define LOOP_STACK_CHECKERS_H

#include "base/compiler.h"
#include "coroutine/switch.h"

#include <stdbool.h>

/* ---- Valgrind, if its header is there to build with. It sees each switch for itself. ---- */

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_STACK_REGISTER(bottom, top) ((void)(bottom), (void)(top), 0)
#define VALGRIND_STACK_DEREGISTER(id) (void)(id)
#define VALGRIND_MAKE_MEM_UNDEFINED(start, size) 0
#endif

/* If this memory was a stack before, valgrind still has its old frames marked as inaccessible. */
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

/* A program that uses AddressSanitizer often links a libloop that was built without it. The
 * sanitizer must still know which stack is in use, so on ELF weak references find it. */
#if defined(__SANITIZE_ADDRESS__) || LOOP__HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define LOOP__HAS_ASAN true
#elif defined(__ELF__)
#define LOOP__WEAK __attribute__((weak, visibility("default")))
LOOP__WEAK void __asan_unpoison_memory_region(const volatile void *start, size_t size);
LOOP__WEAK void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom, size_t size);
LOOP__WEAK void __sanitizer_finish_switch_fiber(void *fake_stack, const void **bottom,
                                                size_t *size);
#define LOOP__HAS_ASAN (__asan_unpoison_memory_region != NULL)
#endif

#if defined(__SANITIZE_THREAD__) || LOOP__HAS_FEATURE(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define LOOP__HAS_TSAN
#endif

static LOOP__ALWAYS_INLINE bool loop__is_sanitized(void) {
#if defined(LOOP__HAS_TSAN)
    return true;
#elif defined(LOOP__HAS_ASAN)
    return LOOP__UNLIKELY(LOOP__HAS_ASAN);
#else
    return false;
#endif
}

/* What a sanitizer knows of one side of a switch. */
struct loop__checked {
    const void *bottom;
    size_t size;
    void *state;         /* AddressSanitizer's fake stack, or ThreadSanitizer's fiber */
    const char *deepest; /* frame, when it last left */
};

/* Call the following only if loop__is_sanitized. */

void loop__checked_init(struct loop__checked *side, const char *bottom, const char *top);

/* Like loop__switch, but tells the sanitizer. */
int64_t loop__checked_switch(struct loop__context *from, struct loop__context *to, int64_t value,
                             struct loop__checked *from_side, struct loop__checked *to_side);

/* Completes the first switch to a new stack. */
void loop__checked_arrive(struct loop__checked *from, const struct loop__checked *to);

/* Says that a stack will not run again. */
void loop__checked_end(struct loop__checked *side);

#endif
