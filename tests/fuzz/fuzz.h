/* What the fuzz targets share: a check that stops the run, and a way to take an input apart. */
#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H

#include "support/allocator.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define require(condition) ((condition) ? (void)0 : report_finding(#condition, __FILE__, __LINE__))

_Noreturn void report_finding(const char *condition, const char *file, int line);

/* What is left of an input. */
struct input {
    const uint8_t *data;
    size_t size;
};

/* Each target defines this. It must leave nothing in the counting allocator. */
void fuzz(struct input input);

/* Takes a byte, and returns a number below the bound. Returns 0 once input ends. */
unsigned take_below(struct input *input, unsigned bound);

/* Takes up to `most` bytes. */
struct input take_bytes(struct input *input, size_t most);

/* A block from malloc with no room to spare, so that the sanitizer sees any overrun. */
void *exact_block(size_t size);

/* The bytes in such a block, as they are or with a NUL after them. */
char *copy_bytes(struct input bytes);
char *copy_string(struct input bytes);

/* A loop in virtual time with the counting allocator, on a backend that the input picks. */
loop_t *take_loop(struct input *input, loop_options options);

#endif
