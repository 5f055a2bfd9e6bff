/* Attributes and hints for the compiler, and LOOP__CONTAINER_OF. */
#ifndef LOOP_COMPILER_H
#define LOOP_COMPILER_H

#include <stddef.h>
#include <stdint.h> /* for __GLIBC__ */

#define LOOP__LIKELY(condition) __builtin_expect(!!(condition), 1)
#define LOOP__UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* Keeps a slow path out of the short function that calls it. */
#define LOOP__NOINLINE __attribute__((noinline))

/* Marks a function that is rarely called, so that it is compiled for size. */
#define LOOP__COLD __attribute__((cold))

/* Keeps a fast path inside each of its callers. */
#define LOOP__ALWAYS_INLINE inline __attribute__((always_inline))

/* Makes an enum as small as its values allow, for structs that must fit a slot. */
#define LOOP__ONE_BYTE __attribute__((packed))

/* Read on hot paths: this model needs no call, even in the shared library. Only glibc is sure to
 * keep room for it in a library that is loaded with dlopen, and musl refuses such a library. */
#ifdef __GLIBC__
#define LOOP__THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#else
#define LOOP__THREAD_LOCAL _Thread_local
#endif

/* The struct of which `pointer` is the named member. */
#define LOOP__CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

#endif
