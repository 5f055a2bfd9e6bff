/* cmocka, with the headers that must precede it and assertions that understand signed results. */
#ifndef TEST_CHECK_H
#define TEST_CHECK_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Asserts that a result or an id is not an error, and returns it. */
#define assert_ok(result) check_between((result), 0, INT64_MAX, #result, __FILE__, __LINE__)

/* Asserts low <= value <= high, and returns the value. */
#define assert_between(value, low, high) \
    check_between((int64_t)(value), (int64_t)(low), (int64_t)(high), #value, __FILE__, __LINE__)
#define assert_at_least(value, low) assert_between(value, low, INT64_MAX)
#define assert_at_most(value, high) assert_between(value, INT64_MIN, high)

int64_t check_between(int64_t value, int64_t low, int64_t high, const char *text, const char *file,
                      int line);

#endif
