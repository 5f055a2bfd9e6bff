/* What the tests of the manual's fragments share. Each runs in an empty directory. */
#ifndef TEST_MANUAL_H
#define TEST_MANUAL_H

#include "support/support.h"

#include <loop/coroutine.h>
#include <loop/net.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct scene {
    loop_coroutine_fn *play;
    bool virtual_time;
};

/* A test that is a coroutine, and returns 0. It fails if it leaks memory or descriptors. */
#define SCENE(fn, is_virtual)                                                    \
    {                                                                            \
        .name = #fn, .test_func = play_scene, .initial_state = &(struct scene) { \
            fn, is_virtual                                                       \
        }                                                                        \
    }
#define REAL_TIME_SCENE(fn) SCENE(fn, false)
#define VIRTUAL_TIME_SCENE(fn) SCENE(fn, true)

void play_scene(void **state);

#define assert_awaits(loop, future, expected) assert_int_equal(loop_await(loop, future), expected)

/* Asserts that this text is next in the stream. */
void expect_next(loop_t *loop, loop_id stream, const char *text);

/* Asserts that this text is all that is left of the stream. */
void expect_rest(loop_t *loop, loop_id stream, const char *text);

/* Listens on loopback, and returns the address. */
loop_id listen_here(loop_t *loop, char address[LOOP_ADDRESS_SIZE]);

/* Puts fd in the place of a standard descriptor, and returns what restore_standard needs. */
int replace_standard(int standard, int fd);

void restore_standard(int standard, int saved);

/* Asserts that one read of fd returns this text. */
void expect_written(int fd, const char *text);

#endif
