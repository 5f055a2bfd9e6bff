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

/* A test that is a coroutine, and gives 0. It fails if it leaks memory or descriptors. */
#define SCENE(fn, is_virtual)                                                    \
    {                                                                            \
        .name = #fn, .test_func = play_scene, .initial_state = &(struct scene) { \
            fn, is_virtual                                                       \
        }                                                                        \
    }
#define REAL_TIME_SCENE(fn) SCENE(fn, false)
#define VIRTUAL_TIME_SCENE(fn) SCENE(fn, true)

static inline void play_scene(void **state) {
    const struct scene *scene = *state;
    const struct holdings before = current_holdings();
    const loop_options options = test_options((loop_options){.virtual_time = scene->virtual_time});
    assert_int_equal(loop_main(&options, scene->play, NULL), 0);
    close_test_descriptors();
    assert_no_leak_since(before);
}

#define assert_awaits(loop, future, expected) assert_int_equal(loop_await(loop, future), expected)

/* Asserts that this text is next in the stream. */
static inline void expect_next(loop_t *loop, loop_id stream, const char *text) {
    char got[256] = "";
    assert_awaits(loop, loop_read_exact(loop, stream, got, strlen(text)), strlen(text));
    assert_string_equal(got, text);
}

/* Asserts that this text is all that is left of the stream. */
static inline void expect_rest(loop_t *loop, loop_id stream, const char *text) {
    char got[8192];
    assert_ok(loop_await(loop, loop_read_all(loop, stream, got, sizeof got)));
    assert_string_equal(got, text);
}

/* Listens on loopback, and gives the address. */
static inline loop_id listen_here(loop_t *loop, char address[LOOP_ADDRESS_SIZE]) {
    const loop_id listener = assert_ok(loop_listen(loop, "localhost:0", NULL));
    assert_ok(loop_local_address(loop, listener, address, LOOP_ADDRESS_SIZE));
    return listener;
}

/* Puts fd in the place of a standard descriptor, and gives what restore_standard needs. */
static inline int replace_standard(int standard, int fd) {
    assert_ok(fflush(stdout));
    const int saved = (int)assert_ok(dup(standard));
    assert_ok(dup2(fd, standard));
    return saved;
}

static inline void restore_standard(int standard, int saved) {
    close(replace_standard(standard, saved));
    close(saved);
}

/* Asserts that one read of fd gives this text. */
static inline void expect_written(int fd, const char *text) {
    char got[256] = "";
    assert_ok(read(fd, got, sizeof got - 1));
    assert_string_equal(got, text);
}

#endif
