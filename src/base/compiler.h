/* Hints to the compiler, which change speed and nothing else. */
#ifndef LOOP_COMPILER_H
#define LOOP_COMPILER_H

#include <stddef.h>

#define LOOP__LIKELY(condition) __builtin_expect(!!(condition), 1)
#define LOOP__UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Keeps a slow path out of the short function that calls it. */
#define LOOP__SLOW __attribute__((noinline))

/* Keeps a fast path inside each of its callers. */
#define LOOP__FAST inline __attribute__((always_inline))

/* Read on hot paths: this model needs no call, even in the shared library. */
#define LOOP__THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

/* The struct of which `pointer` is the named member. */
#define LOOP__OWNER(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#endif
