/* Reads back what the layer writes. Each text is valid until the next is asked for. */
#ifndef TEST_INSPECT_OUTPUT_H
#define TEST_INSPECT_OUTPUT_H

#include "support/support.h"

#include <loop/inspect.h>

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define assert_contains(text, part) check_contains((text), (part), true)
#define assert_lacks(text, part) check_contains((text), (part), false)

void check_contains(const char *text, const char *part, bool expected);

int open_scratch(void);

/* Closes it too. */
char *read_scratch(int fd);

/* The dump, without its objects' numbers. */
const char *dump_of(loop_t *loop, int64_t expected_count);

const char *json_of(loop_t *loop);

/* The trace's callbacks, each as TYPE:NAME, with spaces between them. */
const char *callbacks_of(loop_t *loop);

#endif
