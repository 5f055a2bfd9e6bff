/* Assertions. They are always compiled, but run only if LOOP_CHECK_INVARIANTS is defined, as it is
 * in debug builds and in the fuzzers. */
#ifndef LOOP_CHECK_H
#define LOOP_CHECK_H

#include <stdio.h>
#include <stdlib.h>

#ifdef LOOP_CHECK_INVARIANTS
#define LOOP__CHECKING 1
#else
#define LOOP__CHECKING 0
#endif

#define LOOP__ASSERT(condition)               \
    (!LOOP__CHECKING || (condition) ? (void)0 \
                                    : loop__assertion_failed(#condition, __FILE__, __LINE__))

/* For the `check` member of a table of functions, so that other builds leave the function out. */
#define LOOP__IF_CHECKING(function) (LOOP__CHECKING ? (function) : NULL)

_Noreturn static inline void loop__assertion_failed(const char *text, const char *file, int line) {
    fprintf(stderr, "libloop: %s:%d: invariant broken: %s\n", file, line, text);
    abort();
}

#endif
